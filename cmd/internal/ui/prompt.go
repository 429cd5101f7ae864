package ui

import (
	"context"
	"io"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"miniclaude/cmd/internal/ui/editor"
)

// Prompt is the input of an interactive session, with the status line below it.
// ReadLine and RunTurn put the terminal in raw mode until ReleaseTerminal is called.
type Prompt struct {
	// Complete returns the completions of word, the word before the cursor in line.
	Complete func(line, word string) []Completion
	// Editor returns the command that Ctrl-G runs.
	Editor func() string

	t *Terminal
	// These are guarded by t.mu.
	buffer        editor.Editor
	completions   completionList
	status        statusState
	isQuitPending bool // // the last key was Ctrl-C, so a second one quits

	queueInput    func(text string)
	focusRequests chan chan struct{} // // a dialog sends on it to take the keyboard focus
}

// NewPrompt starts an interactive session.
func (t *Terminal) NewPrompt() *Prompt {
	p := &Prompt{t: t, focusRequests: make(chan chan struct{})}
	t.updateFooter(func() { t.prompt = p })
	return p
}

// LoadHistory prepends entries, oldest first, to the input history.
func (p *Prompt) LoadHistory(entries []string) {
	p.t.updateFooter(func() { p.buffer.LoadHistory(entries) })
}

// ReleaseTerminal restores the terminal mode. Call it before a command that may
// start a subprocess, and at the end of the session.
func (p *Prompt) ReleaseTerminal() { p.t.stopListening() }

// suspendProcess erases the footer, which the shell would overwrite, and stops the process.
func (p *Prompt) suspendProcess() {
	p.ReleaseTerminal()
	p.t.updateFooter(func() {
		_, _ = p.t.screen.WriteString(p.t.eraseFooter())
		suspendProcessGroup()
	})
}

// RestoreInput inserts text before the current input.
func (p *Prompt) RestoreInput(text string) {
	p.t.updateFooter(func() { p.buffer.SetText(strings.TrimSpace(text + "\n" + p.buffer.GetText())) })
}

// ReadLine blocks until the user submits input. It returns io.EOF if the user quits.
func (p *Prompt) ReadLine() (string, error) {
	t := p.t
	defer t.updateFooter(func() { t.renderInput = nil })
	if t.isDumb {
		_, _ = io.WriteString(t.err, "> "+p.buffer.GetText())
	}
	for {
		l, _, err := t.startListening()
		if err != nil {
			return "", err
		}
		t.updateFooter(func() { t.renderInput = p.renderPrompt })
		var key tea.KeyMsg
		select {
		case key = <-t.keys:
		case <-l.done:
			return "", io.EOF
		case <-t.getInterruptScope().done:
			return "", io.EOF
		}
		switch name := key.String(); {
		case name == "ctrl+g" && p.buffer.GetSearch() != nil:
			p.handleKey(key)
		case name == "ctrl+c" && p.isQuitPending, name == "ctrl+d" && p.buffer.GetText() == "":
			return "", io.EOF
		case name == "ctrl+g":
			p.openEditor()
		case name == "ctrl+z":
			p.suspendProcess()
		default:
			if line := p.handleKey(key); line != "" {
				t.updateFooter(func() { t.renderInput = nil })
				if !t.isDumb { // // a dumb terminal has already echoed the line
					t.EchoInput(line)
				}
				return line, nil
			}
		}
	}
}

// RunTurn calls turn while it keeps handling keys. Esc and Ctrl-C cancel the context
// of turn. Input that is submitted during the turn is passed to queueInput.
func (p *Prompt) RunTurn(ctx context.Context, queueInput func(text string), turn func(context.Context) error) error {
	t := p.t
	ctx, release := t.WithInterrupt(ctx)
	defer release()
	l, _, err := t.startListening()
	if err != nil {
		return err
	}
	t.updateFooter(func() { t.renderInput, p.queueInput, p.status.startTime = p.renderPrompt, queueInput, time.Now() })
	defer t.updateFooter(func() {
		t.renderInput, p.queueInput = nil, nil
		p.status.duration, p.status.startTime = time.Since(p.status.startTime), time.Time{}
	})
	finished := make(chan error, 1)
	go func() { finished <- turn(ctx) }()
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for inputDone := l.done; ; {
		select {
		case err := <-finished:
			return err
		case key := <-t.keys:
			if key.Type != tea.KeyCtrlZ {
				p.handleKeyDuringTurn(key)
				continue
			}
			p.suspendProcess()
			if l, _, err := t.startListening(); err == nil {
				inputDone = l.done
			}
		case focusReleased := <-p.focusRequests:
			<-focusReleased
		case <-ticker.C:
			t.updateFooter(func() {})
		case <-inputDone:
			inputDone = nil
			t.cancelInterruptScope()
		}
	}
}

