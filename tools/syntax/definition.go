package syntax

import (
	"iter"
	"slices"
	"strings"
)

// Kind classifies a Definition.
type Kind int

// The kinds up to KindPackage do not define a name.
const (
	KindStatement Kind = iota // any statement that no other kind describes
	KindFile
	KindGroup // Go's parenthesised const, var or type declaration
	KindDocstring
	KindImport  // Name is the module, and Members are the names that it binds
	KindPackage // a package clause
	KindFunction
	KindType     // also a module, a namespace and Rust's impl block
	KindVariable // also a constant, a field, an enum value and an entry of an object literal
	KindCall     // a call that its first argument names, such as it("sums", ...) or app.get("/", ...)
)

// Definition is a statement of a file or a member of a container. Of the
// statements in a function, only nested functions and types are recorded.
type Definition struct {
	Kind Kind
	Name string
	// Receiver is the owner of a definition that is written outside it: the
	// type of a Go method, or the object in JavaScript's `app.use = ...`.
	Receiver string
	// Variant separates definitions that may share a name and a scope:
	// Java's parameter types, a getter and a setter, the trait of a Rust impl.
	Variant string

	Span               // includes decorators, excludes comments
	NameSpan    Span   // empty if the name is not one token
	Comment     Span   // the comment lines directly above
	Trailer     Span   // the comment that follows on the last line
	Decorators  []Span // also annotations and attributes
	HeaderStart int    // the offset after the decorators
	Visibility  Span   // `export`, `export default` or `pub`, at HeaderStart
	Body        Span   // between the braces, or after Python's colon; zero if there is no body
	// FirstStatement is the offset of the first statement in Body, or 0.
	FirstStatement int
	Keyword        string // Go's const, var or type, which a member of a group does not repeat

	IsContainer      bool // Members lists all of Body
	IsMethod         bool // valid only as a member of a type
	IsCommaSeparated bool // commas separate it from its siblings

	Parent  *Definition
	Members []*Definition
	file    *File
}

// IsNamed reports whether the statement defines a name.
func (d *Definition) IsNamed() bool { return d.Kind > KindPackage }

// HasBody reports whether the definition is more than a declaration.
func (d *Definition) HasBody() bool { return d.Body != Span{} }

// GetText returns the source of the definition, without its comment.
func (d *Definition) GetText() string { return d.file.GetText(d.Span) }

// GetFullSpan returns the span with the leading comment.
func (d *Definition) GetFullSpan() Span {
	if d.Comment.IsEmpty() {
		return d.Span
	}
	return Span{d.Comment.Start, d.End}
}

// GetLineRange returns the first and last line of the definition, without its comment.
func (d *Definition) GetLineRange() (first, last int) {
	return d.file.GetLineNumber(d.Start), d.file.GetLineNumber(max(d.End-1, d.Start))
}

// GetSignature returns the header on one line, without decorators and body.
func (d *Definition) GetSignature() string {
	header := d.file.Source[d.HeaderStart:d.End]
	if d.HasBody() {
		header = d.file.Source[d.HeaderStart:max(d.Body.Start, d.HeaderStart)]
	} else if d.Kind != KindFunction {
		header, _, _ = strings.Cut(header, "\n")
	}
	return strings.TrimRight(strings.Join(strings.Fields(header), " "), " {:;")
}

// GetScope returns the nearest enclosing named definition, or nil at the top level.
func (d *Definition) GetScope() *Definition {
	scope := d.Parent
	for scope != nil && !scope.IsNamed() {
		scope = scope.Parent
	}
	return scope
}

// GetQualifiedName returns the name after those of its scopes and receiver, such as "Dog.bark".
func (d *Definition) GetQualifiedName() string {
	name := d.Name
	if d.Receiver != "" {
		name = d.Receiver + "." + name
	}
	if scope := d.GetScope(); scope != nil {
		return scope.GetQualifiedName() + "." + name
	}
	return name
}

// IterateDefinitions yields the named definitions below d in source order, each before its members.
func (d *Definition) IterateDefinitions() iter.Seq[*Definition] {
	return func(yield func(*Definition) bool) { d.visitDefinitions(yield) }
}

func (d *Definition) visitDefinitions(yield func(*Definition) bool) bool {
	for _, member := range d.Members {
		if member.Kind != KindImport && (member.IsNamed() && !yield(member) || !member.visitDefinitions(yield)) {
			return false
		}
	}
	return true
}

var symbolPunctuation = strings.NewReplacer("::", ".", "#", ".", "(*", "", "(", "", ")", "", ".prototype.", ".")

// MatchesSymbol reports whether symbol names the definition, with or without
// its scopes: "bark", "Dog.bark", "Dog::bark", "Dog#bark" or "(*Dog).Bark".
func (d *Definition) MatchesSymbol(symbol string) bool {
	if symbol == d.Name {
		return true
	}
	return strings.Contains(symbol, d.Name) &&
		strings.HasSuffix("."+symbolPunctuation.Replace(d.GetQualifiedName()), "."+symbolPunctuation.Replace(symbol))
}

// FindSymbol returns the definitions that symbol names, as MatchesSymbol defines it.
func (f *File) FindSymbol(symbol string) (matches []*Definition) {
	for definition := range f.Root.IterateDefinitions() {
		if definition.MatchesSymbol(symbol) {
			matches = append(matches, definition)
		}
	}
	return matches
}

// FindEnclosing returns the named definitions that contain the 1-based line, innermost first.
func (f *File) FindEnclosing(line int) (enclosing []*Definition) {
	for definition := range f.Root.IterateDefinitions() {
		if first, last := definition.GetLineRange(); first <= line && line <= last {
			enclosing = append(enclosing, definition)
		}
	}
	slices.Reverse(enclosing)
	return enclosing
}

// ListSymbols returns the functions, types, tests and top-level variables of a
// file in source order: its outline, without fields.
func ListSymbols(path, source string) (symbols []*Definition) {
	file := Parse(path, source)
	defer file.Close()
	for definition := range file.Root.IterateDefinitions() {
		if definition.Name != "_" && (definition.Kind != KindVariable || definition.GetScope() == nil) {
			symbols = append(symbols, definition)
		}
	}
	return symbols
}

// GetDocstring returns the string that starts the body of a Python definition, or an empty span.
func (d *Definition) GetDocstring() Span {
	if len(d.Members) > 0 && d.Members[0].Kind == KindDocstring {
		return d.Members[0].Span
	}
	return Span{}
}
