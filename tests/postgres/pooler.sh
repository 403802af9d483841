# shellcheck shell=sh disable=SC2154
# Starts PgBouncer in transaction mode, on loopback, in front of the cluster. Source it after
# cluster.sh, whose variables it uses. Installs Debian's PgBouncer if there is none.

PATH=$PATH:/usr/sbin
if ! command -v pgbouncer >/dev/null; then
    apt_install pgbouncer
fi

pooler_port=$((port - 10000))
echo "\"gateway\" \"$password\"" >"$cluster/users"
# Fewer sessions than gateways, used in turn, so that each client meets each session.
cat >"$cluster/pgbouncer.ini" <<SETTINGS
[databases]
* = host=127.0.0.1 port=$port
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = $pooler_port
unix_socket_dir =
auth_type = scram-sha-256
auth_file = $cluster/users
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
logfile = $cluster/pgbouncer.log
pidfile = $cluster/pgbouncer.pid
SETTINGS
chmod a+r "$cluster/users" "$cluster/pgbouncer.ini"
$owner pgbouncer --daemon --quiet "$cluster/pgbouncer.ini"

tries=0
until "$bin/pg_isready" --quiet --host 127.0.0.1 --port "$pooler_port" --username gateway; do
    tries=$((tries + 1))
    if [ "$tries" -gt 100 ]; then
        cat "$cluster/pgbouncer.log" >&2
        exit 1
    fi
    sleep 0.1
done

export GATEWAY_TEST_POOLER="postgres://gateway:$password@127.0.0.1:$pooler_port"
