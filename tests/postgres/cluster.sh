# shellcheck shell=sh
# Starts a throw-away PostgreSQL cluster that listens on loopback only, and removes it when the script
# that sources this exits. Installs Debian's PostgreSQL if there is none. Source it after
# tests/tools.sh.

find_server() {
    for folder in "$(pg_config --bindir 2>/dev/null || true)" /usr/lib/postgresql/*/bin; do
        if [ -x "$folder/initdb" ]; then
            echo "$folder"
            return
        fi
    done
    return 1
}

if ! bin=$(find_server); then
    apt_install postgresql
    bin=$(find_server)
fi

cluster=$(mktemp -d /tmp/gateway-postgres.XXXXXX)
# PostgreSQL refuses to run as root.
owner=
if [ "$(id -u)" -eq 0 ]; then
    chown nobody "$cluster"
    owner="runuser -u nobody --"
fi

# The tests restart the server through this script.
cat >"$cluster/control" <<CONTROL
#!/bin/sh
cd "$cluster" && exec $owner "$bin/pg_ctl" --pgdata data --log log --silent --wait "\$@"
CONTROL
chmod +x "$cluster/control"
trap '[ ! -f "$cluster/pgbouncer.pid" ] || kill "$(cat "$cluster/pgbouncer.pid")" || true
    "$cluster/control" stop --mode immediate 2>/dev/null || true; rm -rf "$cluster"' EXIT
trap 'exit 130' INT TERM

password=$(od -An -N12 -tx1 /dev/urandom | tr -d ' \n')
echo "$password" >"$cluster/password"
chmod a+r "$cluster/password"
"$cluster/control" init --options \
    "--username gateway --pwfile password --auth scram-sha-256 --encoding UTF8 --no-locale --no-sync"
cat >>"$cluster/data/postgresql.conf" <<SETTINGS
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
max_connections = 200
# The tests kill the server, not the machine.
fsync = off
SETTINGS

port=$((20000 + $$ % 10000))
last=$((port + 10))
until "$cluster/control" start --options "-p $port"; do
    port=$((port + 1))
    if [ "$port" -gt "$last" ]; then
        cat "$cluster/log" >&2
        exit 1
    fi
done
echo "port = $port" >>"$cluster/data/postgresql.conf"

export GATEWAY_TEST_POSTGRES="postgres://gateway:$password@127.0.0.1:$port"
export GATEWAY_TEST_CLUSTER="$cluster"
