package review

import (
	"slices"
	"strings"

	"miniclaude/lazyregexp"
	"miniclaude/tools/textedit"
)

var (
	// The first group of each pattern stays. A bracket after an operand is an index, and not a list.
	listLiteralPattern    = lazyregexp.Compile(`((?:^|[(,=:])\s*)\[(?:[^\[\]]|\[[^\[\]]*\])+\]`)
	goSliceLiteralPattern = lazyregexp.Compile(`(\[\][\w.*]+)\{[^{}]+\}`)
	stringLiteralPattern  = lazyregexp.Compile(`"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'`)
	numberLiteralPattern  = lazyregexp.Compile(`([(,=:]\s*)-?\d+(?:\.\d+)?\b`)
	// calleePattern matches the receivers before a function's name, such as `Stack([1]).`.
	calleePattern     = lazyregexp.Compile(`(?:new )?(?:[\w$]+(?:\([^()]*\))?\.)*$`)
	assignmentPattern = lazyregexp.Compile(`^\s*(?:(?:const|let|var) )?[\w$, ]+ :?= .*[^(\[{,]$`)
)

// listBoundaryBodies derives tests from the first call of functionName in body: that call with its lists empty, with its strings
// empty, and with its numbers 0. Small models choose typical inputs, and crashes are at the boundaries. The tests assert nothing.
func listBoundaryBodies(body, functionName, language string, isGenerator bool) (bodies []string) {
	before, rest, isCalled := strings.Cut(body, functionName+"(")
	end := findClosingParenthesis(rest)
	if !isCalled || end < 0 {
		return nil
	}
	call := calleePattern().FindString(before) + functionName + "(" + rest[:end+1]
	if isGenerator {
		call = "list(" + call + ")"
	}
	code, indentation := "", textedit.GetIndent(strings.TrimLeft(body, "\n"))
	for line := range strings.Lines(before[:strings.LastIndexByte(before, '\n')+1]) {
		if textedit.GetIndent(line) == indentation && assignmentPattern().MatchString(strings.TrimRight(line, "\n")) {
			code += line
		}
	}
	code += indentation + call + "\n"
	emptyLists := listLiteralPattern().ReplaceAllString(code, "$1[]")
	if language == "Go" {
		emptyLists = goSliceLiteralPattern().ReplaceAllString(code, "$1{}")
	}
	variants := []string{emptyLists, stringLiteralPattern().ReplaceAllString(code, `""`), numberLiteralPattern().ReplaceAllString(code, "${1}0")}
	return slices.DeleteFunc(variants, func(variant string) bool { return variant == code })
}

// findClosingParenthesis returns the index of the parenthesis that closes one opened before text, or -1.
func findClosingParenthesis(text string) int {
	depth := 1
	return strings.IndexFunc(text, func(r rune) bool {
		switch r {
		case '(':
			depth++
		case ')':
			depth--
		}
		return depth == 0
	})
}
