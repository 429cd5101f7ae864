package ui

import (
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// eraseDown clears from the cursor's line to the end of the screen. It leaves the
// first column first, because tmux otherwise saves a footer on the top line to its scrollback.
const eraseDown = "\r" + ansi.EraseLineRight + ansi.CUF1 + ansi.EraseScreenBelow + "\r"

// footer is the repainted region of the screen. Its methods require t.mu.
type footer struct {
	screen      *os.File // nil if no terminal is in use
	partialLine string   // // the incomplete last line of the streaming response
	progress    *Progress
	renderInput func(width, height int) string // // renders the Prompt or dialog that has the focus

	paintedText      string
	textBeforeCursor string // the prefix of paintedText that ends at the terminal's cursor
	isMidLine        bool   // // the output has no trailing newline, so the footer is hidden
}

// isFooterEnabled reports whether a footer is painted. With NO_COLOR the output is
// plain text except while keys are read.
func (t *Terminal) isFooterEnabled() bool {
	return !t.isDumb && (t.listener != nil || t.hasColor && t.err.isTTY)
}

// updateFooter calls change with t.mu locked and repaints the footer if it differs.
func (t *Terminal) updateFooter(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	if next := t.renderFooter(); next != t.paintedText {
		_, _ = t.screen.WriteString(t.eraseFooter() + t.paintFooter(next))
	}
}

// writeAboveFooter appends text to the scrollback and repaints the footer below it.
func (t *Terminal) writeAboveFooter(writer io.Writer, text string) error {
	t.isMidLine = !strings.HasSuffix(text, "\n")
	text = resolveStyles(SanitizeText(text), t.hasColor)
	if t.listener != nil && !t.isDumb {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	_, err := io.WriteString(writer, t.eraseFooter()+text+t.paintFooter(t.renderFooter()))
	return err
}

func (t *Terminal) renderFooter() string {
	if !t.isFooterEnabled() || t.isMidLine || t.partialLine == "" && t.progress == nil && t.renderInput == nil {
		return ""
	}
	width, height := t.getSize()
	var rows []string
	appendRows := func(text string) {
		if text != "" {
			text = strings.ReplaceAll(SanitizeText(text), "\t", "    ")
			rows = append(rows, strings.Split(ansi.Hardwrap(text, width, true), "\n")...)
		}
	}
	appendRows(t.partialLine)
	if t.progress != nil && !t.isDialogOpen {
		appendRows(t.progress.renderOutputRows(width))
		appendRows(t.progress.renderSpinner(width))
	}
	if t.renderInput != nil && t.listener != nil {
		appendRows(t.renderInput(width, height))
	}
	return strings.Join(rows[max(0, len(rows)-height+1):], "\r\n")
}

func (t *Terminal) eraseFooter() string {
	if t.paintedText == "" {
		return ""
	}
	t.paintedText = ""
	// The rows are counted at the current width, because the terminal reflows them on a resize.
	width, _ := t.getSize()
	return formatCursorUp(strings.Count(ansi.Hardwrap(strings.ReplaceAll(t.textBeforeCursor, "\r", ""), width, true), "\n")) + eraseDown
}

// paintFooter returns the escape sequence that draws text as the footer. While keys are read, it
// moves the cursor to the input position, where an input method displays its candidates, or else to the first row.
func (t *Terminal) paintFooter(text string) string {
	t.paintedText, t.textBeforeCursor = text, text
	if text != "" && t.listener != nil {
		cursorOffset := max(0, strings.Index(text, getPalette().reverse.open)) // only the input's cursor cell is in reverse video
		t.textBeforeCursor = text[:cursorOffset]
		text += "\r" + formatCursorUp(strings.Count(text[cursorOffset:], "\n"))
		if column := ansi.StringWidth(t.textBeforeCursor[strings.LastIndexByte(t.textBeforeCursor, '\n')+1:]); column > 0 {
			text += ansi.CursorForward(column)
		}
	}
	return resolveStyles(text, true)
}

// writeControlSequence sends sequence, which must not move the cursor, to the terminal if there is one.
func (t *Terminal) writeControlSequence(sequence string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.screen != nil && !t.isDumb {
		_, _ = t.screen.WriteString(sequence)
	}
}

func formatCursorUp(rows int) string {
	if rows == 0 {
		return ""
	}
	return ansi.CursorUp(rows)
}
