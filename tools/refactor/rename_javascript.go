package refactor

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"miniclaude/tools/syntax"
)

var scriptFunctionKinds = []string{"function_declaration", "function_expression", "generator_function", "generator_function_declaration", "arrow_function", "method_definition",
	"function_signature", "method_signature", "abstract_method_signature", "function_type", "constructor_type", "call_signature", "construct_signature"}

func classifyScriptNode(f *renameFile, node *syntax.Node, name string) []*occurrence {
	o, parent := f.newOccurrence(node, name), node.Parent
	switch {
	case node.Kind == "string_fragment":
		return classifyString(f, node, name)
	case !strings.Contains(node.Kind, "identifier") || node.Kind == "statement_identifier":
		return nil
	case parent.HasKind("import_specifier", "export_specifier", "namespace_import", "namespace_export", "import_clause", "import_require_clause"):
		classifyScriptImport(o)
	case node.Kind == "shorthand_property_identifier":
		if o.isExported = isExportsObject(parent); o.isExported {
			break
		}
		key := f.newOccurrence(node, name)
		key.role, key.owner, key.format, o.format = roleDeclaration, describeScriptObject(parent), "%[2]s: %[1]s", "%[1]s: %[2]s"
		return []*occurrence{o, key}
	case node.Kind == "shorthand_property_identifier_pattern":
		key := f.newOccurrence(node, name)
		key.role, key.receiver, key.format, o.format = roleAccess, getDestructuredValue(node), "%[2]s: %[1]s", "%[1]s: %[2]s"
		if bindScriptName(o); o.role == roleDeclaration {
			o.follows = key
		}
		return []*occurrence{o, key}
	case strings.HasSuffix(node.Kind, "property_identifier"):
		classifyScriptProperty(o)
	case isField(node, "name", "nested_type_identifier"):
		o.role, o.receiver = roleAccess, parent.GetField("module")
	case strings.HasPrefix(parent.Kind, "jsx_") && parent.Kind != "jsx_expression" && !isCapitalized(name):
		return nil // an HTML element
	default:
		bindScriptName(o)
	}
	return []*occurrence{o}
}

func classifyScriptImport(o *occurrence) {
	parent := o.node.Parent
	statement := findAncestor(o.node, "import_statement", "export_statement")
	source := statement.GetField("source")
	if parent.Kind == "import_require_clause" {
		source = parent.GetField("source")
	}
	o.role, o.specifier, o.importedName = roleImport, strings.Trim(source.GetText(), `"'`), parent.GetField("name").GetText()
	isVisibleName := parent.GetField("alias") == nil || isField(o.node, "alias", parent.Kind)
	switch {
	case statement.Kind == "import_statement" && isVisibleName:
		o.scope = o.file.getSpan()
	case statement.Kind == "export_statement":
		o.isExported = isVisibleName
		if source == nil && o.importedName == o.name {
			o.role = roleReference
		} else if source == nil {
			o.role = roleDeclaration // an alias
		}
	}
}

