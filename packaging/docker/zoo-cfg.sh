# shellcheck shell=bash
# Reads $config, a zoo.cfg, as far as the image's scripts need to.

fail() {
	echo "${0##*/}: $*" >&2
	exit 2
}

# config_path prints the path of the file that an argument or ZOOCFG names, in a directory.
config_path() {
	local name=${2:-${ZOOCFG:-zoo.cfg}}
	[[ $name = /* || ${2:-} = */* ]] || name=$1/$name
	echo "$name"
}

# entries prints a properties file as key=value lines.
entries() {
	LC_ALL=C sed -nE '1s/^\xEF\xBB\xBF//; s/\s+$//; s/\\([:=])/\1/g; s/^\s*([[:alnum:].]+)(\s*[=:]|\s)\s*/\1=/p' "$1"
}

setting() { entries "${config:?}" | sed -n "s/^$1=//p" | tail -n 1; }

# members prints "N address" for each server.N line.
members() {
	local dynamic
	dynamic=$(setting dynamicConfigFile)
	entries "${dynamic:-$config}" | sed -nE 's/^server\.([0-9]+)=/\1 /p'
}
