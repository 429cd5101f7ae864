package syntax

import (
	"cmp"
	"slices"
	"strings"
)

// describeScriptNode describes a node of JavaScript, TypeScript or TSX.
func describeScriptNode(node *Node, d *Definition) (body *Node) {
	d.IsCommaSeparated = node.Parent.HasKind("object", "enum_body", "export_clause") ||
		node.Parent.HasKind("object_type", "interface_body") && usesCommas(node.Parent)
	if strings.HasPrefix(node.GetText(), "@") && node.Start == d.Start {
		for _, child := range node.GetChildren() {
			if child.Kind == "decorator" {
				d.Decorators = append(d.Decorators, child.Span)
			}
		}
	}
	switch node.Kind {
	case "export_statement":
		return describeScriptExport(node, d)
	case "ambient_declaration":
		if declaration := node.GetFirstNamedChild(); declaration != nil {
			return describeScriptNode(declaration, d)
		}
	case "import_statement":
		d.setName(KindImport, node.GetField("source"))
		addScriptBindings(node.FindChild("import_clause"), d)
	case "function_declaration", "generator_function_declaration", "function_signature":
		d.setName(KindFunction, node.GetField("name"))
		return node.GetField("body")
	case "method_definition", "method_signature", "abstract_method_signature":
		d.setName(KindFunction, node.GetField("name"))
		if modifiers := strings.Fields(d.file.Source[node.Start:max(d.NameSpan.Start, node.Start)]); slices.Contains(modifiers, "get") || slices.Contains(modifiers, "set") {
			d.Variant = modifiers[len(modifiers)-1]
		}
		d.IsMethod = true
		return node.GetField("body")
	case "class_declaration", "abstract_class_declaration", "interface_declaration", "enum_declaration", "internal_module", "module":
		d.setName(KindType, node.GetField("name"))
		body = node.GetField("body")
		d.Variant, d.IsContainer = node.FindChild("class", "interface", "enum", "namespace", "module").GetText(), body != nil
		return body
	case "type_alias_declaration":
		d.setName(KindType, node.GetField("name"))
		return describeScriptValue(node.GetField("value"), d)
	case "lexical_declaration", "variable_declaration":
		return describeScriptVariable(node, d)
	case "field_definition", "public_field_definition", "property_signature", "pair", "enum_assignment", "export_specifier":
		d.setName(KindVariable, cmp.Or(node.GetField("alias"), node.GetField("name"), node.GetField("property"), node.GetField("key")))
		d.IsMethod = true
		return describeScriptValue(node.GetField("value"), d)
	case "shorthand_property_identifier", "property_identifier", "spread_element":
		d.setName(KindVariable, node)
		d.IsMethod = true
	case "expression_statement":
		return describeScriptExpression(node.GetFirstNamedChild(), d)
	}
	return nil
}

// usesCommas reports whether commas rather than semicolons separate the members of a TypeScript type.
func usesCommas(body *Node) bool { return body.FindChild(",", ";").HasKind(",") }

func describeScriptExport(node *Node, d *Definition) (body *Node) {
	if declaration := node.GetField("declaration"); declaration != nil {
		d.Visibility = Span{node.FindChild("export").Start, declaration.Start}
		return describeScriptNode(declaration, d)
	}
	if value := node.GetField("value"); value != nil {
		d.Kind, d.Name = KindVariable, "export default"
		return describeScriptValue(value, d)
	}
	if body = node.FindChild("export_clause"); body != nil {
		d.Kind, d.Name, d.IsContainer = KindVariable, strings.TrimSpace("export "+node.GetField("source").GetText()), true
		d.Variant = "export " + node.FindChild("type").GetText()
	}
	return body
}

func describeScriptVariable(node *Node, d *Definition) (body *Node) {
	declarators := node.GetNamedChildren()
	if len(declarators) != 1 {
		return nil
	}
	name, value := declarators[0].GetField("name"), declarators[0].GetField("value")
	if call := cmp.Or(value.GetField("object"), value); call.GetField("function").GetText() == "require" {
		d.setName(KindImport, call.GetField("arguments").GetFirstNamedChild())
		addScriptBindings(name, d)
		return nil
	}
	d.setName(KindVariable, name)
	return describeScriptValue(value, d)
}

// describeScriptValue makes d a function or a container if its value is one.
func describeScriptValue(value *Node, d *Definition) (body *Node) {
	switch {
	case value.HasKind("as_expression", "satisfies_expression", "parenthesized_expression"):
		return describeScriptValue(value.GetFirstNamedChild(), d)
	case isScriptFunction(value):
		d.Kind = KindFunction
		if body = value.GetField("body"); body.HasKind("statement_block") {
			return body
		}
	case value.HasKind("class"):
		d.Kind, d.IsContainer = KindType, true
		return value.GetField("body")
	case value.HasKind("object", "object_type") && (d.Parent.IsContainer || d.Kind == KindType):
		d.IsContainer = true
		return value
	}
	return nil
}

