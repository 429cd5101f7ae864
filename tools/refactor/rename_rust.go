package refactor

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"miniclaude/tools/syntax"
)

func classifyRustNode(f *renameFile, node *syntax.Node, name string) []*occurrence {
	o, parent := f.newOccurrence(node, name), node.Parent
	isPathPrefix := strings.HasPrefix(f.Source[node.End:], "::") && !strings.HasPrefix(f.Source[node.End:], "::<")
	switch {
	case node.Kind == "string_content":
		return classifyRustString(f, node, name)
	case !strings.HasSuffix(node.Kind, "identifier") || parent.HasKind("lifetime", "label", "mod_item", "attribute") || isPathPrefix && !isCapitalized(name):
		return nil
	case findAncestor(node, "use_declaration") != nil:
		classifyRustImport(o)
	case parent.HasKind("token_tree", "token_repetition", "token_tree_pattern", "token_repetition_pattern"):
		classifyRustToken(o)
	case node.Kind == "shorthand_field_identifier", parent.Kind == "shorthand_field_initializer":
		field := f.newOccurrence(node, name)
		field.role, field.namespace, field.receiver = roleAccess, namespaceField, getRustStructName(node)
		field.format, o.format = "%[2]s: %[1]s", "%[1]s: %[2]s"
		if parent.Start != node.Start { // ref or mut precedes the name
			field.role = roleUnknown
		}
		bindRustPattern(o)
		return []*occurrence{o, field}
	case parent.HasKind("field_initializer", "field_pattern") && node.Kind == "field_identifier":
		o.role, o.namespace, o.receiver = roleAccess, namespaceField, getRustStructName(node)
	case isField(node, "field", "field_expression"):
		o.role, o.namespace, o.receiver = roleAccess, namespaceField, parent.GetField("value")
		if isField(parent, "function", "call_expression", "generic_function") {
			o.namespace = namespaceMethod
		}
	case isField(node, "name", "scoped_identifier", "scoped_type_identifier"):
		o.role, o.namespace, o.receiver = roleAccess, namespaceMethod, parent.GetField("path")
		if o.specifier = o.receiver.GetText(); parent.Parent.Kind == "macro_invocation" {
			o.namespace = namespaceMacro
		}
	case isField(node, "name", "type_binding"):
		o.role = roleAccess
	case parent.Kind == "macro_invocation":
		o.namespace = namespaceMacro
	case parent.Kind == "macro_definition":
		o.role, o.namespace, o.isExported = roleDeclaration, namespaceMacro, true
	case isField(node, "name", "field_declaration"):
		o.role, o.namespace, o.owner = roleDeclaration, namespaceField, findEnclosingType(node)
	case isField(node, "name", "type_parameter", "const_parameter"), parent.Kind == "type_parameters":
		o.bindIn(findAncestor(node, "type_parameters").Parent.Span)
	case isField(node, "name", "function_item", "function_signature_item", "const_item", "static_item", "type_item", "associated_type", "struct_item", "enum_item", "union_item", "trait_item", "enum_variant"):
		if o.role, o.namespace = roleDeclaration, namespaceMethod; parent.Parent.Parent.HasKind("impl_item", "trait_item", "enum_item") {
			o.owner = findEnclosingType(parent)
		} else {
			o.scope, o.isExported = getRustItemScope(f, parent), parent.Parent.Kind != "block"
		}
		if hasRustAttribute(parent, "no_mangle") || parent.Parent.Parent.HasKind("foreign_mod_item") {
			return []*occurrence{o, {file: f, node: node, name: name, offset: o.offset, role: roleUnknown}} // it is linked by name
		}
	default:
		bindRustPattern(o)
	}
	return []*occurrence{o}
}

// getRustItemScope returns the span of the block or module that has item. It approximates `use super::*` in nested modules.
func getRustItemScope(f *renameFile, item *syntax.Node) syntax.Span {
	if item.Parent.Kind == "source_file" {
		return f.getSpan()
	}
	return item.Parent.Span
}

func getRustStructName(field *syntax.Node) *syntax.Node {
	literal := findAncestor(field, "struct_expression", "struct_pattern")
	return cmp.Or(literal.GetField("name"), literal.GetField("type"))
}

