package ui

import (
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/huh"

	"miniclaude/cmd/internal/app"
)

// typingIdleTimeout is the time without a key press after which typing counts as finished.
const typingIdleTimeout = 700 * time.Millisecond

// PromptSelect prints detail in full, prompts for one of options and returns its
// index. The default is the first option; type-ahead is discarded. Esc and Ctrl-C
// return app.ErrCancelled, and Ctrl-C also cancels the WithInterrupt context.
func (t *Terminal) PromptSelect(title, detail string, options []string) (int, error) {
	d, err := t.openDialog()
	if err != nil {
		return 0, err
	}
	defer d.close()
	if err := d.drainTypeAhead(); err != nil {
		return 0, err
	}
	return d.selectOption(title, detail, options)
}

// PromptInput prompts for one line of text.
func (t *Terminal) PromptInput(title string) (string, error) {
	d, err := t.openDialog()
	if err != nil {
		return "", err
	}
	defer d.close()
	return d.readInput(title)
}

// AcquireKeyboard keeps reading keys until release is called, so that no key is
// lost or echoed between consecutive dialogs.
func (t *Terminal) AcquireKeyboard() (release func()) {
	d, err := t.openDialog()
	if err != nil {
		return func() {}
	}
	return d.close
}

// dialog is a modal prompt. It has the keyboard focus until close is called.
type dialog struct {
	t        *Terminal
	listener *listener
	prompt   *Prompt // // the Prompt that had the focus before, or nil
	close    func()
}

func (t *Terminal) openDialog() (*dialog, error) {
	d := &dialog{t: t}
	var wasDialogOpen bool
	t.updateFooter(func() {
		if wasDialogOpen = t.isDialogOpen; t.prompt != nil && t.prompt.queueInput != nil {
			d.prompt = t.prompt
		}
	})
	restoreFocus := func() {}
	if d.prompt != nil && !wasDialogOpen {
		restoreFocus = d.prompt.yieldFocus()
	}
	l, started, err := t.startListening()
	if err != nil {
		restoreFocus()
		return nil, err
	}
	var previousRenderer func(width, height int) string
	t.updateFooter(func() { d.listener, previousRenderer, t.isDialogOpen = l, t.renderInput, true })
	d.close = func() {
		t.updateFooter(func() { t.renderInput, t.isDialogOpen = previousRenderer, wasDialogOpen })
		restoreFocus()
		if started {
			t.stopListening()
		}
	}
	return d, nil
}

// readKey blocks until a key is pressed. It returns ok false when timeout fires.
func (d *dialog) readKey(timeout <-chan time.Time) (key tea.KeyMsg, ok bool, err error) {
	select {
	case key = <-d.t.keys:
	case <-timeout:
		return key, false, nil
	case <-d.listener.done:
		return key, false, app.ErrCancelled
	case <-d.t.getInterruptScope().done:
		return key, false, app.ErrCancelled
	}
	if key.Type == tea.KeyCtrlC {
		d.t.cancelInterruptScope()
		return key, false, app.ErrCancelled
	}
	return key, true, nil
}

// drainTypeAhead consumes keys until typingIdleTimeout passes without one. In an
// interactive session it forwards them to the Prompt; otherwise it discards them.
func (d *dialog) drainTypeAhead() error {
	for {
		d.t.mu.Lock()
		wait := max(inputLatency, typingIdleTimeout-time.Since(d.t.lastKeyTime))
		d.t.mu.Unlock()
		key, ok, err := d.readKey(time.After(wait))
		if !ok {
			return err
		}
		if d.prompt != nil {
			d.prompt.handleKeyDuringTurn(key)
		}
	}
}

// printLine appends text to the scrollback of the controlling terminal.
func (d *dialog) printLine(text string) {
	d.t.mu.Lock()
	defer d.t.mu.Unlock()
	if d.t.isMidLine {
		text = "\n" + text
	}
	_ = d.t.writeAboveFooter(d.t.screen, text+"\n")
}

func (d *dialog) selectOption(title, detail string, options []string) (int, error) {
	d.printTitle(title)
	if detail != "" {
		d.printLine(indentLines(strings.TrimRight(detail, "\n"), "  "))
	}
	m := d.t.newMenu(options)
	for i := 0; d.t.isDumb && i < len(options); i++ {
		d.printLine("  " + m.formatLabel(i))
	}
	if err := d.runForm(m.form, m.handleMenuKey); err != nil {
		return 0, err
	}
	d.printAnswer(m.options[m.selectedIndex])
	return m.selectedIndex, nil
}

func (d *dialog) readInput(title string) (string, error) {
	d.printTitle(title)
	text := ""
	f := d.t.newForm(huh.NewInput().Value(&text), "enter confirms · esc cancels")
	if err := d.runForm(f, f.handleInputKey); err != nil {
		return "", err
	}
	d.printAnswer(text)
	return strings.TrimSpace(text), nil
}

func (d *dialog) printTitle(title string) {
	if title != "" {
		d.printLine(wrapText(d.t.StyleAccent("? ")+d.t.StyleBold(SanitizeText(title)), d.t.GetWidth(), "  "))
	}
}

func (d *dialog) printAnswer(text string) {
	d.printLine(wrapText(d.t.StyleDim("  → "+SanitizeText(text)), d.t.GetWidth(), "    "))
}

// runForm displays f and passes each key to handleKey until it returns true.
func (d *dialog) runForm(f *form, handleKey func(tea.KeyMsg) (done bool)) error {
	d.t.updateFooter(func() { d.t.renderInput = f.renderForm })
	defer d.t.updateFooter(func() { d.t.renderInput = nil })
	for done := false; !done; {
		key, _, err := d.readKey(nil)
		if err != nil || key.Type == tea.KeyEsc || key.Type == tea.KeyCtrlD {
			return app.ErrCancelled
		}
		d.t.updateFooter(func() { done = handleKey(key) })
	}
	return nil
}

func indentLines(text, prefix string) string {
	return prefix + strings.ReplaceAll(text, "\n", "\n"+prefix)
}
