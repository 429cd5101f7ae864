package syntax

import (
	"slices"
	"strings"
	"time"

	treesitter "github.com/tree-sitter/go-tree-sitter"
)

const (
	// readChunkSize bounds each read by the parser, since the bindings copy whatever a read returns.
	readChunkSize = 4096
	// parseTimeout bounds error recovery, which is superlinear on input that is not source code.
	parseTimeout = 5 * time.Second
)

// parseTree builds the tree-sitter tree. previous may be nil.
func (f *File) parseTree(previous *File) {
	parser := treesitter.NewParser()
	defer parser.Close()
	if err := parser.SetLanguage(treesitter.NewLanguage(f.grammar.getLanguage())); err != nil {
		panic(err) // a grammar module of an incompatible version, which the tests would report
	}
	if f.parserInput = f.Source; f.Language == "TypeScript" {
		f.parserInput = rewriteUnsupportedTypeScript(f.Source)
	}
	var oldTree *treesitter.Tree
	if previous != nil && previous.tree != nil && !previous.rootNode.inner.HasError() {
		oldTree = previous.tree.Clone()
		defer oldTree.Close()
		edit := computeInputEdit(previous, f)
		oldTree.Edit(edit)
		f.changedSpan = Span{int(edit.StartByte), int(edit.NewEndByte)}
	}
	deadline := time.Now().Add(parseTimeout)
	f.tree = parser.ParseWithOptions(func(offset int, _ treesitter.Point) []byte {
		return []byte(f.parserInput[min(offset, len(f.Source)):min(offset+readChunkSize, len(f.Source))])
	}, oldTree, &treesitter.ParseOptions{ProgressCallback: func(state treesitter.ParseState) bool {
		return state.HasError && time.Now().After(deadline)
	}})
	if f.tree != nil {
		f.kindNames = map[uint16]string{}
		f.rootNode = f.wrapNode(f.tree.RootNode(), nil)
	}
}

// computeInputEdit describes all differences between two versions as one replacement.
func computeInputEdit(before, after *File) *treesitter.InputEdit {
	start, oldEnd, newEnd := 0, len(before.Source), len(after.Source)
	for start < min(oldEnd, newEnd) && before.parserInput[start] == after.parserInput[start] {
		start++
	}
	for start < min(oldEnd, newEnd) && before.parserInput[oldEnd-1] == after.parserInput[newEnd-1] {
		oldEnd, newEnd = oldEnd-1, newEnd-1
	}
	getPoint := func(f *File, offset int) treesitter.Point {
		return treesitter.Point{Row: uint(f.GetLineNumber(offset) - 1), Column: uint(offset - f.GetLineStart(offset))}
	}
	return &treesitter.InputEdit{
		StartByte: uint(start), OldEndByte: uint(oldEnd), NewEndByte: uint(newEnd),
		StartPosition: getPoint(before, start), OldEndPosition: getPoint(before, oldEnd), NewEndPosition: getPoint(after, newEnd),
	}
}

// collectMembers appends the definitions among nodes to parent, with their comments and decorators.
func (f *File) collectMembers(parent *Definition, nodes []*Node) {
	var comments, decorators []Span
	var previous *Definition
	for _, node := range nodes {
		span := f.trimSpan(node.Span)
		switch {
		case span.IsEmpty():
		case node.IsComment():
			if previous != nil && !f.StartsLine(span.Start) && f.GetLineNumber(span.Start) == f.GetLineNumber(previous.End-1) {
				previous.Trailer = span
			} else if decorators == nil {
				comments = append(comments, span)
			}
		case node.HasKind("attribute_item", "decorator"):
			decorators = append(decorators, span)
		case node.HasKind(";", "empty_statement") && previous != nil && previous.End == span.Start && !previous.IsCommaSeparated:
			previous.End = span.End
		case node.inner.IsNamed() && (parent.IsContainer || !isSimpleStatement(node)):
			previous = &Definition{Span: span, HeaderStart: span.Start, Decorators: decorators, Parent: parent, file: f}
			f.describeMember(previous, node)
			if comments != nil {
				previous.Comment = f.joinAdjacentComments(comments, previous.Start)
			}
			if parent.IsContainer || previous.Kind != KindVariable && (previous.Kind != KindStatement || previous.Members != nil) {
				parent.Members = append(parent.Members, previous)
			}
			fallthrough
		default:
			comments, decorators = nil, nil
		}
	}
}

