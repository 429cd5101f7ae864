package refactor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"miniclaude/tools/syntax"
)

type parameter struct {
	name                                        string
	isOptional, isKeywordOnly, isPositionalOnly bool
}

// signature is what a function accepts, without its receiver.
type signature struct {
	parameters                                   []parameter
	acceptsExtraPositional, acceptsExtraKeywords bool
}

// callArguments is what one call passes.
type callArguments struct {
	positionalCount int
	keywords        []string
}

// parseSignatures returns the signature of each overload. It returns nil if one cannot be determined, and
// for JavaScript, which accepts any arguments.
func parseSignatures(file *syntax.File, overloads []*syntax.Definition) (signatures []signature) {
	for _, d := range overloads {
		mayBeWrapped := file.Language == "Python" && slices.ContainsFunc(d.Decorators, func(decorator syntax.Span) bool {
			return !slices.Contains([]string{"@staticmethod", "@classmethod"}, file.GetText(decorator))
		})
		list := findParameterList(file, d)
		if file.Language == "JavaScript" || d.Kind != syntax.KindFunction || mayBeWrapped || list == nil || file.Language == "C" && list.GetText() == "()" {
			return nil
		}
		parsed := parseParameters(list)
		if file.Language == "Python" && d.GetScope() != nil && !strings.Contains(file.Source[d.Start:d.HeaderStart], "@staticmethod") && parsed.parameters != nil {
			parsed.parameters = parsed.parameters[1:]
		}
		signatures = append(signatures, parsed)
	}
	return signatures
}

// findParameterList returns the parameters that follow the name of d, or nil.
func findParameterList(file *syntax.File, d *syntax.Definition) (list *syntax.Node) {
	file.GetRootNode().VisitDescendants(func(node *syntax.Node) bool {
		if node.Span == d.NameSpan && !node.Parent.GetField("type").HasKind("type_annotation") { // a declared type overrides the parameters
			list = cmp.Or(node.Parent.GetField("parameters"), node.Parent.GetField("value").GetField("parameters"))
		}
		return list == nil && node.Contains(d.NameSpan.Start)
	})
	return list
}

func parseParameters(list *syntax.Node) (s signature) {
	isKeywordOnly := false
	for _, node := range list.GetNamedChildren() {
		text := node.GetText()
		name := cmp.Or(node.GetField("name"), node.GetField("pattern"), node.GetFirstNamedChild(), node).GetText()
		switch {
		case node.HasKind("self_parameter", "receiver_parameter", "attribute_item") || text == "void" || name == "this" && node.Kind == "required_parameter":
		case text == "/":
			for index := range s.parameters {
				s.parameters[index].isPositionalOnly = true
			}
		case strings.HasPrefix(text, "**"):
			s.acceptsExtraKeywords = true
		case strings.HasPrefix(text, "*"):
			isKeywordOnly, s.acceptsExtraPositional = true, text != "*"
		case strings.HasPrefix(name, "...") || node.HasKind("spread_parameter", "variadic_parameter"):
			s.acceptsExtraPositional = true
		default:
			// A TypeScript parameter whose type includes void may be omitted.
			isOptional := node.Kind == "optional_parameter" || node.GetField("value") != nil || node.Kind == "required_parameter" && strings.HasSuffix(text, "void") && !strings.Contains(text, "=>")
			s.parameters = append(s.parameters, parameter{name: name, isOptional: isOptional, isKeywordOnly: isKeywordOnly})
		}
	}
	return s
}

// parseCallArguments returns the arguments of the call whose callee is o. ok is false if o is not called, if an argument
// is unpacked, or if the receiver may be passed as an argument.
func parseCallArguments(o *occurrence) (arguments callArguments, ok bool) {
	callee := o.node
	for callee.Parent.HasKind("attribute", "member_expression", "field_expression", "scoped_identifier", "generic_type") &&
		(callee.Parent.End == callee.End || callee.Parent.Kind == "generic_type") {
		callee = callee.Parent
	}
	isCallee := isField(callee, "function", "call", "call_expression") || isField(callee, "name", "method_invocation") ||
		isField(callee, "constructor", "new_expression") || isField(callee, "type", "object_creation_expression")
	list := callee.Parent.GetField("arguments")
	if !isCallee || !list.HasKind("argument_list", "arguments") {
		return arguments, false
	}
	for index, argument := range list.GetNamedChildren() {
		switch {
		case argument.HasKind("list_splat", "dictionary_splat", "spread_element", "ERROR"):
			return arguments, false
		case index == 0 && o.role == roleAccess && isCapitalized(getTypeName(o.receiver.GetText())) && (o.file.Language == "Python" || o.file.Language == "Rust") && !isCapitalized(o.name):
			return arguments, false // Type.method(instance)
		case argument.Kind == "keyword_argument":
			arguments.keywords = append(arguments.keywords, argument.GetField("name").GetText())
		default:
			arguments.positionalCount++
		}
	}
	return arguments, true
}

// explainMismatch returns why no overload accepts arguments, or "" if one does.
func explainMismatch(overloads []signature, arguments callArguments) (mismatch string) {
	for _, overload := range overloads {
		if mismatch = overload.explainMismatch(arguments); mismatch == "" {
			break
		}
	}
	if mismatch != "" && len(overloads) > 1 {
		return fmt.Sprintf("no overload accepts this call's argument count, %d", arguments.positionalCount)
	}
	return mismatch
}

func (s signature) explainMismatch(arguments callArguments) string {
	for _, keyword := range arguments.keywords {
		if !s.acceptsExtraKeywords && !slices.ContainsFunc(s.parameters, func(p parameter) bool { return p.name == keyword && !p.isPositionalOnly }) {
			return fmt.Sprintf("this call passes %s, which it no longer accepts as a keyword", keyword)
		}
	}
	boundCount := 0
	for _, p := range s.parameters {
		isNamed := slices.Contains(arguments.keywords, p.name) && !p.isPositionalOnly
		if !p.isKeywordOnly && boundCount < arguments.positionalCount {
			if boundCount++; isNamed {
				return fmt.Sprintf("this call passes %s twice", p.name)
			}
		} else if !isNamed && !p.isOptional {
			return "this call passes too few arguments"
		}
	}
	if boundCount < arguments.positionalCount && !s.acceptsExtraPositional {
		return "this call passes too many arguments"
	}
	return ""
}
