package refactor

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"miniclaude/lazyregexp"
	"miniclaude/tools/syntax"
)

// The values of occurrence.namespace.
const (
	namespaceMethod = "method"
	namespaceField  = "field"
	namespaceType   = "type"
	namespaceMacro  = "macro"
)

// externalType is the inferred name of a type that the repository does not declare.
const externalType = "\x00external"

// typeDeclaration is a class, an interface, a struct, a Rust impl block or a JavaScript object.
type typeDeclaration struct {
	name  string // "" for an object literal that nothing names
	bases []string
	node  *syntax.Node
	// baseClauses are the nodes that name bases.
	baseClauses []*syntax.Node
	file        *renameFile // set by listTypesMentioning and listOccurrences
}

var typeKinds = []string{"class_definition", "class_declaration", "class", "abstract_class_declaration", "interface_declaration", "type_alias_declaration",
	"enum_declaration", "record_declaration", "annotation_type_declaration", "impl_item", "trait_item", "struct_item", "enum_item", "union_item", "struct_specifier", "union_specifier"}

// findEnclosingType returns the innermost type whose body has node, or nil.
func findEnclosingType(node *syntax.Node) *typeDeclaration {
	for ; node.Parent != nil; node = node.Parent {
		parent := node.Parent
		if node.Kind == "class_body" && parent.HasKind("object_creation_expression") { // Java's anonymous class
			return (&typeDeclaration{name: fmt.Sprintf("anonymous %p", parent), node: parent}).addBases(parent.GetField("type"))
		}
		if node.Kind == "class_body" && parent.HasKind("enum_constant") { // the constant's body is part of its enum
			return findEnclosingType(parent)
		}
		if isField(node, "body", typeKinds...) || isField(node, "value", "type_alias_declaration") {
			return describeType(parent)
		}
	}
	return nil
}

func describeType(node *syntax.Node) *typeDeclaration {
	declaration := &typeDeclaration{name: node.GetField("name").GetText(), node: node}
	if node.Kind == "impl_item" {
		declaration.addBases(node.GetField("trait")).name = getTypeName(node.GetField("type").GetText())
	} else if declaration.name == "" { // a class expression, or C's typedef of an anonymous struct
		declaration.name = node.Parent.GetField("name").GetText() + node.Parent.GetField("declarator").GetText()
	}
	for _, child := range node.GetChildren() {
		if child.HasKind("argument_list", "class_heritage", "extends_type_clause", "superclass", "super_interfaces", "extends_interfaces") {
			declaration.addBases(child)
		}
	}
	return declaration
}

// addBases adds the types that clause names, if it is not nil, and returns d.
func (d *typeDeclaration) addBases(clause *syntax.Node) *typeDeclaration {
	if clause != nil {
		d.bases, d.baseClauses = append(d.bases, listTypeNamesIn(clause.GetText())...), append(d.baseClauses, clause)
	}
	return d
}

var (
	typeArgumentsPattern = lazyregexp.Compile(`<[^<>]*>|\[[^\[\]]*\]`)
	typeNoisePattern     = lazyregexp.Compile(`\w+ *= *[\w.]+|[\w$]+(\.|::)|&'\w+|\b(const|dyn|extends|impl|implements|mut|struct)\b`)
)

// listTypeNamesIn returns the names in a type or a list of types, without qualifiers, type arguments and keywords.
func listTypeNamesIn(text string) []string {
	for previous := ""; text != previous; {
		previous, text = text, typeArgumentsPattern().ReplaceAllString(text, "")
	}
	return strings.FieldsFunc(typeNoisePattern().ReplaceAllString(text, " "), func(r rune) bool { return !isIdentifierRune(r) })
}

// getTypeName returns the name of a type, or "" if text has none or several.
func getTypeName(text string) string {
	if names := listTypeNamesIn(text); len(names) == 1 {
		return names[0]
	}
	return ""
}

// listTypes returns the repository's declarations of the type name.
func (t *treeRenamer) listTypes(name string) []*typeDeclaration {
	found, isListed := t.typesByName[name]
	if isListed {
		return found
	}
	header := regexp.MustCompile(`\b(class|interface|enum|record|struct|union|trait|type|impl\b.*) +` + regexp.QuoteMeta(name) + `\b`)
	for _, filePath := range t.listPathsWithWord(name, t.language.sourceSuffixes) {
		if header.MatchString(t.Sources[filePath]) { // only to avoid parsing the other files
			found = append(found, slices.DeleteFunc(t.listTypesMentioning(filePath, name), func(d *typeDeclaration) bool { return d.name != name })...)
		}
	}
	t.typesByName[name] = found
	return found
}

// listTypesMentioning returns the types of a file whose text has word.
func (t *treeRenamer) listTypesMentioning(filePath, word string) (found []*typeDeclaration) {
	t.parseFile(filePath).GetRootNode().VisitDescendants(func(node *syntax.Node) bool {
		if !strings.Contains(node.GetText(), word) {
			return false
		}
		if node.HasKind(typeKinds...) && (node.GetField("body") != nil || node.Kind == "type_alias_declaration") {
			declaration := describeType(node)
			declaration.file = t.parseFile(filePath)
			found = append(found, declaration)
		}
		return true
	})
	return found
}

