package refactor

import (
	"fmt"
	"slices"
	"strings"

	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

// isElision reports whether a comment begins with an ellipsis, or is another
// placeholder for omitted code.
func isElision(comment string) bool {
	words := strings.TrimLeft(comment, " \t/#*")
	return strings.HasPrefix(words, "...") || strings.HasPrefix(words, "…") || textedit.CheckPlaceholders("", comment) != nil
}

// removeElisionLines turns a line that is only an ellipsis into a comment, so
// that the code parses. In Python such a line is already a statement.
func removeElisionLines(language, code string) string {
	lines := strings.Split(strings.TrimRight(code, " \t\n")+"\n", "\n")
	for index, line := range lines {
		if strings.TrimSpace(line) == "..." && language != "Python" && !isInsideLiteral(lines[:index]) {
			lines[index] = strings.Replace(line, "...", "// ...", 1)
		}
	}
	return strings.Join(lines, "\n")
}

// isInsideLiteral reports whether the lines may have left a raw string or a block comment open.
func isInsideLiteral(lines []string) bool {
	return slices.ContainsFunc(lines, func(line string) bool {
		return strings.Contains(line, "`") || strings.Contains(line, `"""`) || strings.Contains(line, `r#"`) || strings.Contains(line, "/*")
	})
}

// checkElisions rejects a replacement in which a placeholder stands for code of existing.
func (m *merger) checkElisions(given, existing *syntax.Definition) error {
	oldText := existing.GetText()
	for _, token := range m.snippet.ListTokens(given.Span) {
		text := m.snippet.GetText(token.Span)
		isEllipsisStatement := text == "..." && m.snippet.StartsLine(token.Start) && findLineEnd(m.snippet.Source, token.End) == token.End
		if (isEllipsisStatement || token.Kind == syntax.TokenComment && isElision(text)) && !strings.Contains(removeSpaces(oldText), removeSpaces(text)) {
			return fmt.Errorf("the placeholder %q stands for code of %s that would be lost; write the whole definition", text, describeStatement(existing))
		}
	}
	return nil
}
