package syntax

import (
	"cmp"
	"strings"
)

func describeJavaNode(node *Node, d *Definition) (body *Node) {
	if strings.HasPrefix(node.GetText(), "@") {
		d.Decorators = listJavaAnnotations(node.FindChild("modifiers"))
	}
	switch node.Kind {
	case "package_declaration":
		d.setName(KindPackage, node.GetFirstNamedChild())
	case "import_declaration":
		name := node.GetFirstNamedChild()
		d.setName(KindImport, name)
		if name != nil && node.FindChild("asterisk") == nil {
			d.addBinding(cmp.Or(name.GetField("name"), name).GetText(), name, false)
		}
	case "class_declaration", "interface_declaration", "enum_declaration", "record_declaration", "annotation_type_declaration":
		d.setName(KindType, node.GetField("name"))
		d.IsContainer = true
		return node.GetField("body")
	case "method_declaration", "constructor_declaration", "compact_constructor_declaration", "annotation_type_element_declaration":
		d.setName(KindFunction, node.GetField("name"))
		d.Variant, d.IsMethod = formatJavaParameterTypes(node.GetField("parameters")), true
		return node.GetField("body")
	case "field_declaration", "constant_declaration":
		d.setName(KindVariable, node.GetField("declarator").GetField("name"))
		d.IsMethod = true
		for _, child := range node.GetChildren() { // `int a, b;` must not be replaced by `int a;`
			if child.Kind == "variable_declarator" {
				d.Variant += child.GetField("name").GetText() + ","
			}
		}
	case "enum_constant":
		d.setName(KindVariable, node.GetField("name"))
		d.IsCommaSeparated, d.IsMethod = true, true
	}
	return nil
}

// listJavaAnnotations returns the annotations that precede all other modifiers.
func listJavaAnnotations(modifiers *Node) (annotations []Span) {
	for _, modifier := range modifiers.GetChildren() {
		if modifier.HasKind("annotation", "marker_annotation") {
			annotations = append(annotations, modifier.Span)
		} else if !modifier.IsComment() {
			break
		}
	}
	return annotations
}

// formatJavaParameterTypes returns the erased parameter types, which identify an overload: "(List, int[])".
func formatJavaParameterTypes(parameters *Node) string {
	var types []string
	for _, parameter := range parameters.GetNamedChildren() {
		var name strings.Builder
		parameter.VisitDescendants(func(n *Node) bool {
			if n.HasKind("modifiers", "type_arguments", "identifier", "annotation", "marker_annotation") || n.IsComment() {
				return false
			}
			if n.GetChildren() == nil {
				name.WriteString(n.GetText())
			}
			return true
		})
		types = append(types, name.String())
	}
	return "(" + strings.Join(types, ", ") + ")"
}