// bindRustPattern makes o a declaration if it is a variable in a pattern. A capitalized name there is a constant or a variant.
func bindRustPattern(o *occurrence) {
	pattern := o.node
	for strings.HasSuffix(pattern.Parent.Kind, "_pattern") && !isField(pattern, "condition", "match_pattern") {
		pattern = pattern.Parent
	}
	switch holder := pattern.Parent; {
	case o.node.Kind == "type_identifier" || isCapitalized(o.name):
	case isField(pattern, "pattern", "let_declaration"):
		o.bindIn(syntax.Span{Start: holder.End, End: holder.Parent.End})
	case isField(pattern, "pattern", "let_condition"):
		conditional := findAncestor(holder, "if_expression", "while_expression", "match_arm")
		o.bindIn(syntax.Span{Start: holder.End, End: getSpanOf(cmp.Or(conditional.GetField("consequence"), conditional)).End})
	case isField(pattern, "pattern", "match_arm"):
		o.bindIn(holder.Span)
	case isField(pattern, "pattern", "for_expression"):
		o.bindIn(getSpanOf(holder.GetField("body")))
	case isField(pattern, "pattern", "parameter"), holder.Kind == "closure_parameters":
		o.bindIn(getSpanOf(findAncestor(pattern, "parameters", "closure_parameters").Parent.GetField("body")))
	}
}

func classifyRustImport(o *occurrence) {
	declaration, clause := findAncestor(o.node, "use_declaration"), o.node
	if isField(o.node, "name", "scoped_identifier") {
		clause, o.specifier = o.node.Parent, o.node.Parent.GetField("path").GetText()
	}
	o.role, o.importedName = roleImport, o.name
	if isField(o.node, "alias", "use_as_clause") {
		o.importedName = o.node.Parent.GetField("path").GetText()
	}
	for list := findAncestor(clause, "use_list"); list != nil; list = findAncestor(list, "use_list") {
		o.specifier = strings.Trim(list.Parent.GetField("path").GetText()+"::"+o.specifier, ":")
	}
	if !isField(clause, "path", "use_as_clause", "scoped_identifier", "scoped_use_list") && clause.Parent.Kind != "use_wildcard" {
		o.scope = getRustItemScope(o.file, declaration)
	}
}

// classifyRustToken classifies an identifier in the arguments or body of a macro by the tokens beside it.
func classifyRustToken(o *occurrence) {
	source := o.file.Source
	before, after := strings.TrimRight(source[:o.offset], " \t\n"), strings.TrimLeft(source[o.node.End:], " ")
	previousWord := before[strings.LastIndexFunc(before, func(r rune) bool { return !isIdentifierRune(r) })+1:]
	tokens := o.node.Parent.GetChildren()
	index := slices.Index(tokens, o.node)
	switch {
	case strings.HasSuffix(before, ".") && !strings.HasSuffix(before, ".."):
		if o.role, o.namespace = roleAccess, namespaceField; strings.HasPrefix(after, "(") || strings.HasPrefix(after, "::<") {
			o.namespace = namespaceMethod
		}
		if index >= 2 && tokens[index-2].Kind == "self" {
			o.receiver = tokens[index-2]
		}
	case strings.HasSuffix(before, "::") && index >= 2:
		path := before[strings.LastIndexFunc(before, func(r rune) bool { return !isIdentifierRune(r) && r != ':' })+1:]
		o.role, o.receiver, o.specifier = roleAccess, tokens[index-2], strings.Trim(path, ":$")
	case strings.HasPrefix(after, "!") && !strings.HasPrefix(after, "!="):
		o.namespace = namespaceMacro
	case containsWord("const enum fn for let static struct type", previousWord) || strings.HasSuffix(before, "let mut") ||
		strings.HasSuffix(before, "|") && strings.HasPrefix(after, "|") || strings.HasPrefix(after, ":") && !strings.HasPrefix(after, "::") || strings.HasPrefix(after, "= ") ||
		!isCapitalized(o.name) && strings.HasPrefix(o.node.Parent.GetText(), "{") && (strings.HasPrefix(after, ",") || strings.HasPrefix(after, "}")):
		o.role = roleUnknown // it may declare a name or be a field
	}
}

