package refactor

import (
	"strings"

	"miniclaude/tools/syntax"
)

func classifyJavaNode(f *renameFile, node *syntax.Node, name string) []*occurrence {
	o, parent := f.newOccurrence(node, name), node.Parent
	isQualified := parent.HasKind("scoped_identifier", "scoped_type_identifier", "field_access", "method_reference") && parent.Start != node.Start
	switch {
	case strings.HasSuffix(node.Kind, "string_fragment"):
		return classifyString(f, node, name)
	case !strings.HasSuffix(node.Kind, "identifier") || parent.HasKind("labeled_statement", "break_statement", "continue_statement") || findAncestor(node, "package_declaration") != nil:
		return nil
	case findAncestor(node, "import_declaration") != nil:
		o.role, o.importedName, o.specifier = roleImport, name, parent.GetField("scope").GetText()
		if statement := findAncestor(node, "import_declaration"); !isQualified {
			return nil
		} else if statement.FindChild("static") == nil || parent.Parent != statement || statement.FindChild("asterisk") != nil {
			o.namespace = namespaceType
		}
	case isQualified:
		o.role, o.receiver = roleAccess, parent.GetFirstNamedChild()
		o.specifier, o.namespace = o.receiver.GetText(), map[string]string{"method_reference": namespaceMethod, "field_access": namespaceField}[parent.Kind]
		if isJavaClassName(name) || o.namespace == "" {
			o.namespace = namespaceType
		}
	case isField(node, "name", "method_invocation"):
		if o.namespace, o.receiver = namespaceMethod, parent.GetField("object"); o.receiver != nil {
			o.role = roleAccess
		}
	case isField(node, "key", "element_value_pair"):
		o.role, o.namespace = roleAccess, namespaceMethod
	case isField(node, "name", "method_declaration", "annotation_type_element_declaration"):
		o.role, o.namespace, o.owner = roleDeclaration, namespaceMethod, findEnclosingType(node)
	case isField(node, "name", typeKinds...):
		o.role, o.namespace, o.isExported, o.scope = roleDeclaration, namespaceType, true, parent.Parent.Span
		if outer := findAncestor(parent, typeKinds...); outer == nil {
			o.scope = f.getSpan()
		} else if parent.Parent.Kind != "block" {
			o.scope = outer.Span
		}
	case parent.Kind == "type_parameter":
		o.bindIn(parent.Parent.Parent.Span)
		o.namespace = namespaceType
	case node.Kind == "type_identifier", isField(node, "name", "constructor_declaration", "compact_constructor_declaration", "annotation", "marker_annotation"):
		o.namespace = namespaceType
	default:
		bindJavaVariable(o)
	}
	return []*occurrence{o}
}

// bindJavaVariable makes o a declaration if it is the name of a field, a parameter or a local variable.
func bindJavaVariable(o *occurrence) {
	node, parent := o.node, o.node.Parent
	if !isJavaClassName(o.name) {
		o.namespace = namespaceField
	}
	isDeclarator := isField(node, "name", "variable_declarator")
	switch {
	case isDeclarator && parent.Parent.HasKind("field_declaration", "constant_declaration"), isField(node, "name", "enum_constant"):
		o.owner, o.namespace = findEnclosingType(parent), namespaceField
		o.bindIn(o.owner.node.Span)
	case isField(node, "name", "formal_parameter") && parent.Parent.Parent.HasKind("record_declaration"): // a field and its accessor
		o.owner, o.namespace = describeType(parent.Parent.Parent), ""
		o.bindIn(o.owner.node.Span)
	case isDeclarator && parent.Parent.Kind == "local_variable_declaration":
		o.bindIn(syntax.Span{Start: node.Start, End: findAncestor(parent, "block", "constructor_body", "for_statement", "switch_block", "program").End})
	case isField(node, "name", "enhanced_for_statement"):
		o.bindIn(getSpanOf(parent.GetField("body")))
	case isDeclarator, isField(node, "name", "formal_parameter", "catch_formal_parameter", "resource"), isField(node, "parameters", "lambda_expression"), parent.Kind == "inferred_parameters":
		o.bindIn(getSpanOf(findAncestor(node, "method_declaration", "constructor_declaration", "lambda_expression", "catch_clause", "try_with_resources_statement")))
	case isField(node, "name", "instanceof_expression"), parent.HasKind("type_pattern", "record_pattern_component"):
		o.bindIn(syntax.Span{Start: node.Start, End: getSpanOf(findAncestor(node, "block", "constructor_body", "class_body")).End})
	}
}

