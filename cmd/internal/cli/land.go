package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v2"

	"miniclaude/cmd/internal/app"
)

func (s sessionStore) runLand(c *cli.Context) error {
	for _, flag := range []string{"message", "branch"} {
		if c.IsSet(flag) && strings.TrimSpace(c.String(flag)) == "" {
			return app.NewUsageError("--%s is empty; pass a value, or omit the flag", flag)
		}
	}
	if c.Bool("per-turn") && c.IsSet("message") {
		return app.NewUsageError("--per-turn drafts a message for each commit, so it takes no --message; pass one of them")
	}
	active, err := s.FindActiveSession("land")
	if err != nil {
		return err
	}
	planLanding := active.PlanLanding
	if c.Bool("per-turn") {
		planLanding = active.PlanLandingPerTurn
	}
	landing, err := planLanding(c.String("branch"))
	if s.printNotices(active.Notices); err != nil {
		return err
	}
	if err := s.confirmOverlappingEdits(landing.OverlappingPaths, c.Bool("yes")); err != nil {
		return err
	}
	s.InheritSessionModel(active)
	getStyle := newStyleReader(s.repo, active.Start.Commit)
	for _, run := range landing.StepGroups {
		if run.Message = c.String("message"); run.Message != "" {
			continue
		}
		if run.Message, err = s.composeCommitMessage(c.Context, active, run, getStyle, !c.Bool("yes")); err != nil {
			return err
		}
	}
	landed, err := landing.LandSteps(s.term.Err)
	if err != nil {
		return err
	}
	s.printNotices(landed.Notices)
	lines := []string{fmt.Sprintf("landed %s on %s; removed %s", english.Plural(len(landed.Commits), "commit", ""), s.term.StyleBold(landing.Branch), landed.DeletedBranch)}
	for _, id := range landed.Commits {
		if commit, err := s.repo.NewObjectStore().ReadCommit(id); err == nil {
			lines = append(lines, "  "+s.term.StyleDim(id.FormatShort())+" "+getFirstLine(commit.Message))
		}
	}
	if len(landed.Uncommitted) > 0 {
		lines = append(lines, "your own edits are uncommitted again: "+s.formatPaths(landed.Uncommitted...))
	}
	s.term.PrintResult(strings.Join(lines, "\n"))
	return nil
}

func getFirstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}

func (s sessionStore) confirmOverlappingEdits(paths []string, isAutoApproved bool) error {
	if len(paths) == 0 {
		return nil
	}
	problem := "your uncommitted edits to " + s.formatPaths(paths...) + " cannot be separated from the agent's"
	if isAutoApproved {
		s.term.PrintNotice(problem + ", so they are part of the commit")
		return nil
	}
	choice, err := s.term.PromptSelect("Commit them too?", problem, []string{"No, land nothing", "Yes, include them in the commit"})
	if err != nil || choice == 0 {
		return errors.New(problem + ", so nothing was landed: git mc land --yes commits them too")
	}
	return nil
}
