package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"miniclaude/cmd/internal/app"
	"miniclaude/gitops/session"
)

// getCompletionScripts maps paths relative to a share directory to scripts. Each passes
// the words after "git mc" to __complete, and completes file names if that prints nothing.
func getCompletionScripts() map[string]string {
	return map[string]string{
		"bash-completion/completions/git-mc": `# Git's own completion calls this for "git mc".
_git_mc() {
	local word _ first=$((${__git_cmd_idx:-1} + 1))
	while IFS=$'\t' read -r word _; do
		printf -v word '%q ' "${word#-*=}"
		COMPREPLY+=("$word")
	done < <(git-mc __complete -- "${words[@]:first:cword-first}" "$cur" 2>/dev/null)
}
`,
		"zsh/site-functions/_git-mc": `#compdef git-mc
#description a coding agent for models on your own machine
local -a candidates=(${(f)"$(git-mc __complete -- "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)"})
if (( $#candidates )); then
	candidates=("${(@)candidates//:/\\:}")
	candidates=("${(@)candidates/$'\t'/:}")
	_describe 'git mc' candidates
else
	_files
fi
`,
		// Read at start-up, since fish 3.6.0 does not load the completions of git's subcommands.
		"fish/vendor_conf.d/git-mc.fish": `function __git_mc_complete
	set -l words (commandline -opc)
	set -l current (commandline -ct)
	set -e words[1..(contains -i -- mc $words; or echo 1)]
	set -l candidates (git-mc __complete -- $words "$current" 2>/dev/null)
	if set -q candidates[1]
		printf '%s\n' $candidates
	else
		__fish_complete_path "$current"
	end
end
complete -c git-mc -f -a '(__git_mc_complete)'
complete -c git -n '__fish_git_using_command mc' -f -a '(__git_mc_complete)'
`,
	}
}

// completion is a completion candidate and its description.
type completion struct{ word, description string }

// printCompletions prints one candidate per line. It reads the command tree and the repository, and never contacts a server.
func (e *env) printCompletions(c *cli.Context) error {
	words := c.Args().Slice()
	if len(words) == 0 {
		return app.NewUsageError("pass the words of a command line; the last is the prefix to complete")
	}
	current := words[len(words)-1]
	for _, candidate := range e.listCompletions(newRootCommand(c.App), words[:len(words)-1], current) {
		if strings.HasPrefix(candidate.word, current) {
			description, _, _ := strings.Cut(strings.ReplaceAll(candidate.description, "`", ""), "\n")
			e.term.PrintResult(strings.TrimSuffix(candidate.word+"\t"+description, "\t"))
		}
	}
	return nil
}

func (e *env) listCompletions(command *cli.Command, precedingWords []string, current string) (candidates []completion) {
	hasArgument := false
	for i := 0; i < len(precedingWords); i++ {
		switch word := precedingWords[i]; {
		case word == "--":
			return nil
		case isFlag(word) && isValueFlag(command.Flags, word):
			if i++; i == len(precedingWords) {
				return completeFlagValue(command, word, "")
			}
		case isFlag(word):
		case !hasArgument && command.Command(word) != nil:
			command = command.Command(word)
		default:
			hasArgument = true
		}
	}
	if name, _, hasValue := strings.Cut(current, "="); hasValue && isFlag(name) {
		return completeFlagValue(command, name, name+"=")
	}
	if strings.HasPrefix(current, "-") {
		for _, flag := range command.VisibleFlags() {
			for _, name := range flag.Names() {
				candidates = append(candidates, completion{"--"[:min(len(name), 2)] + name, getFlagUsage(flag)})
			}
		}
		return candidates
	}
	if !hasArgument {
		for _, sub := range listSubcommands(command) {
			candidates = append(candidates, completion{sub.Name, sub.Usage})
		}
	}
	switch placeholders := strings.FieldsFunc(command.ArgsUsage, func(r rune) bool { return r < 'A' || r > 'Z' }); {
	case command.Name == "resolve":
		return e.completeConflictedPath()
	case slices.Contains(placeholders, "RANGE"):
		return append(candidates, e.completeRef(current)...)
	case slices.Contains(placeholders, "ID"), slices.Contains(placeholders, "SESSION"):
		return append(candidates, e.completeSessionID()...)
	}
	return candidates
}

func getFlagUsage(flag cli.Flag) string {
	if documented, ok := flag.(cli.DocGenerationFlag); ok {
		return documented.GetUsage()
	}
	return ""
}

// completeFlagValue extracts a flag's values from its help text, which lists them as "a, b or c".
func completeFlagValue(command *cli.Command, name, prefix string) (candidates []completion) {
	for _, flag := range command.Flags {
		if slices.Contains(flag.Names(), strings.TrimLeft(name, "-")) {
			choices := regexp.MustCompile(`([a-z]+, )+[a-z]+ or [a-z]+`).FindString(getFlagUsage(flag))
			for choice := range strings.FieldsSeq(strings.NewReplacer(",", "", " or ", " ").Replace(choices)) {
				candidates = append(candidates, completion{word: prefix + choice})
			}
		}
	}
	return candidates
}

// completeRef completes either end of a revision range. Like completeSessionID, it returns nil on error.
func (e *env) completeRef(current string) (candidates []completion) {
	repo, err := e.OpenRepo()
	if err != nil || !repo.IsRepository() {
		return nil
	}
	start := ""
	if dots := strings.LastIndex(current, ".."); dots >= 0 {
		start = current[:dots+2]
	}
	refs, _ := repo.RunGit("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads", "refs/tags", "refs/remotes")
	for ref := range strings.FieldsSeq("HEAD " + refs) {
		candidates = append(candidates, completion{word: start + ref})
	}
	return candidates
}

func (e *env) completeSessionID() (candidates []completion) {
	repo, err := e.OpenRepo()
	if err != nil || !repo.IsRepository() {
		return nil
	}
	sessions, _, _ := session.ListSessions(repo)
	for _, s := range sessions {
		candidates = append(candidates, completion{s.ID, s.Branch})
	}
	return candidates
}