// yieldFocus passes the keyboard focus to a dialog that was opened during a turn.
func (p *Prompt) yieldFocus() (restoreFocus func()) {
	focusReleased := make(chan struct{})
	p.focusRequests <- focusReleased
	return func() { close(focusReleased) }
}

func (p *Prompt) handleKeyDuringTurn(key tea.KeyMsg) {
	if p.buffer.GetSearch() == nil && (key.Type == tea.KeyCtrlC || key.Type == tea.KeyEsc && len(p.completions.candidates) == 0) {
		p.t.cancelInterruptScope()
	} else if line := p.handleKey(key); line != "" {
		p.queueInput(line)
	}
}

// handleKey applies key and returns the input if key submits it.
func (p *Prompt) handleKey(key tea.KeyMsg) (submitted string) {
	var completions completionList
	isSearchKey := false
	p.t.updateFooter(func() {
		if isSearchKey = p.buffer.HandleSearchKey(key); isSearchKey {
			p.completions, p.isQuitPending = completionList{}, false
		}
	})
	if isSearchKey {
		return ""
	}
	p.t.updateFooter(func() {
		completions, p.isQuitPending = p.completions, key.Type == tea.KeyCtrlC && p.buffer.GetText() == ""
		switch name := key.String(); {
		case completions.handleKey(name, &p.buffer):
		case name == "enter" && !p.buffer.ContinueLine():
			submitted = strings.TrimSpace(p.buffer.SubmitText())
		case name == "ctrl+l":
			_, _ = p.t.screen.WriteString(p.t.eraseFooter() + ansi.EraseEntireScreen + ansi.CursorHomePosition)
		case name == "ctrl+c":
			p.buffer.SubmitText() // // saves the input to the history, so that it is not lost
		default:
			p.buffer.HandleKey(key)
		}
	})
	// Complete may run git, so it is called without t.mu. A history entry opens no
	// completion list, because the list would capture the arrow keys.
	if isTextEdit := key.Type == tea.KeyRunes || key.Type == tea.KeySpace || key.Type == tea.KeyBackspace; isTextEdit || !completions.isUnchanged {
		completions = completionList{}
		if p.Complete != nil && !key.Paste && (isTextEdit || key.Type == tea.KeyTab) {
			completions.candidates = p.Complete(p.buffer.GetText(), p.buffer.GetWord())
		}
	}
	p.t.updateFooter(func() { p.completions = completions })
	return submitted
}

func (p *Prompt) openEditor() {
	text, err := p.t.OpenEditor(p.Editor(), p.buffer.GetText())
	if err != nil {
		p.t.PrintError(err)
		return
	}
	p.t.updateFooter(func() { p.buffer.SetText(strings.TrimRight(text, "\n")) })
}

// EchoInput appends the submitted line to the scrollback.
func (t *Terminal) EchoInput(line string) {
	t.err.writeWrapped("\n"+t.StyleAccent("> ")+strings.TrimPrefix(indentLines(t.StyleBold(line), "  "), "  "), "  ")
}

func (p *Prompt) renderPrompt(width, height int) string {
	t := p.t
	rows := p.buffer.RenderRows(width-3, max(1, height/2), SanitizeText, getPalette().reverse.applyTo)
	bottomRows := p.completions.renderList(t, width-1)
	if bottomRows == "" {
		bottomRows = p.renderStatusLine(width - 1)
	}
	return " \n" + t.StyleAccent("> ") + strings.Join(rows, "\n  ") + "\n" + bottomRows
}
