package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"miniclaude/cmd/internal/app"
	"miniclaude/gitops/session"
)

func parseStepCount(c *cli.Context) (int, error) {
	count, err := strconv.Atoi(cmp.Or(c.Args().First(), "1"))
	if err != nil || count < 1 {
		return 0, app.NewUsageError("%q is not a number of steps; give one from 1 up, as in %s 2", c.Args().First(), c.Command.HelpName)
	}
	return count, nil
}

func (s sessionStore) runUndo(c *cli.Context) error {
	count, err := parseStepCount(c)
	if err != nil {
		return err
	}
	selectorCount := c.NArg()
	for _, flag := range []string{"turn", "all", "pick"} {
		if c.Bool(flag) {
			selectorCount++
		}
	}
	if selectorCount > 1 {
		return app.NewUsageError("give only one of N, --turn, --all and --pick")
	}
	selection := session.Selection{Count: count, Turn: c.Bool("turn"), All: c.Bool("all"), DryRun: c.Bool("dry-run")}
	options := app.UndoOptions{Selection: selection, Revert: c.Bool("revert")}
	if c.Bool("pick") {
		options.SelectCount, options.SelectRunCount = s.promptForStepCount, s.promptForRunCount
	}
	verb := [2]string{"undid", "would undo"}
	if options.Revert {
		verb = [2]string{"reverted", "would revert"}
	}
	result, err := s.UndoSteps(options)
	if err != nil {
		return err
	}
	if result.ConflictPaths != nil {
		s.printRestoredConflicts(result.ConflictPaths, selection.DryRun)
		return nil
	}
	s.printUndoResult(result.Result, verb, selection.DryRun)
	switch {
	case selection.DryRun:
	case c.Bool("revert"):
		s.term.PrintResult("committed as " + result.Head.Commit.FormatShort())
	default:
		redo := s.term.FormatCommand("redo")
		if len(result.Steps) > 1 {
			redo += " " + strconv.Itoa(len(result.Steps))
		}
		s.term.PrintResult(s.term.StyleDim(redo + " reapplies it; it is kept as " + result.Steps[0].Commit.FormatShort()))
	}
	return nil
}

func (s sessionStore) runRedo(c *cli.Context) error {
	count, err := parseStepCount(c)
	if err != nil {
		return err
	}
	result, err := s.RedoSteps(count)
	if err != nil {
		return err
	}
	s.printUndoResult(result, [2]string{"redid"}, false)
	s.term.PrintResult("on " + formatHead(result.Head))
	return nil
}

// printUndoResult prints the effect on each step and file. verb contains the past tense and the dry-run form.
func (s sessionStore) printUndoResult(result session.Result, verb [2]string, dryRun bool) {
	tense := 0
	if dryRun {
		tense = 1
	}
	var lines []string
	for _, step := range result.Steps {
		lines = append(lines, fmt.Sprintf("%s step %d: %s %s", verb[tense], step.Depth, s.term.StyleBold(step.Subject), s.term.StyleDim("("+step.Commit.FormatShort()+")")))
	}
	for _, file := range result.Files {
		action, suffix := [2]string{"restored", "would restore"}, ""
		if file.Removed {
			action = [2]string{"removed", "would remove"}
		} else if file.Merged {
			suffix = ", keeping your later edit"
		}
		lines = append(lines, "  "+action[tense]+" "+s.formatPaths(file.Path)+suffix)
	}
	if result.DeletedBranch != "" {
		format := [2]string{"back on %s; removed the empty branch %s", "would go back to %s and remove the empty branch %s"}[tense]
		lines = append(lines, fmt.Sprintf(format, formatHead(result.Head), result.DeletedBranch))
	}
	s.term.PrintResult(strings.Join(lines, "\n"))
	s.printNotices(result.Notices)
}

// promptForStepCount prompts for the number of most recent steps to undo.
func (s sessionStore) promptForStepCount(active *session.Session) (int, error) {
	steps, err := active.LoadSteps(func(collected []session.Step, _ session.Step) bool { return len(collected) < 200 })
	if len(steps) == 0 {
		return 0, cmp.Or(err, session.ErrNothingToUndo)
	}
	if !s.term.CanPrompt() {
		return 0, errors.New("--pick needs a terminal: see the steps with git mc status, and give their number as in git mc undo 2")
	}
	args := []string{"log", "--no-walk=unsorted", "--no-show-signature", "--format=%x00", "--shortstat", "--root"}
	for _, step := range steps {
		args = append(args, step.Commit.String())
	}
	out, err := s.repo.RunGit(args...)
	if err != nil {
		return 0, err
	}
	abbreviator := strings.NewReplacer(" changed", "", " insertions(+)", "+", " insertion(+)", "+", " deletions(-)", "-", " deletion(-)", "-")
	var options []string
	for i, stat := range strings.Split(out, "\x00")[1:] {
		options = append(options, fmt.Sprintf("step %d: %s (%s)", steps[i].Depth, steps[i].Subject, cmp.Or(abbreviator.Replace(strings.TrimSpace(stat)), "no lines")))
	}
	index, err := s.term.PromptSelect("Undo back to which step? That step and all later ones are undone.", "", options)
	return index + 1, err
}
