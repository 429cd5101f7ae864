package refactor

import (
	"path"
	"strings"

	"miniclaude/tools/syntax"
)

func classifyPythonNode(f *renameFile, node *syntax.Node, name string) []*occurrence {
	if node.Kind == "string_content" {
		return classifyPythonString(f, node, name)
	}
	if node.Kind != "identifier" {
		return nil
	}
	o, parent := f.newOccurrence(node, name), node.Parent
	if statement := findAncestor(node, "import_statement", "import_from_statement", "future_import_statement"); statement != nil {
		return classifyPythonImport(o, statement)
	}
	pattern := node
	if isField(node, "attribute", "attribute") {
		pattern = parent
	}
	for pattern.Parent.HasKind("pattern_list", "tuple_pattern", "list_pattern", "list_splat_pattern", "dictionary_splat_pattern") ||
		pattern.Parent.HasKind("tuple", "list") && findAncestor(pattern, "as_pattern_target") != nil {
		pattern = pattern.Parent
	}
	isAssigned := isField(pattern, "left", "assignment", "for_statement") || pattern.Parent.HasKind("as_pattern_target")
	switch {
	case isField(node, "attribute", "attribute"):
		o.role, o.receiver = roleAccess, parent.GetField("object")
		if owner := findEnclosingType(node); isAssigned && isSelfReference(o.receiver) && owner != nil {
			o.role, o.owner = roleDeclaration, owner
		}
	case isField(node, "name", "keyword_argument"), parent.Kind == "keyword_pattern" && parent.Start == node.Start:
		o.role = roleKeyword
		if strings.HasSuffix(parent.Parent.Parent.GetField("function").GetText(), "patch.multiple") {
			o.role = roleUnknown
		}
	case parent.Kind == "dotted_name" && parent.Start != node.Start: // in a case pattern
		o.role, o.receiver = roleAccess, parent.GetChildren()[0]
	case pattern.Parent.HasKind("parameters", "lambda_parameters", "typed_parameter"), isField(node, "name", "default_parameter", "typed_default_parameter"):
		o.bindIn(getSpanOf(findAncestor(node, "function_definition", "lambda").GetField("body")))
	case isField(pattern, "left", "for_in_clause"):
		comprehension := pattern.Parent.Parent
		o.bindIn(comprehension.Span)
		o.excluded = getSpanOf(comprehension.FindChild("for_in_clause").GetField("right"))
	case parent.Kind == "global_statement", isAssigned, isField(node, "left", "augmented_assignment"),
		isField(node, "name", "function_definition", "class_definition", "named_expression"),
		parent.Span == node.Span && parent.Kind == "dotted_name" && parent.Parent.Kind == "case_pattern", parent.Kind == "splat_pattern":
		bindPythonName(o, roleDeclaration)
	}
	return []*occurrence{o}
}

// bindPythonName binds o in its function, class or module, as global and nonlocal statements direct.
func bindPythonName(o *occurrence, bindingRole role) {
	body := findPythonBody(o.node)
	body.VisitDescendants(func(node *syntax.Node) bool {
		if node.HasKind("global_statement", "nonlocal_statement") && containsWord(node.GetText(), o.name) {
			if body = nil; node.Kind == "nonlocal_statement" {
				bindingRole = roleReference
			}
		}
		return !node.HasKind("function_definition", "class_definition", "expression_statement") && (strings.Contains(node.GetText(), "global") || strings.Contains(node.GetText(), "nonlocal"))
	})
	switch o.role = bindingRole; {
	case bindingRole == roleReference:
	case body == nil:
		o.scope, o.isExported = o.file.getSpan(), true
	case body.Parent.Kind == "class_definition": // the name refers to an outer one until the statement has run
		o.scope, o.owner = body.Span, describeType(body.Parent)
		o.excluded = syntax.Span{Start: body.Start, End: o.node.Parent.End}
	default:
		o.scope = body.Span
	}
}

