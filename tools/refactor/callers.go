package refactor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

// InterfaceChange is a definition that a change deletes, or a function whose signature it changes.
type InterfaceChange struct {
	Path   string
	Symbol string // the qualified name
	// Name is the identifier by which other code refers to the definition. For a constructor, that of its type.
	Name      string
	IsDeleted bool

	owner string // the type that declares Name, or ""
	// restoration reinserts a deleted definition into the new source, so that the references to it can be resolved.
	restoration                  textEdit
	oldSignatures, newSignatures []signature // one per overload
}

// BrokenCaller is a reference that an InterfaceChange invalidates.
type BrokenCaller struct {
	Path    string
	Line    int
	Message string
}

// ListInterfaceChanges compares two versions of a file. The source of after is "" if the file is deleted.
// It returns nil if after has a syntax error, since error recovery loses definitions.
func ListInterfaceChanges(before, after *syntax.File) (changes []InterfaceChange) {
	if after.Source != "" && after.WasRecovered() && after.Language != "C" { // C's macros cause harmless errors
		return nil
	}
	oldDefinitions, newDefinitions := groupVisibleDefinitions(before), groupVisibleDefinitions(after)
	for _, symbol := range slices.Sorted(maps.Keys(oldDefinitions)) {
		overloads := oldDefinitions[symbol]
		old, scope := overloads[0], overloads[0].GetScope()
		change := InterfaceChange{Path: before.Path, Symbol: symbol, Name: old.Name, owner: old.Receiver}
		if scope != nil {
			change.owner = scope.Name
		}
		isConstructor := scope != nil && before.Language != "Go" && slices.Contains([]string{"__init__", "constructor", scope.Name}, old.Name)
		switch current := newDefinitions[symbol]; {
		case current == nil:
			if isConstructor || after.WasRecovered() && containsWord(after.Source, old.Name) || before.Language == "C" && after.Source == "" {
				continue
			}
			if change.restoration, change.IsDeleted = buildRestoration(before, after, old); !change.IsDeleted {
				continue
			}
		case old.Kind != syntax.KindFunction || slices.Equal(listHeaders(overloads), listHeaders(current)):
			continue
		case before.Language != "Go":
			change.oldSignatures, change.newSignatures = parseSignatures(before, overloads), parseSignatures(after, current)
			if change.oldSignatures == nil || change.newSignatures == nil {
				continue
			}
			if isConstructor {
				change.Name, change.owner = scope.Name, ""
			}
		}
		changes = append(changes, change)
	}
	return changes
}

// groupVisibleDefinitions groups by qualified name the definitions that are not local to a function or a test.
func groupVisibleDefinitions(file *syntax.File) map[string][]*syntax.Definition {
	groups, localsEnd := map[string][]*syntax.Definition{}, 0
	for d := range file.Root.IterateDefinitions() {
		if d.Start < localsEnd {
			continue
		}
		if d.Kind != syntax.KindType {
			localsEnd = d.End
		}
		if d.Kind != syntax.KindCall && isIdentifier(d.Name) && d.Name != "_" && !strings.HasPrefix(d.Variant, "impl") {
			groups[d.GetQualifiedName()] = append(groups[d.GetQualifiedName()], d)
		}
	}
	return groups
}

func listHeaders(definitions []*syntax.Definition) (headers []string) {
	for _, d := range definitions {
		headers = append(headers, d.GetSignature())
	}
	return headers
}

// buildRestoration returns the edit that reinserts deleted into after. ok is false if its scope is deleted too, or if
// it is a field or a conditional definition, which other code may define in ways that are not analyzed.
func buildRestoration(before, after *syntax.File, deleted *syntax.Definition) (edit textEdit, ok bool) {
	scope := deleted.GetScope()
	text := "\n" + before.GetIndentation(deleted.Start) + deleted.GetText() + "\n"
	switch {
	case before.Language == "Go":
		return textEdit{}, true
	case scope == nil:
		return newInsertion(len(after.Source), text), deleted.Parent.Kind == syntax.KindFile || before.Language == "C"
	case deleted.Parent != scope || deleted.Kind != syntax.KindFunction:
		return textEdit{}, false
	}
	for d := range after.Root.IterateDefinitions() {
		if d.HasBody() && d.Variant == scope.Variant && d.GetQualifiedName() == scope.GetQualifiedName() {
			return newInsertion(d.Body.End, text), true
		}
	}
	return textEdit{}, false
}

