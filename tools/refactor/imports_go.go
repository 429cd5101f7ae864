package refactor

import (
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/module"
	"golang.org/x/tools/go/ast/astutil"

	"miniclaude/tools/syntax"
)

// goPackages are the standard packages that a model uses without importing
// them. A name that two standard packages share, such as rand, is left out.
var goPackages = strings.Fields(`bufio bytes cmp container/heap container/list context crypto/sha256 encoding/base64 encoding/binary encoding/csv
	encoding/hex encoding/json errors flag fmt io io/fs iter log log/slog maps math math/big math/bits net net/http net/http/httptest net/url
	os os/exec os/signal path path/filepath reflect regexp runtime slices sort strconv strings sync sync/atomic syscall testing time
	unicode unicode/utf16 unicode/utf8`)

// goImport is an import specification. alias is usually empty.
type goImport struct{ alias, path string }

// getName returns the name under which the package is used, assuming that it is named after its path.
func (i goImport) getName() string {
	if i.alias != "" {
		return i.alias
	}
	prefix, _, _ := module.SplitPathVersion(i.path)
	return strings.TrimPrefix(path.Base(prefix), "go-")
}

// goUsage is what a Go file imports, declares and uses as a package.
type goUsage struct {
	imports    map[string]goImport // by name
	qualifiers map[string]bool     // the undeclared names that precede a dot
	declared   map[string]bool     // at the top level
}

// analyzeGoUsage returns nil if source does not parse.
func analyzeGoUsage(source string) *goUsage {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, 0)
	if err != nil {
		return nil
	}
	usage := &goUsage{map[string]goImport{}, map[string]bool{}, map[string]bool{}}
	for _, spec := range file.Imports {
		imported := goImport{path: strings.Trim(spec.Path.Value, "\"`")}
		if spec.Name != nil {
			imported.alias = spec.Name.Name
		}
		usage.imports[imported.getName()] = imported
	}
	for name := range file.Scope.Objects { // syntactic resolution suffices, as in goimports
		usage.declared[name] = true
	}
	ast.Inspect(file, func(node ast.Node) bool {
		if selector, isSelector := node.(*ast.SelectorExpr); isSelector {
			if name, isName := selector.X.(*ast.Ident); isName && name.Obj == nil {
				usage.qualifiers[name.Name] = true
			}
		}
		return true
	})
	return usage
}

// addUsedGoImports adds those of a snippet's imports that source uses and lacks.
func addUsedGoImports(source string, specs []*syntax.Definition) string {
	usage := analyzeGoUsage(source)
	if usage == nil {
		return source
	}
	var added []goImport
	for _, spec := range specs {
		imported := goImport{spec.Variant, spec.Name}
		name := imported.getName()
		_, isImported := usage.imports[name]
		if name == "_" || name == "." || !token.IsIdentifier(name) || usage.qualifiers[name] && !isImported {
			added = append(added, imported)
		}
	}
	return editGoImports(source, added, nil)
}

func fixGoImports(before, after string, readSiblings func() []string) string {
	usage, oldUsage := analyzeGoUsage(after), analyzeGoUsage(before)
	if usage == nil {
		return after
	}
	if oldUsage == nil {
		oldUsage = &goUsage{}
	}
	var added, removed []goImport
	for name, imported := range usage.imports {
		isStandard := slices.Contains(goPackages, imported.path)
		if !usage.qualifiers[name] && name != "_" && name != "." && name != "C" && (oldUsage.qualifiers[name] || before == "" && isStandard) {
			removed = append(removed, imported)
		}
	}
	missing := slices.DeleteFunc(slices.Sorted(maps.Keys(usage.qualifiers)), func(name string) bool {
		_, isImported := usage.imports[name]
		_, wasImported := oldUsage.imports[name]
		return isImported || oldUsage.qualifiers[name] && !wasImported
	})
	if len(missing) > 0 {
		available := listAvailableGoImports(readSiblings())
		maps.Copy(available, oldUsage.imports)
		for _, name := range missing {
			if imported := available[name]; imported.path != "" {
				added = append(added, imported)
			}
		}
	}
	return editGoImports(after, added, removed)
}

// listAvailableGoImports returns the import for each package name. It is empty for a name that a sibling declares.
func listAvailableGoImports(siblings []string) map[string]goImport {
	available, declared := map[string]goImport{}, map[string]bool{}
	for _, importPath := range goPackages {
		available[path.Base(importPath)] = goImport{path: importPath}
	}
	for _, sibling := range siblings {
		if usage := analyzeGoUsage(sibling); usage != nil {
			maps.Copy(available, usage.imports)
			maps.Copy(declared, usage.declared)
		}
	}
	maps.DeleteFunc(available, func(name string, _ goImport) bool { return declared[name] })
	return available
}

// editGoImports rewrites the import declarations of source, and no other byte.
func editGoImports(source string, added, removed []goImport) string {
	if len(added)+len(removed) == 0 {
		return source
	}
	positions := token.NewFileSet()
	header, err := parser.ParseFile(positions, "", source, parser.ImportsOnly)
	if err != nil {
		return source
	}
	start := findLineEnd(source, positions.Position(header.Name.End()).Offset)
	end := start
	if len(header.Decls) > 0 {
		end = findLineEnd(source, positions.Position(header.Decls[len(header.Decls)-1].End()).Offset)
	}
	const packageClause = "package p"
	positions = token.NewFileSet()
	file, err := parser.ParseFile(positions, "", packageClause+source[start:end]+"\n", parser.ParseComments)
	if err != nil || len(file.Decls) != len(header.Decls) {
		return source
	}
	for _, imported := range added {
		astutil.AddNamedImport(positions, file, imported.alias, imported.path)
	}
	for _, imported := range removed {
		astutil.DeleteNamedImport(positions, file, imported.alias, imported.path)
	}
	var formatted strings.Builder
	if format.Node(&formatted, positions, file) != nil {
		return source
	}
	return source[:start] + strings.TrimRight(strings.TrimPrefix(formatted.String(), packageClause), "\n") + source[end:]
}
