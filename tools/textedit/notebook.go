package textedit

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// cellSeparator joins the sources of a notebook's cells. It is a comment in Python, and no edit matches across it.
const cellSeparator = "\n\n# ---- next cell ----\n\n"

// notebookCell is the source of a cell, whose JSON value is the bytes [start, end) of the notebook.
type notebookCell struct {
	source     string
	start, end int
}

// parseNotebookCells returns nil if text is not a Jupyter notebook with at least one cell.
func parseNotebookCells(text string) (cells []notebookCell) {
	var notebook struct{ Cells []json.RawMessage }
	if json.Unmarshal([]byte(text), &notebook) != nil {
		return nil
	}
	offset, keyPattern := 0, regexp.MustCompile(`"source"\s*:\s*`)
	for _, rawCell := range notebook.Cells {
		offset += strings.Index(text[offset:], string(rawCell))
		var cell struct{ Source json.RawMessage }
		var source string
		var lines []string
		if json.Unmarshal(rawCell, &cell) != nil || json.Unmarshal(cell.Source, &lines) != nil && json.Unmarshal(cell.Source, &source) != nil {
			return nil
		}
		for _, key := range keyPattern.FindAllIndex(rawCell, -1) {
			if start := offset + key[1]; bytes.HasPrefix(rawCell[key[1]:], cell.Source) {
				cells = append(cells, notebookCell{source + strings.Join(lines, ""), start, start + len(cell.Source)})
				break
			}
		}
		offset += len(rawCell)
	}
	return cells
}

// IsNotebook reports whether text, the content of path, is a Jupyter notebook with at least one cell.
func IsNotebook(path, text string) bool {
	return strings.HasSuffix(path, ".ipynb") && parseNotebookCells(text) != nil
}

// EditNotebookCells calls edit with the joined sources of the cells of a notebook, and returns
// the notebook with the edited sources. All other bytes, including outputs, are unchanged.
func EditNotebookCells(text string, edit func(sources string) (string, error)) (string, error) {
	cells := parseNotebookCells(text)
	var sources []string
	for _, cell := range cells {
		sources = append(sources, cell.source)
	}
	edited, err := edit(strings.Join(sources, cellSeparator))
	if err != nil {
		return "", err
	}
	if sources = strings.Split(edited, cellSeparator); len(sources) != len(cells) {
		return "", errors.New("the edit crosses a cell boundary; edit one cell at a time")
	}
	for index, cell := range slices.Backward(cells) {
		if sources[index] != cell.source {
			text = text[:cell.start] + encodeCellSource(sources[index], text[cell.start:cell.end], GetIndent(text[FindLineStart(text, cell.start):])) + text[cell.end:]
		}
	}
	return text, nil
}

// encodeCellSource encodes source in the layout of oldValue: a string, or an array of lines whose key has indent.
func encodeCellSource(source, oldValue, indent string) string {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if _, firstItem, isMultiline := strings.Cut(oldValue, "\n"); isMultiline {
		encoder.SetIndent(indent, strings.TrimPrefix(GetIndent(firstItem), indent))
	}
	if strings.HasPrefix(oldValue, `"`) {
		_ = encoder.Encode(source) // encoding strings into a Builder cannot fail
	} else {
		_ = encoder.Encode(slices.AppendSeq([]string{}, strings.Lines(source)))
	}
	return strings.TrimSuffix(encoded.String(), "\n")
}
