package ui

import (
	"math"
	"strings"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
)

// FormatTable aligns rows in columns, one line per row, under header (may be nil).
// It truncates no cell and adds no trailing newline.
func (t *Terminal) FormatTable(header []string, rows [][]string) string {
	if header != nil {
		rows = append([][]string{header}, rows...)
	}
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], lipgloss.Width(toSingleLine(cell)))
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		for i, cell := range row {
			lines[n] += lipgloss.PlaceHorizontal(widths[i]+2, lipgloss.Left, toSingleLine(cell))
		}
		lines[n] = strings.TrimRight(lines[n], " ")
	}
	if header != nil {
		lines[0] = t.StyleBold(lines[0])
	}
	return strings.Join(lines, "\n")
}

// FormatBar renders fraction, clamped to [0, 1], as a bar of width columns.
func FormatBar(fraction float64, width int) string {
	filledWidth := 0
	if fraction > 0 {
		filledWidth = min(width, max(1, int(math.Round(min(fraction, 1)*float64(width)))))
	}
	return strings.Repeat("█", filledWidth) + strings.Repeat("░", width-filledWidth)
}

// TruncateLine converts text to one sanitized line of at most width columns.
func TruncateLine(text string, width int) string {
	return ansi.Truncate(toSingleLine(text), width, "…")
}

func toSingleLine(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(SanitizeText(text), "\n", " "), "\t", " ")
}

// wrapText wraps each line at spaces and indents the continuation lines. It never
// splits a word, so that a long path or URL can be copied.
func wrapText(text string, width int, indent string) string {
	var wrapped strings.Builder
	for line := range strings.Lines(text) {
		column := 0
		for i, word := range strings.Split(line, " ") {
			size := ansi.StringWidth(word)
			if i > 0 && size > 0 && column > len(indent) && column+1+size > width {
				wrapped.WriteString("\n" + indent)
				column = len(indent)
			} else if i > 0 {
				wrapped.WriteByte(' ')
				column++
			}
			wrapped.WriteString(word)
			column += size
		}
	}
	return wrapped.String()
}
