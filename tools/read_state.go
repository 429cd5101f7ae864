package tools

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/utils/diff"
	"github.com/sergi/go-diff/diffmatchpatch"

	"miniclaude/gitops/event"
	"miniclaude/tools/textedit"
)

// fileReadState records which version of a file the model has seen, and which of its lines.
type fileReadState struct {
	text          string // decoded, so that a change of line endings alone does not make the file stale
	isLineVisible []bool // indexed by line number minus one
}

// RecordVisibleLines records that the model has been shown the 1-based lines firstLine to lastLine of
// a file. The range is clamped to the file. A file that cannot be loaded is ignored.
func (w *Workspace) RecordVisibleLines(path string, firstLine, lastLine int) {
	if f, err := w.resolveAndLoadFile(path); err == nil && f.exists {
		w.recordVisibleLines(f, firstLine, lastLine)
	}
}

// recordVisibleLines is RecordVisibleLines for a loaded file. It forgets the lines of any other version.
func (w *Workspace) recordVisibleLines(f fileSnapshot, firstLine, lastLine int) {
	text := f.decodeText()
	readState, isRead := w.readStates[f.path]
	if !isRead || readState.text != text {
		readState = fileReadState{text, make([]bool, textedit.CountLines(text))}
		w.readStates[f.path] = readState
	}
	for line := max(firstLine, 1); line <= min(lastLine, len(readState.isLineVisible)); line++ {
		readState.isLineVisible[line-1] = true
	}
}

// shiftLines returns the read state of text, a later version. Unchanged lines keep their visibility.
// isNewLineVisible decides for the others; replacesVisible is true if all the lines that they replace were visible.
func (s fileReadState) shiftLines(text string, isNewLineVisible func(line string, replacesVisible bool) bool) fileReadState {
	shifted := fileReadState{text: text}
	remaining, replacesVisible := s.isLineVisible, true
	for _, segment := range diff.DoWithTimeout(s.text, text, time.Second) {
		lineCount := textedit.CountLines(segment.Text)
		switch segment.Type {
		case diffmatchpatch.DiffEqual:
			shifted.isLineVisible = append(shifted.isLineVisible, remaining[:lineCount]...)
			remaining, replacesVisible = remaining[lineCount:], true
		case diffmatchpatch.DiffDelete:
			remaining, replacesVisible = remaining[lineCount:], !slices.Contains(remaining[:lineCount], false)
		case diffmatchpatch.DiffInsert:
			for line := range strings.Lines(segment.Text) {
				shifted.isLineVisible = append(shifted.isLineVisible, isNewLineVisible(line, replacesVisible))
			}
		}
	}
	return shifted
}

// recordEdit updates the read state after a tool has changed before to newText. modelText is the text that the model supplied.
func (w *Workspace) recordEdit(before fileSnapshot, newText, modelText string) {
	w.recordVisibleLines(before, 1, 0)
	modelLines := map[string]bool{}
	addTrimmedLines(modelLines, modelText)
	w.readStates[before.path] = w.readStates[before.path].shiftLines(newText, func(line string, replacesVisible bool) bool {
		return replacesVisible || modelLines[strings.TrimSpace(line)]
	})
}

func addTrimmedLines(set map[string]bool, text string) {
	for line := range strings.Lines(text) {
		set[strings.TrimSpace(line)] = true
	}
}

func newStaleFileError(relativePath string) error {
	return fmt.Errorf("%s has changed since you read it; read it again with read_file, then redo your change", relativePath)
}

// checkFileUnchanged returns an error if f has changed since the model read it. An unread file passes.
func (w *Workspace) checkFileUnchanged(f fileSnapshot) error {
	if readState, ok := w.readStates[f.path]; ok && f.exists && readState.text != f.decodeText() {
		return newStaleFileError(f.path)
	}
	return nil
}

