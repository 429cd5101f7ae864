// Package refactor edits source code by definition. Its functions take and
// return text with LF line endings, and write no file.
package refactor

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"miniclaude/tools/syntax"
)

// textEdit replaces a span of the original source.
type textEdit struct {
	syntax.Span
	text string
}

func newInsertion(offset int, text string) textEdit {
	return textEdit{syntax.Span{Start: offset, End: offset}, text}
}

var errOverlap = errors.New("the code changes one definition in two places; give each definition once")

// applyEdits applies edits to source. Insertions at one offset keep their order.
func applyEdits(source string, edits []textEdit) (string, error) {
	slices.SortStableFunc(edits, func(a, b textEdit) int { return cmp.Or(a.Start-b.Start, a.End-b.End) })
	var result strings.Builder
	offset := 0
	for _, edit := range edits {
		if edit.Start < offset {
			return "", errOverlap
		}
		result.WriteString(source[offset:edit.Start])
		result.WriteString(edit.text)
		offset = edit.End
	}
	return result.String() + source[offset:], nil
}

// findLineEnd returns the offset of the line break at or after offset, or the length of source.
func findLineEnd(source string, offset int) int {
	if length := strings.IndexByte(source[offset:], '\n'); length >= 0 {
		return offset + length
	}
	return len(source)
}

// findSeparatorEnd returns the offset after the comma that follows d, or d.End if there is none.
func findSeparatorEnd(source string, d *syntax.Definition) int {
	if rest := strings.TrimLeft(source[d.End:], " \t"); d.IsCommaSeparated && strings.HasPrefix(rest, ",") {
		return len(source) - len(rest) + 1
	}
	return d.End
}

func removeSpaces(text string) string { return strings.Join(strings.Fields(text), "") }