func isScriptFunction(node *Node) bool {
	return node.HasKind("arrow_function", "function_expression", "generator_function")
}

func describeScriptExpression(expression *Node, d *Definition) (body *Node) {
	switch {
	case expression.HasKind("internal_module"):
		return describeScriptNode(expression, d)
	case expression.HasKind("parenthesized_expression", "unary_expression"):
		return describeScriptExpression(expression.GetFirstNamedChild(), d)
	case expression.HasKind("assignment_expression"):
		if left := expression.GetField("left"); left.HasKind("member_expression") {
			d.setName(KindVariable, left.GetField("property"))
			d.Receiver = left.GetField("object").GetText()
			value := expression.GetField("right")
			for value.HasKind("assignment_expression") {
				value = value.GetField("right")
			}
			return describeScriptValue(value, d)
		}
	case expression.HasKind("call_expression") && d.Parent.IsContainer:
		return describeScriptCall(expression, d)
	}
	return nil
}

// describeScriptCall describes a test, a route, or a function expression that wraps a module.
func describeScriptCall(call *Node, d *Definition) (body *Node) {
	callee, arguments := call.GetField("function"), call.GetField("arguments").GetNamedChildren()
	callback := callee
	if callback.HasKind("parenthesized_expression") {
		callback = callback.GetFirstNamedChild()
	}
	if index := slices.IndexFunc(arguments, isScriptFunction); index >= 0 {
		callback = arguments[index]
	}
	if !isScriptFunction(callback) {
		return nil
	}
	if body = callback.GetField("body"); !body.HasKind("statement_block") {
		body = nil
	}
	switch function := removeSpaces(callee.GetText()); {
	case strings.Contains(function, "=>") || strings.Contains(function, "function("): // a chain of calls, which its last link does not name
	case len(arguments) > 1 && arguments[0].HasKind("string", "template_string"):
		d.setName(KindCall, arguments[0])
		runner, _, _ := strings.Cut(function, ".")
		d.IsContainer = body != nil && (slices.Contains([]string{"describe", "suite", "context"}, runner) || function == "test.describe")
		if d.Variant = function; d.IsContainer {
			d.Variant = "describe"
		} else if runner == "it" || runner == "test" {
			d.Variant = "test"
		}
	case slices.Contains([]string{"before", "after", "beforeEach", "afterEach", "beforeAll", "afterAll"}, function):
		d.setName(KindCall, callee)
	}
	return body
}

func addScriptBindings(node *Node, d *Definition) {
	node.VisitDescendants(func(n *Node) bool {
		if !n.HasKind("identifier", "import_specifier", "shorthand_property_identifier_pattern", "pair_pattern") {
			return true
		}
		d.addBinding(cmp.Or(n.GetField("alias"), n.GetField("value"), n.GetField("name"), n).GetText(), n, n.Kind != "identifier")
		return false
	})
}

// hasVarianceAnnotation reports whether node is a list of type parameters with
// `in` or `out`, which is valid TypeScript that the grammar rejects.
func hasVarianceAnnotation(node *Node) bool {
	if node.Kind != "type_parameters" {
		return false
	}
	words := strings.FieldsFunc(node.GetText(), func(r rune) bool { return strings.ContainsRune("<, \t\r\n", r) })
	return slices.Contains(words, "in") || slices.Contains(words, "out")
}

// rewriteUnsupportedTypeScript replaces two valid constructs that the grammar
// rejects, keeping every offset: `export type *`, and a generic call signature
// that follows a member without a semicolon.
func rewriteUnsupportedTypeScript(source string) string {
	var result strings.Builder
	previousCode := ""
	for line := range strings.Lines(strings.ReplaceAll(source, "export type *", "export      *")) {
		code := strings.TrimSpace(line)
		isSignature := strings.HasPrefix(code, "<") && !strings.HasPrefix(code, "< ") && line[0] != '<'
		if isSignature && previousCode != "" && !strings.ContainsAny(previousCode[len(previousCode)-1:], "({[,;:=?&|") && !strings.HasSuffix(previousCode, "=>") {
			line = ";" + line[1:]
		}
		if code != "" && !strings.HasPrefix(code, "//") && !strings.HasPrefix(code, "/*") && !strings.HasPrefix(code, "*") {
			previousCode, _, _ = strings.Cut(code, " //")
		}
		result.WriteString(line)
	}
	return result.String()
}
