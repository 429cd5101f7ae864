package refactor

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"miniclaude/tools/syntax"
)

// resolution records whether an occurrence refers to the symbol that is renamed.
type resolution int

const (
	resolutionOther resolution = iota
	resolutionTarget
	resolutionUnknown
)

func selectResolution(condition bool, ifTrue resolution) resolution {
	if condition {
		return ifTrue
	}
	return resolutionOther
}

// role is the syntactic function of an occurrence.
type role int

const (
	roleReference   role = iota // a name that is looked up in the enclosing scopes
	roleDeclaration             // of a variable, a function or a type; of a member if owner is set
	roleImport                  // a name in another module
	roleAccess                  // a member of receiver, or a qualified name
	roleKeyword                 // the name of an argument
	roleString                  // a string that may be used for reflection
	roleUnknown                 // a name in a construct that is not analyzed
)

// occurrence is one use of a name. A shorthand property has two at one offset.
type occurrence struct {
	file   *renameFile
	node   *syntax.Node
	name   string
	offset int
	role   role

	scope    syntax.Span // where the name is bound to this declaration or import; empty if it binds nothing
	excluded syntax.Span // a part of scope that does not see the binding
	owner    *typeDeclaration
	receiver *syntax.Node // of roleAccess; nil if it is implicit or unknown
	// namespace separates methods, fields and macros in languages where they may share a name. "" matches any.
	namespace string

	specifier    string // the module or qualifier of an import
	importedName string // "" for the module itself
	isExported   bool
	follows      *occurrence // renamed if and only if that occurrence is
	// format is the replacement, with the old name as %[1]s and the new as %[2]s. "" is the new name alone.
	format string
}

func (o *occurrence) getLocation() location { return location{o.file.Path, o.offset} }

func (o *occurrence) isModuleLevel() bool { return o.scope == o.file.getSpan() }

// bindIn makes o a declaration that is visible in scope.
func (o *occurrence) bindIn(scope syntax.Span) { o.role, o.scope = roleDeclaration, scope }

// renameFile is a parsed source with its occurrences, which are listed on first use.
type renameFile struct {
	*syntax.File
	language    *renameLanguage
	occurrences map[string][]*occurrence // by name
}

func (f *renameFile) getSpan() syntax.Span { return syntax.Span{End: len(f.Source)} }

func (f *renameFile) newOccurrence(node *syntax.Node, name string) *occurrence {
	return &occurrence{file: f, node: node, name: name, offset: node.Start + max(strings.LastIndex(node.GetText(), name), 0)}
}

// visitLeaves calls visit on the leaves, string contents and comments whose text has word.
func (f *renameFile) visitLeaves(word string, visit func(*syntax.Node)) {
	f.GetRootNode().VisitDescendants(func(node *syntax.Node) bool {
		if !strings.Contains(node.GetText(), word) {
			return false
		}
		isLeaf := node.IsComment() || node.Kind == "string_content" || len(node.GetChildren()) == 0
		if isLeaf && node.Parent != nil && containsWord(node.GetText(), word) {
			visit(node)
		}
		return !isLeaf
	})
}

func (f *renameFile) listOccurrences(name string) []*occurrence {
	occurrences, isListed := f.occurrences[name]
	if !isListed {
		f.visitLeaves(name, func(node *syntax.Node) {
			if node.IsComment() {
				return
			}
			if f.language != &cRenameLanguage && findAncestor(node, "ERROR") != nil { // C's macros cause harmless errors
				unparsed := f.newOccurrence(node, name)
				unparsed.role = roleUnknown
				occurrences = append(occurrences, unparsed)
				return
			}
			occurrences = append(occurrences, f.language.classifyNode(f, node, name)...)
		})
		for _, o := range occurrences {
			if o.owner != nil {
				o.owner.file = f
			}
		}
		f.occurrences[name] = occurrences
	}
	return occurrences
}

// findBindings returns the bindings of name in the innermost scope that has one at node.
func (f *renameFile) findBindings(name string, node *syntax.Node) (bindings []*occurrence) {
	key := " " + name // cannot be a name
	if _, isListed := f.occurrences[key]; !isListed {
		f.occurrences[key] = filterOccurrences(f.listOccurrences(name), func(o *occurrence) bool { return !o.scope.IsEmpty() })
	}
	for _, o := range f.occurrences[key] {
		// A function in a Python class does not see the names of the class body.
		isHidden := o.owner != nil && f.language == &pythonRenameLanguage && getSpanOf(findPythonBody(node)) != o.scope
		switch {
		case !o.scope.Contains(node.Start) || o.excluded.Contains(node.Start) || isHidden:
		case bindings == nil || cmp.Or(o.scope.Start-bindings[0].scope.Start, bindings[0].scope.End-o.scope.End) > 0:
			bindings = []*occurrence{o}
		case o.scope == bindings[0].scope:
			bindings = append(bindings, o)
		}
	}
	return bindings
}

func filterOccurrences(occurrences []*occurrence, keep func(*occurrence) bool) (kept []*occurrence) {
	for _, o := range occurrences {
		if keep(o) {
			kept = append(kept, o)
		}
	}
	return kept
}

