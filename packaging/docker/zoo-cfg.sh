# shellcheck shell=bash
# Helper functions for the image's scripts. They read the zoo.cfg that $config names, and
# understand only as much of its syntax as those scripts need.

fail() {
	echo "${0##*/}: $*" >&2
	exit 2
}

# config_path DIR [NAME] prints the path of the configuration file. NAME defaults to $ZOOCFG,
# and then to zoo.cfg. The name is taken to be in DIR, unless it is an absolute path or was
# given as an argument that contains a slash.
config_path() {
	local name=${2:-${ZOOCFG:-zoo.cfg}}
	[[ $name = /* || ${2:-} = */* ]] || name=$1/$name
	echo "$name"
}

# entries FILE prints the entries of a Java properties file as key=value lines.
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
