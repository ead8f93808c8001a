# shellcheck shell=bash
# Completion for hbtrace. It reads the program's own --help, so that the two cannot differ.

# From a help text, prints what option $1 takes: nothing for a switch, else the value's name in
# the help (FILE, zh|en) and then the words of the table below it, if there is one.
_hbtrace_value_of() {
	awk -v wanted="$1" '
		/^  (-[a-zA-Z], |    )--/ {
			long = $1 ~ /,$/ ? 2 : 1
			is_wanted = $long == wanted || $1 == wanted ","
			if (is_wanted && $(long + 1) ~ /^[A-Z][A-Z=|]*$|\|/ && index($0, $long " " $(long + 1)))
				print $(long + 1)
			next
		}
		is_wanted && /^ +[a-z][^ ]*(, [^ ]+)*  / {
			sub(/^ +/, ""); sub(/  .*/, ""); gsub(/, /, "\n"); print
		}'
}

_hbtrace_offer() {
	mapfile -t COMPREPLY < <(compgen "${@:2}" -- "$1")
	[[ $2 != -[fd] ]] || compopt -o filenames 2>/dev/null
	return 0
}

_hbtrace() {
	local program=${1/#\~/$HOME} word=$2 option=$3 i help value

	COMPREPLY=()
	if ((COMP_CWORD == 1)) || [[ $COMP_CWORD == 2 && $option == help ]]; then
		_hbtrace_offer "$word" -W "$("$program" --help 2>/dev/null |
			sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p') --help --version"
		return
	fi
	for ((i = 2; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i]} == -- ]] || continue
		if [[ ${COMP_WORDS[1]} != record ]]; then
			_hbtrace_offer "$word" -f
		elif declare -F _command_offset >/dev/null; then
			_command_offset $((i + 1))
		elif ((COMP_CWORD == i + 1)); then
			_hbtrace_offer "$word" -c
		else
			_hbtrace_offer "$word" -f
		fi
		return
	done

	# Bash makes three words of --by=name.
	[[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}
	help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null) || return 0
	mapfile -t value < <(_hbtrace_value_of "$option" <<<"$help")
	case ${value[0]:-} in
	'')
		if [[ $word == -* ]]; then
			_hbtrace_offer "$word" -W \
				"$(sed -nE 's/^  (-[a-zA-Z], |    )(--[a-zA-Z_-]+).*/\2/p' <<<"$help")"
		else
			_hbtrace_offer "$word" -f
		fi
		;;
	FILE) _hbtrace_offer "$word" -f ;;
	DIR) _hbtrace_offer "$word" -d ;;
	*'|'*) _hbtrace_offer "$word" -W "${value[0]//|/ }" ;;
	*) _hbtrace_offer "$word" -W "${value[*]:1}" ;;
	esac
}

complete -F _hbtrace hbtrace
