#!/bin/bash
# What fetch-kernel and fetch-root share: a cache, and an apt with lists of its own, so that the
# machine's release and architecture do not matter and its packages stay as they are.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/usdtprobe
PATH=$PATH:/usr/sbin:/sbin

fail() {
	echo "tests/vm: $*" >&2
	exit 1
}

# The mirror that this machine uses, or on another distribution the one that debootstrap would.
debian_mirror() {
	{
		# shellcheck disable=SC2016
		apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian'
		sed -n 's/^DEF_MIRROR="\(.*\)"$/\1/p' "$(command -v debootstrap)"
	} | sed -n '1{s|/$||;p}'
}

# start_apt FOLDER SUITE ARCHITECTURE: sets apt_options, for an apt whose state is in FOLDER.
start_apt() {
	local mirror=${DEBIAN_MIRROR:-$(debian_mirror)}
	local key='[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]'

	mkdir -p "$1/lists/partial" "$1/archives/partial" "$1/none"
	touch "$1/status"
	cat >"$1/sources.list" <<-END
		deb $key $mirror $2 main
		deb $key $mirror-security $2-security main
	END
	echo '#clear APT::Update;' >"$1/apt.conf" # the machine's hooks are for its own lists
	apt_options=(-c "$1/apt.conf" -o "Dir::State=$1" -o "Dir::State::status=$1/status"
		-o "Dir::Cache=$1" -o "Dir::Etc::SourceList=$1/sources.list"
		-o "Dir::Etc::SourceParts=$1/none" -o "Dir::Etc::PreferencesParts=$1/none"
		-o "APT::Architecture=$3" -o "APT::Architectures=$3"
		-o "APT::Sandbox::User=$(id -un)" -o Acquire::Languages=none -o Acquire::Retries=3)
	apt-get "${apt_options[@]}" -qq update
}

# print_cached NAME FUNCTION: prints a folder of the cache. If that is missing, FUNCTION first
# fills the empty folder $draft, which takes its name only when it is whole.
print_cached() {
	draft=$cache/$1.draft
	mkdir -p "$cache"
	exec 9>"$cache/$1.lock"
	flock 9
	if [[ ! -d $cache/$1 ]]; then
		rm -rf "$draft"
		mkdir -m 755 "$draft"
		"$2" >&2
		mv "$draft" "$cache/$1"
	fi
	realpath "$cache/$1"
}
