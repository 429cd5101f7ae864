package syntax

import (
	"slices"
	"strings"
)

// Snippet is a piece of code parsed outside its file. The caller must call Close.
type Snippet struct {
	*File      // the code, possibly inside a wrapper
	Statements []*Definition
	Error      *Error // with a line number of the code
}

// ParseSnippet parses code in the language of path: top-level statements, or
// members without their container, at any indentation.
func ParseSnippet(path, code string) Snippet {
	plain := Parse(path, code)
	first := Snippet{plain, plain.Root.Members, plain.findFirstError(0)}
	if first.Error == nil && !plain.looksLikeMembers() {
		return first
	}
	for _, wrapper := range plain.listWrappers() {
		wrapped := Parse(path, wrapper[0]+code+wrapper[1])
		snippet := Snippet{wrapped, nil, wrapped.findFirstError(strings.Count(wrapper[0], "\n"))}
		if members := wrapped.Root.Members; len(members) > 0 && wrapper[0] == goPackageClause {
			snippet.Statements = members[1:]
		} else if len(members) == 1 {
			snippet.Statements = members[0].Members
		}
		// Of two failures, the one that parsed further has the more useful message.
		if snippet.Error == nil && snippet.Statements != nil || snippet.Error != nil && first.Error != nil && snippet.Error.Line > first.Error.Line {
			first, snippet = snippet, first
		}
		if snippet.Close(); first.Error == nil && first.File == wrapped {
			break
		}
	}
	return first
}

const goPackageClause = "package p\n"

func (f *File) listWrappers() [][2]string {
	switch {
	case f.Language == "Go":
		return [][2]string{{goPackageClause, ""}}
	case f.Language == "Python" && f.looksLikeMembers():
		return [][2]string{{"class A:\n", ""}}
	case f.grammar != nil:
		return f.grammar.memberWrappers
	}
	return nil
}

// looksLikeMembers reports whether code that parses at the top level is more likely the inside of a type.
func (f *File) looksLikeMembers() bool {
	statements := f.Root.Members
	switch f.Language {
	case "Python":
		return len(statements) > 0 && f.GetIndentation(statements[0].Start) != ""
	case "Java": // a field parses as a local variable
		return slices.ContainsFunc(statements, func(d *Definition) bool { return d.Kind == KindStatement })
	case "JavaScript", "TypeScript": // `run()` with its brace on the next line parses as a call and a block
		return slices.ContainsFunc(f.rootNode.GetChildren(), func(node *Node) bool {
			assignment := node.GetFirstNamedChild() // `run = () => {}` is a field
			return node.HasKind("statement_block", "labeled_statement") ||
				assignment.GetField("left").HasKind("identifier") && isScriptFunction(assignment.GetField("right"))
		})
	}
	return false
}

func (f *File) findFirstError(wrapperLineCount int) *Error {
	errors := f.listParserErrors()
	if len(errors) == 0 {
		return nil
	}
	errors[0].Line = max(errors[0].Line-wrapperLineCount, 1)
	return &errors[0]
}
