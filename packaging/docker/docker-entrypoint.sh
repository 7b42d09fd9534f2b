#!/bin/bash
# Writes zoo.cfg and myid from the ZOO_* variables unless those files exist, and then runs
# the container's command.
# The variables' defaults are in the Dockerfile.
set -euf -o pipefail
config=$ZOO_CONF_DIR/zoo.cfg
# shellcheck source=packaging/docker/zoo-cfg.sh
. "$(dirname "$(readlink -f "$0")")/zoo-cfg.sh"

# A new volume belongs to root. So give the directories to the user zookeeper, and then run
# this script again as that user.
if [[ ${1:-} = *zkServer.sh && $EUID = 0 ]]; then
	mkdir -p "$ZOO_CONF_DIR" "$ZOO_DATA_DIR" "$ZOO_DATA_LOG_DIR" "$ZOO_LOG_DIR"
	chown -R zookeeper "$ZOO_DATA_DIR" "$ZOO_DATA_LOG_DIR" "$ZOO_LOG_DIR"
	[ -e "$config" ] || chown zookeeper "$ZOO_CONF_DIR"
	exec setpriv --reuid=zookeeper --regid=zookeeper --init-groups "$0" "$@"
fi

# save FILE TEXT writes the file atomically. A partly written file would never be repaired,
# because the next start leaves an existing file alone.
save() {
	{ printf '%s\n' "$2" >"$1.tmp" && sync "$1.tmp" && mv "$1.tmp" "$1"; } ||
		fail "cannot write $1; mount a directory there that uid $EUID may write"
}

words() { tr -s '[:space:]' '\n' <<<"$1" | sed '/^$/d'; }

settings() {
	local servers
	servers=$(words "${ZOO_SERVERS:-}")
	cat <<-END
		dataDir=$ZOO_DATA_DIR
		dataLogDir=$ZOO_DATA_LOG_DIR
		tickTime=$ZOO_TICK_TIME
		initLimit=$ZOO_INIT_LIMIT
		syncLimit=$ZOO_SYNC_LIMIT
		autopurge.snapRetainCount=$ZOO_AUTOPURGE_SNAPRETAINCOUNT
		autopurge.purgeInterval=$ZOO_AUTOPURGE_PURGEINTERVAL
		maxClientCnxns=$ZOO_MAX_CLIENT_CNXNS
		standaloneEnabled=$ZOO_STANDALONE_ENABLED
		admin.enableServer=$ZOO_ADMINSERVER_ENABLED
		${servers:-server.1=localhost:2888:3888;2181}
	END
	if [ -n "${ZOO_4LW_COMMANDS_WHITELIST:-}" ]; then
		echo "4lw.commands.whitelist=$ZOO_4LW_COMMANDS_WHITELIST"
	fi
	words "${ZOO_CFG_EXTRA:-}"
}

# id_of_host prints the N of the server.N line that names this host, or else of the line that
# has the wildcard address. If there is no such line, it prints 1, as the official image does.
# It fails if the id is ambiguous.
id_of_host() {
	local name=${HOSTNAME,,} id address host count=0 named=() wildcard=()
	while read -r id address; do
		count=$((count + 1))
		host=${address%%:*}
		host=${host,,}
		if [[ $host = "$name" || $host = "$name".* || $name = "$host".* ]]; then
			named+=("$id")
		elif [[ $address = 0.0.0.0:* || $address = '[::]':* ]]; then
			wildcard+=("$id")
		fi
	done < <(members)
	[ ${#named[@]} -gt 0 ] || named=("${wildcard[@]}")
	if [ ${#named[@]} = 1 ]; then
		echo "${named[0]}"
	elif [[ ${#named[@]} -gt 1 || ($count -gt 1 && $name =~ -[0-9]+(\.|$)) ]]; then
		# Several lines match, or none matches a host that is named like a StatefulSet's pod.
		# Falling back on 1, as the official image does, could give two pods the same id.
		fail "${#named[@]} server lines in $config name this host, $HOSTNAME; list it once, or set ZOO_MY_ID"
	else
		echo 1
	fi
}

[ -e "$config" ] || save "$config" "$(settings)"
if [ ! -e "$ZOO_DATA_DIR/myid" ]; then
	config=$(config_path "${ZOOCFGDIR:-$ZOO_CONF_DIR}")
	[ -r "$config" ] || fail "cannot read $config; correct ZOOCFG or ZOOCFGDIR"
	id=$(words "${ZOO_MY_ID:-}")
	[ -n "$id" ] || id=$(id_of_host)
	[[ $id =~ ^[0-9]+$ ]] || fail "ZOO_MY_ID is ${id@Q}; set it to the N of this server's server.N line"
	save "$ZOO_DATA_DIR/myid" "$id"
fi
exec "$@"
