package syntax

import "cmp"

func describeRustNode(node *Node, d *Definition) (body *Node) {
	if visibility := node.GetFirstNamedChild(); visibility.HasKind("visibility_modifier") {
		d.Visibility = Span{visibility.Start, d.file.trimSpan(Span{visibility.End, node.End}).Start}
	}
	switch node.Kind {
	case "use_declaration":
		argument := node.GetField("argument")
		d.setName(KindImport, cmp.Or(argument.GetField("path"), argument))
		addRustBindings(argument, d)
	case "extern_crate_declaration":
		d.setName(KindImport, node.GetField("name"))
	case "function_item", "function_signature_item":
		d.setName(KindFunction, node.GetField("name"))
		parameter := node.GetField("parameters").GetFirstNamedChild()
		d.IsMethod = parameter.HasKind("self_parameter") || parameter.GetField("pattern").HasKind("self")
		return node.GetField("body")
	case "macro_definition":
		d.setName(KindFunction, node.GetField("name"))
		d.Variant = "macro"
	case "struct_item", "enum_item", "union_item", "trait_item", "mod_item", "type_item", "associated_type":
		d.setName(KindType, node.GetField("name"))
		if d.Variant = "type"; node.Kind == "mod_item" {
			d.Variant = "mod"
		}
		return describeRustBody(node, d)
	case "impl_item":
		name := node.GetField("type")
		for name.HasKind("generic_type", "reference_type", "scoped_type_identifier") {
			name = cmp.Or(name.GetField("type"), name.GetField("name"))
		}
		d.setName(KindType, name)
		if d.Variant = "impl"; node.GetField("trait") != nil {
			d.Variant += " " + removeSpaces(node.GetField("trait").GetText()) + " for " + removeSpaces(node.GetField("type").GetText())
		}
		return describeRustBody(node, d)
	case "const_item", "static_item":
		d.setName(KindVariable, node.GetField("name"))
	case "field_declaration", "enum_variant":
		d.setName(KindVariable, node.GetField("name"))
		d.IsCommaSeparated, d.IsMethod = true, true
		return describeRustBody(node, d)
	}
	return nil
}

// describeRustBody makes d a container unless it has no body or that of a tuple.
func describeRustBody(node *Node, d *Definition) (body *Node) {
	body = node.GetField("body")
	if d.IsContainer = body != nil && body.Kind != "ordered_field_declaration_list"; d.IsContainer {
		return body
	}
	return nil
}

func addRustBindings(clause *Node, d *Definition) {
	switch {
	case clause.HasKind("scoped_use_list"):
		addRustBindings(clause.GetField("list"), d)
	case clause.HasKind("use_list"):
		for _, child := range clause.GetNamedChildren() {
			addRustBindings(child, d)
		}
	case clause.HasKind("self"):
		path := clause.Parent.Parent.GetField("path")
		d.addBinding(cmp.Or(path.GetField("name"), path).GetText(), clause, true)
	case clause.HasKind("identifier", "scoped_identifier", "use_as_clause") && clause.GetField("alias").GetText() != "_":
		d.addBinding(cmp.Or(clause.GetField("alias"), clause.GetField("name"), clause).GetText(), clause, clause.Parent.HasKind("use_list"))
	}
}
