// Package repl is the interactive terminal session: it reads prompts, slash
// commands and shell commands, and runs them on an app.Session.
package repl

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"

	"miniclaude/cmd/internal/app"
	"miniclaude/cmd/internal/ui"
	"miniclaude/gitops"
	"miniclaude/gitops/event"
	"miniclaude/gitops/session"
	"miniclaude/gitops/subprocess"
)

// CommandRunner runs the git mc subcommand given by args in environment.
type CommandRunner func(ctx context.Context, environment *app.Environment, args []string) error

// repl is the state of the read-eval-print loop.
type repl struct {
	term       *ui.Terminal
	frontend   *ui.Frontend
	session    *app.Session
	options    app.Options // from the command line; ModelName overrides that of a resumed session
	runCommand CommandRunner

	prompt           *ui.Prompt
	displayedHeader  app.Header
	pendingLines     []string                    // submitted during a turn; run after it
	isNextLineEchoed bool                        // pendingLines[0] was displayed when it was submitted
	unsentTurn       func(context.Context) error // the last turn, if it failed to connect to the model
	cachedFiles      []string                    // for completion; listed at most once per input line

	preloadDone     chan struct{} // closed when the background goroutine no longer uses session
	cancelPreload   context.CancelFunc
	loadHistoryOnce sync.Once
}

// Run runs the interactive session until the user quits.
func Run(ctx context.Context, term *ui.Terminal, options app.Options, runCommand CommandRunner) error {
	options.Interactive = true
	r := &repl{term: term, options: options, runCommand: runCommand}
	var err error
	if r.session, r.frontend, err = term.OpenSession(options, false); err != nil {
		return err
	}
	r.prompt = term.NewPrompt()
	r.prompt.Complete = r.completeWord
	r.prompt.Editor = func() string {
		editor, _ := r.session.GetRepo().RunGit("var", "GIT_EDITOR") // "" selects the default editor
		return editor
	}
	r.startPreload(ctx)
	defer func() {
		r.stopPreload()
		r.prompt.ReleaseTerminal()
		r.session.Close()
	}()
	for ctx.Err() == nil {
		line, err := r.readLine()
		if err == nil {
			err = r.executeLine(ctx, line)
		}
		switch {
		case errors.Is(err, errQuit) || errors.Is(err, ui.ErrNoTerminal):
			return ctx.Err()
		case errors.Is(err, context.Canceled):
			term.PrintNotice(term.StyleDim("· interrupted"))
		case err != nil && !errors.Is(err, app.ErrCancelled):
			term.PrintError(err)
		}
	}
	return ctx.Err()
}

var errQuit = errors.New("quit")

func (r *repl) readLine() (line string, err error) {
	r.cachedFiles = nil
	if len(r.pendingLines) > 0 {
		line, r.pendingLines = r.pendingLines[0], r.pendingLines[1:]
		if !r.isNextLineEchoed {
			r.term.EchoInput(line)
		}
		r.isNextLineEchoed = false
		return line, nil
	}
	if line, err = r.prompt.ReadLine(); errors.Is(err, io.EOF) {
		err = errQuit
	}
	return line, err
}