// resolveJavaImplicitMember decides a member without a receiver: one of an enclosing class, or a static import.
func (t *treeRenamer) resolveJavaImplicitMember(o *occurrence) resolution {
	if o.role == roleImport {
		return selectResolution(t.hasFamilyMember(t.listDeclaringAncestors(getTypeName(o.specifier))), resolutionTarget)
	}
	if o.node.Parent.Kind == "switch_label" && t.target.node.Parent.Kind == "enum_constant" {
		selector := findAncestor(o.node, "switch_expression").GetField("condition")
		if declaring := t.listDeclaringAncestors(t.inferTypeName(o.file, selector)); declaring != nil {
			return selectResolution(t.hasFamilyMember(declaring), resolutionTarget)
		}
		return resolutionUnknown
	}
	mayBeInherited := false // from a library, by an inner class
	for enclosing := findEnclosingType(o.node); enclosing != nil; enclosing = findEnclosingType(enclosing.node) {
		if declaring := t.listDeclaringAncestors(enclosing.listSelfAndBases()...); declaring != nil {
			if mayBeInherited && t.hasFamilyMember(declaring) {
				return resolutionUnknown
			}
			return selectResolution(t.hasFamilyMember(declaring), resolutionTarget)
		}
		enclosing.file = o.file
		mayBeInherited = mayBeInherited || t.findLibraryBase(enclosing) != ""
	}
	if imports := filterOccurrences(o.file.listOccurrences(o.name), func(other *occurrence) bool { return other.role == roleImport }); imports != nil {
		return t.combineResolutions(imports)
	}
	return selectResolution(containsWord(o.file.Source, t.target.owner.name+".*"), resolutionTarget)
}

// isJavaServiceFile reports whether filePath is a list of classes for ServiceLoader, which is named after their interface.
func isJavaServiceFile(filePath string) bool { return strings.Contains(filePath, "META-INF/services/") }

func getJavaPackage(f *renameFile) string {
	return f.GetRootNode().FindChild("package_declaration").FindChild("identifier", "scoped_identifier").GetText()
}

// resolveJavaType is resolveGlobal for Java, where only types are global.
func resolveJavaType(t *treeRenamer, o *occurrence) resolution {
	container := getJavaPackage(t.target.file)
	outer := findEnclosingType(t.target.node.Parent)
	if outer != nil {
		container = outer.name
	}
	switch {
	case o.role == roleDeclaration:
		return resolutionOther
	case o.role != roleReference && outer != nil:
		return selectResolution(t.listAncestors(getTypeName(o.specifier))[container], resolutionTarget)
	case o.role != roleReference:
		return selectResolution(o.specifier == container, resolutionTarget)
	}
	if imports := filterOccurrences(o.file.listOccurrences(o.name), func(other *occurrence) bool { return other.role == roleImport }); imports != nil {
		return t.combineResolutions(imports)
	}
	for enclosing := findEnclosingType(o.node); outer != nil && enclosing != nil; enclosing = findEnclosingType(enclosing.node) {
		if t.listAncestors(enclosing.listSelfAndBases()...)[container] { // an inherited member type
			return resolutionTarget
		}
	}
	return selectResolution(outer == nil && getJavaPackage(o.file) == container || strings.Contains(o.file.Source, container+".*;"), resolutionTarget)
}
