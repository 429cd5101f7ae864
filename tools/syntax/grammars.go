package syntax

import (
	"path/filepath"
	"unsafe"

	c "github.com/tree-sitter/tree-sitter-c/bindings/go"
	java "github.com/tree-sitter/tree-sitter-java/bindings/go"
	javascript "github.com/tree-sitter/tree-sitter-javascript/bindings/go"
	python "github.com/tree-sitter/tree-sitter-python/bindings/go"
	rust "github.com/tree-sitter/tree-sitter-rust/bindings/go"
	typescript "github.com/tree-sitter/tree-sitter-typescript/bindings/go"

	"miniclaude/tools/filetype"
)

// grammar is the support for one tree-sitter language.
type grammar struct {
	getLanguage func() unsafe.Pointer
	// describeNode fills in definition from a statement or member node, and returns its body or nil.
	describeNode func(node *Node, definition *Definition) (body *Node)
	// memberWrappers are the prefixes and suffixes with which members parse outside their container.
	memberWrappers [][2]string
}

var scriptWrappers = [][2]string{{"class _ {\n", "\n}"}, {"const _ = {\n", "\n}"}}

// findGrammar returns the grammar for path, or nil. To add a language, add a
// case here and a file with its describe function.
func findGrammar(path string) *grammar {
	switch filetype.DetectLanguage(path) {
	case "Python":
		return &grammar{python.Language, describePythonNode, nil}
	case "JavaScript":
		return &grammar{javascript.Language, describeScriptNode, scriptWrappers}
	case "TypeScript":
		if filepath.Ext(path) == ".tsx" {
			return &grammar{typescript.LanguageTSX, describeScriptNode, scriptWrappers}
		}
		return &grammar{typescript.LanguageTypescript, describeScriptNode, scriptWrappers}
	case "Rust":
		return &grammar{rust.Language, describeRustNode, [][2]string{{"struct A {\n", "\n}"}}}
	case "Java":
		return &grammar{java.Language, describeJavaNode, [][2]string{{"class A {\n", "\n}"}}}
	case "C":
		return &grammar{c.Language, describeCNode, nil}
	}
	return nil
}
