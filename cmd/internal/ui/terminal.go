// Package ui is the terminal front end: output, prompts and key handling.
//
// Results go to stdout, progress to stderr, and prompts to the controlling
// terminal. Output is inline and append-only, except for a small footer (spinner,
// prompt or dialog) that is repainted below it. The terminal is never queried,
// and control sequences in the text are escaped.
package ui

import (
	"io"
	"os"
	"strings"
	"sync"

	"github.com/muesli/termenv"
	"golang.org/x/term"

	"miniclaude/cmd/internal/ui/noquery"
)

// Imported packages, including bubbletea, are initialised before this runs.
func init() { noquery.RestoreTerm() }

// Terminal is the user's terminal and output streams. It is safe for concurrent
// use, but only one dialog may be open at a time.
type Terminal struct {
	// Out and Err sanitize their input if they are a terminal. Otherwise they
	// only strip styles.
	Out, Err io.Writer

	out, err   *stream
	isDetached bool // // created by New: prompts are unavailable
	isDumb     bool // the terminal cannot move its cursor
	hasColor   bool

	mu sync.Mutex // guards every write, and the fields below
	footer
	keyboard
	interruptScope interruptScope
}

// OpenTerminal returns the Terminal of this process.
func OpenTerminal() *Terminal {
	t := New(os.Stdout, os.Stderr)
	t.isDetached = false
	t.isDumb = os.Getenv("TERM") == "dumb"
	t.hasColor = !t.isDumb && os.Getenv("NO_COLOR") == ""
	t.out.isTTY, t.err.isTTY = isUserTerminal(os.Stdout), isUserTerminal(os.Stderr)
	if t.out.isTTY {
		t.screen = os.Stdout
	}
	if t.err.isTTY {
		t.screen = os.Stderr
	}
	if t.screen != nil {
		_, _ = termenv.EnableVirtualTerminalProcessing(termenv.NewOutput(t.screen)) // for Windows
	}
	return t
}

// New returns a Terminal that writes plain text to out and err and cannot prompt.
// New returns a Terminal that writes plain text to out and err and cannot ask.
func New(out, err io.Writer) *Terminal {
	t := &Terminal{isDetached: true}
	t.out, t.err = &stream{t: t, writer: out}, &stream{t: t, writer: err}
	t.Out, t.Err = t.out, t.err
	return t
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// isUserTerminal reports whether f is a terminal that the user sees. It is false for
// a pty that a program such as pre-commit uses to capture output, which acts as a pipe.
func isUserTerminal(f *os.File) bool {
	return isTerminal(f) && (isTerminal(os.Stdin) || !isOtherTerminal(f))
}

// IsTerminal reports whether stdout is a terminal.
func (t *Terminal) IsTerminal() bool { return t.out.isTTY }

// GetWidth returns the terminal width in columns, or 80 if there is no terminal.
func (t *Terminal) GetWidth() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	width, _ := t.getSize()
	return width
}

func (t *Terminal) getSize() (width, height int) {
	if t.screen != nil {
		if width, height, err := term.GetSize(int(t.screen.Fd())); err == nil && width > 0 && height > 0 {
			return max(width, 10), max(height, 3)
		}
	}
	return 80, 24
}

// PrintResult writes sanitized text to stdout, with a trailing newline.
func (t *Terminal) PrintResult(text string) { t.out.writeLine(text) }

// PrintNotice writes a progress message to stderr.
func (t *Terminal) PrintNotice(text string) { t.err.writeLine(text) }

// PrintWarning writes a warning to stderr.
func (t *Terminal) PrintWarning(text string) {
	t.err.writeWrapped(t.StyleWarning("warning:")+" "+text, "  ")
}

// PrintError writes an error to stderr.
func (t *Terminal) PrintError(err error) {
	t.err.writeWrapped(t.StyleError("error:")+" "+err.Error(), "  ")
}

// stream is stdout or stderr.
type stream struct {
	t      *Terminal
	writer io.Writer
	isTTY  bool
}

func (s *stream) Write(p []byte) (int, error) {
	if !s.isTTY || len(p) == 0 {
		_, err := io.WriteString(s.writer, resolveStyles(string(p), false))
		return len(p), err
	}
	s.t.mu.Lock()
	defer s.t.mu.Unlock()
	return len(p), s.t.writeAboveFooter(s.writer, string(p))
}

func (s *stream) writeLine(text string) {
	_, _ = io.WriteString(s, SanitizeText(strings.TrimSuffix(text, "\n")+"\n"))
}

// writeWrapped writes text, word-wrapped if the stream is a terminal.
func (s *stream) writeWrapped(text, indent string) {
	if s.isTTY {
		text = wrapText(SanitizeText(text), s.t.GetWidth(), indent)
	}
	s.writeLine(text)
}
