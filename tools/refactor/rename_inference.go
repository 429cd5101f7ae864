package refactor

import (
	"cmp"
	"slices"
	"strings"

	"miniclaude/lazyregexp"
	"miniclaude/tools/syntax"
)

// maxInferenceDepth bounds a chain of initializers and member accesses, which may be cyclic.
const maxInferenceDepth = 24

func isSelfReference(receiver *syntax.Node) bool {
	return slices.Contains([]string{"self", "Self", "this", "cls", "super", "super()"}, receiver.GetText())
}

// findSelfType returns the type that a self reference at node has, or nil. A JavaScript function that is not a method binds its own this.
func findSelfType(node *syntax.Node) *typeDeclaration {
	if findAncestor(node, "function_expression", "function_declaration", "generator_function", "object", "class_body").HasKind("function_expression", "function_declaration", "generator_function") ||
		node.GetText() == "this" && findAncestor(node, "method_definition", "class_body").HasKind("method_definition") && findAncestor(node, "method_definition").Parent.HasKind("object") {
		return nil
	}
	return findEnclosingType(node)
}

// inferTypeName returns the name of the type that expression names, constructs or is declared with; externalType; or "".
func (t *treeRenamer) inferTypeName(f *renameFile, expression *syntax.Node) string {
	if expression == nil || t.inferenceDepth == maxInferenceDepth {
		return ""
	}
	name, isInferred := t.inferredTypes[expression]
	if !isInferred {
		t.inferredTypes[expression] = "" // ends a cycle
		t.inferenceDepth++
		name = t.computeTypeName(f, expression)
		t.inferenceDepth--
		t.inferredTypes[expression] = name
	}
	return name
}

func (t *treeRenamer) computeTypeName(f *renameFile, expression *syntax.Node) string {
	switch {
	case isSelfReference(expression):
		if enclosing := findSelfType(expression); enclosing != nil {
			return enclosing.name
		}
		return ""
	case expression.HasKind("string", "template_string", "string_literal", "list", "dictionary", "array", "regex"):
		return externalType
	case expression.HasKind("parenthesized_expression", "non_null_expression"):
		return t.inferTypeName(f, expression.GetFirstNamedChild())
	case expression.HasKind("reference_expression"):
		return t.inferTypeName(f, expression.GetField("value"))
	case expression.HasKind("new_expression", "object_creation_expression", "cast_expression", "struct_expression"):
		return t.resolveTypeName(f, cmp.Or(expression.GetField("constructor"), expression.GetField("type"), expression.GetField("name")))
	case expression.HasKind("method_invocation"):
		return t.inferMemberType(f, expression.GetField("object"), expression.GetField("name"), true)
	case expression.HasKind("call_expression"):
		return t.inferNamedType(f, expression.GetField("function"), true)
	case expression.HasKind("call"): // in Python, it may construct a class
		callee := expression.GetField("function")
		return cmp.Or(t.resolveTypeName(f, callee), t.inferNamedType(f, callee, true))
	}
	return t.inferNamedType(f, expression, false)
}

// inferNamedType returns the type of a name or a member access, or if isCall is true of its result.
func (t *treeRenamer) inferNamedType(f *renameFile, expression *syntax.Node, isCall bool) (name string) {
	switch {
	case expression.HasKind("attribute", "member_expression", "field_access", "field_expression", "scoped_identifier"):
		parts := expression.GetNamedChildren()
		name = t.inferMemberType(f, parts[0], parts[len(parts)-1], isCall)
	case expression.HasKind("identifier"):
		bindings := f.findBindings(expression.GetText(), expression)
		if len(bindings) > 0 && bindings[0].role == roleDeclaration && !bindings[0].node.Parent.HasKind(typeKinds...) {
			return t.inferCommonType(bindings, isCall)
		}
		if bindings == nil && t.language == &javaRenameLanguage {
			name = t.inferMemberType(f, nil, expression, false)
		}
	}
	if name != "" || isCall || !isCapitalized(getTypeName(expression.GetText())) {
		return name
	}
	return t.resolveTypeName(f, expression)
}