// bindScriptName makes o a declaration if it is the name of one, a parameter or part of a declared pattern.
func bindScriptName(o *occurrence) {
	pattern := o.node
	for pattern.Parent.HasKind("object_pattern", "array_pattern", "rest_pattern") || isField(pattern, "value", "pair_pattern") ||
		isField(pattern, "left", "assignment_pattern", "object_assignment_pattern") {
		pattern = pattern.Parent
	}
	declaration := pattern.Parent
	var scope *syntax.Node
	switch {
	case declaration.Kind == "formal_parameters", isField(pattern, "pattern", "required_parameter", "optional_parameter"), isField(pattern, "parameter", "arrow_function"):
		scope = findAncestor(pattern, scriptFunctionKinds...)
		if declaration.FindChild("accessibility_modifier", "readonly") != nil { // it also declares a field
			o.owner = findEnclosingType(pattern)
		}
	case isField(pattern, "parameter", "catch_clause"), isField(pattern, "name", "function_expression", "generator_function", "class"),
		isField(pattern, "left", "for_in_statement") && declaration.FindChild("let", "const") != nil:
		scope = declaration
	case isField(pattern, "name", "type_parameter"):
		scope = declaration.Parent.Parent
	case isField(pattern, "name", "mapped_type_clause"), declaration.Kind == "infer_type":
		scope = findAncestor(pattern, "object_type", "conditional_type")
	case isField(pattern, "name", "variable_declarator") && declaration.Parent.Kind == "variable_declaration",
		isField(pattern, "left", "for_in_statement") && declaration.FindChild("var") != nil:
		scope = findAncestor(pattern, append([]string{"program", "internal_module"}, scriptFunctionKinds...)...)
	case isField(pattern, "name", "variable_declarator", "function_declaration", "generator_function_declaration", "function_signature", "class_declaration",
		"abstract_class_declaration", "interface_declaration", "type_alias_declaration", "enum_declaration", "internal_module"):
		scope = findAncestor(declaration, "program", "statement_block", "for_statement", "switch_body")
	}
	if scope == nil {
		return
	}
	statement := findAncestor(pattern, "export_statement", "statement_block", "formal_parameters")
	isExported := statement.HasKind("export_statement") && statement.FindChild("default") == nil
	if o.bindIn(scope.Span); scope.Kind == "program" {
		o.scope, o.isExported = o.file.getSpan(), isExported
	} else if namespace := scope.Parent; isExported && scope.Kind == "statement_block" && namespace.HasKind("internal_module", "module") {
		o.owner = &typeDeclaration{name: namespace.GetField("name").GetText(), node: namespace}
	}
}

func classifyScriptProperty(o *occurrence) {
	node, parent := o.node, o.node.Parent
	switch o.role = roleDeclaration; {
	case parent.HasKind("member_expression", "nested_identifier"):
		classifyScriptAccess(o)
	case parent.Kind == "pair_pattern":
		o.role, o.receiver = roleAccess, getDestructuredValue(node)
	case parent.Parent.HasKind("object") && isExportsObject(parent.Parent):
		o.exportValue(parent.GetField("value"))
	case parent.Parent.HasKind("object"):
		o.owner = describeScriptObject(parent.Parent)
	case parent.HasKind("enum_body") || parent.Parent.HasKind("class_body", "interface_body", "enum_body") || parent.Parent.Parent.HasKind("type_alias_declaration"):
		o.owner = findEnclosingType(node)
	default: // a member of an anonymous type, or a JSX attribute
		o.owner = &typeDeclaration{node: parent}
	}
}

// classifyScriptAccess treats an assignment to a member of exports or this, or of a function to any member, as a declaration.
func classifyScriptAccess(o *occurrence) {
	access := o.node.Parent
	o.role, o.receiver = roleAccess, access.GetFirstNamedChild()
	if !isField(access, "left", "assignment_expression") {
		return
	}
	value, receiverText := access.Parent.GetField("right"), strings.TrimSuffix(o.receiver.GetText(), ".prototype")
	for value.HasKind("assignment_expression") {
		value = value.GetField("right")
	}
	switch owner := findEnclosingType(access); {
	case receiverText == "exports" || receiverText == "module.exports":
		o.exportValue(value)
	case receiverText == "this" && owner != nil:
		o.role, o.owner = roleDeclaration, owner
	case value.HasKind(scriptFunctionKinds...) && isIdentifier(receiverText) && findAncestor(access, scriptFunctionKinds...) == nil:
		o.role, o.owner = roleDeclaration, &typeDeclaration{name: receiverText, node: access}
	}
}

// exportValue makes o a CommonJS export. If value is the same name, the two are renamed together.
func (o *occurrence) exportValue(value *syntax.Node) {
	if o.role, o.isExported = roleDeclaration, true; value.GetText() == o.name {
		o.follows = o.file.newOccurrence(value, o.name)
	}
}

func isExportsObject(object *syntax.Node) bool {
	return isField(object, "right", "assignment_expression") && object.Parent.GetField("left").GetText() == "module.exports"
}

func describeScriptObject(object *syntax.Node) *typeDeclaration {
	declaration := &typeDeclaration{node: object}
	if isField(object, "value", "variable_declarator") && object.Parent.GetField("type") == nil && findAncestor(object, scriptFunctionKinds...) == nil {
		declaration.name = object.Parent.GetField("name").GetText()
	}
	return declaration
}

