// Package mutation lists the small syntactic mutants of source code, for every language that tools/syntax parses.
package mutation

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"miniclaude/tools/syntax"
)

// Kind classifies a Mutant.
type Kind string

// The kinds of Mutant.
const (
	KindOperator  Kind = "operator"  // an operator is replaced, or a negation is removed
	KindCondition Kind = "condition" // the condition of an if or a conditional expression is negated
	KindConstant  Kind = "constant"  // a decimal integer or a boolean literal changes
	KindReturn    Kind = "return"    // a returned value is replaced
	KindStatement Kind = "statement" // a call, an assignment or a jump is removed
)

// Mutant is one replacement in a source file. The result parses. It may fail to compile, may not
// terminate, and may be equivalent to the original.
type Mutant struct {
	Kind Kind
	Line int // 1-based, of Span.Start
	syntax.Span
	Original, Replacement string
}

// Apply returns source, which the mutant was listed from, with the replacement. Line numbers do not change.
func (m Mutant) Apply(source string) string {
	return source[:m.Start] + m.Replacement + source[m.End:]
}

func (m Mutant) String() string {
	return fmt.Sprintf("line %d: %q -> %q", m.Line, m.Original, m.Replacement)
}

// ListMutants returns the mutants that start in the inclusive 1-based line range, in source order; a lastLine
// of 0 is the end of the file. Comments, strings, imports and types have none, nor has a language without a grammar.
func ListMutants(path, source string, firstLine, lastLine int) []Mutant {
	file := syntax.Parse(path, source)
	defer file.Close()
	list := &mutantList{file: file, firstLine: firstLine, lastLine: cmp.Or(lastLine, file.GetLineNumber(len(source)))}
	if file.Language == "Go" {
		list.addGoMutants()
	} else {
		file.GetRootNode().VisitDescendants(list.addNodeMutants)
	}
	slices.SortStableFunc(list.mutants, func(a, b Mutant) int { return a.Start - b.Start })
	return list.mutants
}

var operatorReplacements = map[string][]string{
	"==": {"!="}, "!=": {"=="}, "===": {"!=="}, "!==": {"==="},
	"<": {"<=", ">"}, "<=": {"<", ">="}, ">": {">=", "<"}, ">=": {">", "<="},
	"&&": {"||"}, "||": {"&&"}, "and": {"or"}, "or": {"and"},
	"is": {"is not"}, "is not": {"is"}, "in": {"not in"}, "not in": {"in"},
	"+": {"-"}, "-": {"+"}, "*": {"/"}, "/": {"*"}, "//": {"*"}, "%": {"*"},
	"&": {"|"}, "|": {"&"}, "<<": {">>"}, ">>": {"<<"},
	"+=": {"-="}, "-=": {"+="}, "*=": {"/="}, "/=": {"*="}, "|=": {"&="}, "&=": {"|="},
	"++": {"--"}, "--": {"++"},
}

var booleanReplacements = map[string]string{"true": "false", "false": "true", "True": "False", "False": "True"}

type mutantList struct {
	file                *syntax.File
	firstLine, lastLine int
	mutants             []Mutant
}

func (l *mutantList) overlapsRange(span syntax.Span) bool {
	return l.file.GetLineNumber(span.Start) <= l.lastLine && l.file.GetLineNumber(span.End) >= l.firstLine
}

// addMutant skips a replacement that changes nothing, or changes the number of lines.
func (l *mutantList) addMutant(kind Kind, span syntax.Span, replacement string) {
	line, original := l.file.GetLineNumber(span.Start), l.file.GetText(span)
	if line >= l.firstLine && line <= l.lastLine && original != replacement && strings.Count(original, "\n") == strings.Count(replacement, "\n") {
		l.mutants = append(l.mutants, Mutant{kind, line, span, original, replacement})
	}
}

func (l *mutantList) addOperatorMutants(span syntax.Span) {
	for _, replacement := range operatorReplacements[l.file.GetText(span)] {
		// Without the space, `a+-b` would become a decrement, and `a**p` a comment.
		if strings.IndexAny(l.file.Source[span.End:min(span.End+1, len(l.file.Source))], "+-*/&<") == 0 {
			replacement += " "
		}
		l.addMutant(KindOperator, span, replacement)
	}
}

func (l *mutantList) addConstantMutants(span syntax.Span) {
	text := l.file.GetText(span)
	if replacement, isBoolean := booleanReplacements[text]; isBoolean {
		l.addMutant(KindConstant, span, replacement)
	} else if value, err := strconv.ParseInt(text, 10, 32); err == nil && strconv.FormatInt(value, 10) == text {
		l.addMutant(KindConstant, span, strconv.FormatInt(value+1, 10))
		if value == 1 {
			l.addMutant(KindConstant, span, "0")
		}
	}
}

// addTypedReturnMutant replaces a returned value of a boolean or numeric type. It reports whether typeName is one.
// A literal is left to addConstantMutants.
func (l *mutantList) addTypedReturnMutant(span syntax.Span, typeName string) bool {
	text := l.file.GetText(span)
	switch strings.TrimRight(typeName, "0123456789") {
	case "bool", "boolean":
		if booleanReplacements[text] == "" {
			l.addMutant(KindReturn, span, "!("+text+")")
		}
	case "int", "uint", "float", "double", "long", "short", "size_t", "i", "u", "isize", "usize":
		if _, err := strconv.Atoi(text); err != nil {
			l.addMutant(KindReturn, span, "("+text+") + 1")
		}
	default:
		return false
	}
	return true
}
