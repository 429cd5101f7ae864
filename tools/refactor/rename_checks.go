package refactor

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

// configurationSuffixes are the unparsed files that mix prose with names from the code.
const configurationSuffixes = ".cfg .html .ini .j2 .jinja .properties .toml .xml .yaml .yml"

// findConflicts returns the uses of the new name that the renamed occurrences would collide with, capture or be captured by.
func (t *treeRenamer) findConflicts(renamed []*occurrence) (conflicts []location) {
	renamedByFile := map[*renameFile][]*occurrence{}
	for _, o := range renamed {
		renamedByFile[o.file] = append(renamedByFile[o.file], o)
	}
	for _, existing := range t.listAllOccurrences(t.NewName) {
		if t.sharesNamespace(existing) && (t.isGlobalConflict(existing) ||
			slices.ContainsFunc(renamedByFile[existing.file], func(o *occurrence) bool { return isLexicalConflict(o, existing) })) {
			conflicts = append(conflicts, existing.getLocation())
		}
	}
	if t.target.owner != nil && t.language == &javaRenameLanguage && containsWord("clone equals finalize getClass hashCode notify notifyAll toString wait", t.NewName) {
		conflicts = append(conflicts, t.target.getLocation())
	}
	return conflicts
}

// isLexicalConflict reports whether renaming o would change what it or existing, which has the new name, refers to.
func isLexicalConflict(o, existing *occurrence) bool {
	switch {
	case o.isExported && existing.isExported && o.scope.IsEmpty():
		return true
	case o.role != roleReference && o.scope.IsEmpty():
		return false
	case !existing.scope.IsEmpty():
		// A parameter is outside its scope, the body. An outer binding is only shadowed, which matters where it is referenced.
		isOuter := !o.scope.IsEmpty() && existing.scope != o.scope && existing.scope.Contains(o.scope.Start)
		return existing.scope == o.scope || !isOuter && slices.Contains(o.file.findBindings(existing.name, o.node), existing)
	case existing.role != roleReference:
		return false
	}
	scope := o.scope
	if scope.IsEmpty() && o.file.findBindings(o.name, o.node) == nil {
		scope = o.file.getSpan() // a wildcard import, a header or a base class binds it
	}
	bindings := existing.file.findBindings(existing.name, existing.node)
	return scope.Contains(existing.offset) && (bindings == nil || bindings[0].scope.Start <= scope.Start)
}

// isGlobalConflict reports whether existing, which has the new name, shares a type or a global namespace with the target.
func (t *treeRenamer) isGlobalConflict(existing *occurrence) bool {
	if t.target.owner != nil {
		ownerName := ""
		if existing.owner != nil {
			ownerName = existing.owner.name
		} else if existing.role == roleAccess {
			ownerName = t.inferTypeName(existing.file, existing.receiver)
		}
		for name := range t.family {
			if ownerName != "" && (t.listAncestors(name)[ownerName] || t.listAncestors(ownerName)[name]) {
				return true
			}
		}
		return false
	}
	isGlobal := t.language == &cRenameLanguage && !isCFileLocal(existing) || t.language == &javaRenameLanguage && path.Dir(existing.file.Path) == path.Dir(t.Path)
	return isGlobal && existing.role == roleDeclaration && existing.isModuleLevel() && !t.isTargetLocal()
}

// classifyString returns an occurrence if the content of a string is name, or a dotted path that has it.
func classifyString(f *renameFile, content *syntax.Node, name string) []*occurrence {
	o := f.newOccurrence(content, name)
	o.role = roleString
	if f.language != &javaRenameLanguage && strings.ContainsFunc(content.GetText(), func(r rune) bool { return !isIdentifierRune(r) && r != '.' && r != ':' }) {
		return nil
	}
	return []*occurrence{o}
}

// resolveString returns verdictUnknown if reflection or serialization may use a string to refer to the target.
func (t *treeRenamer) resolveString(o *occurrence) resolution {
	text, literal := o.node.GetText(), o.node.Parent
	callee := ""
	if call := findAncestor(literal, "call", "call_expression", "method_invocation"); call != nil && literal.Parent.Parent == call {
		callee = call.GetField("function").GetText() + call.GetField("name").GetText()
	}
	_, calleeName := splitQualifiedName(callee)
	switch {
	case t.isTargetLocal() || containsWord("context describe it suite test", calleeName) || literal.Parent.HasKind("import_statement", "export_statement") || callee == "require":
		return resolutionOther
	case t.language == &javaRenameLanguage:
		return selectResolution(text == o.name || t.target.namespace == namespaceField || t.target.owner == nil && strings.HasSuffix(text, "."+o.name), resolutionUnknown)
	case t.target.owner != nil:
		return resolutionUnknown
	}
	isReflective := containsWord("delattr getattr hasattr object patch setattr spyOn stub", calleeName) || literal.Parent.HasKind("subscript_expression")
	isPath := text != o.name && (strings.HasSuffix(text, "."+o.name) || strings.HasSuffix(text, ":"+o.name))
	return selectResolution(isReflective || isPath || t.language == &pythonRenameLanguage && (isCompoundName(o.name) || isCapitalized(o.name)), resolutionUnknown)
}

