package testgen

import (
	"slices"
	"strings"
	"unicode"

	"miniclaude/lazyregexp"
	"miniclaude/tools/textedit"
)

var (
	assertionPattern    = lazyregexp.Compile(`\b(assert\w*|expect\w*\s*[(.]|should\b|require\.|pytest\.(raises|warns)|t\.(Error|Fatal|Fail))|\w\(t,`)
	continuationPattern = lazyregexp.Compile(`^\s*([)\]}.]|(else|elif|except|finally)\b)`)
	assignmentPattern   = lazyregexp.Compile(`^\s*(?:(?:const|let|var) )?(\w+(?:, \w+)*) :?= `)
)

func hasAssertion(statement string) bool {
	for line := range strings.Lines(statement) {
		if !isComment(line) && assertionPattern().MatchString(line) {
			return true
		}
	}
	return false
}

func isComment(line string) bool {
	line = strings.TrimSpace(line)
	return strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//")
}

// endsInsideString reports whether code ends in a multi-line string literal.
func endsInsideString(code string) bool {
	var backtickCount, tripleQuoteCount int
	for line := range strings.Lines(code) {
		if !isComment(line) {
			backtickCount += strings.Count(line, "`")
			tripleQuoteCount += strings.Count(line, `"""`) + strings.Count(line, "'''")
		}
	}
	return backtickCount%2 == 1 || tripleQuoteCount%2 == 1
}

// splitStatements splits body at the lines that are indented as its first. A statement includes the
// comments and blank lines above it. Indentation, unlike a parser, also works on a truncated reply.
func splitStatements(body string) (statements []string) {
	body = strings.Trim(body, "\n")
	indentation, current, prelude := textedit.GetIndent(body), "", ""
	for line := range strings.Lines(body + "\n") {
		switch {
		case endsInsideString(current):
			current += line
		case strings.TrimSpace(line) == "" || isComment(line):
			prelude += line
		case current != "" && len(textedit.GetIndent(line)) <= len(indentation) && !continuationPattern().MatchString(line):
			statements, current, prelude = append(statements, current), prelude+line, ""
		default:
			current, prelude = current+prelude+line, ""
		}
	}
	if current != "" {
		statements = append(statements, current)
	}
	return statements
}

func joinStatements(statements []string) string {
	return strings.TrimLeft(strings.Join(statements, ""), "\n")
}

// findStatement returns the index of the statement that has the 0-based line of their concatenation, or -1.
func findStatement(statements []string, lineIndex int) int {
	for index, statement := range statements {
		lineCount := strings.Count(statement, "\n")
		if lineIndex >= 0 && lineIndex < lineCount {
			return index
		}
		lineIndex -= lineCount
	}
	return -1
}

// removeStatements returns the body without the statements at indexes, and without those that only
// served them: assignments that nothing reads any more, and whatever follows the last assertion.
func removeStatements(statements []string, indexes []int) string {
	var kept []string
	for index, statement := range slices.Backward(statements) {
		if !slices.Contains(indexes, index) && (hasAssertion(statement) || len(kept) > 0 && !isDeadAssignment(statement, kept)) {
			kept = slices.Insert(kept, 0, statement)
		}
	}
	return joinStatements(kept)
}

// splitAssignment returns the variables that statement assigns, and the rest of its code.
func splitAssignment(statement string) (variables []string, rest string) {
	for line := range strings.Lines(statement) {
		if !isComment(line) {
			rest += line
		}
	}
	if match := assignmentPattern().FindStringSubmatch(rest); match != nil {
		return strings.Split(match[1], ", "), rest[len(match[0]):]
	}
	return nil, rest
}

// isDeadAssignment reports whether statement assigns only variables that the following statements do not read.
func isDeadAssignment(statement string, following []string) bool {
	variables, _ := splitAssignment(statement)
	return len(variables) > 0 && !slices.ContainsFunc(variables, func(variable string) bool {
		for _, next := range following {
			assigned, rest := splitAssignment(next)
			if isRead := containsWord(rest, variable); isRead || slices.Contains(assigned, variable) {
				return isRead
			}
		}
		return false
	})
}

func containsWord(code, word string) bool { return slices.Contains(listWords(code), word) }

func listWords(code string) []string {
	return strings.FieldsFunc(code, func(r rune) bool { return !isIdentifierRune(r) })
}

func isIdentifierRune(r rune) bool {
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r)
}

// table is a body whose first statement with several rows is split into them.
type table struct {
	prefix, suffix string
	rows           []string
}

// findTable returns the cases of a table-driven test: consecutive list elements that each start a line with a bracket.
func findTable(body string) (found table) {
	lines := strings.SplitAfter(body, "\n")
	for first, line := range lines {
		if strings.IndexAny(strings.TrimSpace(line), "{([") != 0 {
			continue
		}
		end := first
		for end < len(lines) && len(textedit.GetIndent(lines[end])) >= len(textedit.GetIndent(line)) {
			end++
		}
		if rows := splitStatements(strings.Join(lines[first:end], "")); len(rows) > 1 && strings.Contains(rows[0], ",") {
			return table{strings.Join(lines[:first], ""), strings.Join(lines[end:], ""), rows}
		}
	}
	return found
}
