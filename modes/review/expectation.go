package review

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"miniclaude/agent/repomap"
	"miniclaude/lazyregexp"
	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

var (
	// crashPattern matches the errors that a runtime raises for a mistake in a program, as opposed to invalid input.
	crashPattern = lazyregexp.Compile(`(?m)^(?:E\s+|\s*(?:name: ')?)((?:Type|Attribute|Index|Key|Name|UnboundLocal|ZeroDivision|Recursion|Overflow|Range|Reference)Error|StopIteration)\b` +
		`|^(panic): runtime error|^fatal error: (stack overflow)`)
	deliberateErrorPattern = lazyregexp.Compile(`\b(?:raise|throw|assert|panic)\b|\bnew \w*Error\b`)
	assertionPattern       = lazyregexp.Compile(`(?i)assert|expect|raises|throws|should|\bwant\b|\brequire\.|\bif\b`)
	// reportPattern matches a line of a Go test that only prints a failure.
	reportPattern  = lazyregexp.Compile(`^\s*t\.(?:Error|Fatal|Log)f?\(`)
	literalPattern = lazyregexp.Compile(`"(?:[^"\\\n]|\\.)*"|\B'(?:[^'\\\n]|\\.)*'\B|-?\b\d+(?:\.\d+)?\b|\[\]|\{\}|\b[A-Z]\w*(?:Error|Exception)\b|` +
		`\b(?:true|True|false|False|None|nil|null|undefined|NaN)\b|(?:assert|[Ii]s|[Bb]e)(?:True|False|None|Null|Undefined)\b`)
	assertedConstantPattern = lazyregexp.Compile(`^(?:assert|[Ii]s|[Bb]e)`)
	expectedVariablePattern = lazyregexp.Compile(`\b((?:want|expected)\w*) *:?=[^=]`)
	goLogPrefixPattern      = lazyregexp.Compile(`^\s*\S+_test\.go:\d+: `)
	// runnerLinePattern matches the lines of a failure that describe the run and no value.
	runnerLinePattern    = lazyregexp.Compile(`^\s*(?:---|===|at |\d+\) |(?:duration_ms|type|failureType|code|name|operator|generatedMessage|location):)`)
	codeLinePattern      = lazyregexp.Compile(`^\s*(?:[^\s#/*"]\W*)?\w`)
	sentenceEndPattern   = lazyregexp.Compile(`[.!?]\s+|\n\s*\n`)
	commentMarkerPattern = lazyregexp.Compile(`(?m)^[ \t]*(?://+|#+|/\*+|\*/?|[rR]?"""|''')|(?:"""|'''|\*/)[ \t]*$`)
)

// A statement is text that a change leaves in place or adds, and that may say how a function behaves.
type statement struct {
	basis Basis
	text  string
}

// getDocumentation returns the doc comment and the docstring of function, without comment markers.
func getDocumentation(file *syntax.File, function *syntax.Definition) string {
	text := file.GetText(function.Comment) + "\n\n" + file.GetText(function.GetDocstring())
	return strings.TrimSpace(commentMarkerPattern().ReplaceAllString(text, ""))
}

// splitSentences returns the sentences and examples of text, each on one line.
func splitSentences(basis Basis, text string) (statements []statement) {
	for _, sentence := range sentenceEndPattern().Split(text, -1) {
		if sentence = strings.Join(strings.Fields(sentence), " "); sentence != "" {
			statements = append(statements, statement{basis, textedit.TruncateLine(sentence, 300)})
		}
	}
	return statements
}

// listLiterals returns the distinct constants in text: numbers, contents of strings, error types and keywords in lower case.
func listLiterals(text string) (literals []string) {
	for _, literal := range literalPattern().FindAllString(text, -1) {
		if literal[0] == '"' || literal[0] == '\'' {
			literal = cmp.Or(literal[1:len(literal)-1], `""`)
		} else if !strings.HasSuffix(literal, "Error") && !strings.HasSuffix(literal, "Exception") {
			literal = strings.ToLower(assertedConstantPattern().ReplaceAllString(literal, ""))
		}
		if !slices.Contains(literals, literal) {
			literals = append(literals, literal)
		}
	}
	return literals
}

// containsLiteral reports whether text has literal as a whole token. Prose may call an empty value "empty".
func containsLiteral(text, literal string) bool {
	pattern := regexp.QuoteMeta(literal)
	switch literal {
	case `""`:
		pattern = `""|''|empty`
	case "[]", "{}":
		pattern += "|empty"
	}
	isFound, _ := regexp.MatchString(`(?i)(?:^|[^\w.-])(?:`+pattern+`)(?:$|[^\w.]|\.$|\.\D)`, text)
	return isFound
}

// listExpectedLiterals returns the constants of the last assertion in code that are not arguments of functionName.
func listExpectedLiterals(code, functionName string) []string {
	lines := slices.DeleteFunc(strings.Split(removeCallArguments(code, functionName), "\n"), reportPattern().MatchString)
	for index, line := range slices.Backward(lines) {
		if !assertionPattern().MatchString(line) {
			continue
		}
		for _, earlier := range slices.Backward(lines[:index]) {
			if match := expectedVariablePattern().FindStringSubmatch(earlier); match != nil && strings.Contains(line, match[1]) {
				return listLiterals(line + "\n" + earlier)
			}
		}
		return listLiterals(line)
	}
	return nil
}

// listActualLiterals returns the constants in the message of a failure that testCode lacks.
func listActualLiterals(output, testCode string) []string {
	var message strings.Builder
	for line := range strings.Lines(output) {
		if line = goLogPrefixPattern().ReplaceAllString(line, ""); repomap.ParseFrames(line) == nil && !runnerLinePattern().MatchString(line) {
			message.WriteString(line)
		}
	}
	known := append(listLiterals(testCode), "AssertionError")
	return slices.DeleteFunc(listLiterals(message.String()), func(literal string) bool { return slices.Contains(known, literal) })
}

// removeCallArguments returns code without the text between the parentheses of each call of functionName.
func removeCallArguments(code, functionName string) string {
	before, rest, isCalled := strings.Cut(code, functionName+"(")
	if !isCalled {
		return code
	}
	end := findClosingParenthesis(rest)
	if end < 0 {
		return before
	}
	return before + functionName + "(" + removeCallArguments(rest[end:], functionName)
}

// selectSupportingStatements returns the statements that contain every one of literals.
func selectSupportingStatements(statements []statement, literals []string) []statement {
	return slices.DeleteFunc(slices.Clone(statements), func(s statement) bool {
		return literals == nil || slices.ContainsFunc(literals, func(literal string) bool { return !containsLiteral(s.text, literal) })
	})
}

// findCrashKind returns the name of the runtime error in output, or "".
func findCrashKind(output string) string {
	if match := crashPattern().FindStringSubmatch(output); match != nil {
		return strings.Join(match[1:], "")
	}
	return ""
}

// parseStackTrace returns the frames of a failure, innermost first. Go and TAP print other locations before the trace.
func parseStackTrace(output string) []repomap.Frame {
	return repomap.ParseFrames(output[max(0, strings.Index(output, "\ngoroutine "), strings.Index(output, " stack: |")):])
}
