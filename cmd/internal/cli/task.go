package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"miniclaude/cmd/internal/app"
	"miniclaude/cmd/internal/repl"
	"miniclaude/gitops"
	"miniclaude/tools/textedit"
)

const maxPipedInputBytes = 1 << 20

// taskOptions contains the flags of the root command.
type taskOptions struct {
	app.Options
	isJSON bool
}

func (o *taskOptions) newFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "mode", Usage: "work in `MODE`: auto, explain, guided or review (mc.mode)", Destination: &o.Mode},
		&cli.BoolFlag{Name: "yes", Usage: "approve without prompting; commands stay sandboxed", Destination: &o.AutoApprove, DisableDefaultText: true},
		&cli.BoolFlag{Name: "json", Usage: "print one JSON event per line", Destination: &o.isJSON, DisableDefaultText: true},
		&cli.BoolFlag{Name: "continue", Usage: "continue the latest session", Destination: &o.ContinueLatest, DisableDefaultText: true},
		&cli.BoolFlag{Name: "new", Usage: "start a new conversation; the branch and undo history are kept", Destination: &o.NewConversation, DisableDefaultText: true},
		&cli.IntFlag{Name: "max-steps", Usage: "stop after `N` requests", Value: 50, Destination: &o.MaxSteps},
		&cli.IntFlag{Name: "attempts", Usage: "make up to `N` independent attempts, and keep the best", Value: 1, Destination: &o.Attempts},
	}
}

// runTask runs one turn or, if there is no task, the interactive session.
func (e *env) runTask(c *cli.Context, options taskOptions) error {
	if options.MaxSteps < 1 || options.Attempts < 1 {
		return app.NewUsageError("--max-steps and --attempts take a number from 1 up")
	}
	if options.ContinueLatest && options.NewConversation {
		return app.NewUsageError("--continue continues a conversation and --new starts one; pass one of them")
	}
	prompt := strings.TrimSpace(strings.Join(c.Args().Tail(), " "))
	piped, isPiped, err := e.readPipedInput(c.Context)
	switch {
	case err != nil:
		return err
	case !c.Args().Present() && !isPiped:
		if options.isJSON || !e.term.IsInteractive() {
			return app.NewUsageError(`the interactive session needs a terminal, and no --json; give a task, as in: git mc "add tests"`)
		}
		return e.runREPL(c.Context, options.Options)
	case prompt == "" && piped == "":
		return app.NewUsageError(`the task is empty; give one, as in: git mc "add tests"`)
	}
	options.Endpoint, options.ModelName = e.GetModelOverrides()
	options.DisableTutorMenu = options.isJSON
	session, _, err := e.term.OpenSession(options.Options, options.isJSON)
	if err != nil {
		return err
	}
	defer session.Close()
	if err := session.ConnectModel(c.Context); err != nil {
		return err
	}
	e.term.PrintHeader(session.BuildHeader())
	task := session.ShortenLog(strings.TrimSpace(prompt + "\n\n" + piped))
	// The limit is half the context at 3 bytes per token. If prompt is empty, the input is the task and is not truncated.
	if maxBytes := session.GetModel().ContextSize * 3 / 2; prompt != "" && len(piped) > maxBytes && len(task) > maxBytes {
		task = prompt + "\n\n" + textedit.TruncateMiddle(piped, maxBytes)
		session.EmitNotice("the piped input is too long for the context, so the model gets only its start and its end")
	}
	return session.RunTurn(c.Context, task)
}

// runREPL runs the interactive session, whose slash commands call back into the command tree.
func (e *env) runREPL(ctx context.Context, options app.Options) error {
	options.Endpoint, options.ModelName = e.GetModelOverrides()
	return repl.Run(ctx, e.term, options, func(ctx context.Context, environment *app.Environment, args []string) error {
		err := (&env{environment, e.term}).runCommand(ctx, args)
		if errors.Is(err, errAlreadyReported) {
			return nil
		}
		return err
	})
}

// readPipedInput reads stdin if it is a pipe or a regular file.
func (e *env) readPipedInput(ctx context.Context) (text string, piped bool, err error) {
	if info, err := os.Stdin.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 && !info.Mode().IsRegular() {
		return "", false, nil
	}
	var data []byte
	done := make(chan error, 1)
	go func() {
		read, err := io.ReadAll(io.LimitReader(os.Stdin, maxPipedInputBytes+1))
		data = read
		done <- err
	}()
	progress := e.term.StartProgress("reading piped input (if there is none, run with </dev/null)")
	defer progress.Stop()
	select {
	case <-ctx.Done():
		return "", true, ctx.Err()
	case err := <-done:
		if err != nil {
			return "", true, fmt.Errorf("reading piped input: %w", err)
		}
	}
	if text = gitops.DecodeText(data); len(data) > maxPipedInputBytes {
		return "", true, app.NewUsageError("the piped input is over %d MB, more than a model can read; pipe a part, as with tail -n 200", maxPipedInputBytes>>20)
	}
	if isMostlyBinary(text) {
		return "", true, app.NewUsageError("the piped input is binary; only text can be sent to the model")
	}
	return strings.TrimSpace(strings.ReplaceAll(text, "\x00", `\x00`)), true, nil
}

// isMostlyBinary reports whether text has a NUL and more than a few control or undecodable characters. A log can quote some.
func isMostlyBinary(text string) bool {
	count := 0
	for _, r := range text {
		if r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r) && r != '\x1b' {
			count++
		}
	}
	return strings.Contains(text, "\x00") && count > len(text)/10
}