// SelectCallerInputs returns the elements of allPaths that FindBrokenCallers must read for the changes of definingPath.
// mentioningPaths are the files that contain one of the changed names.
func SelectCallerInputs(definingPath string, allPaths, mentioningPaths []string) []string {
	isMentioning, goDirectories := map[string]bool{definingPath: true}, map[string]bool{path.Dir(definingPath): true}
	for _, filePath := range mentioningPaths {
		if isMentioning[filePath] = true; path.Ext(filePath) == ".go" {
			goDirectories[path.Dir(filePath)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(allPaths), func(filePath string) bool {
		base := path.Base(filePath)
		if path.Ext(definingPath) == ".go" {
			return base != "go.mod" && (path.Ext(base) != ".go" || !goDirectories[path.Dir(filePath)])
		}
		mayReexport := slices.Contains([]string{"__init__.py", "index.js", "index.ts", "package.json", "Cargo.toml"}, base)
		return !isMentioning[filePath] && !mayReexport || !IsRenameInput(definingPath, filePath)
	})
}

// FindBrokenCallers returns the references that changes invalidate, sorted by location. It omits a reference that it
// cannot resolve with certainty. sources has every path of the new version, with the text of those that
// SelectCallerInputs returns and "" for the others.
func FindBrokenCallers(ctx context.Context, changes []InterfaceChange, sources map[string]string) ([]BrokenCaller, error) {
	changesByLanguage := map[*renameLanguage][]InterfaceChange{}
	for _, change := range changes {
		language := findRenameLanguage(change.Path)
		changesByLanguage[language] = append(changesByLanguage[language], change)
	}
	var callers []BrokenCaller
	for language, changes := range changesByLanguage {
		if language == nil {
			callers = append(callers, findBrokenGoCallers(changes, sources)...)
			continue
		}
		search := newCallerSearch(language, changes, sources)
		for _, change := range changes {
			if ctx.Err() == nil {
				callers = append(callers, search.findBrokenCallers(change)...)
			}
		}
		for _, file := range search.files {
			file.Close()
		}
	}
	slices.SortFunc(callers, func(a, b BrokenCaller) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), a.Line-b.Line, strings.Compare(a.Message, b.Message))
	})
	return slices.CompactFunc(callers, func(a, b BrokenCaller) bool { return a.Path == b.Path && a.Line == b.Line }), ctx.Err()
}

// callerSearch resolves references in the new version of a tree-sitter language, with the deleted definitions restored.
type callerSearch struct {
	language                    *renameLanguage
	newSources, restoredSources map[string]string
	restorations                map[string][]textEdit // by path, sorted by offset
	files                       map[string]*renameFile
}

func newCallerSearch(language *renameLanguage, changes []InterfaceChange, sources map[string]string) *callerSearch {
	s := &callerSearch{language, sources, maps.Clone(sources), map[string][]textEdit{}, map[string]*renameFile{}}
	for _, change := range changes {
		if change.IsDeleted {
			s.restorations[change.Path] = append(s.restorations[change.Path], change.restoration)
		}
	}
	for filePath, edits := range s.restorations {
		s.restoredSources[filePath], _ = applyEdits(sources[filePath], edits) // insertions cannot overlap
	}
	return s
}

// getNewLine returns the line of o in the new version, or 0 if o is inside a restored definition.
func (s *callerSearch) getNewLine(o *occurrence) int {
	offset := o.offset
	for _, edit := range s.restorations[o.file.Path] {
		if offset >= edit.Start {
			if offset -= len(edit.text); offset < edit.Start {
				return 0
			}
		}
	}
	return textedit.GetLineNumber(s.newSources[o.file.Path], offset)
}

