# shellcheck shell=sh
# Gets the programs that the checks need. Source it from the project's root.

as_root() {
    if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

# apt_install PACKAGE...
apt_install() {
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends "$@"
}

# conda_install FOLDER PACKAGE NEED: installs from conda-forge. NEED names it for a person.
conda_install() {
    if ! command -v micromamba >/dev/null; then
        echo "This needs $3, or micromamba to install it with." >&2
        exit 2
    fi
    micromamba create -q -y -p "$1" -c conda-forge "$2"
}

# Sets GATEWAY to a fresh debug build, unless it already names a binary.
build_gateway() {
    if [ -z "${GATEWAY:-}" ]; then
        cargo build --locked --bin gateway
        GATEWAY=$PWD/target/debug/gateway
    fi
}
