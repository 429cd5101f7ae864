package shell

import (
	"context"
	"slices"
	"strings"
	"time"

	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
)

func (w *commandWalker) isReadOnlyGit(args []string) bool {
	if args[0] == "--no-pager" && len(args) > 1 {
		args = args[1:]
	}
	const diffOptions = "stat shortstat numstat name-only name-status patch no-patch no-color color unified= word-diff summary "
	const commitOptions = "oneline graph decorate all reverse no-merges first-parent abbrev-commit format= pretty= date= max-count= since= until= author= grep= "
	spec, ok := map[string]flagSpec{
		"status":    {"sbu", "short branch porcelain untracked-files"},
		"branch":    {"arv", "all list show-current"},
		"rev-parse": {"", "abbrev-ref short show-toplevel verify"},
		"ls-files":  {"cdmo", "cached deleted modified others exclude-standard"},
		"blame":     {"swL:", ""},
		"diff":      {"pwb", diffOptions + "cached staged"},
		"show":      {"ps", diffOptions + commitOptions},
		"log":       {"#pn:", diffOptions + commitOptions},
	}[args[0]]
	if args[0] == "grep" {
		w.MayPrintCredentials = true
	}
	operands, hasKnownOptions := spec.parseOperands(args[1:], true)
	// In a subdirectory, git might discover a bare repository embedded in the clone and load its config.
	if !ok || !hasKnownOptions || w.dir != "." || !w.Repo.IsRepository() || !checkAllOperands(operands, w.checkPathOperand) {
		return false
	}
	switch args[0] {
	case "branch":
		return len(operands) == 0
	case "blame":
		return checkAllOperands(operands, w.checkFileOperand)
	case "log":
		isPatchOption := func(argument string) bool {
			short := strings.HasPrefix(argument, "-") && !strings.HasPrefix(argument, "--")
			return short && strings.Contains(argument, "p") || argument == "--patch" || strings.HasPrefix(argument, "--unified") || strings.HasPrefix(argument, "--word-diff")
		}
		return !slices.ContainsFunc(args, isPatchOption) || w.isPatchSafe(args, operands)
	case "diff", "show":
		return w.isPatchSafe(args, operands)
	}
	return true
}

// isPatchSafe queries git for the files that a diff, show or log would print, since a credentials file
// may be tracked now or in history. It returns false if the files cannot be determined.
func (w *commandWalker) isPatchSafe(args, operands []string) bool {
	if slices.ContainsFunc(operands, func(operand string) bool { return strings.Contains(operand, ":") }) {
		_, name, _ := strings.Cut(operands[0], ":")
		return args[0] == "show" && len(operands) == 1 && !strings.HasPrefix(operands[0], ":") && w.checkFileOperand(name)
	}
	for _, operand := range operands {
		if strings.Trim(strings.ToLower(operand), "0123456789abcdef") == "" && !w.isExistingPath(operand) {
			if _, err := w.Repo.RunGit("cat-file", "-e", operand+"^{commit}"); err != nil {
				return false // a blob id does not identify a path
			}
		}
	}
	query := []string{args[0], "--name-only", "--no-renames", "-z"}
	if args[0] != "diff" {
		query = append(query, "--format=", "-m")
	}
	for _, argument := range args[1:] {
		// Keep the options that select commits and paths; drop those that set the output format.
		if name, _, _ := strings.Cut(argument, "="); !slices.Contains([]string{"--name-status", "--no-patch", "-s", "--graph", "--oneline", "--format", "--pretty"}, name) {
			query = append(query, argument)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	names, err := gitops.CaptureOutput(w.Repo.NewCommand(ctx, query...))
	if slices.ContainsFunc(gitops.SplitRecords(names), secrets.IsCredentialFile) {
		w.MayPrintCredentials = true
	}
	return err == nil
}
