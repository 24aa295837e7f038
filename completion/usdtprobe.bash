# shellcheck shell=bash
# Completion for usdtprobe, xdpprobe, kfootprint and bpftetris. Nothing here evaluates a word,
# whether typed or read from a file.

_usdtprobe_commands=(trace list count hist latency flow top run record report doctor)

# Sets `plain` to a typed word without its quoting, and with ~ and $NAME expanded.
_usdtprobe_unquote() {
	local rest=$1 quote='' next
	plain=
	[[ $rest == \~/* ]] && plain=$HOME rest=${rest:1}
	while [[ $rest ]]; do
		if [[ $quote != \' && $rest =~ ^\$([A-Za-z_][A-Za-z0-9_]*|\{[A-Za-z_][A-Za-z0-9_]*\}) ]]; then
			next=${BASH_REMATCH[1]//[\{\}]/}
			plain+=${!next-} rest=${rest:${#BASH_REMATCH[0]}}
			continue
		fi
		next=${rest:0:1} rest=${rest:1}
		case $quote$next in
		\' | \") quote=$next ;;
		\'\' | \"\") quote= ;;
		\\ | \"\\) plain+=${rest:0:1} rest=${rest:1} ;;
		*) plain+=$next ;;
		esac
	done
}

# Readline cuts words at colons and equals signs. This sets `words` to whole and unquoted ones,
# `starts` to their places in COMP_WORDS, `at` to the index of the current one, `current` to that
# word up to the cursor, and `tail` to the end of it that readline will replace.
_usdtprobe_read_line() {
	local line=${COMP_LINE-} rest=${COMP_LINE-} i piece previous='' plain beyond
	words=() starts=()
	for i in "${!COMP_WORDS[@]}"; do
		piece=${COMP_WORDS[i]}
		if ((i)) && [[ $rest != [[:space:]]* && ($piece == [:=@]* || $previous == *[:=@]) ]]; then
			words[-1]+=$piece
		else
			words+=("$piece") starts+=("$i")
		fi
		rest=${rest#*"$piece"} previous=$piece
		((i == COMP_CWORD)) || continue
		beyond=$((${#line} - ${#rest} - ${COMP_POINT:-${#line}}))
		at=$((${#words[@]} - 1))
		tail=${piece:0:beyond > ${#piece} ? 0 : ${#piece} - beyond}
		current=${words[-1]%"$piece"}$tail
		[[ $tail == *[!:=]* ]] || tail=
	done
	for i in "${!words[@]}"; do
		_usdtprobe_unquote "${words[i]}"
		words[i]=$plain
	done
	_usdtprobe_unquote "$current"
	current=$plain
	_usdtprobe_unquote "$tail"
	tail=$plain
}

# Reads the line by a list of options such as "-p,--pid= --wait", where = means a value. Sets
# `values` by long name, `operands` to those before the cursor, `option` to the one whose value is
# being typed, and `launch` to the index of the word after --. Takes the option off `current`.
_usdtprobe_parse() {
	local -A long=() has_value=()
	local spec name word i
	for spec; do
		name=${spec#*,} name=${name%=}
		long[$name]=$name
		[[ $spec == *,* ]] && long[${spec%,*}]=$name
		[[ $spec == *= ]] && has_value[$name]=yes
	done
	for ((i = 1; i < ${#words[@]}; i++)); do
		word=${words[i]}
		((i == at)) && word=$current
		if [[ $word == -- ]] && ((i != at)); then
			launch=$((i + 1))
			break
		elif [[ $word != -?* ]]; then
			((i < at)) && operands+=("$word")
			continue
		fi
		# Short options may share a word, and the last one's value too.
		while [[ $word == -[!-]?* && ${long[${word:0:2}]-} && ! ${has_value[${long[${word:0:2}]}]-} ]]; do
			values[${long[${word:0:2}]}]=yes word=-${word:2}
		done
		[[ $word == -[!-]?* ]] && word=${word:0:2}=${word:2}
		name=${long[${word%%=*}]-}
		if [[ ! $name ]]; then
			continue
		elif [[ ! ${has_value[$name]-} ]]; then
			values[$name]=yes
		elif [[ $word == *=* ]] && ((i == at)); then
			option=$name current=${word#*=}
		elif [[ $word == *=* ]]; then
			values[$name]+=${values[$name]:+$'\n'}${word#*=}
		elif ((i != at && ++i == at)); then
			option=$name
		else
			values[$name]+=${values[$name]:+$'\n'}${words[i]-}
		fi
	done
}

# Offers those lines of the input that continue `current`.
_usdtprobe_offer() {
	local word
	while IFS= read -r word; do
		[[ $word && $word == "$current"* ]] && COMPREPLY+=("$tail${word:${#current}}")
	done
}

_usdtprobe_offer_words() {
	_usdtprobe_offer < <(printf '%s\n' "$@")
}

# Others choose the names of files, users and devices. Readline quotes them as file names.
_usdtprobe_offer_names() {
	compopt -o filenames 2>/dev/null
	_usdtprobe_offer < <(compgen "$@" -- "$current")
}

_usdtprobe_offer_pids() {
	local current=${current##*,}
	_usdtprobe_offer < <(cd /proc && compgen -G '[0-9]*')
}

# Only names that need no quoting.
_usdtprobe_offer_process_names() {
	local current=${current##*,}
	[[ $current ]] && _usdtprobe_offer < <(LC_ALL=C grep -ahsxE '[A-Za-z_][-.+A-Za-z0-9_]*' /proc/[0-9]*/comm)
}

# For --print and --by: the last of a list.
_usdtprobe_offer_fields() {
	local current=${current##*[,=]}
	_usdtprobe_offer_words pid tid uid comm cpu probe span duration arg{0..11}
}

_usdtprobe_offer_command() {
	if declare -F _comp_command_offset >/dev/null; then
		_comp_command_offset "${starts[launch]}"
	elif declare -F _command_offset >/dev/null; then
		_command_offset "${starts[launch]}"
	elif ((at == launch)); then
		_usdtprobe_offer_names -c
	else
		_usdtprobe_offer_names -f
	fi
}

# The entry point for all four.
_usdtprobe_complete() {
	local tool=$1 words starts at current tail operands=() option='' launch=0
	local -A values=()
	set -- "${@:2}" -h,--help -V,--version
	COMPREPLY=()
	_usdtprobe_read_line
	_usdtprobe_parse "$@"
	if ((launch && at >= launch)); then
		[[ $tool == usdtprobe || $tool == kfootprint ]] && _usdtprobe_offer_command
	elif [[ ! $option && $current == -* ]]; then
		set -- "${@%=}"
		if [[ $tool == usdtprobe && " ${_usdtprobe_commands[*]} " == *" ${operands[0]-} "* ]]; then
			_usdtprobe_offer < <("${words[0]}" "${operands[0]}" --help 2>/dev/null </dev/null |
				sed -nE 's/^  (-., |    )(--[-a-z]+).*/\2/p')
		else
			_usdtprobe_offer_words "${@#*,}"
		fi
		[[ $current == -[!-] ]] && _usdtprobe_offer_words "${@%,*}"
	else
		"_${tool}_word"
	fi
	return 0
}

# Another user's process, and the tracepoints, are hidden from us. If the line starts with sudo,
# that is tried too, but never asks for a password.
_usdtprobe_list() {
	"${words[0]}" list --format json "$@" && return
	[[ " ${FUNCNAME[*]} " == *_sudo\ * ]] && sudo -n -- "${words[0]}" list --format json "$@"
}

# Prints provider:name for each probe. Whatever a shell or a PROBE would read as more than text
# becomes a ?, which matches it.
_usdtprobe_probe_names() {
	_usdtprobe_list "$@" 2>/dev/null </dev/null | LC_ALL=C sed -nE '
		s/\\\\x[89a-f][0-9a-f]|\\u00[0-7].|\\[^u]/?/g
		s/\\u0.../??/g
		s/\\u..../???/g
		s/.*,"provider":"([^"]*)","probe":"([^"]*)".*/\1\n\2/
		T
		s/[^-.A-Za-z0-9_\n\x80-\xff]/?/g
		s/(^|\n)-/\1?/g
		s/\n/:/p' | LC_ALL=C sort -u
}

_usdtprobe_offer_probes() {
	local target=() name names value
	for name in --pid --cgroup --binary --read; do
		while IFS= read -r value; do
			[[ $value ]] && target+=("$name=$value")
		done <<<"${values[$name]-}"
	done
	[[ ${values[--pid]-} && ${values[--follow]-} ]] && target+=(--follow)
	((launch && !${#target[@]})) && target=("--binary=${words[launch]-}")

	if [[ $current == tracepoint:* ]]; then
		_usdtprobe_offer < <(_usdtprobe_probe_names "tracepoint:$(cut -d: -f2 <<<"$current")*:*" |
			sed 's/^/tracepoint:/')
	elif [[ $current == func:?* ]] && ((${#target[@]})); then
		_usdtprobe_offer < <(_usdtprobe_probe_names "${target[@]}" --raw "$current*")
	elif ((${#target[@]})); then
		names=$(_usdtprobe_probe_names "${target[@]}")
		_usdtprobe_offer <<<"$names"
		[[ $current ]] && _usdtprobe_offer < <(cut -d: -f2 <<<"$names")
	fi
	[[ ${COMPREPLY[*]} == *\?* ]] && compopt -o filenames 2>/dev/null
	if [[ ${#COMPREPLY[@]} == 0 && $current == tracep* && $current != *:* ]]; then
		compopt -o nospace 2>/dev/null
		_usdtprobe_offer_words tracepoint:
	fi
}

_usdtprobe_word() {
	case $option in
	--pid)
		_usdtprobe_offer_pids
		_usdtprobe_offer_process_names
		;;
	--binary)
		_usdtprobe_offer_names -f
		[[ $current && $current != */* ]] && _usdtprobe_offer_names -c
		;;
	--cgroup)
		_usdtprobe_offer_names -d
		[[ $current ]] || COMPREPLY=(/sys/fs/cgroup)
		;;
	--user) _usdtprobe_offer_names -u ;;
	--output | --sig | --read) _usdtprobe_offer_names -f ;;
	--for)
		_usdtprobe_offer_words postgresql python jvm
		_usdtprobe_offer_names -f
		;;
	--format) _usdtprobe_offer_words text json trace folded svg prometheus ;;
	--sort) _usdtprobe_offer_words count total self mean p99 max key ;;
	--breakdown) _usdtprobe_offer_words cpu ;;
	--time) _usdtprobe_offer_words wall elapsed monotonic ;;
	--print | --by | --sum | --of | --key) _usdtprobe_offer_fields ;;
	'')
		((${#operands[@]})) || _usdtprobe_offer_words "${_usdtprobe_commands[@]}"
		if [[ ${operands[0]-} == run ]]; then
			_usdtprobe_offer_words postgresql python jvm
			_usdtprobe_offer_names -f
			return
		fi
		if [[ ${operands[0]-} == report ]]; then
			_usdtprobe_offer_names -f
			return
		fi
		if [[ ${operands[0]-} == list ]] &&
			[[ $current == */* || ! ${values[--pid]-}${values[--binary]-}${values[--cgroup]-}${values[--all]-} ]]; then
			_usdtprobe_offer_names -f
		fi
		_usdtprobe_offer_probes
		;;
	esac
}

_xdpprobe_word() {
	case $option in
	--dev)
		compopt -o filenames 2>/dev/null
		_usdtprobe_offer < <(sed -n 's/^ *\([^:]*\):.*/\1/p' /proc/net/dev)
		;;
	--write | --output) _usdtprobe_offer_names -f ;;
	--verdict) _usdtprobe_offer_words "${current%"${current##*,}"}"{aborted,drop,pass,tx,redirect} ;;
	--at) _usdtprobe_offer_words entry exit both ;;
	--transport) _usdtprobe_offer_words ring perf ;;
	--action) _usdtprobe_offer_words pass drop tx aborted ;;
	--map) _usdtprobe_offer_words percpu shared ;;
	--format) _usdtprobe_offer_words text json prometheus ;;
	--mode) _usdtprobe_offer_words native generic ;;
	'') ((${#operands[@]})) || _usdtprobe_offer_words dump stats ;;
	esac
}

_kfootprint_word() {
	case $option in
	--output) _usdtprobe_offer_names -d ;;
	--load) _usdtprobe_offer_names -c ;;
	'')
		if [[ ${operands[0]-} == diff ]]; then
			_usdtprobe_offer_names -f
		elif [[ $current == *=* ]]; then
			current=${current#*=}
			if [[ $current == *[!0-9]* ]]; then _usdtprobe_offer_names -d; else _usdtprobe_offer_pids; fi
		elif ((!${#operands[@]})); then
			_usdtprobe_offer_words diff
		fi
		;;
	esac
}

_bpftetris_word() {
	[[ $option == --level ]] && _usdtprobe_offer_words {1..15}
}

_usdtprobe() {
	_usdtprobe_complete usdtprobe \
		-p,--pid= -F,--follow --wait --in-process -b,--binary= --cgroup= --all --user= \
		-r,--read= --from= --to= --for= --last= --trigger= --force \
		--if= --print= --by= --sum= --of= --key= --over= --slowest= --stack --lines \
		--breakdown= --during= --latency \
		-n,--limit= -d,--duration= -i,--interval= --top= --sort= --bars --time= --format= \
		-o,--output= --listen= --expire= --sig= --raw --string-max= --max-keys=
}

_xdpprobe() {
	_usdtprobe_complete xdpprobe \
		-n,--count= -s,--snaplen= -x,--hex -w,--write= --verdict= --at= --transport= -B,--buffer= \
		-i,--interval= --action= --map= --per-cpu \
		--dev= -d,--duration= --format= -o,--output= --mode=
}

_kfootprint() {
	_usdtprobe_complete kfootprint \
		-o,--output= -d,--duration= --load= --repeat= --syscalls --buffer-kb=
}

_bpftetris() {
	_usdtprobe_complete bpftetris -s,--seed= -l,--level=
}

complete -F _usdtprobe usdtprobe
complete -F _xdpprobe xdpprobe
complete -F _kfootprint kfootprint
complete -F _bpftetris bpftetris
