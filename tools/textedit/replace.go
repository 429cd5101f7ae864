// Package textedit matches, replaces, indents and truncates text, and preserves
// the encoding and line endings of edited files. It does no I/O.
package textedit

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"miniclaude/gitops"
)

// Edit is a replacement of text. An empty OldText appends.
type Edit struct {
	OldText    string `json:"old_text"`
	NewText    string `json:"new_text"`
	ReplaceAll bool   `json:"replace_all"` // replace every exact match, instead of requiring a unique one
}

// ReplaceText returns decoded text with edit applied, and a summary of the edit. path is used only in messages.
func ReplaceText(path, text string, edit Edit) (edited, summary string, err error) {
	if gitops.IsBinary(text) {
		return "", "", errors.New("this is a binary file; only text can be edited")
	}
	oldText, newText := strings.ReplaceAll(edit.OldText, "\r\n", "\n"), strings.ReplaceAll(edit.NewText, "\r\n", "\n")
	if count := strings.Count(text, oldText); edit.ReplaceAll && oldText != "" && oldText != newText && count > 1 {
		return strings.ReplaceAll(text, oldText, newText), fmt.Sprintf("replaced %d matches in %s", count, path), CheckPlaceholders(oldText, newText)
	}
	change, err := findReplacement(text, oldText, newText)
	if err != nil {
		return "", "", err
	}
	if text[change.start:change.end] == change.text || oldText == "" && newText == "" {
		return "", "", errors.New("new_text is the same as the text that it replaces, so nothing would change; put the changed text in new_text")
	}
	if err := CheckPlaceholders(text[FindLineStart(text, change.start):change.end], change.text); err != nil {
		return "", "", err
	}
	summary = fmt.Sprintf("edited %s at line %d", path, GetLineNumber(text, change.start))
	if oldText == "" {
		summary = fmt.Sprintf("added %s to the end of %s", english.Plural(CountLines(newText), "line", ""), path)
	}
	return text[:change.start] + change.text + text[change.end:], summary, nil
}
