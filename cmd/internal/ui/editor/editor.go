// Package editor is a multi-line text input that handles keys and renders rows.
// Unlike a bubbles textarea it preserves pasted tabs and adds no padding, so pasted
// text is submitted unchanged and a resize has nothing to reflow.
package editor

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/rivo/uniseg"
)

// Editor is the input buffer and its history. The zero value is ready to use.
type Editor struct {
	before, after string // // the text before and after the cursor
	killBuffer    string

	history       []string
	historyOffset int     // // entries back from the newest; 0 is the draft
	draft         string  // // the input before history navigation started
	search        *Search // nil unless Ctrl-R is active
}

// GetText returns the whole input.
func (e *Editor) GetText() string { return e.before + e.after }

// SetText replaces the input and moves the cursor to its end.
func (e *Editor) SetText(text string) { e.before, e.after = text, "" }

// SubmitText clears the input, adds it to the history and returns it.
func (e *Editor) SubmitText() string {
	text := e.GetText()
	if strings.TrimSpace(text) != "" {
		e.history = append(slices.DeleteFunc(e.history, func(old string) bool { return old == text }), text)
	}
	e.before, e.after, e.historyOffset = "", "", 0
	return text
}

// LoadHistory prepends entries, oldest first, to the history.
func (e *Editor) LoadHistory(entries []string) {
	e.history = slices.Compact(slices.Concat(entries, e.history))
}

// GetWord returns the word before the cursor.
func (e *Editor) GetWord() string { return e.before[strings.LastIndexAny(e.before, " \t\n")+1:] }

// ReplaceWord replaces the word before the cursor with text.
func (e *Editor) ReplaceWord(text string) {
	e.before = strings.TrimSuffix(e.before, e.GetWord()) + text
}

