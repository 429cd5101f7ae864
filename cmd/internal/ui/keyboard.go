package ui

import (
	"errors"
	"io"
	"os"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/cancelreader"
	"golang.org/x/term"
)

// ErrNoTerminal means that no terminal is available for a prompt.
var ErrNoTerminal = errors.New("no terminal is available for a prompt")

// inputLatency is the maximum time that keys buffered by the OS take to arrive.
const inputLatency = 100 * time.Millisecond

// keyboard decodes terminal input into one queue of keys. The Prompt and the
// dialogs share the queue, so no key is lost when the focus changes.
type keyboard struct {
	inputFile    *os.File
	keys         chan tea.KeyMsg
	listener     *listener
	decoderInput io.Writer // // receives the raw input bytes
	rawModeStart time.Time
	lastKeyTime  time.Time
	isDialogOpen bool
	prompt       *Prompt // nil outside an interactive session
}

// listener is the state of reading the terminal, from startListening to stopListening.
type listener struct {
	reader     cancelreader.CancelReader
	done       chan struct{} // // closed at EOF
	savedState *term.State   // nil on a dumb terminal
}

// CanPrompt reports whether a controlling terminal is available, even if stdin is a pipe.
func (t *Terminal) CanPrompt() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.inputFile != nil || t.isDetached {
		return t.inputFile != nil
	}
	inputFile, err := os.Stdin, error(nil)
	if !isTerminal(inputFile) {
		inputFile, err = os.OpenFile(terminalInput, os.O_RDWR, 0)
	}
	if err == nil && t.screen == nil {
		t.screen, err = os.OpenFile(terminalOutput, os.O_RDWR, 0)
	}
	if err == nil {
		t.inputFile, t.keys = inputFile, make(chan tea.KeyMsg, 4096)
	}
	return err == nil
}

// IsInteractive reports whether stdin is a terminal that can be prompted on.
func (t *Terminal) IsInteractive() bool { return isTerminal(os.Stdin) && t.CanPrompt() }

// startListening starts reading keys, or returns the active listener. If started
// is true, the caller must call stopListening.
func (t *Terminal) startListening() (l *listener, started bool, err error) {
	if !t.CanPrompt() {
		return nil, false, ErrNoTerminal
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.listener != nil {
		return t.listener, false, nil
	}
	l = &listener{done: make(chan struct{})}
	if l.reader, err = cancelreader.NewReader(t.inputFile); err != nil {
		return nil, false, ErrNoTerminal
	}
	if !t.isDumb {
		if l.savedState, err = term.MakeRaw(int(t.inputFile.Fd())); err != nil {
			l.reader.Close()
			return nil, false, ErrNoTerminal
		}
		_, _ = t.screen.WriteString(ansi.HideCursor + ansi.SetBracketedPasteMode)
	}
	if t.decoderInput == nil {
		t.decoderInput = startDecoder(t)
	}
	t.listener, t.rawModeStart = l, time.Now()
	go func() {
		defer close(l.done)
		defer watchResize(func() { t.updateFooter(func() {}) })()
		_, _ = io.Copy(t.decoderInput, l.reader)
	}()
	return l, true, nil
}

// stopListening stops reading keys and restores the terminal mode.
func (t *Terminal) stopListening() {
	t.mu.Lock()
	l := t.listener
	t.mu.Unlock()
	if l == nil {
		return
	}
	if l.reader.Cancel() {
		<-l.done
	}
	t.updateFooter(func() {
		if l.savedState != nil {
			_, _ = t.screen.WriteString(t.eraseFooter() + ansi.ResetBracketedPasteMode + ansi.ShowCursor)
			_ = term.Restore(int(t.inputFile.Fd()), l.savedState)
		}
		l.reader.Close()
		t.listener = nil
	})
}

// decoder is a bubbletea program that only decodes bytes into keys. It is never
// stopped, because that would discard its buffered bytes.
type decoder struct{ t *Terminal }

func startDecoder(t *Terminal) io.Writer {
	reader, writer := io.Pipe()
	program := tea.NewProgram(decoder{t}, tea.WithInput(reader), tea.WithOutput(io.Discard), tea.WithoutRenderer(), tea.WithoutSignalHandler())
	go func() {
		_, err := program.Run()
		reader.CloseWithError(err)
	}()
	return writer
}

func (decoder) Init() tea.Cmd { return nil }
func (decoder) View() string  { return "" }

func (d decoder) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	key, ok := msg.(tea.KeyMsg)
	if !ok {
		return d, nil
	}
	d.t.mu.Lock()
	// The tty driver converts an Enter typed before raw mode to a line feed.
	if key.Type == tea.KeyCtrlJ && (d.t.isDumb || time.Since(d.t.rawModeStart) < inputLatency) {
		key.Type = tea.KeyEnter
	}
	d.t.lastKeyTime = time.Now()
	d.t.mu.Unlock()
	select {
	case d.t.keys <- key:
	case <-time.After(inputLatency): // // the queue is full and has no reader: drop the key
	}
	return d, nil
}
