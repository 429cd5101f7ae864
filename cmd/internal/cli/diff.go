package cli

import (
	"errors"
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"miniclaude/gitops"
	"miniclaude/gitops/session"
)

func (s sessionStore) runDiff(c *cli.Context) error {
	active, err := session.FindActive(s.repo) // without the lock, so that it works while a turn runs
	if err != nil {
		return err
	}
	if active == nil {
		return errors.New("there is nothing to show: no session has changed this work tree")
	}
	spans, err := active.GetDiffRanges(c.Bool("turn"))
	if err != nil {
		return err
	}
	options := []string{"-c", "core.quotePath=false", "diff-tree", "-r", "--patch", "--find-renames"}
	if c.Bool("name-only") {
		options = []string{"diff-tree", "-r", "-z", "--name-only"}
	}
	var text string
	for _, span := range spans {
		out, err := s.repo.RunGit(append(options, span.From.String(), span.To.String())...)
		if err != nil {
			return err
		}
		if text += out; out != "" && !c.Bool("name-only") {
			text += "\n"
		}
	}
	switch {
	case text == "":
		s.term.PrintNotice("the session has no changes")
	case c.Bool("name-only"):
		var names []string
		for _, path := range slices.Compact(slices.Sorted(slices.Values(gitops.SplitRecords(text)))) {
			names = append(names, s.formatPaths(path))
		}
		return s.showInPager(names...)
	case s.term.IsTerminal():
		return s.showInPager(s.term.StyleDiff(text))
	default:
		_, err = io.WriteString(s.term.Out, text) // unmodified, so that git apply accepts it
	}
	return err
}
