package refactor

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"miniclaude/tools/filetype"
)

const (
	goRenameSuffixes   = ".go go.mod " + goTemplateSuffixes
	goTemplateSuffixes = ".tmpl .gotmpl .gohtml .tpl .html"
)

// goDeclaration is a package-level declaration, or a member of a package-level type.
type goDeclaration struct {
	key   string // the same for the declarations of one symbol in files with different build constraints
	owner string
	doc   *ast.CommentGroup
	node  ast.Node
}

// goRenamer renames a Go symbol. It identifies a symbol by the key or the location of its declaration.
type goRenamer struct {
	*renamer
	*goProgram
	paths        []string // the files with the old name
	declarations map[location]goDeclaration
	identifiers  []*ast.Ident // with the old name
	isTarget     map[goSymbol]bool
	defaultBuild *goBuild
}

type goSymbol struct {
	key string
	location
}

func (r *renamer) renameGoSymbol() error {
	if r.Name == "main" || r.Name == "init" {
		return r.newExternalUseError("is called by the Go runtime")
	}
	// Loading dependencies takes most of the time, and only members and unresolved names require them.
	g, target, err := r.loadGoTarget(nil)
	if err == nil && (isGoMember(target) || g.hasUnresolvedIdentifier()) {
		g, target, err = r.loadGoTarget(r.FindGoPackage)
	}
	if err != nil {
		return err
	}
	g.isTarget = map[goSymbol]bool{g.getSymbol(target): true}
	if method, isFunction := target.(*types.Func); isFunction && isGoMember(target) {
		if err := g.addRelatedMethods(method); err != nil {
			return err
		}
	}
	if err := g.checkImplicitUses(target); err != nil {
		return err
	}
	g.renameIdentifiers(target)
	if err := r.checkResolved(); err != nil {
		return err
	}
	if err := g.checkReferencesPreserved(); err != nil {
		return err
	}
	g.renameDocumentation(g.declarations[g.getLocation(target.Pos())])
	return nil
}

func isGoMember(object types.Object) bool {
	_, isLabel := object.(*types.Label)
	return object.Parent() == nil && !isLabel
}

// loadGoTarget type-checks the packages that have the old name, and finds the symbol to rename.
func (r *renamer) loadGoTarget(findPackage func(string) string) (*goRenamer, types.Object, error) {
	dependencies := &goDependencies{token.NewFileSet(), findPackage, map[string]*types.Package{}}
	g := &goRenamer{renamer: r, goProgram: newGoProgram(r.Sources, dependencies), declarations: map[location]goDeclaration{}}
	g.paths = slices.DeleteFunc(r.listPathsWithWord(r.Name, ".go"), func(filePath string) bool { return filetype.IsFixture(filePath) && !filetype.IsFixture(r.Path) })
	g.defaultBuild = g.checkFiles(g.paths)
	var matches []types.Object
	bestRank := 0
	for _, filePath := range g.paths {
		g.indexDeclarations(filePath)
		for _, identifier := range listGoIdentifiers(g.parseFile(filePath), r.Name) {
			g.identifiers = append(g.identifiers, identifier)
			object := g.info.Defs[identifier]
			declaration, isDeclared := g.declarations[g.getLocation(identifier.Pos())]
			if _, isImport := object.(*types.PkgName); filePath != r.Path || object == nil || isImport || g.info.Uses[identifier] != nil ||
				r.owner != "" && r.owner != declaration.owner && (declaration.owner != "" || r.owner != object.Pkg().Name()) {
				continue
			}
			rank := 1 // a package-level symbol takes precedence over a member, and that over a local
			if isDeclared {
				rank = map[bool]int{true: 3, false: 2}[declaration.owner == ""]
			}
			if rank > bestRank {
				matches, bestRank = nil, rank
			}
			if rank == bestRank {
				matches = append(matches, object)
			}
		}
	}
	var locations []location
	for _, object := range matches {
		locations = append(locations, g.getLocation(object.Pos()))
	}
	if err := r.checkUniqueDeclaration(locations); err != nil {
		return nil, nil, err
	}
	return g, matches[0], nil
}

