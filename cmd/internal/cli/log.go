package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"miniclaude/cmd/internal/ui"
	"miniclaude/gitops/event"
	"miniclaude/gitops/session"
)

func (s sessionStore) runLog(c *cli.Context) (err error) {
	var found *session.Session
	if c.NArg() > 0 {
		found, err = session.FindSession(s.repo, c.Args().First())
	} else if found, err = session.FindCurrent(s.repo); found == nil && err == nil {
		found, err = session.FindLatest(s.repo)
	}
	if found == nil {
		return cmp.Or(err, errors.New(`there is no session yet: start one with git mc "task"`))
	}
	events, err := found.LoadEvents()
	if err != nil {
		return err
	}
	if c.Bool("json") {
		encoder := s.newJSONEncoder("")
		for _, entry := range events {
			if err := encoder.Encode(entry); err != nil {
				return err
			}
		}
		return nil
	}
	lines := []string{fmt.Sprintf("session %s: %s (%s)", s.term.StyleBold(found.ID), found.Title, formatSessionStatus(found))}
	for _, entry := range events {
		if entry.Kind == event.KindPrompt {
			lines = append(lines, "", s.term.StyleDim(entry.Time.Local().Format(time.DateOnly)))
		}
		lines = append(lines, s.formatLogLine(entry))
	}
	return s.showInPager(lines...)
}

// formatLogLine formats e as one line: time, kind, summary and metadata.
func (s sessionStore) formatLogLine(e event.Event) string {
	var summary, metadata []string
	for _, call := range e.ToolCalls {
		if summary = append(summary, call.Name); e.Kind == event.KindToolCall && e.Text == "" {
			summary = append(summary, string(call.Arguments))
		}
	}
	if e.Commit != "" {
		summary = append(summary, fmt.Sprintf("%.10s", e.Commit))
	}
	summary = append(summary, e.Text[:min(len(e.Text), 1000)])
	if e.Failed {
		metadata = append(metadata, "failed")
	}
	if len(e.Paths) > 0 {
		metadata = append(metadata, ui.TruncateLine(s.formatPaths(e.Paths...), 80))
	}
	if e.Model != "" {
		metadata = append(metadata, strings.TrimSpace(e.Model+" "+e.Mode))
	}
	if e.Usage.PromptTokens+e.Usage.ResponseTokens > 0 {
		metadata = append(metadata, fmt.Sprintf("%d tokens in (%d cached), %d out", e.Usage.PromptTokens, e.Usage.CachedTokens, e.Usage.ResponseTokens))
	}
	if e.DurationMillis > 0 {
		metadata = append(metadata, (time.Duration(e.DurationMillis) * time.Millisecond).String())
	}
	line := fmt.Sprintf("%s %s %s", s.term.StyleDim(e.Time.Local().Format(time.TimeOnly)), s.term.StyleBold(fmt.Sprintf("%-7s", e.Kind)),
		ui.TruncateLine(strings.TrimSpace(strings.Join(summary, " ")), 120))
	if len(metadata) > 0 {
		line = strings.TrimSuffix(line, " ") + " " + s.term.StyleDim("["+strings.Join(metadata, "; ")+"]")
	}
	return strings.TrimRight(line, " ")
}
