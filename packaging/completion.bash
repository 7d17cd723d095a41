# bash's completion for culens. The command itself says what fits: see src/cli/completion.h.

# Sets `words` to those up to the cursor, and `starts` to their places in COMP_WORDS, where bash
# has also split them at = and :.
_culens_words() {
	local rest=${COMP_LINE:0:COMP_POINT} word i
	for ((i = 0; i <= COMP_CWORD; i++)); do
		if ((i == 0)) || [[ $rest == [[:space:]]* ]]; then
			words+=("") starts+=("$i")
		fi
		rest=${rest#"${rest%%[![:space:]]*}"}
		word=${COMP_WORDS[i]}
		((i < COMP_CWORD)) || word=$rest
		words[${#words[@]} - 1]+=$word
		rest=${rest#"$word"}
	done
}

# _culens_add BEFORE: adds the lines of standard input to the replies, each after BEFORE.
_culens_add() {
	local line
	while IFS= read -r line; do
		line=$1${line%%$'\t'*}
		COMPREPLY+=("${line:kept}")
	done
}

_culens() {
	local -a words=() starts=()
	local answer kind number word kept before typed
	COMPREPLY=()
	_culens_words
	answer=$("${1/#\~\//$HOME/}" --complete "${words[@]:1}" 2>/dev/null) || return 0
	read -r kind number <<<"$answer"
	word=${words[${#words[@]} - 1]}
	# Readline replaces only $2, the end of the word.
	kept=$((${#word} - ${#2}))
	if [[ $kind == command ]]; then
		if declare -F _command_offset >/dev/null; then
			_command_offset "${starts[${#starts[@]} - number]}"
			return
		fi
		kind=files
		[[ $number != 1 || $word == */* ]] || kind=commands
		number=0
	fi
	# Readline keeps an open quote.
	[[ ${word:number:1} != [\"\'] ]] || number=$((number + 1))
	before=${word:0:number} typed=${word:number}
	case $kind in
	words) _culens_add "$before" < <(sed 1d <<<"$answer") ;;
	commands) _culens_add "" < <(compgen -c -- "$typed") ;;
	files | recordings)
		compopt -o filenames
		if [[ $kind == files ]]; then
			_culens_add "$before" < <(compgen -f -- "$typed")
		else
			_culens_add "$before" < <(compgen -d -- "$typed"; compgen -f -X '!*.culens' -- "$typed")
			# A recording may have any name.
			((${#COMPREPLY[@]})) || _culens_add "$before" < <(compgen -f -- "$typed")
		fi
		;;
	esac
}

complete -F _culens culens