// listGoIdentifiers returns the identifiers of file with one of names, in source order, without the package name.
func listGoIdentifiers(file *ast.File, names ...string) (identifiers []*ast.Ident) {
	for node := range ast.Preorder(file) {
		if identifier, isIdentifier := node.(*ast.Ident); isIdentifier && identifier != file.Name && slices.Contains(names, identifier.Name) {
			identifiers = append(identifiers, identifier)
		}
	}
	return identifiers
}

func (g *goRenamer) indexDeclarations(filePath string) {
	file := g.parseFile(filePath)
	addNames := func(names []*ast.Ident, owner string, doc *ast.CommentGroup, node ast.Node) {
		for _, name := range names {
			if name.Name == g.Name {
				g.declarations[g.getLocation(name.Pos())] = goDeclaration{path.Dir(filePath) + " " + file.Name.Name + " " + owner, owner, doc, node}
			}
		}
	}
	for _, declaration := range file.Decls {
		switch declaration := declaration.(type) {
		case *ast.FuncDecl:
			owner := ""
			if declaration.Recv.NumFields() > 0 {
				owner, _, _ = strings.Cut(strings.Trim(types.ExprString(declaration.Recv.List[0].Type), "(*)"), "[")
			}
			addNames([]*ast.Ident{declaration.Name}, owner, declaration.Doc, declaration)
		case *ast.GenDecl:
			for _, spec := range declaration.Specs {
				switch spec := spec.(type) {
				case *ast.ValueSpec:
					addNames(spec.Names, "", cmp.Or(spec.Doc, declaration.Doc), spec)
				case *ast.TypeSpec:
					addNames([]*ast.Ident{spec.Name}, "", cmp.Or(spec.Doc, declaration.Doc), spec)
					for _, member := range listGoMembers(spec.Type) {
						addNames(member.Names, spec.Name.Name, member.Doc, member)
					}
				}
			}
		}
	}
}

func listGoMembers(expression ast.Expr) []*ast.Field {
	switch expression := expression.(type) {
	case *ast.StructType:
		return expression.Fields.List
	case *ast.InterfaceType:
		return expression.Methods.List
	}
	return nil
}

func (g *goRenamer) getSymbol(object types.Object) goSymbol {
	at := g.getLocation(object.Pos())
	if declaration, isDeclared := g.declarations[at]; isDeclared {
		return goSymbol{key: declaration.key}
	}
	return goSymbol{location: at}
}

func (g *goRenamer) isUnresolved(identifier *ast.Ident) bool {
	_, isDefinition := g.info.Defs[identifier]
	return !isDefinition && g.info.Uses[identifier] == nil
}

func (g *goRenamer) hasUnresolvedIdentifier() bool {
	return slices.ContainsFunc(g.identifiers, g.isUnresolved)
}

// renameIdentifiers adds an edit for each reference to a target, and records those that could be one.
func (g *goRenamer) renameIdentifiers(target types.Object) {
	canBeSelected := isGoMember(target)
	for _, identifier := range g.identifiers { // an embedded field has the name of its type
		if field, used := g.info.Defs[identifier], g.info.Uses[identifier]; field != nil && used != nil && g.isTarget[g.getSymbol(used)] {
			g.isTarget[g.getSymbol(field)], canBeSelected = true, true
		}
	}
	isUnrelated := map[*ast.Ident]bool{}
	for _, filePath := range g.paths {
		for node := range ast.Preorder(g.parseFile(filePath)) {
			if selector, isSelector := node.(*ast.SelectorExpr); isSelector && selector.Sel.Name == g.Name {
				qualifier, _ := selector.X.(*ast.Ident)
				_, isPackage := g.info.Uses[qualifier].(*types.PkgName)
				_, isChecked := g.info.Defs[g.parseFile(filePath).Name]
				isUnrelated[selector.Sel] = isPackage || isChecked && !canBeSelected
			}
		}
	}
	for _, identifier := range g.identifiers {
		at := g.getLocation(identifier.Pos())
		isReachable := target.Exported() || path.Dir(at.path) == path.Dir(g.Path)
		if object := g.info.ObjectOf(identifier); object != nil && g.isTarget[g.getSymbol(object)] {
			g.addEdit(at, g.NewName)
		} else if g.isUnresolved(identifier) && !isUnrelated[identifier] && isReachable {
			g.unresolved = append(g.unresolved, at)
		}
	}
}