// isSimpleStatement reports whether a statement of a function body can be skipped without reading its children.
func isSimpleStatement(node *Node) bool {
	return node.HasKind("return_statement", "assert_statement", "raise_statement", "throw_statement", "let_declaration", "local_variable_declaration")
}

func (f *File) describeMember(d *Definition, node *Node) {
	body := f.grammar.describeNode(node, d)
	if len(d.Decorators) > 0 {
		d.Start = min(d.Start, d.Decorators[0].Start)
		d.HeaderStart = f.trimSpan(Span{max(d.HeaderStart, d.Decorators[len(d.Decorators)-1].End), d.End}).Start
	}
	if body == nil {
		return
	}
	if d.Body = body.Span; body.Kind == "block" && f.Language == "Python" {
		d.Body = Span{min(findPythonColonEnd(body), d.End), d.End}
	} else if text := body.GetText(); len(text) > 1 && strings.Contains("{[(", text[:1]) {
		d.Body = Span{body.Start + 1, body.End - 1}
	}
	first := body.GetFirstNamedChild()
	if first != nil {
		d.FirstStatement = first.Start
	}
	if d.IsContainer || slices.ContainsFunc(nestingKeywords, func(keyword string) bool { return strings.Contains(body.GetText(), keyword) }) {
		f.collectMembers(d, listBodyNodes(body))
	} else if first != nil && f.Language == "Python" && strings.ContainsAny(first.GetText(), `"'`) { // a docstring
		f.collectMembers(d, []*Node{first})
	}
}

// nestingKeywords are those without which a function body has no definition or import, and is not read.
var nestingKeywords = []string{"def ", "class ", "import ", "fn ", "struct ", "enum ", "function", "=>", "require(", "interface "}

// listBodyNodes returns the children of body, with the nodes that two grammars put elsewhere.
func listBodyNodes(body *Node) (nodes []*Node) {
	if body.Kind == "block" { // Python: comments before the first statement are siblings of the block
		nodes = slices.DeleteFunc(slices.Clone(body.Parent.GetChildren()), func(sibling *Node) bool {
			return sibling.Kind != "comment" || sibling.Start > body.Start || body.file.Language != "Python"
		})
	}
	for _, child := range body.GetChildren() {
		if child.Kind == "enum_body_declarations" { // Java: the members after the enum's values
			nodes = append(nodes, child.GetChildren()...)
		} else {
			nodes = append(nodes, child)
		}
	}
	return nodes
}

// joinAdjacentComments returns the span of the last comments that no blank line separates from offset.
func (f *File) joinAdjacentComments(comments []Span, offset int) (joined Span) {
	for _, comment := range slices.Backward(comments) {
		text := f.GetText(comment)
		isFileHeader := strings.HasPrefix(text, "#!") || strings.HasPrefix(text, "//!") || strings.HasPrefix(text, "/*!")
		if isFileHeader || !f.StartsLine(comment.Start) || strings.Count(f.Source[comment.End:offset], "\n") > 1 {
			break
		}
		joined, offset = Span{comment.Start, max(joined.End, comment.End)}, comment.Start
	}
	return joined
}

// trimSpan removes the white space that some nodes include at either end.
func (f *File) trimSpan(span Span) Span {
	text := strings.TrimLeft(f.GetText(span), " \t\r\n")
	span.Start = span.End - len(text)
	return Span{span.Start, span.Start + len(strings.TrimRight(text, " \t\r\n"))}
}

// setName makes d a definition of the given kind. It does nothing if name is nil.
func (d *Definition) setName(kind Kind, name *Node) {
	if name != nil {
		d.Kind, d.Name, d.NameSpan = kind, strings.Trim(name.GetText(), "\"'`"), name.Span
	}
}

// addBinding records that an import binds name. node is the part of the import that does so.
func (d *Definition) addBinding(name string, node *Node, isCommaSeparated bool) {
	d.Members = append(d.Members, &Definition{
		Kind: KindVariable, Name: name, Span: node.Span, HeaderStart: node.Start, IsCommaSeparated: isCommaSeparated, Parent: d, file: d.file,
	})
}

func removeSpaces(text string) string { return strings.Join(strings.Fields(text), "") }