// findUnparsedUses records as unresolved the uses of the name that have no syntax node: in files
// that are too large or in a related language, and in names that the code builds from a prefix.
func (t *treeRenamer) findUnparsedUses() {
	if t.isTargetLocal() {
		return
	}
	for _, filePath := range t.listPathsWithWord(t.Name, t.language.sourceSuffixes+" "+t.language.unparsedSuffixes) {
		source := t.Sources[filePath]
		if hasListedSuffix(filePath, t.language.sourceSuffixes) && len(source) <= syntax.MaxFileSize {
			continue
		}
		for offset := range iterateWordOffsets(source, t.Name) {
			// In markup and configuration, a single word is prose unless it is qualified or called.
			if !hasListedSuffix(filePath, configurationSuffixes) || isCompoundName(t.Name) || hasListedSuffix(source[:offset], ": .") || strings.HasPrefix(source[offset+len(t.Name):], "(") {
				t.unresolved = append(t.unresolved, location{filePath, offset})
			}
		}
	}
	for _, filePath := range slices.Sorted(maps.Keys(t.Sources)) {
		if isJavaServiceFile(filePath) && t.target.owner == nil && containsWord(path.Base(filePath)+" "+t.Sources[filePath], t.Name) {
			t.unresolved = append(t.unresolved, location{filePath, 0})
		}
	}
	prefix := regexp.MustCompile(`^_*[a-z]+_?`).FindString(t.Name)
	if prefix == "" || prefix == t.Name || t.language.findModule == nil {
		return
	}
	computedName := regexp.MustCompile("[\"'`]" + prefix + `(["'] *\+|\$?\{|%s)`)
	for filePath := range t.edits {
		if match := computedName.FindStringIndex(t.Sources[filePath]); match != nil {
			t.unresolved = append(t.unresolved, location{filePath, match[0]})
		}
	}
}

// renameDocumentation renames the symbol in comments, docstrings and documentation tests, where its name
// is unambiguous. An ambiguous name in a documentation test, which must still run, is unresolved.
func (t *treeRenamer) renameDocumentation() {
	isUnique := !containsWord(t.language.standardMembers, t.Name) && (t.target.owner == nil || !t.isStandardMember()) && !slices.ContainsFunc(t.occurrences, func(o *occurrence) bool {
		return t.resolutions[o] == resolutionOther && (o.role == roleImport || o.role == roleAccess || o.owner != nil || o.isModuleLevel())
	})
	for _, filePath := range t.listPathsWithWord(t.Name, t.language.sourceSuffixes) {
		file, hasReferences := t.parseFile(filePath), t.edits[filePath] != nil
		file.visitLeaves(t.Name, func(node *syntax.Node) {
			if !node.IsComment() && !isPythonDocstring(file, node) || t.isTargetLocal() && (file != t.target.file || !t.target.scope.Contains(node.Start)) {
				return
			}
			for offset := range iterateWordOffsets(node.GetText(), t.Name) {
				at := location{filePath, node.Start + offset}
				if result := t.resolveMention(at, isUnique, hasReferences); result == resolutionTarget {
					t.addEdit(at, t.NewName)
				} else if result == resolutionUnknown {
					t.unresolved = append(t.unresolved, at)
				}
			}
		})
	}
}

// isTargetDocumentation reports whether at is in the target's docstring, or in the comments and attributes that precede it.
func (t *treeRenamer) isTargetDocumentation(at location) bool {
	declaration := t.target.node.Parent
	if at.path != t.Path || at.offset >= declaration.Start {
		return at.path == t.Path && declaration.Contains(at.offset)
	}
	return !slices.ContainsFunc(declaration.Parent.GetNamedChildren(), func(sibling *syntax.Node) bool {
		return sibling.Start > at.offset && sibling.Start < declaration.Start && !sibling.IsComment() && sibling.Kind != "attribute_item"
	}) && declaration.Parent.Contains(at.offset)
}

// resolveMention decides an occurrence of the name in documentation. hasReferences is true if the file's code refers to the target.
func (t *treeRenamer) resolveMention(at location, isUnique, hasReferences bool) resolution {
	source := t.Sources[at.path]
	before, after := source[textedit.FindLineStart(source, at.offset):at.offset], source[at.offset+len(t.Name):]
	isSelected := strings.HasSuffix(before, ".") || strings.HasSuffix(before, "::")
	isTest := t.language == &pythonRenameLanguage && (strings.Contains(before, ">>> ") || strings.HasPrefix(strings.TrimSpace(before), "...")) ||
		t.language == &rustRenameLanguage && strings.Count(source[:at.offset], "```")%2 == 1
	isQuoted := strings.Count(before, `"`)%2 == 1 || strings.Count(before, "'")%2 == 1 && t.language == &pythonRenameLanguage
	switch {
	case !isTest || t.isTargetLocal():
		isCode := isCompoundName(t.Name) || strings.HasPrefix(after, "(") || strings.HasPrefix(after, "`") || strings.HasSuffix(before, "{@link ") ||
			isCapitalized(t.Name) && strings.HasPrefix(after, "::")
		return selectResolution(isUnique && isCode, resolutionTarget)
	case isQuoted || t.target.owner != nil && !isSelected && t.target.namespace != namespaceField:
		return resolutionOther
	case t.language == &pythonRenameLanguage && t.target.owner == nil && !isSelected && hasReferences:
		return selectResolution(!strings.HasPrefix(after, "="), resolutionTarget) // not a keyword argument
	case t.language == &rustRenameLanguage && isRustPrivate(t.target):
		return resolutionOther
	case t.target.owner != nil:
		isQualified := hasListedSuffix(before, t.target.owner.name+". "+t.target.owner.name+"::")
		if isUnique && (isQualified || t.isTargetDocumentation(at)) {
			return resolutionTarget
		}
		return t.resolveUntypedAccess()
	case isUnique && (isCompoundName(t.Name) || !strings.HasSuffix(before, ".")):
		return resolutionTarget
	}
	return resolutionUnknown
}
