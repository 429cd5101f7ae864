package tools

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"miniclaude/gitops"
	"miniclaude/tools/excerpt"
	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

// maxSmallFileBytes is the size of the largest file that AttachExcerpt always returns whole.
const maxSmallFileBytes = 2400

// loadAttachableFile loads a text file that may be added to a prompt without approval.
// It rejects a file that is excluded from checkpoints, since the prompt will be stored.
func (w *Workspace) loadAttachableFile(inputPath string) (fileSnapshot, error) {
	f, err := w.resolveAndLoadFile(inputPath)
	switch {
	case err != nil:
		return f, err
	case !f.exists:
		return f, w.newNotFoundError(f.path)
	case isCredentialPath(inputPath, f.path):
		return f, fmt.Errorf("%s contains credentials and is not attached; the model can ask to read it", f.path)
	case w.hasPrivatePath(f.path):
		return f, fmt.Errorf("%s is excluded from checkpoints and is not attached; the model can read it", f.path)
	}
	return f, nil
}

// ReadAttachableText returns the text of a file that may be added to a prompt. It records nothing as read.
func (w *Workspace) ReadAttachableText(inputPath string) (string, error) {
	f, err := w.loadAttachableFile(inputPath)
	return f.decodeText(), err
}

// AttachExcerpt returns the relevant part of a file and records it as read: all of a small file; else the
// lines that the model has already seen; else the definitions that symbols name; else the first page.
func (w *Workspace) AttachExcerpt(inputPath string, symbols []string) (text string, isWhole bool, err error) {
	f, err := w.loadAttachableFile(inputPath)
	if err != nil {
		return "", false, err
	}
	file := excerpt.NewFile(f.path, f.decodeText())
	defer file.Close()
	if len(file.Text) > maxSmallFileBytes && !gitops.IsBinary(file.Text) {
		if file.SelectRanges(w.listVisibleRanges(f), math.MaxInt); len(file.ListSelection()) == 0 {
			var definitions []*syntax.Definition
			for _, symbol := range symbols {
				definitions = append(definitions, slices.DeleteFunc(file.FindDefinitions(symbol), excerpt.IsField)...)
			}
			w.selectDefinitions(file, definitions)
		}
	}
	if len(file.ListSelection()) == 0 {
		text, err = w.readPage(f, 1, 0)
	} else {
		text = w.recordSelection(f, file)
	}
	return text, err == nil && (text == file.Text || file.Text == ""), err
}

func (w *Workspace) listVisibleRanges(f fileSnapshot) (ranges []excerpt.Range) {
	if readState := w.readStates[f.path]; readState.text == f.decodeText() {
		for index, isVisible := range readState.isLineVisible {
			if isVisible {
				ranges = append(ranges, excerpt.Range{First: index + 1, Last: index + 1})
			}
		}
	}
	return ranges
}

// selectDefinitions selects the definitions that fit in a result, and returns the others.
// A type is only a header if one of its members is among definitions.
func (w *Workspace) selectDefinitions(file *excerpt.File, definitions []*syntax.Definition) (omitted []*syntax.Definition) {
	remainingBytes := w.GetMaxResultBytes()
	for _, d := range definitions {
		if slices.ContainsFunc(definitions, func(other *syntax.Definition) bool { return other.GetScope() == d && other.Name != d.Name }) {
			continue
		}
		addedBytes, ok := file.SelectRanges(file.ListDefinitionRanges(d), remainingBytes)
		if remainingBytes -= addedBytes; !ok {
			omitted = append(omitted, d)
		}
	}
	return omitted
}

// recordSelection records the selected lines of file as read, and returns them.
func (w *Workspace) recordSelection(f fileSnapshot, file *excerpt.File) string {
	for _, selected := range file.ListSelection() {
		w.recordVisibleLines(f, selected.First, selected.Last)
	}
	return file.FormatSelection()
}

// readSymbol returns the definitions that symbol names in f, each with its enclosing headers.
func (w *Workspace) readSymbol(f fileSnapshot, symbol string) (string, error) {
	if !syntax.HasGrammar(f.path) {
		return "", fmt.Errorf("definitions are not parsed in %s; use search to find the line of %s, then pass it as offset", f.path, symbol)
	}
	file := excerpt.NewFile(f.path, f.decodeText())
	defer file.Close()
	definitions := file.FindDefinitions(symbol)
	if len(definitions) == 0 {
		return "", newUnknownSymbolError(file, symbol)
	}
	omitted := w.selectDefinitions(file, definitions)
	if len(omitted) == len(definitions) {
		return w.readPage(f, file.GetDefinitionRange(omitted[0]).First, 0)
	}
	text := w.recordSelection(f, file)
	if len(omitted) > 0 {
		text += fmt.Sprintf("[%d more did not fit; for the next, read_file with offset %d]", len(omitted), file.GetDefinitionRange(omitted[0]).First)
	}
	return text, nil
}

func newUnknownSymbolError(file *excerpt.File, symbol string) error {
	var names []string
	for d := range file.GetSyntax().Root.IterateDefinitions() {
		if !excerpt.IsField(d) {
			names = append(names, d.Name)
		}
	}
	similar := textedit.ListSimilarPaths(symbol, slices.Compact(slices.Sorted(slices.Values(names))))
	if len(similar) == 0 {
		return fmt.Errorf("%s does not define %s; search finds the file that does", file.Path, symbol)
	}
	return fmt.Errorf("%s does not define %s; the nearest are: %s", file.Path, symbol, strings.Join(similar[:min(len(similar), 3)], ", "))
}

// readAroundLine returns the definition that contains line or, if there is none that fits, the lines around it.
func (w *Workspace) readAroundLine(f fileSnapshot, line int) (string, error) {
	const radius = 20
	file := excerpt.NewFile(f.path, f.decodeText())
	defer file.Close()
	if d := file.FindDefinitionAt(line); d != nil && len(w.selectDefinitions(file, []*syntax.Definition{d})) == 0 {
		return w.recordSelection(f, file), nil
	}
	if _, ok := file.SelectRanges([]excerpt.Range{{First: line - radius, Last: line + radius}}, w.GetMaxResultBytes()); ok && line <= file.CountLines() && !gitops.IsBinary(file.Text) {
		return w.recordSelection(f, file), nil
	}
	return w.readPage(f, line, radius)
}
