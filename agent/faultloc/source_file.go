package faultloc

import (
	"slices"
	"strings"

	"miniclaude/agent/verify"
	"miniclaude/tools/syntax"
)

// sourceFile is a file with suspects.
type sourceFile struct {
	*syntax.File
	lines   []string
	weights map[int]float64 // by line
}

func (f *sourceFile) getLine(number int) string {
	if number < 1 || number > len(f.lines) {
		return ""
	}
	return f.lines[number-1]
}

// findUnit returns the innermost function around line or, outside functions, the innermost definition or
// the top-level statement. It returns nil if there is none, as in a language without a grammar.
func (f *sourceFile) findUnit(line int) *syntax.Definition {
	enclosing := f.FindEnclosing(line)
	if index := slices.IndexFunc(enclosing, func(d *syntax.Definition) bool { return d.Kind == syntax.KindFunction }); index >= 0 {
		return enclosing[index]
	}
	if len(enclosing) > 0 {
		return enclosing[0]
	}
	for _, statement := range f.Root.Members {
		if first, last := statement.GetLineRange(); first <= line && line <= last {
			return statement
		}
	}
	return nil
}

func (f *sourceFile) hasCode(line int) bool {
	if enclosing := f.FindEnclosing(line); len(enclosing) > 0 {
		if docstring := enclosing[0].GetDocstring(); !docstring.IsEmpty() && f.GetLineNumber(docstring.Start) <= line && line <= f.GetLineNumber(docstring.End) {
			return false
		}
	}
	return verify.HasCode(f.Path, f.getLine(line))
}

func (f *sourceFile) getIndentation(line int) int {
	text := f.getLine(line)
	return len(text) - len(strings.TrimLeft(text, " \t"))
}

// findBodyLine returns the first line of the block whose header starts at line. A header ends with a brace or a colon.
func (f *sourceFile) findBodyLine(line int) int {
	const maxHeaderLines = 8
	body := line + 1
	for end := line; end < line+maxHeaderLines; end++ {
		text := strings.TrimSpace(f.getLine(end))
		if strings.HasSuffix(text, "{") || strings.HasSuffix(text, ":") {
			body = end + 1
			break
		}
		if f.getIndentation(end+1) <= f.getIndentation(line) && !strings.HasPrefix(strings.TrimSpace(f.getLine(end+1)), ")") {
			break
		}
	}
	for body < len(f.lines) && !f.hasCode(body) {
		body++
	}
	return body
}

func (f *sourceFile) isInFunctionBody(line int) bool {
	unit := f.findUnit(line)
	return unit != nil && unit.Kind == syntax.KindFunction && line > f.GetLineNumber(unit.Body.Start)
}