// TrackModelChanges calls run, which changes files on the model's behalf: a command,
// an MCP call or a formatter hook. The changed lines become unseen instead of making
// the file stale, so that edit_file still works and write_file requires a new read.
func (w *Workspace) TrackModelChanges(run func()) {
	var unchangedPaths []string
	for relativePath := range w.readStates {
		if f, err := w.loadFile(relativePath); err == nil && w.checkFileUnchanged(f) == nil {
			unchangedPaths = append(unchangedPaths, relativePath)
		}
	}
	run()
	for _, relativePath := range unchangedPaths {
		readState := w.readStates[relativePath]
		if f, err := w.loadFile(relativePath); err != nil {
			delete(w.readStates, relativePath)
		} else if w.checkFileUnchanged(f) != nil {
			w.recordOriginalText(relativePath, readState.text)
			w.readStates[relativePath] = readState.shiftLines(f.decodeText(), func(string, bool) bool { return false })
		}
	}
}

// ClearReadState marks every file as unread, for a new conversation or a new attempt.
func (w *Workspace) ClearReadState() {
	clear(w.readStates)
	w.storedEvents = nil
}

// RestoreReadState sets the session's stored events, so that reads and writes from an earlier process still count.
func (w *Workspace) RestoreReadState(events []event.Event) {
	for index, entry := range slices.Backward(events) {
		if entry.Kind == event.KindNewConversation || entry.Kind == event.KindCompact {
			events = events[index+1:]
			break
		}
	}
	w.storedEvents = events
}

// storedCallArguments is the union of the arguments of the calls that read or write a file.
type storedCallArguments struct {
	editArguments
	Content string
}

// decodeStoredCall returns the arguments of entry, if it is the result of a call on relativePath.
func (w *Workspace) decodeStoredCall(entry event.Event, relativePath string) (arguments storedCallArguments, isMatch bool) {
	isMatch = entry.Kind == event.KindToolResult && len(entry.ToolCalls) > 0 && json.Unmarshal(entry.ToolCalls[0].Arguments, &arguments) == nil &&
		w.GetAbsolutePath(arguments.Path) == w.GetAbsolutePath(relativePath)
	return arguments, isMatch
}

// newVisibilityCheck returns the function that reports whether the model has seen the 1-based lines
// first to last of f. A line from an earlier process counts if the stored conversation has its text.
func (w *Workspace) newVisibilityCheck(f fileSnapshot) func(first, last int) bool {
	storedLines := map[string]bool{"": true}
	for _, entry := range w.storedEvents {
		if arguments, isMatch := w.decodeStoredCall(entry, f.path); isMatch {
			addTrimmedLines(storedLines, strings.Join([]string{entry.Text, arguments.Content, arguments.NewText, arguments.Code}, "\n"))
		} else if text := entry.Text + "\n" + entry.Context; (entry.Kind == event.KindPrompt || entry.Kind == event.KindFeedback) && strings.Contains(text, f.path) {
			addTrimmedLines(storedLines, text)
		}
	}
	text, readState := f.decodeText(), w.readStates[f.path]
	var isLineVisible []bool
	isCurrent := readState.text == text
	for line := range strings.Lines(text) {
		isLineVisible = append(isLineVisible, isCurrent && readState.isLineVisible[len(isLineVisible)] || storedLines[strings.TrimSpace(line)])
	}
	return func(first, last int) bool {
		last = min(last, len(isLineVisible))
		return first > last || !slices.Contains(isLineVisible[max(first, 1)-1:last], false)
	}
}

// hasVisibleLines reports whether the model has seen any line of a file in this process.
func (w *Workspace) hasVisibleLines(relativePath string) bool {
	return slices.Contains(w.readStates[relativePath].isLineVisible, true)
}

// isFullyKnown reports whether the model has read or written the entire current content of f.
// A stored version must equal it, so that a rewrite does not restore lines that the user has since deleted.
func (w *Workspace) isFullyKnown(f fileSnapshot) bool {
	text := f.decodeText()
	if readState := w.readStates[f.path]; readState.text == text && !slices.Contains(readState.isLineVisible, false) {
		return true
	}
	var knownText string
	for _, entry := range w.storedEvents {
		arguments, isMatch := w.decodeStoredCall(entry, f.path)
		if !isMatch || entry.Failed {
			continue
		}
		switch entry.ToolCalls[0].Name {
		case "read_file":
			knownText = entry.Text // a partial page or a stub will not equal the file
		case "write_file":
			knownText = textedit.DecodeText([]byte(stripCodeFence(f.path, arguments.Content)))
		case "edit_file":
			knownText, _, _ = textedit.ReplaceText("", knownText, arguments.Edit)
		}
	}
	return knownText == text
}