// listAncestors returns the set of names and of all their base types.
func (t *treeRenamer) listAncestors(names ...string) map[string]bool {
	ancestors := map[string]bool{}
	for pending := slices.Clone(names); len(pending) > 0; pending = pending[1:] {
		if name := pending[0]; !ancestors[name] && name != "" {
			ancestors[name] = true
			for _, declaration := range t.listTypes(name) {
				pending = append(pending, declaration.bases...)
			}
		}
	}
	return ancestors
}

// listDeclaringAncestors returns the types that declare the member among names and their bases.
func (t *treeRenamer) listDeclaringAncestors(names ...string) (declaring []string) {
	ancestors := t.listAncestors(names...)
	for _, o := range t.declarations {
		if ancestors[o.owner.name] {
			declaring = append(declaring, o.owner.name)
		}
	}
	return declaring
}

func (d *typeDeclaration) listSelfAndBases() []string { return append([]string{d.name}, d.bases...) }

// findFamily finds the types whose member overrides the target, is overridden by it, or is inherited together
// with it. It rejects a member that a type outside the repository may declare or serialize.
func (t *treeRenamer) findFamily() error {
	t.family = map[string]bool{t.target.owner.name: true}
	var heirs []*typeDeclaration
	for _, o := range t.declarations {
		heirs = append(heirs, o.owner)
	}
	for _, filePath := range t.listPathsWithWord(t.target.owner.name, t.language.sourceSuffixes) { // a subclass may join other types to the target's
		heirs = append(heirs, t.listTypesMentioning(filePath, t.target.owner.name)...)
	}
	for size := 0; size < len(t.family); {
		size = len(t.family)
		for _, heir := range heirs {
			if declaring := t.listDeclaringAncestors(heir.listSelfAndBases()...); t.hasFamilyMember(declaring) {
				for _, name := range declaring {
					t.family[name] = true
				}
			}
		}
	}
	for _, o := range t.declarations {
		if t.family[o.owner.name] {
			if err := t.checkInternalMember(o, heirs); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *treeRenamer) hasFamilyMember(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return t.family[name] })
}

// resolveMember decides an occurrence that is not lexically bound, when the target is a member.
func (t *treeRenamer) resolveMember(o *occurrence) resolution {
	switch {
	case o.owner != nil:
		return t.resolveMemberDeclaration(o)
	case t.language == &javaRenameLanguage && (o.role == roleReference || o.role == roleImport):
		return t.resolveJavaImplicitMember(o)
	case t.language == &rustRenameLanguage && (o.role == roleReference || o.role == roleImport): // an imported enum variant
		return selectResolution(isCapitalized(t.Name) && (o.role == roleReference || isCapitalized(getTypeName(o.specifier))), resolutionUnknown)
	case o.role != roleAccess:
		return resolutionOther
	}
	if module := t.findReceiverModule(o); module != "" && module != unknownModule {
		if exports, _ := t.listExports(module, t.Name, map[string]bool{}); module == externalModule || t.language == &pythonRenameLanguage || exports != nil {
			return resolutionOther
		}
	}
	typeName := t.inferTypeName(o.file, o.receiver)
	if typeName == externalType { // a Rust trait may be implemented for any type
		return selectResolution(slices.ContainsFunc(t.declarations, func(other *occurrence) bool { return other.owner.node.Kind == "trait_item" }), resolutionUnknown)
	}
	names := []string{typeName}
	if isSelfReference(o.receiver) {
		if enclosing := findSelfType(o.receiver); enclosing != nil {
			names = enclosing.listSelfAndBases()
		}
	}
	if declaring := t.listDeclaringAncestors(names...); declaring != nil {
		return selectResolution(t.hasFamilyMember(declaring), resolutionTarget)
	}
	return t.resolveUntypedAccess()
}

func (t *treeRenamer) resolveMemberDeclaration(o *occurrence) resolution {
	if !t.family[o.owner.name] { // structural typing relates types without naming them
		return selectResolution(t.language == &scriptRenameLanguage && (!strings.Contains(o.owner.node.Kind, "class") || !strings.Contains(t.target.owner.node.Kind, "class")), resolutionUnknown)
	}
	// Types are identified by name, so two of one name are indistinguishable.
	hasNamesake := slices.ContainsFunc(t.declarations, func(other *occurrence) bool {
		isSameType := other.file == o.file && (other.owner.node == o.owner.node || !strings.Contains(o.owner.node.Kind, "class"))
		return other.owner.name == o.owner.name && !isSameType && isTypeStub(other.file.Path) == isTypeStub(o.file.Path)
	})
	if hasNamesake || o.owner.name == "" {
		return resolutionUnknown
	}
	return resolutionTarget
}
