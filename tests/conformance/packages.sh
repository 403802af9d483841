# shellcheck shell=sh
# enter_packages SOURCE WORK, from the project's root: installs the npm packages of the folder SOURCE
# in the folder WORK, goes there and puts their programs on PATH. If there is no Node 22 or later,
# micromamba installs one under target/. Source it after tests/tools.sh.
enter_packages() {
    PATH=$2/node_modules/.bin:$PWD/target/node/bin:$PATH
    if ! node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null; then
        conda_install "$PWD/target/node" nodejs=24.16.0 "Node 22 or later"
        hash -r
    fi
    mkdir -p "$2"
    cd "$2" || exit
    if ! cmp -s "$1/package-lock.json" installed; then
        cp "$1/package.json" "$1/package-lock.json" .
        npm ci --no-audit --no-fund
        cp package-lock.json installed
    fi
}