// findAncestor returns the nearest proper ancestor of node with one of kinds, or nil.
func findAncestor(node *syntax.Node, kinds ...string) *syntax.Node {
	for node = node.Parent; node != nil && !node.HasKind(kinds...); {
		node = node.Parent
	}
	return node
}

// isField reports whether node is the given field of a parent with one of parentKinds.
func isField(node *syntax.Node, field string, parentKinds ...string) bool {
	if node == nil || !node.Parent.HasKind(parentKinds...) {
		return false
	}
	child := node.Parent.GetField(field)
	return child != nil && child.Span == node.Span
}

// getSpanOf returns the span of node, which may be nil.
func getSpanOf(node *syntax.Node) syntax.Span {
	if node == nil {
		return syntax.Span{}
	}
	return node.Span
}

// treeRenamer renames a symbol of a tree-sitter language.
type treeRenamer struct {
	*renamer
	language    *renameLanguage
	files       map[string]*renameFile
	occurrences []*occurrence // of the old name, in all files
	target      *occurrence
	// declarations are those of the old name that compete with the target: of members if it is one, or else module-level.
	declarations []*occurrence
	resolutions  map[*occurrence]resolution

	pathsByModule      map[string][]string
	hasUnlistedMembers func() bool // memoizes findUnlistedMembers
	inferredTypes      map[*syntax.Node]string
	inferenceDepth     int
	typesByName        map[string][]*typeDeclaration
	family             map[string]bool // the names of the types whose member is renamed
}

func (t *treeRenamer) parseFile(filePath string) *renameFile {
	if t.files[filePath] == nil {
		t.files[filePath] = &renameFile{syntax.Parse(filePath, t.Sources[filePath]), t.language, map[string][]*occurrence{}}
	}
	return t.files[filePath]
}

func (t *treeRenamer) listAllOccurrences(name string) (occurrences []*occurrence) {
	for _, filePath := range t.listPathsWithWord(name, t.language.sourceSuffixes) {
		occurrences = append(occurrences, t.parseFile(filePath).listOccurrences(name)...)
	}
	return occurrences
}

// newTreeRenamer lists the occurrences of r.Name. files caches the parsed sources, which the caller must close.
func newTreeRenamer(r *renamer, language *renameLanguage, files map[string]*renameFile) *treeRenamer {
	t := &treeRenamer{renamer: r, language: language, files: files, resolutions: map[*occurrence]resolution{},
		pathsByModule: map[string][]string{}, inferredTypes: map[*syntax.Node]string{}, typesByName: map[string][]*typeDeclaration{}}
	t.hasUnlistedMembers = sync.OnceValue(t.findUnlistedMembers)
	for filePath := range r.Sources {
		if key := getModuleKey(filePath); hasListedSuffix(filePath, language.sourceSuffixes) {
			t.pathsByModule[key] = append(t.pathsByModule[key], filePath)
		}
	}
	t.occurrences = t.listAllOccurrences(r.Name)
	return t
}

func (r *renamer) renameTreeSymbol(language *renameLanguage) error {
	t := newTreeRenamer(r, language, map[string]*renameFile{})
	defer func() {
		for _, file := range t.files {
			file.Close()
		}
	}()
	if err := t.findTarget(); err != nil {
		return err
	}
	if t.target.owner != nil {
		if err := t.findFamily(); err != nil {
			return err
		}
	}
	var renamed []*occurrence
	for _, o := range t.occurrences {
		switch t.resolveOccurrence(o) {
		case resolutionTarget:
			renamed = append(renamed, o)
			r.addEdit(o.getLocation(), fmt.Sprintf(cmp.Or(o.format, "%[2]s"), r.Name, r.NewName))
		case resolutionUnknown:
			if r.unresolved = append(r.unresolved, o.getLocation()); len(r.unresolved) > maxReportedLocations {
				return r.checkResolved()
			}
		case resolutionOther:
		}
	}
	t.renameDocumentation()
	t.findUnparsedUses()
	if err := r.checkResolved(); err != nil {
		return err
	}
	if conflicts := t.findConflicts(renamed); conflicts != nil {
		return r.newConflictError(conflicts...)
	}
	if language == &javaRenameLanguage && t.target.isModuleLevel() && path.Base(r.Path) == r.Name+".java" {
		r.newPath = path.Join(path.Dir(r.Path), r.NewName+".java")
	}
	return nil
}

func (t *treeRenamer) isTargetLocal() bool {
	return t.target.owner == nil && !t.target.isModuleLevel() && !t.target.isExported
}

