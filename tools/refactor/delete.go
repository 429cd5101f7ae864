package refactor

import (
	"fmt"
	"strings"

	"miniclaude/tools/syntax"
)

// FindDefinition returns the one definition of file that symbol names, such as "bark" or "Dog.bark".
func FindDefinition(file *syntax.File, symbol string) (*syntax.Definition, error) {
	matches := file.FindSymbol(symbol)
	if exact := filterDefinitions(matches, func(d *syntax.Definition) bool { return d.GetQualifiedName() == symbol }); exact != nil {
		matches = exact
	}
	switch len(matches) {
	case 0:
		return nil, fmt.Errorf("%s does not define %s", file.Path, symbol)
	case 1:
		return matches[0], nil
	}
	return nil, fmt.Errorf("%s names %d definitions in %s:\n%s", symbol, len(matches), file.Path, formatCandidates(matches))
}

// DeleteDefinition returns source without the definition that symbol names, its decorators and its comments.
func DeleteDefinition(path, source, symbol string) (string, error) {
	file := syntax.Parse(path, source)
	defer file.Close()
	definition, err := FindDefinition(file, symbol)
	if err == nil {
		err = checkExtent(file, definition)
	}
	if err != nil {
		return "", err
	}
	if strings.Count(definition.Variant, ",") > 1 && definition.Kind == syntax.KindVariable {
		return "", fmt.Errorf("%s is declared together with other names; replace the text of that declaration", symbol)
	}
	start, end := definition.GetFullSpan().Start, max(findSeparatorEnd(source, definition), definition.Trailer.End)
	before, after := source[:start], strings.TrimLeft(source[end:], " \t")
	switch isLast := definition == definition.Parent.Members[len(definition.Parent.Members)-1]; {
	case file.Language == "Python" && definition.Parent.Kind == syntax.KindType && len(definition.Parent.Members) == 1:
		before += "pass"
	case !file.StartsLine(start) || after != "" && after[0] != '\n':
	case isLast && strings.TrimSpace(before) != "":
		before = strings.TrimRight(before, " \t\n")
	default:
		before, after = source[:file.GetLineStart(start)], strings.TrimPrefix(after, "\n")
		if strings.HasSuffix(before, "\n\n") || definition == definition.Parent.Members[0] {
			after = strings.TrimLeft(after, "\n")
		}
	}
	return before + after, checkSyntax(file, before+after)
}
