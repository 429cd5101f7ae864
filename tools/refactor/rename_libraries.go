package refactor

import (
	"cmp"
	_ "embed" // for the member lists
	"maps"
	"regexp"
	"slices"
	"strings"

	"miniclaude/tools/syntax"
)

// The public member names of the built-in types and of the classes in knownModules, as listed by dir() and Object.getOwnPropertyNames().
var (
	//go:embed rename_members_python.txt
	pythonRuntimeMembers string
	//go:embed rename_members_script.txt
	scriptRuntimeMembers string
)

// isStandardMember reports whether a standard or widely used library has a member with the old name.
func (t *treeRenamer) isStandardMember() bool {
	return containsWord(t.language.standardMembers, t.Name) || t.language == &pythonRenameLanguage && containsWord(pythonRuntimeMembers, t.Name) ||
		t.language == &scriptRenameLanguage && containsWord(scriptRuntimeMembers, t.Name)
}

// resolveUntypedAccess decides an access whose receiver has an unknown type. It is the target only if no other object can have
// the member: no other type of the repository declares it, and every library in use is one whose members are listed.
func (t *treeRenamer) resolveUntypedAccess() resolution {
	hasRival := slices.ContainsFunc(t.occurrences, func(o *occurrence) bool {
		return o.role == roleDeclaration && t.sharesNamespace(o) && (o.owner != nil && !t.family[o.owner.name] || o.isExported && t.language == &scriptRenameLanguage)
	})
	if t.language.findModule == nil || hasRival || t.isStandardMember() || t.hasUnlistedMembers() {
		return resolutionUnknown
	}
	return resolutionTarget
}

// findUnlistedMembers reports whether any Python or JavaScript source can obtain an object whose members are not listed.
func (t *treeRenamer) findUnlistedMembers() bool {
	pattern := `\b(namedtuple|SimpleNamespace|__import__)\b`
	if t.language == &scriptRenameLanguage {
		pattern = `\b(browser|Bun|chrome|cy|Deno|document|jest|navigator|window)\.\w|\b(expect|jQuery)\(|\$\(|\b(HTML|SVG)\w*Element\b`
		if !isFunctionName(t.target.node) {
			pattern += `|\bJSON\.parse\b|\.json\(` // decoded data has any field
		}
	}
	objectSource := regexp.MustCompile(pattern)
	return slices.ContainsFunc(slices.Sorted(maps.Keys(t.Sources)), func(filePath string) bool {
		return hasListedSuffix(filePath, t.language.sourceSuffixes) && (objectSource.MatchString(t.Sources[filePath]) || t.importsLibrary(t.parseFile(filePath)))
	})
}

// importsLibrary reports whether f imports a module that is neither in the repository nor in knownModules.
func (t *treeRenamer) importsLibrary(f *renameFile) (isImporter bool) {
	f.GetRootNode().VisitDescendants(func(node *syntax.Node) bool {
		specifier, isImport := getRequiredSpecifier(node)
		switch {
		case node.HasKind("import_statement", "export_statement", "import_require_clause") && node.GetField("source") != nil:
			specifier, isImport = strings.Trim(node.GetField("source").GetText(), `"'`), true
		case node.HasKind("import_from_statement"):
			specifier, isImport = node.GetField("module_name").GetText(), true
		case node.HasKind("dotted_name", "aliased_import") && node.Parent.HasKind("import_statement"):
			specifier, isImport = cmp.Or(node.GetField("name"), node).GetText(), true
		}
		isImporter = isImporter || isImport && !slices.Contains(strings.Fields(knownModules), strings.TrimPrefix(specifier, "node:")) &&
			t.language.findModule(t, f, specifier) == externalModule
		text := node.GetText()
		return !isImporter && (strings.Contains(text, "import") || strings.Contains(text, "require") || strings.Contains(text, "from"))
	})
	return isImporter
}