// findTarget selects the declaration in Path that the request names: a module-level one before a member, and that before a local.
func (t *treeRenamer) findTarget() error {
	var matches []*occurrence
	getRank := func(o *occurrence) int {
		return slices.Index([]bool{o.owner == nil && o.isModuleLevel(), o.owner == nil && o.isExported, o.owner != nil && o.owner.name != "", o.owner == nil, true}, true)
	}
	for _, o := range t.occurrences {
		if o.file.Path != t.Path || o.role != roleDeclaration || o.follows != nil && o.scope.IsEmpty() || !t.matchesOwner(o) {
			continue
		}
		if len(matches) > 0 && getRank(o) < getRank(matches[0]) {
			matches = nil
		}
		isRepeated := slices.ContainsFunc(matches, func(match *occurrence) bool {
			if o.owner == nil || match.owner == nil {
				return o.owner == match.owner && match.scope == o.scope
			}
			return t.listAncestors(o.owner.listSelfAndBases()...)[match.owner.name] // an overload or an override
		})
		if isRepeated && o.namespace == namespaceMethod && matches[0].namespace == namespaceField { // of a field and its getter, the getter
			matches[0] = o
		} else if !isRepeated && (len(matches) == 0 || getRank(o) == getRank(matches[0])) {
			matches = append(matches, o)
		}
	}
	var locations []location
	for _, o := range matches {
		locations = append(locations, o.getLocation())
	}
	if err := t.checkUniqueDeclaration(locations); err != nil {
		return err
	}
	t.target = matches[0]
	isReserved := t.Name == "main" && t.language.findModule == nil || t.language == &cRenameLanguage && t.target.isModuleLevel() && containsWord(cKeywords, t.Name)
	if isReserved || t.Name == "constructor" || strings.HasPrefix(t.Name, "__") && strings.HasSuffix(t.Name, "__") {
		return t.newExternalUseError("has a fixed meaning in the language")
	}
	t.declarations = filterOccurrences(t.occurrences, func(o *occurrence) bool {
		return o.role == roleDeclaration && t.sharesNamespace(o) && (o.owner != nil) == (t.target.owner != nil) && (o.owner != nil || o.isModuleLevel() || o.isExported)
	})
	return nil
}

// matchesOwner reports whether the qualifier of the request, if it has one, is the type, function or module that contains o.
func (t *treeRenamer) matchesOwner(o *occurrence) bool {
	switch {
	case t.owner == "" || t.owner == "exports" && o.isExported:
		return true
	case o.owner != nil:
		return o.owner.name == t.owner
	}
	for node := o.node.Parent; node != nil; node = node.Parent {
		if node.GetField("name").GetText() == t.owner {
			return true
		}
	}
	return o.isModuleLevel() && path.Base(getModuleKey(t.Path)) == t.owner
}

func (t *treeRenamer) sharesNamespace(o *occurrence) bool {
	return o.namespace == "" || t.target.namespace == "" || o.namespace == t.target.namespace
}

func (t *treeRenamer) resolveOccurrence(o *occurrence) resolution {
	result, isResolved := t.resolutions[o]
	if !isResolved {
		t.resolutions[o] = resolutionOther // ends an import cycle
		result = t.computeResolution(o)
		t.resolutions[o] = result
	}
	return result
}

func (t *treeRenamer) computeResolution(o *occurrence) resolution {
	isMember := t.target.owner != nil
	switch {
	case o == t.target:
		return resolutionTarget
	case !t.sharesNamespace(o):
		return resolutionOther
	case o.role == roleUnknown:
		return selectResolution(!t.isTargetLocal() || o.file == t.target.file && t.target.scope.Contains(o.offset), resolutionUnknown)
	case o.role == roleString:
		return t.resolveString(o)
	case o.role == roleKeyword: // it may name a parameter, or a field of a data class
		return selectResolution(isMember && !isFunctionName(t.target.node) || t.isTargetLocal() && findAncestor(t.target.node, "parameters") != nil, resolutionUnknown)
	case o.follows != nil && (o.scope.IsEmpty() || t.findReceiverModule(o.follows) != ""):
		return t.resolveOccurrence(o.follows)
	case o.role == roleReference:
		// Java looks up a method among the members only, and a C declaration at file scope need not be a definition.
		bindings := o.file.findBindings(o.name, o.node)
		if bindings != nil && o.namespace != namespaceMethod && o.namespace != namespaceMacro && (t.language != &cRenameLanguage || !bindings[0].isModuleLevel()) {
			return t.combineResolutions(bindings)
		}
	}
	switch {
	case isMember:
		return t.resolveMember(o)
	case o.owner != nil:
		return resolutionOther
	case o.role == roleDeclaration && o.file == t.target.file && o.scope == t.target.scope:
		return resolutionTarget
	case t.isTargetLocal() || o.role == roleDeclaration && !o.isModuleLevel() && !o.isExported:
		return resolutionOther
	}
	return t.language.resolveGlobal(t, o)
}

// combineResolutions returns the resolution of occurrences that bind one name, which is unknown if they disagree.
func (t *treeRenamer) combineResolutions(occurrences []*occurrence) (result resolution) {
	for index, o := range occurrences {
		if next := t.resolveOccurrence(o); index == 0 {
			result = next
		} else if next != result {
			return resolutionUnknown
		}
	}
	return result
}

func isFunctionName(node *syntax.Node) bool {
	return strings.Contains(node.Parent.Kind, "function") || strings.Contains(node.Parent.Kind, "method")
}