// findPythonBody returns the body of the innermost function, lambda or class that has node, or nil at module level.
func findPythonBody(node *syntax.Node) *syntax.Node {
	for node != nil && !isField(node, "body", "function_definition", "class_definition", "lambda") {
		node = node.Parent
	}
	return node
}

func classifyPythonImport(o *occurrence, statement *syntax.Node) []*occurrence {
	node, module := o.node, statement.GetField("module_name")
	aliased := findAncestor(node, "aliased_import")
	isAlias := isField(node, "alias", "aliased_import")
	o.role, o.specifier = roleImport, module.GetText()
	switch {
	case getSpanOf(module).Contains(node.Start) || statement.Kind == "future_import_statement":
		return nil
	case module == nil && isAlias:
		o.specifier = aliased.GetField("name").GetText()
	case module == nil && aliased == nil && node.Start == node.Parent.Start:
		o.specifier = o.name
	case module == nil:
		return nil
	case isAlias:
		o.importedName = aliased.GetField("name").GetText()
	default:
		o.importedName = o.name
	}
	if isAlias || aliased == nil {
		bindPythonName(o, roleImport)
	}
	return []*occurrence{o}
}

// classifyPythonString treats the names in __all__ and in quoted annotations as references.
func classifyPythonString(f *renameFile, content *syntax.Node, name string) (occurrences []*occurrence) {
	statement := findAncestor(content, "expression_statement")
	isExportList := content.GetText() == name && strings.HasPrefix(statement.GetText(), "__all__")
	annotation, subscript := findAncestor(content, "type"), findAncestor(content, "subscript", "generic_type")
	isAnnotation := annotation != nil && !strings.Contains(subscript.GetText(), "Literal[") && !strings.Contains(subscript.GetText(), "Annotated[")
	if call := findAncestor(content, "call"); content.Parent.Parent.Parent == call && content.Parent.Start == content.Parent.Parent.GetFirstNamedChild().Start {
		_, callee := splitQualifiedName(call.GetField("function").GetText())
		isAnnotation = callee == "cast"
	}
	if !isExportList && !isAnnotation {
		return classifyString(f, content, name)
	}
	for offset := range iterateWordOffsets(content.GetText(), name) {
		o := f.newOccurrence(content, name)
		if o.offset = content.Start + offset; f.Source[o.offset-1] == '.' {
			o.role = roleUnknown
		}
		occurrences = append(occurrences, o)
	}
	return occurrences
}

func isPythonDocstring(f *renameFile, node *syntax.Node) bool {
	return f.language == &pythonRenameLanguage && node.Kind == "string_content" && node.Parent.Parent.HasKind("expression_statement")
}

// findPythonModule resolves an absolute specifier from any directory that is not itself a package, preferring the one nearest to f.
func findPythonModule(t *treeRenamer, f *renameFile, specifier string) string {
	name := strings.TrimLeft(specifier, ".")
	suffix := strings.ReplaceAll(name, ".", "/")
	if level := len(specifier) - len(name); level > 0 {
		return path.Join(path.Dir(f.Path), strings.Repeat("../", level-1), suffix)
	}
	isRoot := func(directory string) bool {
		_, isPackage := t.Sources[path.Join(directory, "__init__.py")]
		return !isPackage || directory == "."
	}
	for directory := f.Path; directory != "."; {
		if directory = path.Dir(directory); isRoot(directory) && t.hasModule(path.Join(directory, suffix)) {
			return path.Join(directory, suffix)
		}
	}
	found := externalModule
	for module := range t.pathsByModule {
		if root, hasSuffix := strings.CutSuffix(module, "/"+suffix); hasSuffix && isRoot(root) {
			if found != externalModule {
				return unknownModule
			}
			found = module
		}
	}
	return found
}

func listPythonWildcardImports(f *renameFile) (specifiers []string) {
	f.GetRootNode().VisitDescendants(func(node *syntax.Node) bool {
		if node.Kind == "wildcard_import" {
			specifiers = append(specifiers, node.Parent.GetField("module_name").GetText())
		}
		return !node.HasKind("function_definition", "class_definition") && strings.Contains(node.GetText(), "*")
	})
	return specifiers
}
