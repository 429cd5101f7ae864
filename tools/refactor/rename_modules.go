package refactor

import (
	"path"
	"slices"
	"strings"

	"miniclaude/tools/syntax"
)

// The module keys that are not paths.
const (
	externalModule = "\x00external"
	unknownModule  = "\x00unknown"
)

// maxImportDepth bounds a chain of re-exports, which may be cyclic.
const maxImportDepth = 8

// getModuleKey returns the path without its extension, which a source shares with its type stub.
// A Python package or a Rust mod.rs has the key of its directory.
func getModuleKey(filePath string) string {
	key := strings.TrimSuffix(strings.TrimSuffix(filePath, path.Ext(filePath)), ".d")
	if path.Base(key) == "__init__" || path.Base(filePath) == "mod.rs" {
		return path.Dir(key)
	}
	return key
}

func isTypeStub(filePath string) bool { return hasListedSuffix(filePath, ".pyi .d.ts .d.mts .d.cts") }

// listExports returns the occurrences that define name as an export of module, following wildcards.
// isCertain is false if it may come from a module that cannot be located.
func (t *treeRenamer) listExports(module, name string, visited map[string]bool) (exports []*occurrence, isCertain bool) {
	if visited[module] {
		return nil, true
	}
	visited[module], isCertain = true, module != unknownModule
	for _, filePath := range slices.Sorted(slices.Values(t.pathsByModule[module])) {
		exports = append(exports, filterOccurrences(t.parseFile(filePath).listOccurrences(name), func(o *occurrence) bool { return o.isExported })...)
	}
	if exports != nil {
		return exports, true
	}
	for _, filePath := range t.pathsByModule[module] {
		file := t.parseFile(filePath)
		for _, specifier := range t.language.listWildcardImports(file) {
			inherited, isInheritedCertain := t.listExports(t.language.findModule(t, file, specifier), name, visited)
			exports, isCertain = append(exports, inherited...), isCertain && isInheritedCertain
		}
	}
	return exports, isCertain
}

func (t *treeRenamer) resolveExport(module string) resolution {
	exports, isCertain := t.listExports(module, t.Name, map[string]bool{})
	if !isCertain {
		return selectResolution(t.isTargetExported(), resolutionUnknown)
	}
	return t.combineResolutions(exports)
}

// isTargetExported reports whether another module can refer to the target by its name.
func (t *treeRenamer) isTargetExported() bool {
	return slices.ContainsFunc(t.target.file.listOccurrences(t.Name), func(o *occurrence) bool { return o.isExported })
}

// resolveModuleMember is resolveGlobal for Python and JavaScript.
func (t *treeRenamer) resolveModuleMember(o *occurrence) resolution {
	switch o.role {
	case roleDeclaration:
		isSameModule := getModuleKey(o.file.Path) == getModuleKey(t.Path)
		if !isSameModule && isTypeStub(o.file.Path) != isTypeStub(t.Path) && t.language == &scriptRenameLanguage {
			return selectResolution(t.isTargetExported(), resolutionUnknown) // typings need not be beside their source
		}
		return selectResolution(isSameModule && o.file != t.target.file, resolutionTarget)
	case roleImport:
		if o.importedName != o.name {
			return resolutionOther
		}
		return t.resolveExport(t.language.findModule(t, o.file, o.specifier))
	case roleAccess:
		if module := t.findReceiverModule(o); module != "" {
			return t.resolveExport(module)
		}
		// The receiver may be the module as a value, unless a known type has such a member.
		isKnownMember := containsWord(t.language.standardMembers, t.Name) || slices.ContainsFunc(t.occurrences, func(o *occurrence) bool { return o.owner != nil })
		isParameter := o.receiver.HasKind("identifier") && t.inferTypeName(o.file, o.receiver) == ""
		return selectResolution(t.isTargetExported() && (!isKnownMember || isParameter && isCompoundName(t.Name)), resolutionUnknown)
	default:
		if t.language == &pythonRenameLanguage {
			return t.resolveExport(getModuleKey(o.file.Path)) // from a wildcard import
		}
		return selectResolution(isGlobalScript(t.target.file), resolutionTarget)
	}
}

// findReceiverModule returns the key of the module whose member o is, or "" if its receiver is not a module.
func (t *treeRenamer) findReceiverModule(o *occurrence) string {
	if t.language.findModule == nil || o.role != roleAccess {
		return ""
	}
	return t.findExpressionModule(o.file, o.receiver, 0)
}

// findExpressionModule returns the key of the module that expression evaluates to, or "". Any attribute of an external module is external.
func (t *treeRenamer) findExpressionModule(f *renameFile, expression *syntax.Node, depth int) string {
	if specifier, isImport := getRequiredSpecifier(expression); isImport {
		return t.language.findModule(t, f, specifier)
	}
	switch text := expression.GetText(); {
	case depth > maxImportDepth:
	case t.language == &scriptRenameLanguage && (text == "exports" || text == "module.exports"):
		return getModuleKey(f.Path)
	case expression.HasKind("identifier"):
		return t.findBoundModule(f.findBindings(text, expression), depth+1)
	case expression.HasKind("attribute", "member_expression", "nested_identifier"):
		parts := expression.GetNamedChildren()
		return t.findSubmodule(t.findExpressionModule(f, parts[0], depth), parts[len(parts)-1].GetText(), depth+1)
	}
	return ""
}

// findBoundModule returns the key of the module that one of bindings binds, or "".
func (t *treeRenamer) findBoundModule(bindings []*occurrence, depth int) (module string) {
	for _, o := range bindings {
		switch {
		case depth > maxImportDepth:
		case o.role == roleImport && o.importedName == "":
			module = t.language.findModule(t, o.file, o.specifier)
		case o.role == roleImport:
			module = t.findSubmodule(t.language.findModule(t, o.file, o.specifier), o.importedName, depth+1)
		case o.role == roleReference: // export { name }
			module = t.findBoundModule(o.file.findBindings(o.name, o.node), depth+1)
		case o.follows != nil:
			module = t.findSubmodule(t.findExpressionModule(o.file, o.follows.receiver, depth+1), o.name, depth+1)
		default:
			module = t.findExpressionModule(o.file, getInitializer(o.node), depth+1)
		}
		if module != "" {
			break
		}
	}
	return module
}

// findSubmodule returns the key of the module that is the attribute name of parent, or "".
func (t *treeRenamer) findSubmodule(parent, name string, depth int) string {
	if parent == "" || parent == externalModule || parent == unknownModule {
		return parent
	}
	exports, _ := t.listExports(parent, name, map[string]bool{})
	if module := t.findBoundModule(exports, depth); module != "" || t.language != &pythonRenameLanguage {
		return module
	}
	if submodule := path.Join(parent, name); t.hasModule(submodule) {
		return submodule
	}
	return ""
}

// hasModule reports whether key is a module or a directory of modules.
func (t *treeRenamer) hasModule(key string) bool {
	for module := range t.pathsByModule {
		if strings.HasPrefix(module+"/", key+"/") {
			return true
		}
	}
	return false
}

// getInitializer returns the value that is assigned to the declared name, or nil.
func getInitializer(name *syntax.Node) *syntax.Node {
	switch {
	case isField(name, "name", "variable_declarator"), isField(name, "pattern", "let_declaration"):
		return name.Parent.GetField("value")
	case isField(name, "left", "assignment"), name.HasKind("member_expression") && isField(name, "left", "assignment_expression"):
		return name.Parent.GetField("right")
	}
	return nil
}