// checkImplicitUses rejects or records as unresolved the uses of target that are not identifiers.
func (g *goRenamer) checkImplicitUses(target types.Object) error {
	for at, declaration := range g.declarations {
		if !g.isTarget[goSymbol{key: declaration.key}] {
			continue
		}
		isDirective := regexp.MustCompile(`(?m)^//(export|go:linkname) ` + g.Name + `\b`).MatchString(g.Sources[at.path])
		if function, isFunction := declaration.node.(*ast.FuncDecl); isDirective || isFunction && function.Body == nil {
			return g.newExternalUseError("is linked by name")
		}
	}
	if !isGoMember(target) || !target.Exported() {
		return nil
	}
	if _, isField := target.(*types.Var); isField && g.isSerializedByName(target) {
		return g.newExternalUseError("is a field without a tag that names it, in a package that serializes data")
	}
	reflectiveUse := regexp.MustCompile(`\{\{[^}]*\.` + g.Name + `\b|ByName\("` + g.Name + `"`)
	for _, filePath := range g.listPathsWithWord(g.Name, goRenameSuffixes) {
		for _, match := range reflectiveUse.FindAllStringIndex(g.Sources[filePath], -1) {
			g.unresolved = append(g.unresolved, location{filePath, match[1] - 1})
		}
	}
	return nil
}

func (g *goRenamer) isSerializedByName(field types.Object) bool {
	if node, isField := g.declarations[g.getLocation(field.Pos())].node.(*ast.Field); isField && node.Tag != nil && regexp.MustCompile(`:"[^",]`).MatchString(node.Tag.Value) {
		return false
	}
	serializerImport := regexp.MustCompile(`(?m)^(import|\t)[\w ]*"[^"\n]*\b(json|xml|gob|yaml|toml)\b[^"\n]*"$`)
	for _, filePath := range g.paths {
		if slices.ContainsFunc(g.pathsByDirectory[path.Dir(filePath)], func(sibling string) bool { return serializerImport.MatchString(g.Sources[sibling]) }) {
			return true
		}
	}
	return false
}

// checkReferencesPreserved type-checks the renamed sources. It returns an error if they
// have a new type error, or if an identifier with either name refers to another declaration.
func (g *goRenamer) checkReferencesPreserved() error {
	changed, err := g.applyRenames()
	if err != nil {
		return err
	}
	sources := maps.Clone(g.Sources)
	maps.Copy(sources, changed)
	paths := slices.Concat(g.paths, slices.DeleteFunc(g.listPathsWithWord(g.NewName, ".go"), func(filePath string) bool {
		return slices.Contains(g.paths, filePath) || !token.IsExported(g.NewName) && path.Dir(filePath) != path.Dir(g.Path)
	}))
	before, after := newGoProgram(g.Sources, g.goDependencies), newGoProgram(sources, g.goDependencies)
	locations, oldReferents := before.listReferents(paths, g.Name, g.NewName)
	_, newReferents := after.listReferents(paths, g.Name, g.NewName)
	var conflicts []location
	for index, at := range locations {
		if oldReferents[index] != newReferents[index] {
			conflicts = append(conflicts, at)
		}
	}
	if conflicts != nil {
		return g.newConflictError(conflicts...)
	}
	oldErrorLines := map[token.Position]bool{}
	getLine := func(typeError types.Error) token.Position {
		position := g.fileSet.PositionFor(typeError.Pos, false)
		return token.Position{Filename: position.Filename, Line: position.Line}
	}
	for _, typeError := range before.typeErrors {
		oldErrorLines[getLine(typeError)] = true
	}
	for _, typeError := range after.typeErrors {
		if !oldErrorLines[getLine(typeError)] {
			return fmt.Errorf("with %s the code would not compile; choose another new_name, or use edit_file:\n%w", g.NewName, typeError)
		}
	}
	return nil
}

