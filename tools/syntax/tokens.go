package syntax

import (
	"go/scanner"
	"go/token"
	"slices"
	"strings"
)

// TokenKind classifies a Token.
type TokenKind int

// The kinds of Token.
const (
	TokenOther TokenKind = iota // a keyword, an operator, a number or punctuation
	TokenIdentifier
	TokenString // a whole literal, including the expressions that it interpolates
	TokenComment
)

// Token is a leaf of the syntax tree.
type Token struct {
	Kind TokenKind
	Span
}

// ListTokens returns the tokens inside span, which must start at a token boundary.
func (f *File) ListTokens(span Span) (tokens []Token) {
	if f.goFile != nil {
		return f.listGoTokens(span)
	}
	f.rootNode.VisitDescendants(func(node *Node) bool {
		if node.End <= span.Start || node.Start >= span.End || node.IsEmpty() {
			return false
		}
		kind := TokenOther
		switch {
		case node.IsComment():
			kind = TokenComment
		case node.HasKind("string", "template_string", "string_literal", "raw_string_literal") && node.inner.IsNamed():
			kind = TokenString
		case node.GetChildren() != nil:
			return true
		case strings.Contains(node.Kind, "identifier"):
			kind = TokenIdentifier
		}
		tokens = append(tokens, Token{kind, f.trimSpan(node.Span)})
		return false
	})
	return tokens
}

func (f *File) listGoTokens(span Span) (tokens []Token) {
	var lexer scanner.Scanner
	text := f.GetText(span)
	positions := token.NewFileSet().AddFile("", -1, len(text))
	// The scanner drops carriage returns from literals, which would shorten their spans.
	lexer.Init(positions, []byte(strings.ReplaceAll(text, "\r", " ")), nil, scanner.ScanComments)
	for {
		position, goToken, literal := lexer.Scan()
		kind, length := TokenOther, len(literal)
		switch {
		case goToken == token.EOF:
			return tokens
		case literal == "\n":
			continue
		case goToken == token.IDENT:
			kind = TokenIdentifier
		case goToken == token.STRING:
			kind = TokenString
		case goToken == token.COMMENT:
			kind = TokenComment
		case literal == "":
			length = len(goToken.String())
		}
		start := span.Start + positions.Offset(position)
		tokens = append(tokens, Token{kind, Span{start, min(start+length, span.End)}})
	}
}

// ListReferences returns the distinct identifiers inside span in order of first
// use. Those that are called come in calls too.
func (f *File) ListReferences(span Span) (names, calls []string) {
	isListed := map[string]bool{}
	for _, token := range f.ListTokens(span) {
		if token.Kind != TokenIdentifier {
			continue
		}
		name := f.GetText(token.Span)
		if !isListed[name] {
			isListed[name], names = true, append(names, name)
		}
		if strings.HasPrefix(f.Source[token.End:], "(") && !isListed[name+"("] {
			isListed[name+"("], calls = true, append(calls, name)
		}
	}
	return names, calls
}

// ListImports returns the imports below d, including conditional and local ones.
func (d *Definition) ListImports() (imports []*Definition) {
	for _, member := range d.Members {
		if member.Kind == KindImport {
			imports = append(imports, member)
		} else {
			imports = slices.Concat(imports, member.ListImports())
		}
	}
	return imports
}
