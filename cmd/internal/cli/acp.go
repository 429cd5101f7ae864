package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"miniclaude/cmd/internal/acp"
	"miniclaude/cmd/internal/app"
	"miniclaude/cmd/internal/repl"
	"miniclaude/cmd/internal/ui"
)

func newACPCommands(e *env) []*cli.Command {
	return []*cli.Command{{
		Name:  "acp",
		Usage: "serve an editor over the Agent Client Protocol",
		Description: "Configure git mc acp as the agent command of an editor such as Zed or Neovim. It reads\n" +
			"requests from stdin and writes only protocol messages to stdout, until stdin is closed.\n" +
			"Changes are committed as in a terminal, and /undo reverses them.",
		Flags:  e.newModelFlags(),
		Action: e.runACP,
	}}
}

func (e *env) runACP(c *cli.Context) error {
	if c.NArg() > 0 {
		return app.NewUsageError("acp takes no arguments; the editor sends the directory and the prompts")
	}
	if e.term.IsInteractive() {
		return app.NewUsageError("acp is run by an editor, over pipes; for a session in this terminal, run git mc")
	}
	// If the editor exits, a write to stdout must fail instead of killing the process in the middle of a step.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	options := acp.Options{Version: formatVersion(), RunCommand: runDetachedCommand, SanitizeText: ui.SanitizeText}
	options.Session.Endpoint, options.Session.ModelName = e.GetModelOverrides()
	acp.Serve(c.Context, os.Stdin, os.Stdout, options)
	return c.Err()
}

// runDetachedCommand runs the subcommand in line without a terminal, and writes its results and notices to output.
func runDetachedCommand(ctx context.Context, environment *app.Environment, line string, output io.Writer) error {
	err := (&env{environment, ui.New(output, output)}).runCommand(ctx, repl.SplitWords(line))
	if errors.Is(err, errAlreadyReported) {
		return nil
	}
	return err
}