// executeLine runs one input line: a slash command, a shell command or a prompt.
func (r *repl) executeLine(ctx context.Context, line string) error {
	if !r.isCommand(line) {
		return r.runTurn(ctx, func(ctx context.Context) error { return r.session.RunTurn(ctx, line) })
	}
	r.stopPreload()
	r.prompt.ReleaseTerminal()
	ctx, release := r.term.WithInterrupt(ctx)
	defer release()
	if command, ok := strings.CutPrefix(line, "!"); ok {
		return r.runShellCommand(command)
	}
	err := r.runSlashCommand(ctx, line)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

// runTurn connects to the model and calls turn. Text submitted meanwhile is queued for the model, and commands run afterwards.
func (r *repl) runTurn(ctx context.Context, turn func(context.Context) error) error {
	queueLine := func(line string) {
		if r.isCommand(line) || len(r.pendingLines) > 0 { // text must not overtake a command
			r.pendingLines = append(r.pendingLines, line)
			r.term.PrintNotice(r.term.StyleDim("· to run after this turn: " + ui.TruncateLine(line, 50)))
		} else {
			r.frontend.QueueInput(line)
			r.term.EchoInput(line)
		}
	}
	err := r.prompt.RunTurn(ctx, queueLine, func(ctx context.Context) error {
		defer context.AfterFunc(ctx, r.cancelPreload)()
		<-r.preloadDone
		err := r.session.ConnectModel(ctx)
		if r.unsentTurn = turn; err == nil {
			r.unsentTurn = nil
			r.showHeader()
			err = turn(ctx)
			r.showHeader()
		}
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		return err
	})
	if unconsumed := strings.Join(r.frontend.DrainQueuedInput(), "\n"); unconsumed != "" && err == nil {
		r.pendingLines, r.isNextLineEchoed = slices.Insert(r.pendingLines, 0, unconsumed), true
	} else if unconsumed != "" {
		r.prompt.RestoreInput(unconsumed) // the turn failed, so let the user revise it
	}
	return err
}

// runShellCommand runs command in the user's shell. The next turn receives it with its output, unless it starts with "!".
func (r *repl) runShellCommand(command string) (err error) {
	command, isPrivate := strings.CutPrefix(command, "!")
	if command = strings.TrimSpace(command); command == "" {
		return errors.New("give a shell command, as in: !git status")
	}
	cmd := exec.Command(cmp.Or(os.Getenv("SHELL"), "sh"), "-c", command)
	cmd.Env = gitops.GetSubprocessEnv()
	if isPrivate {
		err = ignoreBrokenPipe(r.term.RunForeground(cmd))
	} else {
		var output subprocess.OutputBuffer
		err = ignoreBrokenPipe(r.term.RunAndCapture(cmd, &output))
		if text := output.String(); text != "" && !strings.HasSuffix(text, "\n") {
			r.term.PrintResult("") // the prompt would erase an unfinished line
		}
		r.session.QueueShellOutput(command, output.String(), err)
	}
	if err != nil {
		r.session.EmitNotice(err.Error())
	}
	return nil
}

// ignoreBrokenPipe returns nil if err reports SIGPIPE, which a command gets when the user quits its pager.
func ignoreBrokenPipe(err error) error {
	if exitErr, isExitErr := errors.AsType[*exec.ExitError](err); isExitErr {
		if status, ok := exitErr.Sys().(syscall.WaitStatus); ok && status.Signal() == syscall.SIGPIPE {
			return nil
		}
	}
	return err
}

// startPreload displays the header and loads the model in the background.
func (r *repl) startPreload(ctx context.Context) {
	preloadCtx, cancel := context.WithCancel(ctx)
	r.preloadDone, r.cancelPreload = make(chan struct{}), cancel
	r.prompt.SetStatus(r.session.GetModeName(), "")
	go func() {
		defer close(r.preloadDone)
		r.loadHistoryOnce.Do(func() { r.prompt.LoadHistory(r.loadPromptHistory()) })
		err := r.session.ConnectModelWithoutProbe(preloadCtx)
		r.showHeader()
		r.showLastExchange()
		if err == nil {
			err = r.session.ConnectModel(preloadCtx) // may probe the model, which must not delay the header
			r.showHeader()
			go r.session.GetModel().PreloadModel(ctx) //nolint:errcheck // prefetch; the first request reports any failure
		}
		if err != nil && preloadCtx.Err() == nil {
			r.term.PrintWarning(err.Error())
		}
	}()
}

// stopPreload cancels and joins the background goroutine, so that a slow server does not block a command.
func (r *repl) stopPreload() {
	r.cancelPreload()
	<-r.preloadDone
}

// showHeader displays the header if the model has changed, and otherwise only new warnings.
func (r *repl) showHeader() {
	header := r.session.BuildHeader()
	if r.displayedHeader.Mode == "" || header.Model != r.displayedHeader.Model {
		r.term.PrintHeader(header)
	} else {
		r.term.PrintHeaderWarnings(slices.DeleteFunc(slices.Clone(header.Warnings), func(warning string) bool {
			return slices.Contains(r.displayedHeader.Warnings, warning)
		}))
	}
	r.displayedHeader = header
	r.prompt.SetStatus(header.Mode, header.Model)
}

// showLastExchange displays the last prompt and reply of a resumed session.
func (r *repl) showLastExchange() {
	events, _ := r.session.ReadEvents() // the first turn reports any failure
	var lastPrompt, reply string
	for _, e := range events {
		switch {
		case e.Kind == event.KindPrompt:
			lastPrompt, reply = e.Text, ""
		case e.Kind == event.KindResponse && e.Text != "":
			reply = e.Text
		}
	}
	if lastPrompt == "" {
		return
	}
	r.session.EmitNotice("continuing session " + r.session.GetID() + "; /log shows all of it, /new starts a new conversation")
	r.term.EchoInput(ui.TruncateLine(lastPrompt, 3*r.term.GetWidth()))
	r.term.NewView(false, "").RenderEvent(event.Event{Kind: event.KindResponse, Text: reply})
}

// loadPromptHistory returns previous prompts, oldest first. They are read from the
// stored sessions, so secrets are masked and no history file is needed.
func (r *repl) loadPromptHistory() (prompts []string) {
	const maxSessionCount = 5
	sessions, _, _ := session.ListSessions(r.session.GetRepo()) // an error only shortens the history
	for _, stored := range slices.Backward(sessions[:min(len(sessions), maxSessionCount)]) {
		events, _ := stored.LoadEvents()
		for _, e := range events {
			if e.Kind == event.KindPrompt {
				prompts = append(prompts, e.Text)
			}
		}
	}
	return prompts
}
