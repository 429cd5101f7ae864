package refactor

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/tools/go/ast/astutil"
)

// findBrokenGoCallers type-checks the packages that mention a changed name, and returns the errors about those names.
// Packages outside the repository are not loaded; the checker omits the errors that involve their types.
func findBrokenGoCallers(changes []InterfaceChange, sources map[string]string) (callers []BrokenCaller) {
	loadedSources := maps.Clone(sources)
	maps.DeleteFunc(loadedSources, func(_, source string) bool { return source == "" })
	program := newGoProgram(loadedSources, &goDependencies{fileSet: token.NewFileSet(), packages: map[string]*types.Package{}})
	program.checkFiles(slices.DeleteFunc(slices.Sorted(maps.Keys(loadedSources)), func(filePath string) bool {
		return path.Ext(filePath) != ".go" || !slices.ContainsFunc(changes, func(change InterfaceChange) bool { return containsWord(sources[filePath], change.Name) })
	}))
	for _, typeError := range program.typeErrors {
		position := program.fileSet.PositionFor(typeError.Pos, false)
		file := program.files[position.Filename]
		if file == nil || slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool { return spec.Name.String() == "." }) {
			continue
		}
		message, _, _ := strings.Cut(typeError.Msg, "\n")
		for _, change := range changes {
			if program.isCausedByChange(file, typeError.Pos, message, change) {
				text := formatSignatureMessage(change, message)
				if change.IsDeleted {
					text = formatDeletionMessage(change)
				}
				callers = append(callers, BrokenCaller{position.Filename, position.Line, text})
			}
		}
	}
	return callers
}

// isCausedByChange reports whether the type error with message, at position in file, is about the definition that change describes.
func (p *goProgram) isCausedByChange(file *ast.File, position token.Pos, message string, change InterfaceChange) bool {
	if !containsWord(message, change.Name) || strings.Contains(message, "invalid type") {
		return false
	}
	directory := path.Dir(change.Path)
	enclosing, _ := astutil.PathEnclosingInterval(file, position, position+1)
	switch isUndefined := strings.HasPrefix(message, "undefined: "); {
	case change.owner != "" && (strings.Contains(message, "missing method "+change.Name+")") || strings.Contains(message, "wrong type for method "+change.Name+")")):
		return containsWord(message, change.owner)
	case change.IsDeleted && change.owner != "":
		return containsWord(message, change.owner) && (strings.Contains(message, "has no field or method "+change.Name) || strings.HasPrefix(message, "unknown field "+change.Name))
	case change.IsDeleted && message == "undefined: "+change.Name:
		return path.Dir(p.getLocation(position).path) == directory
	case change.IsDeleted && isUndefined && len(enclosing) > 1:
		if selector, isSelector := enclosing[1].(*ast.SelectorExpr); isSelector && selector.Sel.Name == change.Name {
			qualifier, _ := selector.X.(*ast.Ident)
			imported, isPackage := p.info.Uses[qualifier].(*types.PkgName)
			return isPackage && imported.Imported().Path() == p.importPaths[directory]
		}
		return false
	case change.IsDeleted || isUndefined:
		return false
	}
	isUsed := false
	statementIndex := slices.IndexFunc(enclosing, func(node ast.Node) bool {
		_, isStatement := node.(ast.Stmt)
		_, isSpec := node.(ast.Spec)
		return isStatement || isSpec
	})
	ast.Inspect(enclosing[max(statementIndex, 0)], func(node ast.Node) bool {
		if identifier, isIdentifier := node.(*ast.Ident); isIdentifier && identifier.Name == change.Name && p.info.Uses[identifier] != nil {
			isUsed = isUsed || p.getLocation(p.info.Uses[identifier].Pos()).path == change.Path
		}
		return !isUsed
	})
	return isUsed
}
