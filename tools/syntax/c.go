package syntax

import (
	"cmp"
	"slices"
	"strings"
)

func describeCNode(node *Node, d *Definition) (body *Node) {
	switch node.Kind {
	case "preproc_include":
		d.setName(KindImport, node.GetField("path"))
	case "preproc_def", "preproc_function_def":
		d.setName(KindVariable, node.GetField("name"))
		d.Variant = "macro"
	case "function_definition":
		name, _ := findCDeclaredName(node)
		d.setName(KindFunction, name)
		d.Variant = "definition"
		joinMacroPrefix(d)
		return node.GetField("body")
	case "declaration", "field_declaration":
		if name, isFunction := findCDeclaredName(node); isFunction && node.Kind == "declaration" {
			d.setName(KindFunction, name)
			d.Variant = "prototype"
			joinMacroPrefix(d)
		} else if node.FindChild(",") == nil {
			d.setName(KindVariable, name)
		}
	case "enumerator":
		d.setName(KindVariable, node.GetField("name"))
		d.IsCommaSeparated = true
	case "type_definition":
		name, _ := findCDeclaredName(node)
		d.setName(KindType, name)
		body = node.GetField("type").GetField("body")
		d.Variant, d.IsContainer = "typedef", body != nil
	case "struct_specifier", "union_specifier", "enum_specifier":
		if body = node.GetField("body"); body != nil {
			d.setName(KindType, node.GetField("name"))
			d.Variant, d.IsContainer = "tag", true
		}
	case "preproc_if", "preproc_ifdef", "preproc_else", "preproc_elif", "linkage_specification", "declaration_list", "ERROR":
		d.file.collectMembers(d, node.GetChildren())
	}
	return body
}

// findCDeclaredName returns the identifier inside the nested declarators of node.
func findCDeclaredName(node *Node) (name *Node, isFunction bool) {
	name = node.GetField("declarator")
	for name != nil && !name.HasKind("identifier", "field_identifier", "type_identifier", "primitive_type") {
		isFunction = name.Kind == "function_declarator"
		name = cmp.Or(name.GetField("declarator"), name.GetFirstNamedChild())
	}
	return name, isFunction
}

// joinMacroPrefix extends a function over the start of its header, which the
// grammar takes for a declaration of its own in `int CDECL main(void)`.
func joinMacroPrefix(d *Definition) {
	siblings := d.Parent.Members
	if len(siblings) == 0 || d.file.StartsLine(d.Start) {
		return
	}
	if prefix := siblings[len(siblings)-1]; !prefix.HasBody() && !strings.HasSuffix(prefix.GetText(), ";") {
		d.Start, d.HeaderStart, d.Comment, d.Parent.Members = prefix.Start, prefix.Start, prefix.Comment, siblings[:len(siblings)-1]
	}
}

// dropMacroErrors keeps the errors that no macro can explain, since the grammar
// does not run the preprocessor: all of them if the brackets do not balance,
// and otherwise a semicolon that is missing after a literal or an operator.
func (f *File) dropMacroErrors(errors []Error) []Error {
	tokenCounts := map[string]int{}
	for _, token := range f.ListTokens(f.Root.Span) {
		tokenCounts[f.GetText(token.Span)]++
	}
	hasAlternatives := tokenCounts["#else"]+tokenCounts["#elif"] > 0 // each branch may open the same block
	if !hasAlternatives && (tokenCounts["{"] != tokenCounts["}"] || tokenCounts["("] != tokenCounts[")"]) {
		return errors
	}
	return slices.DeleteFunc(errors, func(err Error) bool {
		lastWord := err.Source[strings.LastIndexByte(err.Source, ' ')+1:]
		return err.Message != `missing ";"` || strings.Trim(lastWord, "0123456789") != "" && !strings.HasSuffix(lastWord, "++")
	})
}
