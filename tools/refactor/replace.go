package refactor

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

// replaceDefinition replaces existing with given, keeping the decorators,
// visibility and documentation that given omits.
func (m *merger) replaceDefinition(given, existing *syntax.Definition) error {
	indenter := m.newIndenter(given, existing, m.file.GetIndentation(existing.Start))
	givenSpan, span := syntax.Span{Start: given.HeaderStart, End: given.End}, syntax.Span{Start: existing.HeaderStart, End: existing.End}
	switch {
	case given.Keyword != "" && given.Parent.Kind != existing.Parent.Kind: // only one of them is in a Go group
		if given.Keyword != existing.Keyword {
			return fmt.Errorf("%s is declared with %s; delete it before you declare it with %s", existing.Name, existing.Keyword, given.Keyword)
		}
		givenSpan.Start, span.Start = given.NameSpan.Start, existing.NameSpan.Start
	case given.Visibility.IsEmpty() && !existing.Visibility.IsEmpty():
		span.Start = existing.Visibility.End
	}
	text := indenter.formatSpan(givenSpan)
	if docstring := findDocstring(existing); docstring != nil && findDocstring(given) == nil && given.Kind == syntax.KindFunction && m.snippet.StartsLine(given.FirstStatement) {
		headerEnd := findLineEnd(m.snippet.Source, given.Body.Start)
		text = indenter.formatSpan(syntax.Span{Start: givenSpan.Start, End: headerEnd}) + "\n" + m.file.GetIndentation(docstring.Start) + docstring.GetText() +
			indenter.formatSpan(syntax.Span{Start: headerEnd, End: givenSpan.End})
	}
	if strings.HasSuffix(existing.GetText(), ";") && existing.Kind != syntax.KindFunction && !strings.HasSuffix(text, ";") && !given.HasBody() {
		text += ";"
	}
	editCount := len(m.edits)
	if text != m.file.GetText(span) {
		if err := cmp.Or(m.checkElisions(given, existing), checkExtent(m.file, existing)); err != nil {
			return err
		}
		m.edits = append(m.edits, textEdit{span, text})
	}
	m.mergeDecorators(given, existing, indenter)
	if len(m.edits) > editCount {
		if err := m.checkVisible(existing, span); err != nil {
			return err
		}
	}
	m.mergeComments(given, existing, indenter, len(m.edits) > editCount)
	if len(m.edits) > editCount {
		m.changes = append(m.changes, "replaced "+describeStatement(existing))
	}
	return nil
}

// checkExtent rejects a definition whose end error recovery may have misplaced:
// one with a line, other than a bracket, that is indented no further than its
// header, or one that an indented line follows.
func checkExtent(file *syntax.File, d *syntax.Definition) error {
	if !file.WasRecovered() || !d.HasBody() {
		return nil
	}
	headerWidth := textedit.MeasureIndentWidth(file.GetIndentation(d.HeaderStart))
	_, body, _ := strings.Cut(file.GetText(d.Body), "\n")
	_, following, _ := strings.Cut(file.Source[d.End:], "\n")
	nextIndentation, nextText := splitIndentation(strings.TrimLeft(following, "\n"))
	isReliable := nextText == "" || textedit.MeasureIndentWidth(nextIndentation) <= headerWidth || strings.ContainsAny(nextText[:1], "/#")
	for line := range strings.Lines(body) {
		indentation, text := splitIndentation(line)
		isReliable = isReliable && (text == "" || textedit.MeasureIndentWidth(indentation) > headerWidth || strings.ContainsAny(text[:1], "#/*") || strings.HasSuffix(text, ":") && file.Language != "Python")
	}
	if isReliable {
		return nil
	}
	return fmt.Errorf("%s has a syntax error that hides where %s ends; replace the lines that change", file.Path, describeStatement(d))
}

func findDocstring(d *syntax.Definition) *syntax.Definition {
	if len(d.Members) > 0 && d.Members[0].Kind == syntax.KindDocstring {
		return d.Members[0]
	}
	return nil
}

// mergeContainer merges the members of given into the blocks of its counterpart, and updates the header.
func (m *merger) mergeContainer(given *syntax.Definition, blocks []*syntax.Definition) error {
	existing := blocks[0]
	if existing.Kind == syntax.KindFile || existing.Kind == syntax.KindGroup {
		return m.mergeStatements(given.Members, blocks)
	}
	if isEmpty := len(existing.Members) == 0 || existing.Members[0].GetText() == "pass"; isEmpty && len(blocks) == 1 && len(existing.Members) < 2 {
		return m.replaceDefinition(given, existing)
	}
	indenter := m.newIndenter(given, existing, m.file.GetIndentation(existing.Start))
	editCount := len(m.edits)
	givenHeader, header := syntax.Span{Start: given.HeaderStart, End: given.Body.Start}, syntax.Span{Start: existing.HeaderStart, End: existing.Body.Start}
	if given.Keyword != "" {
		givenHeader.Start, header.Start = given.NameSpan.Start, existing.NameSpan.Start
	} else if given.Visibility.IsEmpty() && !existing.Visibility.IsEmpty() {
		header.Start = existing.Visibility.End
	}
	for _, spans := range [][2]syntax.Span{
		{givenHeader, header},
		{{Start: given.Body.End, End: given.End}, {Start: existing.Body.End, End: existing.End}},
	} {
		// `class Dog:` abbreviates `class Dog(Animal):`; it does not remove the base class.
		if !isSubsequence(listTokenTexts(m.snippet.File, spans[0]), listTokenTexts(m.file, spans[1])) {
			if err := m.checkVisible(existing, spans[1]); err != nil {
				return err
			}
			m.edits = append(m.edits, textEdit{spans[1], indenter.formatSpan(spans[0])})
		}
	}
	if len(blocks) == 1 {
		m.mergeDecorators(given, existing, indenter)
	}
	headerEditCount := len(m.edits) - editCount
	if err := m.mergeStatements(given.Members, blocks); err != nil {
		return err
	}
	memberEditCount := len(m.edits) - editCount - headerEditCount
	if len(blocks) == 1 {
		m.mergeComments(given, existing, indenter, len(m.edits) > editCount)
	}
	if len(m.edits) > editCount+memberEditCount {
		m.changes = append(m.changes, "changed the header of "+describeStatement(existing))
	}
	return nil
}