// isLibraryType reports whether the type name, as it is qualified in the text of node or imported in f, is outside the repository.
// The repository may declare another type of that name.
func (t *treeRenamer) isLibraryType(f *renameFile, node *syntax.Node, name string) bool {
	qualifier := ""
	if match := regexp.MustCompile(`((?:[\w$]+(?:\.|::))*)` + regexp.QuoteMeta(name) + `\b`).FindStringSubmatch(node.GetText()); match != nil {
		qualifier = strings.TrimRight(match[1], ".:")
	}
	root, _, _ := strings.Cut(qualifier, ".")
	switch t.language {
	case &cRenameLanguage:
		return false
	case &rustRenameLanguage:
		if qualifier != "" {
			return t.isExternalRustPath(f.newOccurrence(node, name), qualifier)
		}
		return slices.ContainsFunc(f.findBindings(name, node), func(o *occurrence) bool { return o.role == roleImport && t.isExternalRustPath(o, o.specifier) })
	case &javaRenameLanguage:
		if qualifier == "" || isCapitalized(root) {
			imports := filterOccurrences(f.listOccurrences(cmp.Or(root, name)), func(o *occurrence) bool { return o.role == roleImport })
			if imports == nil {
				return root != "" && t.listTypes(root) == nil
			}
			qualifier = imports[0].specifier
		}
		return !slices.ContainsFunc(t.listTypes(name), func(d *typeDeclaration) bool {
			outerTypes, hasPackage := strings.CutPrefix(qualifier+".", getJavaPackage(d.file)+".")
			return hasPackage && (outerTypes == "" || isCapitalized(outerTypes))
		})
	}
	return t.findBoundModule(f.findBindings(cmp.Or(root, name), node), 0) == externalModule
}

// findLibraryBase returns the name of a direct or indirect base of d that is outside the repository and may declare the member, or "".
func (t *treeRenamer) findLibraryBase(d *typeDeclaration) string {
	declarations := []*typeDeclaration{d}
	for _, name := range slices.Sorted(maps.Keys(t.listAncestors(d.bases...))) {
		declarations = append(declarations, t.listTypes(name)...)
	}
	for _, declaration := range declarations {
		for _, clause := range declaration.baseClauses {
			for _, base := range listTypeNamesIn(clause.GetText()) {
				isDeclared := slices.ContainsFunc(t.listTypes(base), func(other *typeDeclaration) bool {
					return other.node.Span != declaration.node.Span && (t.language != &rustRenameLanguage || other.node.Kind == "trait_item")
				}) && !t.isLibraryType(declaration.file, clause, base)
				if isListed := t.language != &rustRenameLanguage && containsWord(standardBaseTypes, base); !isDeclared && (!isListed || t.isStandardMember()) {
					return base
				}
			}
		}
	}
	return ""
}

// checkInternalMember returns an error if a library may declare, call or serialize the member that o declares.
// heirs may include types that inherit the member, and with it implement a library's.
func (t *treeRenamer) checkInternalMember(o *occurrence, heirs []*typeDeclaration) error {
	modifiers := o.node.Parent.FindChild("modifiers", "accessibility_modifier").GetText()
	isJava := t.language == &javaRenameLanguage
	switch {
	case t.language == &rustRenameLanguage && o.node.Parent.HasKind("field_declaration", "enum_variant") && hasRustAttribute(o.owner.node, "erialize"):
		return t.newExternalUseError("is serialized by its name")
	case isJava && containsWord(javaImplicitMembers, t.Name),
		t.language.findModule != nil && isFunctionName(o.node) && containsWord(protocolMethods, t.Name):
		return t.newExternalUseError("may be called by the standard library")
	case containsWord(modifiers, "private"), isJava && (o.namespace == namespaceField || containsWord(modifiers, "static")):
		return nil
	}
	for _, d := range append([]*typeDeclaration{o.owner}, heirs...) {
		// A Rust trait's method is implemented only in the impl block that has it.
		if d == o.owner || t.language != &rustRenameLanguage && t.listAncestors(d.bases...)[o.owner.name] {
			if base := t.findLibraryBase(d); base != "" {
				return t.newExternalUseError("may override a member of " + base)
			}
		}
	}
	if containsWord(modifiers, "@Override") && t.listDeclaringAncestors(o.owner.bases...) == nil {
		return t.newExternalUseError("overrides a member that the repository does not declare")
	}
	return nil
}
