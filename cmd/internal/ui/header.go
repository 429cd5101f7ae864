package ui

import (
	"strings"

	"github.com/charmbracelet/lipgloss"

	"miniclaude/cmd/internal/app"
)

// PrintHeader writes h to stderr.
func (t *Terminal) PrintHeader(h app.Header) {
	formatField := func(name, value string) string {
		if value == "" {
			return ""
		}
		return t.StyleDim(name+" ") + value
	}
	t.PrintNotice(t.joinFields(t.StyleAccent(t.StyleBold("Mini-claude")), strings.TrimSpace(t.StyleBold(h.Model)+" "+t.StyleDim(h.Size)), h.Server))
	if line := t.joinFields(formatField("mode", h.Mode), formatField("memory", h.Memory), formatField("branch", h.Branch)); line != "" {
		t.PrintNotice(line)
	}
	t.PrintHeaderWarnings(h.Warnings)
}

// PrintHeaderWarnings writes warnings that were detected after the header was printed.
func (t *Terminal) PrintHeaderWarnings(warnings []string) {
	for _, warning := range warnings {
		t.err.writeWrapped(t.StyleWarning("! ")+warning, "  ")
	}
}

// joinFields joins the non-empty fields and wraps lines only between fields.
func (t *Terminal) joinFields(fields ...string) string {
	joined, column, width := "", 0, t.GetWidth()
	for _, field := range fields {
		field = toSingleLine(field)
		size := lipgloss.Width(field)
		switch {
		case field == "":
		case joined == "":
			joined, column = field, size
		case t.err.isTTY && column+3+size > width:
			joined, column = joined+"\n"+field, size
		default:
			joined, column = joined+t.StyleDim(" · ")+field, column+3+size
		}
	}
	return joined
}
