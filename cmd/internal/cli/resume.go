package cli

import (
	"github.com/urfave/cli/v2"

	"miniclaude/cmd/internal/app"
	"miniclaude/cmd/internal/repl"
)

func newResumeCommands(e *env) []*cli.Command {
	return []*cli.Command{{
		Name:      "resume",
		Usage:     "resume a previous session",
		ArgsUsage: "[ID]",
		Description: "Switches to the session's working branch, recreating it if it was deleted, and opens\n" +
			"the interactive session. Without an ID you choose; with no terminal it is the latest.",
		Flags:  e.newModelFlags(),
		Action: e.runResume,
	}}
}

func (e *env) runResume(c *cli.Context) error {
	if c.NArg() > 1 {
		return app.NewUsageError("resume takes one session id; git mc sessions lists them")
	}
	repo, err := e.OpenRepo()
	if err != nil {
		return err
	}
	isInteractive := e.term.IsInteractive()
	found, err := repl.SelectSession(e.term, repo, c.Args().First(), isInteractive)
	if err != nil {
		return err
	}
	if isInteractive {
		return e.runREPL(c.Context, app.Options{SessionID: found.ID})
	}
	if err := found.ResumeSession(); err != nil {
		return err
	}
	e.term.PrintNotice("resumed session " + found.ID + `; continue with git mc --continue "task"`)
	return nil
}
