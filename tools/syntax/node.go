package syntax

import (
	"slices"
	"strings"

	treesitter "github.com/tree-sitter/go-tree-sitter"
)

// Node is a node of a tree-sitter syntax tree. Children are read on first use,
// since each access crosses into C. Its methods accept a nil receiver.
type Node struct {
	Kind string // the grammar's name for it
	Span
	Parent *Node

	inner    *treesitter.Node
	children []*Node
	file     *File
}

// GetRootNode returns the root of the tree-sitter tree, or nil for Go and for a language without a grammar.
func (f *File) GetRootNode() *Node { return f.rootNode }

func (f *File) wrapNode(inner *treesitter.Node, parent *Node) *Node {
	if inner == nil {
		return nil
	}
	kindID := inner.KindId()
	if f.kindNames[kindID] == "" {
		f.kindNames[kindID] = inner.Kind()
	}
	return &Node{Kind: f.kindNames[kindID], Span: Span{int(inner.StartByte()), int(inner.EndByte())}, Parent: parent, inner: inner, file: f}
}

// GetChildren returns all children, including punctuation and comments.
func (n *Node) GetChildren() []*Node {
	if n == nil {
		return nil
	}
	if n.children == nil && n.inner.ChildCount() > 0 {
		cursor := n.inner.Walk()
		defer cursor.Close()
		for hasChild := cursor.GotoFirstChild(); hasChild; hasChild = cursor.GotoNextSibling() {
			n.children = append(n.children, n.file.wrapNode(cursor.Node(), n))
		}
	}
	return n.children
}

// GetNamedChildren returns the children that are not punctuation, keywords or comments.
func (n *Node) GetNamedChildren() []*Node {
	return slices.DeleteFunc(slices.Clone(n.GetChildren()), func(child *Node) bool { return !child.inner.IsNamed() || child.IsComment() })
}

// GetFirstNamedChild returns the first of GetNamedChildren, or nil.
func (n *Node) GetFirstNamedChild() *Node {
	for index := uint(0); n != nil; index++ {
		if child := n.file.wrapNode(n.inner.NamedChild(index), n); !child.IsComment() {
			return child
		}
	}
	return nil
}

// GetField returns the child in the grammar's field of that name, or nil.
func (n *Node) GetField(name string) *Node {
	if n == nil {
		return nil
	}
	return n.file.wrapNode(n.inner.ChildByFieldName(name), n)
}

// FindChild returns the first child of one of the kinds, or nil.
func (n *Node) FindChild(kinds ...string) *Node {
	for _, child := range n.GetChildren() {
		if child.HasKind(kinds...) {
			return child
		}
	}
	return nil
}

// HasKind reports whether the node is of one of the kinds.
func (n *Node) HasKind(kinds ...string) bool { return n != nil && slices.Contains(kinds, n.Kind) }

// IsComment reports whether the node is a comment.
func (n *Node) IsComment() bool { return n != nil && strings.HasSuffix(n.Kind, "comment") }

// GetText returns the source of the node.
func (n *Node) GetText() string {
	if n == nil {
		return ""
	}
	return n.file.GetText(n.Span)
}

// VisitDescendants calls visit on the node and its descendants in source
// order. It skips the children of a node for which visit returns false.
func (n *Node) VisitDescendants(visit func(*Node) bool) {
	if n != nil && visit(n) {
		for _, child := range n.GetChildren() {
			child.VisitDescendants(visit)
		}
	}
}
