package syntax

import (
	"cmp"
	"strings"
)

func describePythonNode(node *Node, d *Definition) (body *Node) {
	if node.Parent.HasKind("dictionary", "list") {
		d.IsCommaSeparated = true
		d.setName(KindVariable, cmp.Or(node.GetField("key"), node))
		return describePythonValue(node.GetField("value"), d)
	}
	switch node.Kind {
	case "decorated_definition":
		for _, child := range node.GetChildren() {
			if child.Kind == "decorator" {
				d.Decorators = append(d.Decorators, d.file.trimSpan(child.Span))
				describePythonDecorator(child.GetFirstNamedChild().GetText(), d)
			}
		}
		if definition := node.GetField("definition"); definition != nil {
			d.HeaderStart = definition.Start
			return describePythonNode(definition, d)
		}
	case "function_definition":
		d.setName(KindFunction, node.GetField("name"))
		parameter, _, _ := strings.Cut(node.GetField("parameters").GetFirstNamedChild().GetText(), ":")
		d.IsMethod = d.IsMethod || parameter == "self" || parameter == "cls"
		return node.GetField("body")
	case "class_definition":
		d.setName(KindType, node.GetField("name"))
		d.IsContainer = true
		return node.GetField("body")
	case "type_alias_statement":
		d.setName(KindType, node.GetField("left"))
	case "expression_statement":
		expression := node.GetFirstNamedChild()
		if expression.HasKind("string") && node.Parent.GetFirstNamedChild().Start == node.Start {
			d.Kind = KindDocstring
		} else if d.Parent.Kind != KindFunction && expression.HasKind("assignment") && expression.GetField("left").HasKind("identifier") {
			d.setName(KindVariable, expression.GetField("left"))
			return describePythonValue(expression.GetField("right"), d)
		}
	case "import_statement", "import_from_statement", "future_import_statement":
		describePythonImport(node, d)
	case "if_statement", "try_statement", "with_statement", "for_statement", "while_statement",
		"elif_clause", "else_clause", "except_clause", "finally_clause", "block":
		if strings.Contains(node.GetText(), "def ") || strings.Contains(node.GetText(), "class ") || d.GetScope() == nil {
			d.file.collectMembers(d, node.GetChildren())
		}
	}
	return nil
}

// findPythonColonEnd returns the offset after the colon that opens block.
func findPythonColonEnd(block *Node) int {
	if header := strings.TrimRight(block.file.Source[:block.Start], " \t\r\n"); !strings.Contains(header[block.Parent.Start:], "#") {
		return len(header)
	}
	return cmp.Or(block.Parent.FindChild(":"), block).End
}

func describePythonDecorator(expression string, d *Definition) {
	switch name := expression[strings.LastIndexByte(expression, '.')+1:]; name {
	case "setter", "deleter", "property":
		d.Variant, d.IsMethod = name, true
	case "overload":
		d.Variant = name
	case "staticmethod", "classmethod":
		d.IsMethod = true
	}
}

// describePythonValue makes a dictionary, or the list of exported names, a container of its entries.
func describePythonValue(value *Node, d *Definition) (body *Node) {
	if d.IsContainer = value.HasKind("dictionary") || d.Name == "__all__" && value.HasKind("list"); d.IsContainer {
		return value
	}
	return nil
}

func describePythonImport(node *Node, d *Definition) {
	names := node.GetNamedChildren()
	if d.Kind = KindImport; node.Kind == "import_from_statement" && len(names) > 0 {
		d.Name, names = names[0].GetText(), names[1:]
	} else if node.Kind == "future_import_statement" {
		d.Name = "__future__"
	} else if len(names) > 0 {
		d.Name = cmp.Or(names[0].GetField("name"), names[0]).GetText()
	}
	for _, name := range names {
		if name.Kind != "wildcard_import" {
			d.addBinding(cmp.Or(name.GetField("alias"), name).GetText(), name, true)
		}
	}
}

// listIndentationErrors returns the errors that the Python grammar accepts: an
// empty block, and a statement that is not aligned with its siblings.
func (f *File) listIndentationErrors() (errors []Error) {
	f.rootNode.VisitDescendants(func(node *Node) bool {
		if node.Start > f.changedSpan.End+1 || node.End < f.changedSpan.Start-1 {
			return false
		}
		if !node.HasKind("module", "block") {
			return strings.HasSuffix(node.Kind, "_definition") || strings.HasSuffix(node.Kind, "_clause") ||
				node.HasKind("if_statement", "for_statement", "while_statement", "try_statement", "with_statement", "match_statement")
		}
		statements, expected := node.GetNamedChildren(), ""
		if node.Kind == "block" {
			if len(statements) == 0 {
				errors = append(errors, f.newError(node.Parent.Start, "expected an indented block"))
				return false
			}
			expected = f.GetIndentation(statements[0].Start)
		}
		for _, statement := range statements {
			isContinuation := strings.HasSuffix(strings.TrimRight(f.Source[:f.GetLineStart(statement.Start)], "\r\n"), `\`)
			if statement.Kind != "line_continuation" && !isContinuation && f.StartsLine(statement.Start) && f.GetIndentation(statement.Start) != expected {
				errors = append(errors, f.newError(statement.Start, "the indentation does not match that of the block"))
				break
			}
		}
		return true
	})
	return errors
}
