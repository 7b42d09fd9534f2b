#!/bin/bash
# This replaces Apache's zkServer.sh. It has only the commands that containers and their
# health probes use.
# shellcheck source=packaging/docker/zoo-cfg.sh
. "$(dirname "$(readlink -f "$0")")/zoo-cfg.sh"

dir=${ZOOCFGDIR:-$ZOO_CONF_DIR}
if [[ $1 = --config && $# -gt 1 ]]; then
	dir=$2
	shift 2
fi
for script in "$dir/zookeeper-env.sh" "$dir/java.env"; do
	# shellcheck source=/dev/null
	[ ! -e "$script" ] || . <(LC_ALL=C sed '1s/^\xEF\xBB\xBF//; s/\r$//' "$script")
done
config=$(config_path "$dir" "${2:-}")

start() {
	export JVMFLAGS ZOO_DATADIR_AUTOCREATE_DISABLE SERVER_JVMFLAGS="-Dzookeeper.log.dir=$ZOO_LOG_DIR $SERVER_JVMFLAGS"
	exec zooid serve "$config"
}

status() {
	local host port id address
	[ -r "$config" ] || fail "cannot read $config"
	host=$(setting clientPortAddress)
	port=$(setting clientPort)
	if [ -z "$port" ]; then
		id=$(head -n 1 "$(setting dataDir)/myid" | tr -cd 0-9)
		address=$(members | sed -n "s/^$id .*;\s*//p" | tail -n 1)
		port=${address##*:}
		[[ $address != *:* ]] || host=$(tr -d '[]' <<<"${address%:*}")
	fi
	[ -n "$port" ] || fail "$config gives this server no plain client port; probe /readyz on the admin port, or use zooid status"
	[[ -n $host && $host != 0.0.0.0 && $host != :: ]] || host=localhost
	echo "Client port found: $port. Client address: $host. Client SSL: false."
	if ! echo srvr | nc -w 5 "$host" "$port" | grep '^Mode: '; then
		echo "Error contacting service. It is probably not running."
		exit 1
	fi
}

case $1 in
start-foreground) start ;;
status) status ;;
version) exec zooid version ;;
*) fail "usage: zkServer.sh [--config DIR] start-foreground|status|version [zoo.cfg]" ;;
esac
