package mutation

import (
	"slices"
	"strings"

	"miniclaude/tools/syntax"
)

var stringKinds = []string{"string", "template_string", "string_literal", "raw_string_literal", "concatenated_string", "text_block"}

// skippedKinds are nodes that contain no executable code, or whose tokens are not parsed as code.
var skippedKinds = []string{
	"ERROR", "regex", "type", "type_annotation", "type_arguments", "type_parameters", "type_alias_declaration", "interface_body",
	"array_type", "decorator", "annotation", "attribute_item", "token_tree", "macro_definition", "import_statement",
}

// addNodeMutants adds the mutants of one tree-sitter node. It reports whether its children may have some.
func (l *mutantList) addNodeMutants(node *syntax.Node) bool {
	if !l.overlapsRange(node.Span) || node.IsComment() || node.HasKind(stringKinds...) || node.HasKind(skippedKinds...) {
		return false
	}
	switch node.Kind {
	case "binary_expression", "binary_operator", "boolean_operator", "comparison_operator", "update_expression",
		"augmented_assignment", "augmented_assignment_expression", "assignment_expression", "compound_assignment_expr":
		l.addOperandMutants(node)
	case "unary_expression", "not_operator":
		if operator := node.FindChild("!", "not"); operator != nil {
			l.addMutant(KindOperator, syntax.Span{Start: operator.Start, End: node.GetFirstNamedChild().Start}, "")
		}
	case "if_statement", "elif_clause", "if_expression", "ternary_expression", "conditional_expression":
		l.addConditionMutant(node.GetField("condition"))
	case "true", "false", "integer", "number", "integer_literal", "decimal_integer_literal", "number_literal":
		l.addConstantMutants(node.Span)
	case "return_statement", "return_expression":
		l.addReturnMutant(node.GetFirstNamedChild())
	case "function_item": // Rust returns the last expression of the body
		if statements := node.GetField("body").GetNamedChildren(); len(statements) > 0 && !strings.HasSuffix(statements[len(statements)-1].Kind, "statement") {
			l.addReturnMutant(statements[len(statements)-1])
		}
	case "expression_statement", "break_statement", "continue_statement", "raise_statement", "throw_statement":
		l.addStatementMutant(node)
	}
	return true
}

func (l *mutantList) addOperandMutants(node *syntax.Node) {
	hasStringOperand := node.FindChild(stringKinds...) != nil
	for _, child := range node.GetChildren() {
		isStringOperation := hasStringOperand && child.HasKind("+", "+=", "%", "*")
		if !isStringOperation && (child.Kind != "in" || l.file.Language == "Python") && operatorReplacements[child.Kind] != nil {
			l.addOperatorMutants(child.Span)
		}
	}
}

func (l *mutantList) addConditionMutant(condition *syntax.Node) {
	if condition.HasKind("parenthesized_expression") {
		condition = condition.GetFirstNamedChild()
	}
	switch {
	case condition == nil || condition.HasKind("let_condition", "let_chain"):
	case l.file.Language == "Python":
		l.addMutant(KindCondition, condition.Span, "not ("+condition.GetText()+")")
	default:
		l.addMutant(KindCondition, condition.Span, "!("+condition.GetText()+")")
	}
}

func (l *mutantList) addReturnMutant(value *syntax.Node) {
	if value == nil || value.HasKind("true", "false", "boolean_literal", "null") {
		return
	}
	lineBreaks := strings.Repeat("\n", strings.Count(value.GetText(), "\n"))
	if strings.Contains(value.GetText(), "\r\n") {
		lineBreaks = strings.ReplaceAll(lineBreaks, "\n", "\r\n")
	}
	switch l.file.Language {
	case "Python":
		l.addMutant(KindReturn, value.Span, "None"+lineBreaks)
	case "JavaScript", "TypeScript":
		l.addMutant(KindReturn, value.Span, "undefined"+lineBreaks)
	default:
		function := value
		for function != nil && !function.HasKind("function_item", "function_definition", "method_declaration", "lambda_expression", "closure_expression") {
			function = function.Parent
		}
		returnType := function.GetField("type")
		if l.file.Language == "Rust" {
			returnType = function.GetField("return_type")
		}
		switch {
		case function.GetField("declarator").HasKind("pointer_declarator"):
			l.addMutant(KindReturn, value.Span, "0")
		case l.addTypedReturnMutant(value.Span, returnType.GetText()):
		case l.file.Language == "Java" && returnType.HasKind("type_identifier", "generic_type", "array_type"):
			l.addMutant(KindReturn, value.Span, "null")
		case strings.HasPrefix(returnType.GetText(), "Option<"):
			l.addMutant(KindReturn, value.Span, "None")
		}
	}
}

func (l *mutantList) addStatementMutant(statement *syntax.Node) {
	isDocstring := statement.Kind == "expression_statement" && statement.GetFirstNamedChild().HasKind(append(slices.Clone(stringKinds), "ellipsis")...)
	switch {
	case isDocstring || statement.Parent.Parent == nil:
	case l.file.Language == "Python":
		l.addMutant(KindStatement, statement.Span, "pass")
	case l.file.Language == "Rust" && !strings.HasSuffix(statement.GetText(), ";"):
	case statement.Parent.HasKind("block", "statement_block", "compound_statement", "constructor_body"):
		l.addMutant(KindStatement, statement.Span, "")
	default:
		l.addMutant(KindStatement, statement.Span, "{}")
	}
}
