// Package syntax parses source files into definitions, references and syntax
// errors: Go with go/parser, and the languages in grammars.go with tree-sitter.
package syntax

import (
	"go/ast"
	"go/token"
	"slices"
	"strings"

	treesitter "github.com/tree-sitter/go-tree-sitter"

	"miniclaude/tools/filetype"
)

// MaxFileSize is the size in bytes of the largest file that is parsed.
const MaxFileSize = 4 << 20

// Span is a half-open range of byte offsets.
type Span struct{ Start, End int }

// IsEmpty reports whether the span has no bytes.
func (s Span) IsEmpty() bool { return s.End <= s.Start }

// Contains reports whether offset is inside the span.
func (s Span) Contains(offset int) bool { return s.Start <= offset && offset < s.End }

// File is a parsed source file. The caller must call Close.
type File struct {
	Path, Source string
	Language     string // as filetype names it
	// Root has the top-level statements as Members. It has none if the language has no grammar.
	Root *Definition

	lineOffsets []int
	grammar     *grammar
	parserInput string // Source, with the substitutions that its grammar needs
	tree        *treesitter.Tree
	rootNode    *Node
	kindNames   map[uint16]string
	changedSpan Span // the part whose indentation ListErrors checks
	goFile      *ast.File
	goPositions *token.File
	goError     error
}

// HasGrammar reports whether files named like path are parsed into definitions.
func HasGrammar(path string) bool {
	return filetype.DetectLanguage(path) == "Go" || findGrammar(path) != nil
}

// Parse parses source, recovering from syntax errors. A file over MaxFileSize has no definitions.
func Parse(path, source string) *File { return parseFile(path, source, nil).collectDefinitions() }

// Reparse parses a new version of the file, reusing the unchanged parts of its syntax tree.
func (f *File) Reparse(source string) *File { return parseFile(f.Path, source, f).collectDefinitions() }

func (f *File) collectDefinitions() *File {
	f.changedSpan = f.Root.Span
	f.collectMembers(f.Root, f.rootNode.GetChildren())
	return f
}

// parseFile builds the syntax tree, reusing that of previous, which may be nil.
func parseFile(path, source string, previous *File) *File {
	f := &File{Path: path, Source: source, Language: filetype.DetectLanguage(path), lineOffsets: []int{0}}
	for line := range strings.Lines(source) {
		if strings.HasSuffix(line, "\n") {
			f.lineOffsets = append(f.lineOffsets, f.lineOffsets[len(f.lineOffsets)-1]+len(line))
		}
	}
	whole := Span{0, len(source)}
	f.changedSpan = whole
	f.Root = &Definition{Kind: KindFile, Span: whole, Body: whole, IsContainer: true, file: f}
	switch {
	case len(source) > MaxFileSize:
	case f.Language == "Go":
		f.parseGo()
	default:
		if f.grammar = findGrammar(path); f.grammar != nil {
			f.parseTree(previous)
		}
	}
	return f
}

// Close frees the syntax tree. Definitions stay valid; nodes do not.
func (f *File) Close() {
	if f.tree != nil {
		f.tree.Close()
		f.tree, f.rootNode = nil, nil
	}
}

// WasRecovered reports whether the parser recovered from an error, so that the spans of definitions may be wrong.
func (f *File) WasRecovered() bool {
	return f.goError != nil || f.rootNode != nil && f.rootNode.inner.HasError()
}

// GetText returns the source in span.
func (f *File) GetText(span Span) string { return f.Source[span.Start:span.End] }

// GetLineNumber returns the 1-based number of the line that contains offset.
func (f *File) GetLineNumber(offset int) int {
	index, _ := slices.BinarySearch(f.lineOffsets, offset+1)
	return index
}

// GetLineStart returns the offset of the start of the line that contains offset.
func (f *File) GetLineStart(offset int) int { return f.lineOffsets[f.GetLineNumber(offset)-1] }

// GetIndentation returns the leading spaces and tabs of the line that contains offset.
func (f *File) GetIndentation(offset int) string {
	rest := f.Source[f.GetLineStart(offset):]
	return rest[:len(rest)-len(strings.TrimLeft(rest, " \t"))]
}

// StartsLine reports whether only indentation precedes offset on its line.
func (f *File) StartsLine(offset int) bool {
	start := f.GetLineStart(offset)
	return offset <= start+len(f.GetIndentation(offset)) || f.Source[start:offset] == byteOrderMark
}

const byteOrderMark = "\uFEFF"
