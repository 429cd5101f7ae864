package cli

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v2"

	"miniclaude/gitops"
	"miniclaude/gitops/session"
)

// maxListedSteps is the number of most recent steps that status lists.
const maxListedSteps = 20

func (s sessionStore) runStatus(*cli.Context) error {
	sessions, err := s.loadSessions()
	if err != nil {
		return err
	}
	head, err := s.repo.ReadHead()
	if err != nil {
		return err
	}
	lines := []string{"on " + formatHead(head) + "; no session has changed this work tree"}
	if active := session.SelectActive(sessions, head); active != nil {
		if lines, err = s.formatActiveSession(active, head); err != nil {
			return err
		}
	}
	for _, stored := range sessions {
		paths, err := stored.ListSnapshottedPaths()
		if err != nil {
			s.term.PrintWarning(err.Error())
		}
		restoreHint := "undo or land restores it"
		if stored.Branch != head.Branch {
			restoreHint = s.term.FormatCommand("resume") + " " + stored.ID + ", then " + restoreHint
		}
		if len(paths) > 0 {
			lines = append(lines, fmt.Sprintf("%s %s (%s)", s.term.StyleWarning("your uncommitted work is in a snapshot on "+stored.Branch+":"), s.formatPaths(paths...), restoreHint))
		}
		for _, kept := range stored.PreservedFiles {
			lines = append(lines, fmt.Sprintf("session %s keeps an earlier version of your %s: %s", stored.ID, s.formatPaths(string(kept.Path)), stored.FormatBlobLocation(kept.Blob)))
		}
	}
	return s.showInPager(lines...)
}

func (s sessionStore) formatActiveSession(active *session.Session, head gitops.Head) ([]string, error) {
	branchLine := "on " + active.Branch + ", started from " + formatHead(active.Start)
	if active.Branch == "" || active.Branch != head.Branch {
		branchLine = "on " + formatHead(head) + "; the last session with changes is " + formatSessionStatus(active)
	}
	lines := []string{branchLine, fmt.Sprintf("session %s: %s %s", s.term.StyleBold(active.ID), active.Title,
		s.term.StyleDim(fmt.Sprintf("(%s, %s mode, %s)", active.Model, active.Mode, english.Plural(active.Turns, "turn", ""))))}
	steps, err := active.LoadSteps(func(collected []session.Step, _ session.Step) bool { return len(collected) < maxListedSteps })
	if err != nil {
		return nil, err
	}
	if omittedCount := active.Depth - len(steps); omittedCount > 0 {
		lines = append(lines, s.term.StyleDim("  "+english.Plural(omittedCount, "earlier step", "")))
	}
	for _, step := range slices.Backward(steps) {
		line := fmt.Sprintf("%4d  %s  %s", step.Depth, s.term.StyleDim(step.Commit.FormatShort()), step.Subject)
		if slices.Contains(active.Reverted, step.Entry) {
			line += " (reverted)"
		}
		lines = append(lines, line)
	}
	if next, err := active.ListUndoableSteps(head, session.Selection{}); err == nil {
		lines = append(lines, fmt.Sprintf("%s would undo step %d: %s", s.term.FormatCommand("undo"), next[0].Depth, s.formatPaths(next[0].ListPaths()...)))
	} else {
		lines = append(lines, "undo: "+err.Error())
	}
	if undone := len(active.Undone); undone > 0 {
		lines = append(lines, s.term.FormatCommand("redo")+" can reapply "+english.Plural(undone, "step", ""))
	}
	return lines, nil
}
