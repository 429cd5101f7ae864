package candidate

import (
	"slices"
	"strings"

	"miniclaude/agent/faultloc"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

// Limits of the code in a prompt. A prompt token costs about 30 ms on a CPU.
const (
	maxCommentBytes   = 500
	maxNeighbourBytes = 1200
	// windowBytes is the step by which the start of a long function is omitted. Nearby lines then share a cached prefix.
	windowBytes = 1000
)

// function is a suspect with its source. Offsets are relative to text.
type function struct {
	faultloc.Suspect
	source       string   // of the file
	start        int      // of text in source
	text         string   // whole lines
	unchangedKey patchKey // of text
	indent       string
	vocabulary   // of the file, with the words of the function first

	heading        string // what a prompt has before text: the enclosing types and the comment
	neighbours     string // the code that an implementation may need, if isStub
	bodyStart      int    // after the opening brace or the docstring; 0 if there is no body
	bodyEnd        int
	docstring      syntax.Span
	commentOffsets []int
	isStub         bool // the body is a placeholder
	isNew          bool // it was missing or a placeholder before the turn
}

// newFunction returns nil if source does not have the lines of suspect.
func newFunction(suspect faultloc.Suspect, source string) *function {
	f := &function{Suspect: suspect, source: source, start: textedit.SkipLines(source, suspect.FirstLine-1)}
	f.text = source[f.start:textedit.SkipLines(source, suspect.LastLine)]
	if strings.TrimSpace(f.text) == "" {
		return nil
	}
	f.indent, f.unchangedKey = textedit.GetIndent(f.text), newPatchKey(f, f.text)
	f.vocabulary = newVocabulary(f.text + "\n" + source)
	file := syntax.Parse(suspect.Path, source)
	defer file.Close()
	definitions := file.FindEnclosing(suspect.FirstLine)
	index := slices.IndexFunc(definitions, func(definition *syntax.Definition) bool {
		first, last := definition.GetLineRange()
		return first >= suspect.FirstLine && last == suspect.LastLine
	})
	if index >= 0 {
		f.readDefinition(file, definitions[index])
	}
	return f
}

func (f *function) readDefinition(file *syntax.File, definition *syntax.Definition) {
	for scope := definition.GetScope(); scope != nil; scope = scope.GetScope() {
		f.heading = textedit.ExtractLines(f.source, file.GetLineNumber(scope.HeaderStart), 1) + "\n" + f.heading
	}
	if !definition.Comment.IsEmpty() {
		f.heading += f.indent + textedit.TruncateMiddle(strings.TrimSpace(file.GetText(definition.Comment)), maxCommentBytes) + "\n"
	}
	if !definition.HasBody() || definition.Kind != syntax.KindFunction {
		return
	}
	f.bodyStart, f.bodyEnd = definition.Body.Start-f.start, definition.Body.End-f.start
	for _, token := range file.ListTokens(definition.Span) {
		if token.Kind == syntax.TokenComment {
			f.commentOffsets = append(f.commentOffsets, token.Start-f.start)
		}
	}
	if docstring := definition.GetDocstring(); !docstring.IsEmpty() {
		f.docstring = syntax.Span{Start: docstring.Start - f.start, End: docstring.End - f.start}
		f.bodyStart = f.docstring.End
	}
	f.isStub, f.neighbours = isPlaceholder(file, definition), formatNeighbours(file, definition)
}

// formatNeighbours returns the receiver's type or constructor, and the signatures nearest to definition.
func formatNeighbours(file *syntax.File, definition *syntax.Definition) (text string) {
	others := slices.DeleteFunc(slices.Collect(file.Root.IterateDefinitions()), func(other *syntax.Definition) bool {
		return other == definition || other.GetScope() != nil && other.GetScope() != definition.GetScope()
	})
	slices.SortStableFunc(others, func(a, b *syntax.Definition) int {
		return max(a.Start-definition.Start, definition.Start-a.Start) - max(b.Start-definition.Start, definition.Start-b.Start)
	})
	signatures := ""
	for _, other := range others {
		isConstructor := other.GetScope() != nil && slices.Contains([]string{"__init__", "constructor"}, other.Name)
		switch {
		case isConstructor || other.Kind == syntax.KindType && other.Name == definition.Receiver:
			text += file.GetIndentation(other.Start) + textedit.TruncateMiddle(other.GetText(), maxNeighbourBytes/2) + "\n\n"
		case len(signatures) < maxNeighbourBytes/2:
			signatures += textedit.TruncateLine(other.GetSignature(), 150) + "\n"
		}
	}
	return formatComment(file.Path, signatures) + text
}

// formatComment turns each line of text into a comment in the language of filePath.
func formatComment(filePath, text string) (comment string) {
	marker := "// "
	if slices.Contains([]string{"Python", "Ruby", "Perl", "Elixir"}, filetype.DetectLanguage(filePath)) {
		marker = "# "
	}
	for line := range strings.Lines(text) {
		comment += marker + strings.TrimRight(line, " \n") + "\n"
	}
	return comment
}

// formatPrefix returns the function up to offset, as a prompt shows it.
func (f *function) formatPrefix(offset int) string {
	head, restStart := "", 0
	if f.bodyStart > 0 && offset >= f.bodyStart {
		head, restStart = f.text[:f.bodyStart], f.bodyStart
		if !f.docstring.IsEmpty() {
			head = f.text[:f.docstring.Start] + textedit.TruncateMiddle(f.text[f.docstring.Start:f.docstring.End], maxCommentBytes)
		}
	}
	if windowCount := (textedit.FindLineStart(f.text, offset) - restStart) / windowBytes; windowCount > 1 {
		restStart = max(textedit.FindLineStart(f.text, restStart+(windowCount-1)*windowBytes), restStart)
		head += "\n" + textedit.GetIndent(f.text[restStart:]) + formatComment(f.Path, "...")
	}
	return f.heading + head + f.text[restStart:offset]
}

// findLine returns the offsets of the line with the file's 1-based number, including its newline.
func (f *function) findLine(number int) (start, end int) {
	return textedit.SkipLines(f.text, number-f.FirstLine), textedit.SkipLines(f.text, number-f.FirstLine+1)
}

// findCodeEnd returns the offset of the first comment from start to end, or else end.
func (f *function) findCodeEnd(start, end int) int {
	if index, _ := slices.BinarySearch(f.commentOffsets, start); index < len(f.commentOffsets) && f.commentOffsets[index] < end {
		return len(strings.TrimRight(f.text[:f.commentOffsets[index]], " \t"))
	}
	return end
}

// formatSource returns the file with text in place of the function.
func (f *function) formatSource(text string) string {
	return textEdit{f.start, f.start + len(f.text), text}.applyTo(f.source)
}