func (s *callerSearch) findBrokenCallers(change InterfaceChange) (callers []BrokenCaller) {
	t := newTreeRenamer(&renamer{RenameRequest: RenameRequest{Path: change.Path, Name: change.Name, Sources: s.restoredSources}, owner: change.owner}, s.language, s.files)
	t.hasUnlistedMembers = func() bool { return true } // not every source is loaded, so a receiver of unknown type stays unresolved
	if t.findTarget() != nil || t.isTargetLocal() || t.target.owner != nil && t.findFamily() != nil || s.mayHaveOtherDefinition(t, change) {
		return nil
	}
	for _, o := range t.occurrences {
		line := s.getNewLine(o)
		if line == 0 || o.role == roleDeclaration || o.role == roleString || t.resolveOccurrence(o) != resolutionTarget || isFailureHandled(o) {
			continue
		}
		if change.IsDeleted {
			callers = append(callers, BrokenCaller{o.file.Path, line, formatDeletionMessage(change)})
		} else if arguments, ok := parseCallArguments(o); ok && explainMismatch(change.oldSignatures, arguments) == "" {
			if mismatch := explainMismatch(change.newSignatures, arguments); mismatch != "" {
				callers = append(callers, BrokenCaller{o.file.Path, line, formatSignatureMessage(change, mismatch)})
			}
		}
	}
	return callers
}

// shadowedGlobalNames are the built-in names that compatibility code often defines, and that stay valid when it is deleted.
const shadowedGlobalNames = `all any ascii breakpoint bytes callable chr enumerate filter format input iter map next open print range reversed sorted str sum zip
	FileNotFoundError ModuleNotFoundError PermissionError TimeoutError ExceptionGroup
	AbortController Buffer Error Map Promise Request Response Set Symbol TextDecoder TextEncoder URL WeakMap atob btoa crypto fetch global globalThis
	performance process queueMicrotask setImmediate structuredClone Awaited Omit Partial Pick Record NoInfer`

// mayHaveOtherDefinition reports whether the references to the target could be valid through another definition of its name.
func (s *callerSearch) mayHaveOtherDefinition(t *treeRenamer, change InterfaceChange) bool {
	target, isModuleMember := t.target, t.target.owner == nil && s.language.findModule != nil
	for _, o := range t.occurrences {
		isCompeting := slices.Contains(t.declarations, o) && (!isModuleMember || o.file == target.file)
		switch {
		case o == target || s.getNewLine(o) == 0:
		case !change.IsDeleted: // overloads and prototypes are the same function
			if isCompeting && target.owner != nil && o.owner.node != target.owner.node {
				return true
			}
		case isCompeting, o.file == target.file && (o.role == roleImport || o.role == roleUnknown):
			return true
		}
	}
	switch source, exists := s.newSources[change.Path]; {
	case !change.IsDeleted:
		return false
	case strings.Contains(source, "__getattr__") || strings.Contains(source, "globals()") || strings.Contains(source, "setattr("):
		return true
	case target.owner != nil:
		return len(target.owner.bases) > 0 || containsWord(s.language.standardMembers, t.Name)
	case !isModuleMember:
		return s.language == &rustRenameLanguage && (!exists || strings.Contains(source, "::*;"))
	}
	key := getModuleKey(change.Path)
	return containsWord(shadowedGlobalNames, t.Name) || s.language.listWildcardImports(target.file) != nil ||
		len(t.pathsByModule[key])+len(t.pathsByModule[path.Join(key, "index")]) > 1
}

// isFailureHandled reports whether Python code around o expects the error that a broken reference raises.
func isFailureHandled(o *occurrence) bool {
	for node := o.node; node != nil && o.file.Language == "Python"; node = node.Parent {
		handler := node.FindChild("except_clause", "with_clause").GetText()
		if slices.ContainsFunc([]string{"ImportError", "AttributeError", "NameError", "TypeError"}, func(name string) bool { return containsWord(handler, name) }) {
			return true
		}
	}
	return false
}

func formatDeletionMessage(change InterfaceChange) string {
	return fmt.Sprintf("%s is used here, but the change deletes it from %s", change.Symbol, change.Path)
}

func formatSignatureMessage(change InterfaceChange, mismatch string) string {
	return fmt.Sprintf("the signature of %s in %s changed: %s", change.Symbol, change.Path, mismatch)
}
