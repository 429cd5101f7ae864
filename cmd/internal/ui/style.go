package ui

import (
	"io"
	"strings"
	"sync"

	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"
)

// Only the ANSI palette is used, so light and dark themes both work without
// querying the terminal.
const (
	red     = lipgloss.Color("1")
	green   = lipgloss.Color("2")
	yellow  = lipgloss.Color("3")
	magenta = lipgloss.Color("5")
	cyan    = lipgloss.Color("6")
)

// style is the pair of marked sequences that enclose a line of text.
type style struct{ open, close string }

type palette struct{ bold, dim, italic, reverse, success, failure, warning, accent, code style }

var getPalette = sync.OnceValue(func() palette {
	renderer := lipgloss.NewRenderer(io.Discard)
	renderer.SetColorProfile(termenv.ANSI)
	base := renderer.NewStyle()
	toStyle := func(s lipgloss.Style) style {
		before, after, _ := strings.Cut(markStyles(s.Render("\x00")), "\x00")
		return style{before, after}
	}
	return palette{
		bold: toStyle(base.Bold(true)), dim: toStyle(base.Faint(true)), italic: toStyle(base.Italic(true)),
		reverse: toStyle(base.Reverse(true)), success: toStyle(base.Foreground(green)), failure: toStyle(base.Foreground(red)),
		warning: toStyle(base.Foreground(yellow)), accent: toStyle(base.Foreground(magenta)), code: toStyle(base.Foreground(cyan)),
	}
})

// markStyles marks the sequences in rendered, lipgloss output for sanitized text, as trusted.
func markStyles(rendered string) string { return strings.ReplaceAll(rendered, "\x1b[", styleMarker) }

func (s style) applyTo(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if body := strings.TrimSuffix(line, "\r"); body != "" {
			lines[i] = s.open + strings.ReplaceAll(body, s.close, s.close+s.open) + s.close + line[len(body):]
		}
	}
	return strings.Join(lines, "\n")
}

func (t *Terminal) applyStyle(s style, text string) string {
	if !t.hasColor || !t.out.isTTY && !t.err.isTTY {
		return text
	}
	return s.applyTo(text)
}

// StyleBold styles a heading or a name. Like the other styles, it takes effect only
// when written through this Terminal with colour enabled.
func (t *Terminal) StyleBold(text string) string { return t.applyStyle(getPalette().bold, text) }

// StyleDim styles secondary text.
func (t *Terminal) StyleDim(text string) string { return t.applyStyle(getPalette().dim, text) }

// StyleSuccess styles a success message.
func (t *Terminal) StyleSuccess(text string) string { return t.applyStyle(getPalette().success, text) }

// StyleError styles a failure message.
func (t *Terminal) StyleError(text string) string { return t.applyStyle(getPalette().failure, text) }

// StyleWarning styles a warning.
func (t *Terminal) StyleWarning(text string) string { return t.applyStyle(getPalette().warning, text) }

// StyleAccent styles the program name, the prompt and tool calls.
func (t *Terminal) StyleAccent(text string) string { return t.applyStyle(getPalette().accent, text) }

// StyleDiff styles a unified diff.
func (t *Terminal) StyleDiff(diff string) string {
	lines := strings.Split(diff, "\n")
	inHunk := false
	for i, line := range lines {
		switch {
		case strings.HasPrefix(line, "@@"):
			inHunk = true
			lines[i] = t.applyStyle(getPalette().code, line)
		case strings.HasPrefix(line, "diff ") || !inHunk:
			inHunk = false
			lines[i] = t.StyleBold(line)
		case strings.HasPrefix(line, "+"):
			lines[i] = t.StyleSuccess(line)
		case strings.HasPrefix(line, "-"):
			lines[i] = t.StyleError(line)
		}
	}
	return strings.Join(lines, "\n")
}
