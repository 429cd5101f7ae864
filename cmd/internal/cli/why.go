package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"miniclaude/cmd/internal/app"
	"miniclaude/gitops/session"
)

func (s sessionStore) runWhy(c *cli.Context) error {
	argument, line := c.Args().First(), 0
	if argument == "" {
		return app.NewUsageError("name a file or a line, as in git mc why main.go:12")
	}
	if _, err := os.Lstat(argument); err != nil { // a file name can itself end in a colon and digits
		colonIndex := strings.LastIndexByte(argument, ':')
		if number, err := strconv.Atoi(argument[colonIndex+1:]); colonIndex > 0 && err == nil {
			if argument, line = argument[:colonIndex], number; line < 1 {
				return app.NewUsageError("there is no line %d; lines count from 1", line)
			}
		}
	}
	path := filepath.Join(s.repo.Prefix, argument)
	if filepath.IsAbs(argument) {
		path = argument
	}
	if path = filepath.ToSlash(path); line > 0 {
		origin, err := session.TraceLine(s.repo, path, line)
		if err != nil {
			return fmt.Errorf("cannot trace %s:%d: %w", argument, line, err)
		}
		return s.showInPager(s.formatOrigin(origin))
	}
	origins, err := session.TraceFile(s.repo, path)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(argument); err != nil && len(origins) == 0 {
		return fmt.Errorf("there is no file %s, and no step has changed one: specify its path relative to the working directory", argument)
	}
	if len(origins) == 0 {
		return s.showInPager("no step of the agent's has changed " + argument + " on this branch")
	}
	var blocks []string
	for _, origin := range origins {
		blocks = append(blocks, s.formatOrigin(origin))
	}
	return s.showInPager(strings.Join(blocks, "\n\n"))
}

func (s sessionStore) formatOrigin(origin session.Origin) string {
	commit, note := origin.Commit, origin.Note
	if commit == nil {
		return "not the agent's: that line is your own, and not committed yet"
	}
	subject := getFirstLine(commit.Message)
	title := fmt.Sprintf("%.10s %s (%s)", commit.ID, s.term.StyleBold(subject), commit.Author.When.Format(time.DateOnly))
	switch {
	case note == nil && strings.HasPrefix(subject, session.SnapshotSubject):
		return title + "\nnot the agent's: that was your own uncommitted work"
	case note == nil && strings.HasPrefix(subject, "miniclaude: "):
		return title + "\nthis looks like a step, but its session was removed or is not in this clone"
	case note == nil:
		return title + "\nnot the agent's: committed by " + commit.Author.Name
	}
	landed := ""
	if !origin.Landed.IsZero() {
		landed = "as " + origin.Landed.FormatShort()
	}
	for _, field := range [][2]string{{"prompt", note.Prompt}, {"model", note.Model}, {"call", strings.TrimSpace(note.Tool + " " + note.Call)},
		{"reason", note.Reason}, {"session", note.Session}, {"landed", landed}} {
		if field[1] != "" {
			title += "\n  " + s.term.StyleDim(fmt.Sprintf("%-8s", field[0])) + strings.ReplaceAll(field[1], "\n", "\n          ")
		}
	}
	return title
}
