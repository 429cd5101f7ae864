package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"miniclaude/cmd/internal/app"
	"miniclaude/cmd/internal/ui"
	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
	"miniclaude/modes/resolve"
)

func newResolveCommands(e *env) []*cli.Command {
	return []*cli.Command{{
		Name: "resolve", Usage: "resolve the conflicts of a merge, rebase, cherry-pick, revert or stash pop", ArgsUsage: "[PATH...]", Action: e.runResolve,
		Description: "Imports, separate definitions and list entries are merged without a model; the model gets the rest.\n" +
			"Only the text between conflict markers changes, and a file with no conflict left is staged.\n" +
			"An unresolved conflict keeps its markers, and the exit code is then 1, or 3 if the server failed.\n" +
			"The operation stays in progress; git mc undo restores the markers and the index stages.",
		Flags: append([]cli.Flag{
			&cli.BoolFlag{Name: "yes", Usage: "run the check without prompting; it stays sandboxed", DisableDefaultText: true},
		}, e.newModelFlags()...),
	}}
}

func (e *env) runResolve(c *cli.Context) error {
	options := app.Options{AutoApprove: c.Bool("yes")}
	options.Endpoint, options.ModelName = e.GetModelOverrides()
	session, _, err := e.term.OpenSession(options, false)
	if err != nil {
		return err
	}
	defer session.Close()
	report, err := session.ResolveConflicts(c.Context, c.Args().Slice())
	repo := session.GetRepo()
	if err == nil {
		err = e.printResolveReport(repo, report)
	}
	if report.HasChanges {
		e.term.PrintResult(e.term.StyleDim(e.term.FormatCommand("undo") + " restores the conflicts"))
	}
	return err
}

// printResolveReport prints the outcome of each conflict. It returns an error if one is left or the check fails.
func (e *env) printResolveReport(repo *gitops.Repo, report resolve.Report) error {
	var unresolvedPaths []string
	for _, file := range report.Files {
		path := formatRelativePath(repo.Prefix, file.Path)
		if file.Reason != "" {
			e.term.PrintResult(e.term.StyleWarning("left") + " " + path + ": " + file.Reason)
		}
		for _, conflict := range file.Conflicts {
			e.printConflict(path, conflict)
		}
		if !file.IsResolved() {
			unresolvedPaths = append(unresolvedPaths, path)
		}
	}
	switch operation := repo.GetOperationInProgress(); {
	case report.ModelError != nil:
		return fmt.Errorf("conflicts remain in %s: %w", strings.Join(unresolvedPaths, ", "), report.ModelError)
	case unresolvedPaths != nil:
		return errors.New("conflicts remain in " + strings.Join(unresolvedPaths, ", "))
	case report.Check != nil && !report.Check.HasPassed:
		return errors.New("the check fails, so nothing was staged: correct the files, then git add them")
	case report.RemainingCount > 0:
		e.term.PrintResult("staged; other files still have conflicts, so the check did not run")
	case slices.Contains([]string{"", "bisect"}, operation):
		e.term.PrintResult("staged; review with git diff --cached")
	default:
		e.term.PrintResult("staged; review with git diff --cached, then run git " + operation + " --continue")
	}
	return nil
}

// printConflict prints the outcome of conflict, with the lines if the model chose them.
func (e *env) printConflict(path string, conflict *resolve.Conflict) {
	const maxPrintedLines = 12
	location, resolution := fmt.Sprintf("%s:%d", path, conflict.Line), conflict.Resolution
	switch {
	case resolution == nil:
		e.term.PrintResult(e.term.StyleWarning("left") + " " + location + ": " + ui.SanitizeText(conflict.Reason))
	case !resolution.IsFromModel:
		e.term.PrintResult(e.term.StyleSuccess("merged") + " " + location + ": " + resolution.Method)
	default:
		e.term.PrintResult(e.term.StyleAccent("model") + " " + location + ": " + resolution.Method)
		lines := slices.Collect(strings.Lines(secrets.MaskText(strings.Join(resolution.Lines, ""))))
		if len(lines) > maxPrintedLines {
			lines = append(lines[:maxPrintedLines], fmt.Sprintf("[%d more lines]", len(lines)-maxPrintedLines))
		}
		for _, line := range lines {
			e.term.PrintResult(e.term.StyleDim("  | " + ui.SanitizeText(strings.TrimSuffix(line, "\n"))))
		}
	}
}

func (s sessionStore) printRestoredConflicts(paths []string, isDryRun bool) {
	verb := "restored"
	if isDryRun {
		verb = "would restore"
	}
	s.term.PrintResult(verb + " the conflicts in " + s.formatPaths(paths...))
}

// promptForRunCount prompts for the number of most recent runs of resolve to undo.
func (s sessionStore) promptForRunCount(runs [][]string) (int, error) {
	if !s.term.CanPrompt() {
		return 0, errors.New("--pick needs a terminal: give the number of runs of resolve instead, as in git mc undo 2")
	}
	var options []string
	for i, paths := range runs {
		options = append(options, fmt.Sprintf("run %d: resolve %s", len(runs)-i, s.formatPaths(paths...)))
	}
	index, err := s.term.PromptSelect("Undo back to which run? That run and all later ones are undone.", "", options)
	return index + 1, err
}

// completeConflictedPath returns nil on error.
func (e *env) completeConflictedPath() (candidates []completion) {
	repo, err := e.OpenRepo()
	if err != nil {
		return nil
	}
	files, _ := repo.ListUnmergedFiles()
	for _, file := range files {
		candidates = append(candidates, completion{word: gitops.FormatRelativePath(repo.Prefix, file.Path)})
	}
	return candidates
}
