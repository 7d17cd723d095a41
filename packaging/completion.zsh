#compdef culens
# zsh's completion for culens. The command itself says what fits: see src/cli/completion.h.

local -a answer candidates
local kind number line program=${(Q)words[1]}

answer=("${(@f)$(${program/#\~\//$HOME/} --complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
kind=${answer[1]% *} number=${answer[1]#* }
if [[ $kind == command ]]; then
	shift $((CURRENT - number)) words
	CURRENT=$number
	_normal
	return
fi
[[ -n $kind ]] || return 1
((number == 0)) || compset -p $number
case $kind in
files) _files ;;
recordings) _files -g '*.culens(-.)' ;;
words)
	for line in "${(@)answer[2,-1]}"; do
		candidates+=("${${line%$'\t'}/$'\t'/:}")
	done
	_describe culens candidates
	;;
esac
