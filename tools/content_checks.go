package tools

import (
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"miniclaude/lazyregexp"
	"miniclaude/tools/refactor"
	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

const maxReportedNames = 8

// paginationMarkerPattern matches the text that read_file and attachments add to a file's lines.
var paginationMarkerPattern = lazyregexp.Compile(`(?m)^[ \t]*\[(?:lines \d+-\d+ of \d+[^\]\n]*|empty file|cells without outputs.*)\][ \t]*$| \[line cut\]$`)

// checkPaginationMarkers returns an error if newText has a pagination marker that oldText lacks.
func checkPaginationMarkers(oldText, newText string) error {
	if !strings.Contains(newText, "[line") && !strings.Contains(newText, "[empty file]") && !strings.Contains(newText, "[cells ") {
		return nil
	}
	for _, marker := range paginationMarkerPattern().FindAllString(newText, -1) {
		if marker = strings.TrimSpace(marker); !strings.Contains(oldText, marker) {
			return fmt.Errorf("nothing was written: %q is added by read_file and is not part of the file; leave it out", marker)
		}
	}
	return nil
}

// escapeOrLiteralPattern matches an escape sequence, or a string literal with the escape sequences in it.
var escapeOrLiteralPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\\.|"(?:\\.|[^"\\])*"|\B'(?:\\.|[^'\\])*'|` + "`[^`]*`")
})

var errDoubleEscaped = errors.New(`nothing was written: the text has the two characters \n in place of line breaks, so it was escaped twice; ` +
	`use real line breaks, or end the text with one if the backslashes are intended`)

// isDoubleEscaped reports whether text has no line break, and has `\n` outside a string literal.
func isDoubleEscaped(text string) bool {
	return !strings.Contains(text, "\n") && slices.Contains(escapeOrLiteralPattern().FindAllString(text, -1), `\n`)
}

// checkMisspelledPath returns an error if the first missing component of a new path differs from an existing
// non-ASCII name only in spaces or Unicode normalization, as when a model inserts spaces between scripts.
func (w *Workspace) checkMisspelledPath(relativePath string) error {
	missingPath := relativePath
	for !w.isExistingPath(path.Dir(missingPath)) && path.Dir(missingPath) != "." {
		missingPath = path.Dir(missingPath)
	}
	name := path.Base(missingPath)
	if utf8.RuneCountInString(name) == len(name) {
		return nil
	}
	getKey := func(name string) string {
		return strings.Join(strings.FieldsFunc(norm.NFC.String(name), unicode.IsSpace), "")
	}
	entries, _ := os.ReadDir(w.GetAbsolutePath(path.Dir(missingPath))) // the write reports an unreadable directory
	for _, entry := range entries {
		if getKey(entry.Name()) == getKey(name) {
			existingPath := path.Join(path.Dir(missingPath), entry.Name()) + strings.TrimPrefix(relativePath, missingPath)
			return fmt.Errorf("nothing was written: %s is misspelled; use the exact path %s", relativePath, existingPath)
		}
	}
	return nil
}

// checkDroppedDefinitions returns an error if a rewrite of f omits definitions that the task does not name.
// A definition that has moved to a file that the model has seen, or has only changed its name, is not omitted.
func (w *Workspace) checkDroppedDefinitions(f fileSnapshot, newText string) error {
	otherSources, taskSymbols := w.joinOtherSources(f.path), ListSymbolCandidates(w.taskText)
	var names []string
	for _, definition := range refactor.ListDroppedDefinitions(f.path, f.decodeText(), newText) {
		if !slices.ContainsFunc(taskSymbols, definition.MatchesSymbol) && !strings.Contains(otherSources, definition.GetText()) {
			names = append(names, definition.GetQualifiedName())
		}
	}
	if len(names) == 0 {
		return nil
	}
	if len(names) > maxReportedNames {
		names = append(names[:maxReportedNames], fmt.Sprintf("%d more", len(names)-maxReportedNames))
	}
	return fmt.Errorf("nothing was written: the content omits %s, which %s defines; change a part with edit_file, or first remove what must go with delete_file",
		strings.Join(names, ", "), f.path)
}

// checkRedefinition returns an error that quotes a definition of f if newText defines it a second time.
func (w *Workspace) checkRedefinition(f fileSnapshot, newText string) error {
	existing := refactor.FindRedefinition(f.path, f.decodeText(), newText)
	if existing == nil {
		return nil
	}
	first, last := existing.GetLineRange()
	return w.showUnseenLines(f, &refactor.UnseenError{Name: existing.GetQualifiedName(), FirstLine: first, LastLine: last})
}

// isEscapedEdit reports whether an edit's text is double-escaped. It may be part of a string
// literal, so that is assumed only if it is appended, breaks the syntax or has a YAML key.
func isEscapedEdit(relativePath, oldText, newText string, edit textedit.Edit) bool {
	return isDoubleEscaped(edit.NewText) && strings.Count(newText, `\n`) > strings.Count(oldText, `\n`) &&
		(edit.OldText == "" || syntax.FindNewError(relativePath, oldText, newText) != nil ||
			slices.Contains([]string{".yml", ".yaml"}, path.Ext(relativePath)) && strings.Contains(edit.NewText, ":"))
}
