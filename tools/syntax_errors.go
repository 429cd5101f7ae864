package tools

import (
	"fmt"
	"maps"
	"slices"

	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

// FileSyntaxError is a syntax error that a turn has added to a file.
type FileSyntaxError struct {
	Path    string
	Line    int
	Message string
}

func (e FileSyntaxError) Error() string {
	return fmt.Sprintf("%s has a syntax error at line %d: %s", e.Path, e.Line, e.Message)
}

// BeginTurn starts a turn. The symbols in taskText select among definitions of one name in a merge.
func (w *Workspace) BeginTurn(taskText string) {
	w.taskText, w.pendingEmptyPath = taskText, ""
	clear(w.originalTexts)
}

// recordOriginalText keeps the text that a file had before the turn first changed it.
func (w *Workspace) recordOriginalText(relativePath, text string) {
	if _, isRecorded := w.originalTexts[relativePath]; !isRecorded {
		w.originalTexts[relativePath] = text
	}
}

// ListNewSyntaxErrors returns the first syntax error that each file has gained since BeginTurn. It covers
// the files that a file tool wrote, and those that a command changed after the model had seen them.
func (w *Workspace) ListNewSyntaxErrors() (found []FileSyntaxError) {
	for _, relativePath := range slices.Sorted(maps.Keys(w.originalTexts)) {
		f, err := w.loadFile(relativePath)
		if err != nil {
			continue
		}
		if syntaxError := w.findNewSyntaxError(relativePath, f.decodeText()); syntaxError != nil {
			if w.hasPrivatePath(relativePath) {
				syntaxError.Message = "invalid syntax" // the parser's message may quote the file
			}
			found = append(found, FileSyntaxError{relativePath, syntaxError.Line, syntaxError.Message})
		}
	}
	return found
}

func (w *Workspace) findNewSyntaxError(relativePath, text string) *syntax.Error {
	return syntax.FindNewError(relativePath, w.originalTexts[relativePath], text)
}

// formatSyntaxWarning describes the first syntax error that the turn has added to a file, or returns "".
func (w *Workspace) formatSyntaxWarning(relativePath, oldText, newText string) string {
	syntaxError := w.findNewSyntaxError(relativePath, newText)
	if syntaxError == nil {
		return ""
	}
	state := "now has"
	if w.findNewSyntaxError(relativePath, oldText) != nil {
		state = "still has"
	}
	line := textedit.TruncateLine(textedit.ExtractLines(newText, syntaxError.Line, 1), textedit.MaxLineBytes)
	return fmt.Sprintf("\nbut it %s a syntax error, which you must fix: line %d: %s\n%s", state, syntaxError.Line, syntaxError.Message, line)
}