func listTokenTexts(file *syntax.File, span syntax.Span) (texts []string) {
	for _, token := range file.ListTokens(span) {
		if token.Kind != syntax.TokenComment {
			texts = append(texts, file.GetText(token.Span))
		}
	}
	return texts
}

func isSubsequence(part, whole []string) bool {
	for _, item := range whole {
		if len(part) > 0 && part[0] == item {
			part = part[1:]
		}
	}
	return len(part) == 0
}

// mergeDecorators replaces the decorators of existing that given has a version of, and adds the new ones.
func (m *merger) mergeDecorators(given, existing *syntax.Definition, indenter *indenter) {
	getName := func(decorator string) string {
		name, _, _ := strings.Cut(decorator, "(")
		name, _, _ = strings.Cut(name, "=")
		return removeSpaces(name)
	}
	remaining, added := slices.Clone(existing.Decorators), []string{}
	var changed []syntax.Span
	for _, decorator := range given.Decorators {
		text := removeSpaces(m.snippet.GetText(decorator))
		if index := slices.IndexFunc(remaining, func(old syntax.Span) bool { return removeSpaces(m.file.GetText(old)) == text }); index >= 0 {
			remaining = slices.Delete(remaining, index, index+1)
		} else {
			changed = append(changed, decorator)
		}
	}
	if changed == nil {
		return
	}
	if len(given.Decorators) >= len(existing.Decorators) && (len(given.Decorators) > len(changed) || len(remaining) == 0) { // the whole list, in its order
		text := indenter.formatSpan(syntax.Span{Start: given.Start, End: given.HeaderStart})
		m.edits = append(m.edits, textEdit{syntax.Span{Start: existing.Start, End: existing.HeaderStart}, text})
		return
	}
	for _, decorator := range changed {
		text := indenter.formatSpan(decorator)
		if index := slices.IndexFunc(remaining, func(old syntax.Span) bool { return getName(m.file.GetText(old)) == getName(text) }); index >= 0 {
			m.edits = append(m.edits, textEdit{remaining[index], text})
			remaining = slices.Delete(remaining, index, index+1)
		} else {
			added = append(added, text+"\n"+indenter.indentation)
		}
	}
	m.edits = append(m.edits, newInsertion(existing.HeaderStart, strings.Join(added, "")))
}

// mergeComments updates the comments above and after existing. Where the code
// changes too, a plain comment such as "fixed version" does not replace documentation.
func (m *merger) mergeComments(given, existing *syntax.Definition, indenter *indenter, hasCodeChanged bool) {
	trailer := m.snippet.GetText(given.Trailer)
	if trailer != "" && trailer != m.file.GetText(existing.Trailer) && !isElision(trailer) {
		if end := findSeparatorEnd(m.Source, existing); !existing.Trailer.IsEmpty() {
			m.edits = append(m.edits, textEdit{existing.Trailer, trailer})
		} else if findLineEnd(m.Source, end) == end {
			m.edits = append(m.edits, newInsertion(end, m.snippet.Source[findSeparatorEnd(m.snippet.Source, given):given.Trailer.End]))
		}
	}
	comment, oldComment := m.formatComment(given, indenter), m.file.GetText(existing.Comment)
	switch {
	case comment == "" || removeSpaces(comment) == removeSpaces(oldComment) || !m.file.StartsLine(existing.Start):
	case oldComment == "":
		// Before any other edit at this offset, since applyEdits keeps the order of insertions.
		m.edits = slices.Insert(m.edits, 0, newInsertion(existing.Start, comment+"\n"+indenter.indentation))
	case m.checkVisible(existing, existing.Comment) != nil:
	case !hasCodeChanged || strings.HasPrefix(comment, "/**") || strings.HasPrefix(comment, "///") || strings.HasPrefix(comment, "// "+given.Name+" "):
		for line := range strings.Lines(oldComment) {
			if directive := strings.TrimSpace(line); (strings.HasPrefix(directive, "//go:") || strings.HasPrefix(directive, "//export ")) && !strings.Contains(comment, directive) {
				comment += "\n" + indenter.indentation + directive
			}
		}
		m.edits = append(m.edits, textEdit{existing.Comment, comment})
	}
}

// formatComment returns the comment above given, without a placeholder or the file's name.
func (m *merger) formatComment(given *syntax.Definition, indenter *indenter) string {
	if given.Comment.IsEmpty() {
		return ""
	}
	lines := slices.DeleteFunc(strings.Split(indenter.formatSpan(given.Comment), "\n"), func(line string) bool {
		words := strings.Fields(line)
		isOneLineComment := len(words) > 1 && (words[0] == "#" || words[0] == "//")
		return isOneLineComment && (isElision(line) || len(words) <= 3 && path.Base(words[len(words)-1]) == path.Base(m.Path)) &&
			!strings.Contains(m.Source, strings.TrimSpace(line))
	})
	return strings.TrimLeft(strings.Join(lines, "\n"), " \t")
}