// listReferents returns the location of each identifier in paths with one of names, and the index of the identifier
// that declares it: -1 if that is elsewhere and -2 if there is none. A rename does not change these indexes.
func (p *goProgram) listReferents(paths []string, names ...string) (locations []location, referents []int) {
	p.checkFiles(paths)
	var identifiers []*ast.Ident
	indexes := map[token.Pos]int{}
	for _, filePath := range paths {
		for _, identifier := range listGoIdentifiers(p.parseFile(filePath), names...) {
			indexes[identifier.Pos()] = len(identifiers) + 1
			identifiers, locations = append(identifiers, identifier), append(locations, p.getLocation(identifier.Pos()))
		}
	}
	for _, identifier := range identifiers {
		referent := -2
		if object := p.info.ObjectOf(identifier); object != nil {
			referent = indexes[object.Pos()] - 1
		}
		referents = append(referents, referent)
	}
	return locations, referents
}

// renameDocumentation renames the symbol in its doc comments and examples, and in
// the other comments of the changed files if no other symbol or word has its name.
func (g *goRenamer) renameDocumentation(target goDeclaration) {
	editCount := 0
	for _, edits := range g.edits {
		editCount += len(edits)
	}
	isUnique, ownDocs := editCount == len(g.identifiers), map[*ast.CommentGroup]bool{}
	for _, declaration := range g.declarations {
		ownDocs[declaration.doc] = ownDocs[declaration.doc] || g.isTarget[goSymbol{key: declaration.key}]
	}
	leadingText, qualifiedName := regexp.MustCompile(`^/[/*]\s*(An? |The )?$`), strings.TrimPrefix(target.owner+"."+g.Name, ".")
	for filePath := range g.edits {
		for _, group := range g.parseFile(filePath).Comments {
			start := g.getLocation(group.Pos()).offset
			text := g.Sources[filePath][start:g.getLocation(group.End()).offset]
			for offset := range iterateWordOffsets(text, g.Name) {
				end := offset + len(g.Name)
				isLink := strings.HasSuffix(text[:end], "["+qualifiedName) && strings.HasPrefix(text[end:], "]") && path.Dir(filePath) == path.Dir(g.Path)
				isMention := (isUnique || ownDocs[group]) && isCompoundName(g.Name) && !strings.Contains(text[:offset], "Output:")
				if isLink || isMention || ownDocs[group] && leadingText.MatchString(text[:offset]) {
					g.addEdit(location{filePath, start + offset}, g.NewName)
				}
			}
		}
	}
	if target.key == "" || !token.IsExported(g.Name) || !token.IsExported(g.NewName) {
		return
	}
	example := regexp.MustCompile(`(?m)^func Example` + strings.Replace(qualifiedName, ".", "_", 1) + `[_(]`) // go vet requires that it names a symbol
	for _, filePath := range g.pathsByDirectory[path.Dir(g.Path)] {
		for _, match := range example.FindAllStringIndex(g.Sources[filePath], -1) {
			if strings.HasSuffix(filePath, "_test.go") {
				g.addEdit(location{filePath, match[1] - 1 - len(g.Name)}, g.NewName)
			}
		}
	}
}
