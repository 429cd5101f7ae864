package tools

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"miniclaude/gitops"
	"miniclaude/tools/excerpt"
	"miniclaude/tools/refactor"
	"miniclaude/tools/textedit"
)

// planMerge merges a code block into a file by definition, or creates the file.
func (w *Workspace) planMerge(_ context.Context, arguments editArguments) (Action, error) {
	before, err := w.resolveAndLoadFile(arguments.Path)
	if err != nil {
		return Action{}, err
	}
	source := before.decodeText()
	if strings.TrimSpace(source) == "" {
		return w.planContentWrite(before, arguments.Code)
	}
	if err := w.checkEditable(arguments.Path, before); err != nil {
		return Action{}, err
	}
	request := refactor.MergeRequest{
		Path: before.path, Source: source, Code: removeRangeHeaders(source, strings.ReplaceAll(arguments.Code, "\r\n", "\n")),
		Targets: ListSymbolCandidates(w.taskText), IsVisible: w.newVisibilityCheck(before), OtherSources: w.joinOtherSources(before.path),
	}
	if err := checkPaginationMarkers(source, request.Code); err != nil {
		return Action{}, err
	}
	mergeCode := refactor.MergeCode
	if textedit.IsNotebook(before.path, source) {
		mergeCode = mergeNotebookCode
	}
	merged, err := mergeCode(request)
	if unseen, isUnseen := errors.AsType[*refactor.UnseenError](err); isUnseen {
		err = w.showUnseenLines(before, unseen)
	}
	if err != nil {
		return w.rejectEdit(before.path, err)
	}
	return w.planFileUpdate(before, merged.Source, arguments.Code, strings.TrimSuffix("edited "+before.path+": "+strings.Join(merged.Changes, ", "), ": "))
}

// removeRangeHeaders removes the "[lines 3-9 of 80]" headers that a model copies from
// an excerpt. They are harmless in a merge, which keeps the lines that code omits.
func removeRangeHeaders(source, code string) string {
	parts, isWhole := excerpt.SplitParts(code)
	if isWhole || strings.Contains(source, "\n[lines ") || strings.Contains(code, "; for more, ") { // a page may end inside a definition
		return code
	}
	return strings.Join(parts, "")
}

// mergeNotebookCode merges Python code into the cells of a notebook, all of which the model must have seen.
func mergeNotebookCode(request refactor.MergeRequest) (merged refactor.MergeResult, err error) {
	if !request.IsVisible(1, math.MaxInt) {
		return merged, fmt.Errorf("you have not read all of %s; read it with read_file first", request.Path)
	}
	notebook, err := textedit.EditNotebookCells(request.Source, func(sources string) (string, error) {
		request.Path, request.Source, request.Code, request.IsVisible = request.Path+".py", sources, removeCellHeaders(request.Code), nil
		merged, err = refactor.MergeCode(request)
		return merged.Source, err
	})
	return refactor.MergeResult{Source: notebook, Changes: merged.Changes}, err
}

// checkEditable returns an error if f is binary, stale or has CR line endings, or contains credentials that the model has no approval to read.
func (w *Workspace) checkEditable(inputPath string, f fileSnapshot) error {
	switch {
	case isCredentialPath(inputPath, f.path) && !w.hasVisibleLines(f.path):
		return fmt.Errorf("%s contains credentials and was not changed; read it with read_file first", f.path)
	case gitops.IsBinary(f.decodeText()):
		return fmt.Errorf("%s is a binary file; only text can be edited", f.path)
	case strings.Count(f.decodeText(), "\r") > strings.Count(f.decodeText(), "\n"):
		return fmt.Errorf("%s ends its lines with a lone CR and cannot be parsed; use edit_file with old_text, or have the user convert it", f.path)
	}
	return w.checkFileUnchanged(f)
}

// showUnseenLines returns an error that quotes the lines of unseen and records them as visible, if they fit in a result.
func (w *Workspace) showUnseenLines(f fileSnapshot, unseen *refactor.UnseenError) error {
	text := textedit.ExtractLines(f.decodeText(), unseen.FirstLine, unseen.LastLine-unseen.FirstLine+1)
	if len(text) > w.GetMaxResultBytes() {
		return unseen
	}
	w.recordVisibleLines(f, unseen.FirstLine, unseen.LastLine)
	return fmt.Errorf("nothing was changed: %s is already defined in %s, at lines %d-%d:\n%s\nKeep it and give your code another name, or change it if the task requires that",
		unseen.Name, f.path, unseen.FirstLine, unseen.LastLine, text)
}

// joinOtherSources concatenates the files other than relativePath of which the model has seen any line.
func (w *Workspace) joinOtherSources(relativePath string) string {
	var sources strings.Builder
	for otherPath, readState := range w.readStates {
		if otherPath != relativePath && w.hasVisibleLines(otherPath) {
			sources.WriteString(readState.text)
		}
	}
	return sources.String()
}

// CanMergeDefinitions reports whether a code block for the file need only have the definitions that change.
func CanMergeDefinitions(path, source string) bool { return refactor.CanMergeDefinitions(path, source) }

// ListSymbolCandidates returns the words of text that could name a definition, such as "bark" or "Dog.bark".
func ListSymbolCandidates(text string) (candidates []string) {
	isSeparator := func(r rune) bool {
		return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai) || // written without spaces
			!unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_$.:#", r)
	}
	for word := range strings.FieldsFuncSeq(text, isSeparator) {
		candidates = append(candidates, strings.Trim(word, ".:"))
	}
	return slices.Compact(slices.Sorted(slices.Values(candidates)))
}

// ErrNoChange is the error of an edit_file call whose code block the file already has.
var ErrNoChange = refactor.ErrNoChange
