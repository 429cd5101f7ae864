package syntax

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
)

func (f *File) parseGo() {
	positions := token.NewFileSet()
	f.goFile, f.goError = parser.ParseFile(positions, "", f.Source, parser.ParseComments|parser.SkipObjectResolution)
	f.goPositions = positions.File(f.goFile.FileStart)
	if f.goFile.Package.IsValid() {
		clause := f.addGoMember(f.Root, f.goFile.Name, nil, nil)
		clause.Kind, clause.Name, clause.Start = KindPackage, f.goFile.Name.Name, f.goPositions.Offset(f.goFile.Package)
	}
	for _, declaration := range f.goFile.Decls {
		switch declaration := declaration.(type) {
		case *ast.FuncDecl:
			f.addGoFunction(declaration)
		case *ast.GenDecl:
			f.addGoDeclaration(declaration)
		}
	}
}

func (f *File) getGoSpan(node ast.Node) Span {
	start := f.goPositions.Offset(node.Pos())
	return Span{start, max(start, f.goPositions.Offset(node.End()))}
}

func (f *File) addGoMember(parent *Definition, node ast.Node, comment, trailer *ast.CommentGroup) *Definition {
	d := &Definition{Span: f.getGoSpan(node), Parent: parent, file: f}
	d.HeaderStart = d.Start
	if comment != nil {
		d.Comment = f.getGoSpan(comment)
	}
	if trailer != nil {
		d.Trailer = f.getGoSpan(trailer)
	}
	parent.Members = append(parent.Members, d)
	return d
}

// setGoNames names d. `a, b int` has the Variant "a,b,", so that `a int` cannot replace it.
func (f *File) setGoNames(d *Definition, kind Kind, names ...*ast.Ident) {
	d.Kind, d.Name, d.NameSpan = kind, names[0].Name, f.getGoSpan(names[0])
	if kind == KindVariable {
		for _, name := range names {
			d.Variant += name.Name + ","
		}
	}
}

func (f *File) setGoBody(d *Definition, opening, closing token.Pos) {
	d.Body.Start = min(f.goPositions.Offset(opening)+1, d.End)
	if d.Body.End = d.End; closing.IsValid() {
		d.Body.End = max(f.goPositions.Offset(closing), d.Body.Start)
	}
	if statements := f.trimSpan(d.Body); !statements.IsEmpty() {
		d.FirstStatement = statements.Start
	}
}

func (f *File) addGoFunction(function *ast.FuncDecl) {
	d := f.addGoMember(f.Root, function, function.Doc, nil)
	f.setGoNames(d, KindFunction, function.Name)
	if function.Recv != nil && len(function.Recv.List) > 0 {
		d.Receiver, _, _ = strings.Cut(strings.TrimLeft(types.ExprString(function.Recv.List[0].Type), "*("), "[")
	}
	if function.Body != nil {
		f.setGoBody(d, function.Body.Lbrace, function.Body.Rbrace)
	}
}

func (f *File) addGoDeclaration(declaration *ast.GenDecl) {
	outer := f.addGoMember(f.Root, declaration, declaration.Doc, nil)
	outer.Keyword = declaration.Tok.String()
	if declaration.Lparen.IsValid() {
		outer.Kind, outer.IsContainer = KindGroup, true
		f.setGoBody(outer, declaration.Lparen, declaration.Rparen)
	}
	getDefinition := func(spec ast.Spec, comment, trailer *ast.CommentGroup) *Definition {
		if outer.Kind == KindGroup {
			d := f.addGoMember(outer, spec, comment, trailer)
			d.Keyword = outer.Keyword
			return d
		}
		if trailer != nil {
			outer.Trailer = f.getGoSpan(trailer)
		}
		return outer
	}
	for _, spec := range declaration.Specs {
		switch spec := spec.(type) {
		case *ast.ImportSpec:
			d := getDefinition(spec, spec.Doc, spec.Comment)
			if d.Kind, d.Name = KindImport, strings.Trim(spec.Path.Value, "\"`"); spec.Name != nil {
				d.Variant = spec.Name.Name
			}
		case *ast.ValueSpec:
			f.setGoNames(getDefinition(spec, spec.Doc, spec.Comment), KindVariable, spec.Names...)
		case *ast.TypeSpec:
			d := getDefinition(spec, spec.Doc, spec.Comment)
			f.setGoNames(d, KindType, spec.Name)
			f.addGoFields(d, spec.Type)
		}
	}
}

// addGoFields makes d a container if its type is a struct or an interface.
func (f *File) addGoFields(d *Definition, expression ast.Expr) {
	var fields *ast.FieldList
	kind := KindVariable
	switch expression := expression.(type) {
	case *ast.StructType:
		fields = expression.Fields
	case *ast.InterfaceType:
		fields, kind = expression.Methods, KindFunction
	default:
		return
	}
	d.IsContainer = true
	f.setGoBody(d, fields.Opening, fields.Closing)
	for _, field := range fields.List {
		member := f.addGoMember(d, field, field.Doc, field.Comment)
		if member.IsMethod = true; len(field.Names) == 0 {
			member.Kind, member.Name = KindVariable, strings.TrimPrefix(types.ExprString(field.Type), "*")
			continue
		}
		f.setGoNames(member, kind, field.Names...)
		f.addGoFields(member, field.Type)
	}
}
