package testgen

import (
	"cmp"
	"slices"
	"strings"

	"miniclaude/tools/refactor"
	"miniclaude/tools/syntax"
)

// importSpec is how a Python or JavaScript file imports one name.
type importSpec struct {
	module    string
	clause    string // such as "a", "a as b" or "* as b"
	isNamed   bool   // the clause is one of a list: `from module import clause`, or `{ clause }`
	statement string // imports this name alone
}

// listNames returns the identifiers that the code in span reads without binding them, and those that it binds.
func listNames(file *syntax.File, span syntax.Span) (free, bound []string) {
	file.GetRootNode().VisitDescendants(func(node *syntax.Node) bool {
		if node.End <= span.Start || node.Start >= span.End {
			return false
		}
		if !node.HasKind("identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern") {
			return true
		}
		parent := node.Parent
		isField := func(name string) bool { return parent.GetField(name) != nil && parent.GetField(name).Span == node.Span }
		switch {
		case parent.HasKind("attribute") && !isField("object"), parent.HasKind("keyword_argument") && isField("name"):
		case isField("name"), isField("parameter"), isField("left") && parent.HasKind("assignment", "for_statement", "for_in_clause", "for_in_statement"),
			parent.HasKind("parameters", "lambda_parameters", "formal_parameters", "required_parameter", "pattern_list", "tuple_pattern",
				"array_pattern", "object_pattern", "as_pattern_target", "import_clause", "namespace_import", "dotted_name", "aliased_import"):
			bound = append(bound, node.GetText())
		case !slices.Contains(free, node.GetText()):
			free = append(free, node.GetText())
		}
		return false
	})
	return slices.DeleteFunc(free, func(name string) bool { return slices.Contains(bound, name) }), bound
}

func listFreeNames(path, code string) []string {
	file := syntax.Parse(path, code)
	defer file.Close()
	free, _ := listNames(file, file.Root.Span)
	return free
}

// listTopLevelNames returns the names that the top-level statements of file bind.
func listTopLevelNames(file *syntax.File) (names []string) {
	for _, d := range file.Root.Members {
		switch d.Kind {
		case syntax.KindFunction, syntax.KindType:
			if d.Receiver == "" {
				names = append(names, d.Name)
			}
		case syntax.KindImport:
			for _, binding := range d.Members {
				name, _, _ := strings.Cut(binding.Name, ".")
				names = append(names, name)
			}
		case syntax.KindCall:
		default:
			_, bound := listNames(file, d.Span)
			names = append(names, bound...)
		}
	}
	return names
}

// insertImports returns text with an import for each free name of code that text does not bind and that resolveName knows.
func insertImports(path, text, code string, resolveName func(name string) importSpec) string {
	file := syntax.Parse(path, text)
	defer func() { file.Close() }()
	boundNames := listTopLevelNames(file)
	for _, name := range listFreeNames(path, code) {
		if slices.Contains(boundNames, name) {
			continue
		}
		if spec := resolveName(name); spec.statement != "" {
			previous := file
			file = previous.Reparse(insertImport(previous, spec))
			previous.Close()
		}
	}
	return file.Source
}

// insertImport extends the list of names that file imports from the module, or else adds a statement.
func insertImport(file *syntax.File, spec importSpec) string {
	for _, d := range file.Root.Members {
		if !spec.isNamed || d.Kind != syntax.KindImport || d.Name != spec.module || len(d.Members) == 0 {
			continue
		}
		last, text := d.Members[len(d.Members)-1], d.GetText()
		if !strings.HasPrefix(text, "from ") && (!strings.Contains(file.Source[d.Start:last.Start], "{") || strings.HasPrefix(text, "import type")) {
			continue
		}
		separator := ", "
		if file.StartsLine(last.Start) && !strings.Contains(text, "\\\n") {
			separator = ",\n" + file.GetIndentation(last.Start)
		}
		return file.Source[:last.End] + separator + spec.clause + file.Source[last.End:]
	}
	merged, _ := refactor.MergeCode(refactor.MergeRequest{Path: file.Path, Source: file.Source, Code: spec.statement})
	return cmp.Or(merged.Source, file.Source) // without the import, the test fails and is rejected
}
