package refactor

import (
	"cmp"
	"slices"
	"strings"

	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

// indenter converts the indentation of one statement of the snippet to that of its position in the file.
type indenter struct {
	snippet     *syntax.File
	indentation string // of the statement's first line, in the file
	givenBase   string // of that line in the snippet
	// unit and givenUnit are one level of indentation in the file and in the snippet.
	unit, givenUnit string
	// literals are the multi-line strings of the statement, with the text that the file gets.
	literals []textEdit
	// oldIndentations maps each trimmed line of the replaced text to its indentations.
	oldIndentations map[string][]string
}

// newIndenter returns the indenter for given. existing is nil if given is added.
func (m *merger) newIndenter(given, existing *syntax.Definition, indentation string) *indenter {
	in := &indenter{snippet: m.snippet.File, indentation: indentation, givenBase: m.snippet.GetIndentation(given.Start), oldIndentations: map[string][]string{}}
	in.givenUnit = findIndentationUnit(m.snippet.File, given)
	span := given.GetFullSpan()
	if existing != nil {
		in.unit = findIndentationUnit(m.file, existing)
		if given.IsContainer && len(existing.Members) > 1 {
			span.End = given.Body.Start // its members get their own indenters
		} else {
			for line := range strings.Lines(m.Source[m.file.GetLineStart(existing.GetFullSpan().Start):existing.End]) {
				lineIndentation, text := splitIndentation(line)
				in.oldIndentations[text] = append(in.oldIndentations[text], lineIndentation)
			}
		}
	}
	if in.unit == "" {
		in.unit = cmp.Or(m.getIndentationUnit(), in.givenUnit)
	}
	in.givenUnit = cmp.Or(in.givenUnit, in.unit)
	if in.givenBase == "" && indentation != "" && in.givenUnit == indentation+in.unit && in.isOnlyFirstLineStripped(given) {
		in.givenBase, in.givenUnit = indentation, in.unit
	}
	in.literals = m.listLiterals(span, existing, in)
	return in
}

// isOnlyFirstLineStripped distinguishes a member that lost the indentation of its first
// line from one that is written at the top level with a wider unit.
func (in *indenter) isOnlyFirstLineStripped(given *syntax.Definition) bool {
	_, rest, _ := strings.Cut(in.snippet.Source[given.HeaderStart:given.End], "\n")
	isStripped := false
	for line := range strings.Lines(rest) {
		indentation, text := splitIndentation(line)
		if text != "" && indentation == "" {
			return false
		}
		isStripped = isStripped || text != "" && textedit.MeasureIndentWidth(indentation)%textedit.MeasureIndentWidth(in.givenUnit) != 0 ||
			indentation != in.givenUnit && slices.Contains(in.oldIndentations[text], indentation)
	}
	return isStripped
}

// findIndentationUnit returns the indentation that the body of d adds to its header, or "".
func findIndentationUnit(file *syntax.File, d *syntax.Definition) string {
	if d.FirstStatement == 0 || !file.StartsLine(d.FirstStatement) {
		return ""
	}
	outer := d.HeaderStart
	if file.StartsLine(d.Body.End) { // the closing brace of a chained call is deeper than its first line
		outer = d.Body.End
	}
	unit, isDeeper := strings.CutPrefix(file.GetIndentation(d.FirstStatement), file.GetIndentation(outer))
	if !isDeeper {
		return ""
	}
	return unit
}

// getIndentationUnit returns the unit of the file's first indented definition, or "".
func (m *merger) getIndentationUnit() string {
	for definition := range m.file.Root.IterateDefinitions() {
		if m.indentationUnit != "" {
			break
		}
		m.indentationUnit = findIndentationUnit(m.file, definition)
	}
	return m.indentationUnit
}

// listLiterals returns the multi-line strings in span whose lines must not be
// indented like code. One that only moved with the code gets its old text back.
func (m *merger) listLiterals(span syntax.Span, existing *syntax.Definition, in *indenter) (literals []textEdit) {
	if in.givenBase == in.indentation && in.givenUnit == in.unit {
		return nil
	}
	oldLiterals := map[string][]string{}
	if existing != nil {
		for _, token := range m.file.ListTokens(syntax.Span{Start: existing.Start, End: min(existing.End, existing.Start+4*(span.End-span.Start))}) {
			if text := m.file.GetText(token.Span); token.Kind == syntax.TokenString && strings.Contains(text, "\n") {
				oldLiterals[removeIndentation(text)] = append(oldLiterals[removeIndentation(text)], text)
			}
		}
	}
	for _, token := range m.snippet.ListTokens(span) {
		text := m.snippet.GetText(token.Span)
		if token.Kind != syntax.TokenString || !strings.Contains(text, "\n") {
			continue
		}
		key := removeIndentation(text)
		isDocstring := m.file.Language == "Python" && m.snippet.StartsLine(token.Start) && strings.HasSuffix(strings.TrimSpace(m.snippet.Source[:token.Start]), ":")
		if old := oldLiterals[key]; len(old) > 0 {
			text, oldLiterals[key] = old[0], old[1:]
		} else if isDocstring || m.file.Language == "Java" { // their indentation is not part of their value
			continue
		}
		literals = append(literals, textEdit{token.Span, text})
	}
	return literals
}

// formatSpan returns the snippet's text in span, with the lines after the first indented for the file.
func (in *indenter) formatSpan(span syntax.Span) string {
	var result strings.Builder
	offset := span.Start
	for _, literal := range in.literals {
		if span.Contains(literal.Start) && literal.End <= span.End {
			result.WriteString(in.formatCode(in.snippet.Source[offset:literal.Start], literal.Start) + literal.text)
			offset = literal.End
		}
	}
	return result.String() + in.formatCode(in.snippet.Source[offset:span.End], span.End)
}

// formatCode indents the lines after the first of code, which ends at offset end of the snippet.
func (in *indenter) formatCode(code string, end int) string {
	lines := strings.Split(code, "\n")
	for index := 1; index < len(lines); index++ {
		line := lines[index]
		if index == len(lines)-1 {
			line += in.snippet.Source[end:findLineEnd(in.snippet.Source, end)]
		}
		if indentation, text := splitIndentation(line); text != "" {
			lines[index] = in.convertIndentation(indentation, text) + lines[index][min(len(indentation), len(lines[index])):]
		}
	}
	return strings.Join(lines, "\n")
}

func (in *indenter) convertIndentation(indentation, text string) string {
	relative, isInside := strings.CutPrefix(indentation, in.givenBase)
	oldIndentations := in.oldIndentations[text]
	if len(oldIndentations) > 0 && !strings.HasPrefix(oldIndentations[0], in.indentation) && indentation <= in.givenBase+oldIndentations[0] {
		return oldIndentations[0] // a label or a preprocessor line to the left of its definition
	}
	if !isInside {
		return indentation
	}
	if in.givenUnit == in.unit {
		return in.indentation + relative
	}
	width, unitWidth := textedit.MeasureIndentWidth(relative), textedit.MeasureIndentWidth(in.givenUnit)
	converted := in.indentation + strings.Repeat(in.unit, width/unitWidth) + strings.Repeat(" ", width%unitWidth)
	if slices.Contains(oldIndentations, converted) {
		return converted
	}
	// A continuation line is aligned, not nested, so scaling only approximates it.
	for _, old := range oldIndentations {
		if distance := textedit.MeasureIndentWidth(old) - textedit.MeasureIndentWidth(converted); max(distance, -distance) < textedit.MeasureIndentWidth(in.unit) {
			return old
		}
	}
	return converted
}

// splitIndentation returns the leading white space of line, and the rest without trailing white space.
func splitIndentation(line string) (indentation, text string) {
	return textedit.GetIndent(line), strings.TrimSpace(line)
}

func removeIndentation(text string) string {
	var result strings.Builder
	for line := range strings.Lines(text) {
		result.WriteString(strings.TrimLeft(line, " \t"))
	}
	return result.String()
}