// getDestructuredValue returns the initializer of the object pattern in which key is, or nil.
func getDestructuredValue(key *syntax.Node) *syntax.Node {
	return getInitializer(findAncestor(key, "object_pattern"))
}

// getRequiredSpecifier returns the argument of require("...") or await import("...").
func getRequiredSpecifier(expression *syntax.Node) (specifier string, isImport bool) {
	for expression.HasKind("await_expression", "parenthesized_expression") {
		expression = expression.GetFirstNamedChild()
	}
	if callee := expression.GetField("function").GetText(); !expression.HasKind("call_expression") || callee != "require" && callee != "import" {
		return "", false
	}
	if argument := expression.GetField("arguments").GetFirstNamedChild(); argument.HasKind("string") {
		return strings.Trim(argument.GetText(), `"'`), true
	}
	return unknownModule, true
}

// isGlobalScript reports whether f is not a module, so that its top-level names are global.
func isGlobalScript(f *renameFile) bool {
	return f.GetRootNode().FindChild("import_statement", "export_statement") == nil && !strings.Contains(f.Source, "require(") && !containsWord(f.Source, "exports")
}

func findScriptModule(t *treeRenamer, f *renameFile, specifier string) string {
	findKey := func(base string) string {
		var manifest struct{ Main string }
		_ = json.Unmarshal([]byte(t.Sources[path.Join(base, "package.json")]), &manifest) // without a manifest, Main is empty
		for _, key := range []string{base, getModuleKey(base), path.Join(base, "index"), getModuleKey(path.Join(base, manifest.Main))} {
			if t.pathsByModule[key] != nil {
				return key
			}
		}
		return unknownModule
	}
	prefix, rest, _ := strings.Cut(specifier, "/")
	switch {
	case specifier == unknownModule:
		return unknownModule
	case strings.HasSuffix(specifier, ".json") || strings.HasSuffix(specifier, ".css"):
		return externalModule
	case prefix == "." || prefix == "..":
		return findKey(path.Join(path.Dir(f.Path), specifier))
	case prefix == "@" || prefix == "~": // by convention, an alias of the nearest source directory
		for directory := f.Path; directory != "."; {
			if directory = path.Dir(directory); path.Base(directory) == "src" || t.Sources[path.Join(directory, "package.json")] != "" {
				return findKey(path.Join(directory, rest))
			}
		}
		return unknownModule
	}
	for filePath, source := range t.Sources {
		var manifest struct{ Name string }
		if path.Base(filePath) == "package.json" && json.Unmarshal([]byte(source), &manifest) == nil && strings.HasPrefix(specifier+"/", manifest.Name+"/") {
			return unknownModule // a package of the repository, whose entry points depend on its build
		}
	}
	// Any other alias or base URL names a directory of the repository.
	directory := strings.TrimLeft(prefix, "@#$~")
	if strings.HasPrefix(prefix, "#") || rest != "" && slices.ContainsFunc([]string{directory, "src/" + directory}, t.hasModule) {
		return unknownModule
	}
	return externalModule
}

func listScriptWildcardExports(f *renameFile) (specifiers []string) {
	for _, statement := range f.GetRootNode().GetChildren() {
		if statement.Kind == "export_statement" && statement.FindChild("*") != nil {
			specifiers = append(specifiers, strings.Trim(statement.GetField("source").GetText(), `"'`))
		}
		assignment := statement.FindChild("assignment_expression")
		if assignment.GetField("left").GetText() != "module.exports" {
			continue
		}
		value := assignment.GetField("right")
		values := []*syntax.Node{value}
		for _, property := range value.GetChildren() {
			if property.Kind == "spread_element" {
				values = append(values, property.GetFirstNamedChild())
			}
		}
		for index, value := range values {
			if specifier, isImport := getRequiredSpecifier(value); isImport {
				specifiers = append(specifiers, specifier)
			} else if index > 0 || value.HasKind("identifier", "call_expression") {
				specifiers = append(specifiers, unknownModule) // a computed object may have any export
			}
		}
	}
	return specifiers
}