// classifyRustString finds the variables that a format string captures, and the paths in attributes such as serde's.
func classifyRustString(f *renameFile, content *syntax.Node, name string) (occurrences []*occurrence) {
	isInAttribute := findAncestor(content, "attribute") != nil && !strings.Contains(content.GetText(), " ")
	for offset := range iterateWordOffsets(content.GetText(), name) {
		o := f.newOccurrence(content, name)
		o.offset = content.Start + offset
		before, next := f.Source[:o.offset], f.Source[o.offset+len(name):]
		if isInAttribute && !strings.HasPrefix(findAncestor(content, "attribute").GetText(), "cfg") {
			o.role = roleUnknown
		} else if findAncestor(content, "token_tree") == nil || !strings.HasSuffix(before, "{") || strings.HasSuffix(before, "{{") || strings.IndexAny(next, "}:") != 0 {
			continue
		}
		occurrences = append(occurrences, o)
	}
	return occurrences
}

// hasRustAttribute reports whether an attribute of item contains text.
func hasRustAttribute(item *syntax.Node, text string) (hasText bool) {
	for _, sibling := range item.Parent.GetChildren() {
		if sibling.Start >= item.Start {
			break
		}
		hasText = sibling.IsComment() && hasText || sibling.Kind == "attribute_item" && (hasText || strings.Contains(sibling.GetText(), text))
	}
	return hasText
}

// isRustPrivate reports whether a declaration is invisible outside its crate, and so to documentation tests.
func isRustPrivate(o *occurrence) bool {
	item := o.node.Parent
	isInherited := item.HasKind("enum_variant", "macro_definition") || findAncestor(item, "enum_variant", "trait_item") != nil || o.owner != nil && o.owner.bases != nil
	return !isInherited && item.FindChild("visibility_modifier").GetText() != "pub"
}

// getRustModuleName returns the last component of the path of the module that has o.
func getRustModuleName(o *occurrence) string {
	if module := findAncestor(o.node, "mod_item"); module != nil {
		return module.GetField("name").GetText()
	}
	return path.Base(getModuleKey(o.file.Path))
}

// isExternalRustPath reports whether a path in the file of o starts in another crate.
func (t *treeRenamer) isExternalRustPath(o *occurrence, specifier string) bool {
	root, _, _ := strings.Cut(strings.TrimPrefix(specifier, "::"), "::")
	if containsWord("alloc core std", root) {
		return true
	}
	if root == "" || containsWord("crate self super", root) || isCapitalized(root) {
		return false
	}
	for _, binding := range o.file.findBindings(root, o.node) {
		if binding.role == roleImport && binding.specifier != "" && !strings.HasPrefix(binding.specifier, root) {
			return t.isExternalRustPath(binding, binding.specifier)
		}
	}
	for filePath, source := range t.Sources {
		isCrate := path.Base(filePath) == "Cargo.toml" && strings.Contains(strings.ReplaceAll(source, "-", "_"), `name = "`+root+`"`)
		if isCrate || containsWord(source, "mod "+root) || containsWord(source, "as "+root) {
			return false
		}
	}
	return true
}

// resolveRustItem is resolveGlobal for Rust. Re-exports are not followed: a path within the
// repository refers to the only item of that name, or else must name its module.
func resolveRustItem(t *treeRenamer, o *occurrence) resolution {
	isOnlyItem := !slices.ContainsFunc(t.declarations, func(other *occurrence) bool { return other.file != t.target.file || other.scope != t.target.scope })
	_, qualifier := splitQualifiedName(o.specifier)
	switch {
	case o.role == roleDeclaration, o.role == roleImport && o.importedName != o.name:
		return resolutionOther
	case o.role == roleReference:
		isMacro := t.target.namespace == namespaceMacro
		if isMacro != (o.namespace == namespaceMacro) || !isMacro && !strings.Contains(o.file.Source, "::*") {
			return resolutionOther
		}
		if isMacro && o.file == t.target.file || isOnlyItem && !containsWord("Box Default Err Iterator None Ok Option Result Some String Vec drop", t.Name) {
			return resolutionTarget
		}
		return resolutionUnknown
	case o.role == roleAccess && o.specifier == "", isCapitalized(qualifier), strings.HasSuffix(o.specifier, ">"), t.isExternalRustPath(o, o.specifier):
		return resolutionOther
	case isOnlyItem:
		return resolutionTarget
	case o.file == t.target.file && (qualifier == "self" || qualifier == "super" && findAncestor(o.node, "mod_item") != nil) && t.target.isModuleLevel():
		return resolutionTarget
	}
	if named := filterOccurrences(t.declarations, func(other *occurrence) bool { return getRustModuleName(other) == qualifier }); named != nil {
		return t.combineResolutions(named)
	}
	return resolutionUnknown
}