// inferMemberType returns the declared type of the member of receiver. A nil receiver is Java's implicit one.
func (t *treeRenamer) inferMemberType(f *renameFile, receiver, member *syntax.Node, isCall bool) string {
	ownerName := t.inferTypeName(f, receiver)
	if enclosing := findEnclosingType(member); receiver == nil && enclosing != nil {
		ownerName = enclosing.name
	}
	if ownerName == externalType {
		return ""
	}
	var declarations []*occurrence
	for name := range t.listAncestors(ownerName) {
		for _, d := range t.listTypes(name) {
			declarations = append(declarations, filterOccurrences(d.file.listOccurrences(member.GetText()), func(o *occurrence) bool {
				return o.owner != nil && o.owner.node.Span == d.node.Span && (o.namespace == "" || (o.namespace == namespaceMethod) == isCall)
			})...)
		}
	}
	return t.inferCommonType(declarations, isCall)
}

// inferCommonType returns the type that all of declarations give to a name, or "".
func (t *treeRenamer) inferCommonType(declarations []*occurrence, isCall bool) (common string) {
	for index, o := range declarations {
		if name := t.inferDeclaredType(o, isCall); index == 0 {
			common = name
		} else if name != common {
			return ""
		}
	}
	return common
}

// inferDeclaredType returns the type of the variable or field that o declares, or if isCall is true the result type of the function.
func (t *treeRenamer) inferDeclaredType(o *occurrence, isCall bool) string {
	name := o.node
	if name.Parent.HasKind("attribute", "member_expression") { // self.name = value
		name = name.Parent
	}
	declaration := name.Parent
	isFunction := declaration.Kind == "function_declarator" || isField(name, "name", declaration.Kind) && isFunctionName(name)
	for strings.HasSuffix(declaration.Kind, "_declarator") && t.language != &scriptRenameLanguage {
		declaration = declaration.Parent
	}
	if isFunction != isCall || declaration.FindChild("async") != nil || strings.HasSuffix(declaration.Kind, "_pattern") {
		return ""
	}
	if annotation := cmp.Or(declaration.GetField("return_type"), declaration.GetField("type")); annotation != nil && annotation.GetText() != "var" {
		if getTypeName(annotation.GetText()) == "Self" && o.owner != nil {
			return o.owner.name
		}
		return t.resolveTypeName(o.file, annotation)
	}
	// A JavaScript variable has one declaration, but any number of assignments.
	if t.language == &scriptRenameLanguage && slices.ContainsFunc(o.file.listOccurrences(o.name), func(other *occurrence) bool {
		return isField(other.node, "left", "assignment_expression", "augmented_assignment_expression") && o.scope.Contains(other.offset)
	}) {
		return ""
	}
	return t.inferTypeName(o.file, getInitializer(name))
}

var nullTypePattern = lazyregexp.Compile(`\| *(None|null|undefined)\b`)

// resolveTypeName returns the name of the repository's type that node names, externalType, or "" if it is not certainly either.
func (t *treeRenamer) resolveTypeName(f *renameFile, node *syntax.Node) string {
	text := nullTypePattern().ReplaceAllString(node.GetText(), "")
	name := getTypeName(text)
	switch {
	case name == "" || strings.Contains(text, "(") || strings.HasSuffix(text, "]") && t.language != &pythonRenameLanguage:
		return ""
	case name == "Self" && findEnclosingType(node) != nil:
		return findEnclosingType(node).name
	case slices.ContainsFunc(f.findBindings(name, node), func(o *occurrence) bool { return strings.HasPrefix(o.node.Parent.Kind, "type_parameter") }):
		return ""
	case len(t.listTypes(name)) > 0 && !t.isLibraryType(f, node, name):
		return name
	case containsWord("String Vec bytes dict list set str string", name) && isCapitalized(name) == (t.language.findModule == nil):
		return externalType
	case t.language == &javaRenameLanguage && isJavaClassName(name):
		return externalType
	case t.language.findModule != nil && isCapitalized(name) && !containsWord("Annotated Any ClassVar Final Optional Self Type Union", name) &&
		!strings.ContainsAny(text, "<[") && t.findBoundModule(f.findBindings(name, node), 0) == externalModule: // a generic type may be a proxy of its argument
		return externalType
	}
	return ""
}

// isJavaClassName reports whether a Java name is a class, and not a constant or a type variable.
func isJavaClassName(name string) bool {
	return isCapitalized(name) && strings.ToUpper(name) != name && !strings.HasSuffix(name, "T")
}
