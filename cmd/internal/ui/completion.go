package ui

import (
	"strings"

	"miniclaude/cmd/internal/ui/editor"
)

const maxVisibleCompletions = 6

// Completion is a candidate to replace the word before the cursor.
type Completion struct{ Word, Description string }

// completionList is the list of candidates below the input.
type completionList struct {
	candidates    []Completion
	selectedIndex int
	hasMoved      bool // // the user moved the selection, so Enter accepts it
	isUnchanged   bool // // the last key only moved the selection
}

// handleKey applies the key called name to the list and reports whether it was consumed.
func (c *completionList) handleKey(name string, text *editor.Editor) bool {
	c.isUnchanged = false
	switch {
	case len(c.candidates) == 0:
		return false
	case name == "down" || name == "ctrl+n":
		c.selectedIndex, c.hasMoved, c.isUnchanged = (c.selectedIndex+1)%len(c.candidates), true, true
	case name == "up" || name == "ctrl+p" || name == "shift+tab":
		c.selectedIndex, c.hasMoved, c.isUnchanged = (c.selectedIndex+len(c.candidates)-1)%len(c.candidates), true, true
	case name == "tab" || name == "enter" && c.hasMoved:
		text.ReplaceWord(c.candidates[c.selectedIndex].Word + " ")
	case name != "esc":
		return false
	}
	return true
}

func (c *completionList) renderList(t *Terminal, width int) string {
	var rows [][]string
	first := max(0, c.selectedIndex+1-maxVisibleCompletions)
	for i, candidate := range c.candidates[first:min(len(c.candidates), first+maxVisibleCompletions)] {
		word := "  " + candidate.Word
		if first+i == c.selectedIndex {
			word = t.StyleAccent("› " + candidate.Word)
		}
		rows = append(rows, []string{word, t.StyleDim(candidate.Description)})
	}
	lines := strings.Split(t.FormatTable(nil, rows), "\n")
	for i, line := range lines {
		lines[i] = TruncateLine(line, width)
	}
	return strings.Join(lines, "\n")
}