// ContinueLine replaces a backslash before the cursor with a newline and reports whether it did.
func (e *Editor) ContinueLine() bool {
	line, found := strings.CutSuffix(e.before, `\`)
	if found {
		e.before = line + "\n"
	}
	return found
}

// HandleKey applies key with readline's bindings.
func (e *Editor) HandleKey(key tea.KeyMsg) {
	if (key.Type == tea.KeyRunes || key.Type == tea.KeySpace) && !key.Alt {
		e.before += strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(key.Runes))
		return
	}
	cursor := len(e.before)
	switch key.String() {
	case "alt+enter", "ctrl+j":
		e.before += "\n"
	case "left", "ctrl+b":
		e.moveCursor(e.findPreviousGrapheme())
	case "right", "ctrl+f":
		e.moveCursor(e.findNextGrapheme())
	case "alt+b", "alt+left", "ctrl+left":
		e.moveCursor(e.findWordStart(isWordSeparator))
	case "alt+f", "alt+right", "ctrl+right":
		e.moveCursor(e.findWordEnd())
	case "home", "ctrl+a":
		e.moveCursor(e.findLineStart())
	case "end", "ctrl+e":
		e.moveCursor(e.findLineEnd())
	case "up", "ctrl+p":
		e.moveVertically(e.findLineStart()-1, 1)
	case "down", "ctrl+n":
		e.moveVertically(e.findLineEnd()+1, -1)
	case "backspace", "ctrl+h":
		e.before = e.before[:e.findPreviousGrapheme()]
	case "delete", "ctrl+d":
		e.after = e.after[e.findNextGrapheme()-cursor:]
	case "ctrl+w":
		e.killRange(e.findWordStart(unicode.IsSpace), cursor)
	case "alt+backspace":
		e.killRange(e.findWordStart(isWordSeparator), cursor)
	case "alt+d":
		e.killRange(cursor, e.findWordEnd())
	case "ctrl+u":
		e.killRange(e.findLineStart(), cursor)
	case "ctrl+k":
		e.killRange(cursor, max(e.findLineEnd(), e.findNextGrapheme()))
	case "ctrl+y":
		e.before += e.killBuffer
	}
}

func (e *Editor) moveCursor(offset int) {
	text := e.GetText()
	e.before, e.after = text[:offset], text[offset:]
}

func (e *Editor) killRange(from, to int) {
	if text := e.GetText(); from < to {
		e.before, e.killBuffer, e.after = text[:from], text[from:to], text[to:]
	}
}

// moveVertically moves the cursor to the same column of the line that contains
// position. If position is out of range, it moves historyDelta entries back in the history.
func (e *Editor) moveVertically(position, historyDelta int) {
	if position >= 0 && position <= len(e.GetText()) {
		column := uniseg.StringWidth(e.before[e.findLineStart():])
		e.moveCursor(position)
		e.moveCursor(e.findLineStart())
		for end := e.findLineEnd(); len(e.before) < end && uniseg.StringWidth(e.before[e.findLineStart():]) < column; {
			e.moveCursor(e.findNextGrapheme())
		}
		return
	}
	offset := e.historyOffset + historyDelta
	if offset < 0 || offset > len(e.history) {
		return
	}
	if e.historyOffset == 0 {
		e.draft = e.GetText()
	}
	if e.historyOffset = offset; offset == 0 {
		e.SetText(e.draft)
	} else {
		e.SetText(e.history[len(e.history)-offset])
	}
}

func (e *Editor) findLineStart() int { return strings.LastIndexByte(e.before, '\n') + 1 }

func (e *Editor) findLineEnd() int {
	line, _, _ := strings.Cut(e.after, "\n")
	return len(e.before) + len(line)
}

// findPreviousGrapheme returns the offset of the grapheme cluster before the cursor.
func (e *Editor) findPreviousGrapheme() int {
	start := e.findLineStart()
	last := max(0, start-1)
	for clusters := uniseg.NewGraphemes(e.before[start:]); clusters.Next(); {
		from, _ := clusters.Positions()
		last = start + from
	}
	return last
}

func (e *Editor) findNextGrapheme() int {
	cluster, _, _, _ := uniseg.FirstGraphemeClusterInString(e.after, -1)
	return len(e.before) + len(cluster)
}

func isWordSeparator(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M) }

func (e *Editor) findWordStart(isSeparator func(rune) bool) int {
	word := strings.TrimRightFunc(e.before, isSeparator)
	return len(strings.TrimRightFunc(word, func(r rune) bool { return !isSeparator(r) }))
}

func (e *Editor) findWordEnd() int {
	word := strings.TrimLeftFunc(e.after, isWordSeparator)
	return len(e.GetText()) - len(strings.TrimLeftFunc(word, func(r rune) bool { return !isWordSeparator(r) }))
}

// RenderRows wraps the text at width columns and returns at most height rows that
// include the cursor. sanitize makes a grapheme printable; styleCursor styles the
// grapheme under the cursor.
func (e *Editor) RenderRows(width, height int, sanitize, styleCursor func(string) string) []string {
	// Limit the work for a long paste to what fits on the screen.
	maxBytes := utf8.UTFMax * width * height
	before := strings.ToValidUTF8(e.before[max(0, len(e.before)-maxBytes):], "")
	text := before + strings.ToValidUTF8(e.after[:min(len(e.after), maxBytes)], "") + "\n"
	whitespaceReplacer := strings.NewReplacer("\t", "    ", "\n", " ")
	rows, column, cursorRow := []string{""}, 0, 0
	for clusters := uniseg.NewGraphemes(text); clusters.Next(); {
		cell := whitespaceReplacer.Replace(sanitize(clusters.Str()))
		size := uniseg.StringWidth(cell)
		if column+size > width {
			rows, column = append(rows, ""), 0
		}
		endsLine := strings.HasSuffix(clusters.Str(), "\n")
		if from, to := clusters.Positions(); from <= len(before) && len(before) < to {
			cell, cursorRow = styleCursor(cell), len(rows)-1
		} else if endsLine {
			cell = ""
		}
		rows[len(rows)-1] += cell
		if column += size; endsLine {
			rows, column = append(rows, ""), 0
		}
	}
	rows = rows[:len(rows)-1]
	first := max(0, cursorRow+1-height)
	return rows[first:min(len(rows), first+height)]
}
