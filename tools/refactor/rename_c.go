package refactor

import (
	"slices"
	"strings"

	"miniclaude/tools/syntax"
)

func classifyCNode(f *renameFile, node *syntax.Node, name string) []*occurrence {
	o := f.newOccurrence(node, name)
	if node.Kind == "preproc_arg" {
		return classifyCMacroBody(f, node, name)
	}
	if !strings.HasSuffix(node.Kind, "identifier") || node.Kind == "statement_identifier" || node.Parent.Kind == "preproc_params" {
		return nil
	}
	declarator := node
	for strings.HasSuffix(declarator.Parent.Kind, "_declarator") && (declarator.Parent.GetField("declarator") == nil || isField(declarator, "declarator", declarator.Parent.Kind)) {
		declarator = declarator.Parent
	}
	declaration := declarator.Parent
	isDeclared := !isField(declarator, "type", declaration.Kind) && declaration.HasKind("declaration", "function_definition", "type_definition", "parameter_declaration", "field_declaration")
	switch {
	case node.Kind == "field_identifier" && isDeclared:
		o.role, o.owner = roleDeclaration, findEnclosingType(node)
	case node.Kind == "field_identifier":
		o.role, o.receiver = roleAccess, node.Parent.GetField("argument")
	case isDeclared && declaration.Kind == "parameter_declaration":
		o.bindIn(getSpanOf(findAncestor(declaration, "function_definition", "declaration", "type_definition", "field_declaration")))
		o.scope.Start = node.Start
	case isDeclared, isField(node, "name", "enumerator", "preproc_def", "preproc_function_def"),
		isField(node, "name", "struct_specifier", "union_specifier", "enum_specifier") && node.Parent.GetField("body") != nil:
		o.bindIn(f.getSpan())
		isExternal := node.Parent.Kind == "function_declarator" || declaration.FindChild("storage_class_specifier").GetText() == "extern" || strings.HasPrefix(declaration.Kind, "preproc")
		if block := findAncestor(declaration, "compound_statement", "for_statement"); block != nil && !isExternal {
			o.scope = syntax.Span{Start: node.Start, End: block.End}
		}
	}
	return []*occurrence{o}
}

// classifyCMacroBody returns the words of a macro's unparsed body, other than its parameters and strings.
func classifyCMacroBody(f *renameFile, body *syntax.Node, name string) (occurrences []*occurrence) {
	if containsWord(body.Parent.GetField("parameters").GetText(), name) {
		return nil
	}
	for offset := range iterateWordOffsets(body.GetText(), name) {
		o, before := f.newOccurrence(body, name), body.GetText()[:offset]
		switch o.offset = body.Start + offset; {
		case strings.Count(before, `"`)%2 == 1:
			continue
		case hasListedSuffix(strings.TrimSpace(before), ". ->"):
			o.role = roleAccess
		case strings.Contains(body.GetText(), "##"):
			o.role = roleUnknown
		}
		occurrences = append(occurrences, o)
	}
	return occurrences
}

// isCFileLocal reports whether the source file of o declares its name as static, or as a type, constant or macro.
func isCFileLocal(o *occurrence) bool {
	return strings.HasSuffix(o.file.Path, ".c") && slices.ContainsFunc(o.file.listOccurrences(o.name), func(other *occurrence) bool {
		if other.role != roleDeclaration || !other.isModuleLevel() {
			return false
		}
		declaration := findAncestor(other.node, "declaration", "function_definition")
		return other.node.Kind != "identifier" || declaration == nil || containsWord(o.file.Source[declaration.Start:other.offset], "static")
	})
}

// resolveCGlobal is resolveGlobal for C. A name is global unless the file has its own.
func resolveCGlobal(t *treeRenamer, o *occurrence) resolution {
	switch {
	case o.role == roleAccess:
		return resolutionOther
	case o.file == t.target.file:
		return resolutionTarget
	case isCFileLocal(o):
		return resolutionOther
	case !isCFileLocal(t.target):
		return resolutionTarget
	}
	// Without a global declaration, the file includes the target's, or the name is a library's.
	return selectResolution(!slices.ContainsFunc(t.declarations, func(other *occurrence) bool { return !isCFileLocal(other) }), resolutionUnknown)
}
