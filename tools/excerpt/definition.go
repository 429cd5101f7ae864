package excerpt

import (
	"slices"
	"strings"

	"miniclaude/tools/syntax"
)

const (
	// maxReceiverBytes is the size of the largest Go type or Rust struct that is shown with its fields as the header of a method.
	maxReceiverBytes = 400
	// windowRadius is the number of lines on each side of a line that is shown without its whole definition.
	windowRadius = 3
)

// GetDefinitionRange returns the lines of d with its leading comment.
func (f *File) GetDefinitionRange(d *syntax.Definition) Range {
	_, last := d.GetLineRange()
	return Range{f.GetSyntax().GetLineNumber(d.GetFullSpan().Start), last}
}

// GetHeaderRange returns the lines of d up to the start of its body.
func (f *File) GetHeaderRange(d *syntax.Definition) Range {
	parsed := f.GetSyntax()
	return Range{parsed.GetLineNumber(d.HeaderStart), parsed.GetLineNumber(max(d.Body.Start-1, d.HeaderStart))}
}

// ListScopeRanges returns the headers of the definitions that enclose d, and of the type whose method it is.
func (f *File) ListScopeRanges(d *syntax.Definition) (ranges []Range) {
	owner := d.Receiver
	for scope := d.Parent; scope != nil; scope = scope.Parent {
		if scope.IsNamed() || scope.Kind == syntax.KindGroup {
			ranges = append(ranges, f.GetHeaderRange(scope))
		}
		if scope.Kind == syntax.KindType && strings.HasPrefix(scope.Variant, "impl") {
			owner = scope.Name
		}
	}
	for _, member := range f.GetSyntax().Root.Members {
		if owner == "" || member.Name != owner || member.Kind != syntax.KindType || strings.HasPrefix(member.Variant, "impl") {
			continue
		}
		if first, last := member.GetLineRange(); member.End-member.Start <= maxReceiverBytes {
			return append(ranges, Range{first, last})
		}
		return append(ranges, f.GetHeaderRange(member))
	}
	return ranges
}

// ListDefinitionRanges returns the lines of d and of its enclosing headers.
func (f *File) ListDefinitionRanges(d *syntax.Definition) []Range {
	return append(f.ListScopeRanges(d), f.GetDefinitionRange(d))
}

// ListOutlineRanges returns the headers of d, of its scopes and of its functions and types.
func (f *File) ListOutlineRanges(d *syntax.Definition) []Range {
	ranges := append(f.ListScopeRanges(d), f.GetHeaderRange(d))
	for _, member := range d.Members {
		if member.Kind == syntax.KindFunction || member.Kind == syntax.KindType {
			ranges = append(ranges, f.GetHeaderRange(member))
		}
	}
	return ranges
}

// FindDefinitionAt returns the innermost function or test that contains line, else
// the innermost other definition. It returns nil for a line outside all definitions.
func (f *File) FindDefinitionAt(line int) *syntax.Definition {
	enclosing := f.GetSyntax().FindEnclosing(line)
	if len(enclosing) == 0 {
		return nil
	}
	return enclosing[max(0, slices.IndexFunc(enclosing, func(d *syntax.Definition) bool {
		return d.Kind == syntax.KindFunction || d.Kind == syntax.KindCall
	}))]
}

// ListWindowRanges returns the lines around line, and the headers of the definitions that contain it.
func (f *File) ListWindowRanges(line int) []Range {
	window := Range{line - windowRadius, line + windowRadius}
	d := f.FindDefinitionAt(line)
	if d == nil {
		return []Range{window}
	}
	whole := f.GetDefinitionRange(d)
	return append(f.ListScopeRanges(d), f.GetHeaderRange(d), Range{max(window.First, whole.First), min(window.Last, whole.Last)})
}

// FindDefinitions returns the definitions that symbol names. Fields are returned only if nothing else matches.
func (f *File) FindDefinitions(symbol string) []*syntax.Definition {
	if name := symbol[strings.LastIndexAny(symbol, ".:#")+1:]; !strings.Contains(f.Text, strings.TrimSuffix(name, "()")) {
		return nil
	}
	matches := f.GetSyntax().FindSymbol(symbol)
	if slices.ContainsFunc(matches, func(d *syntax.Definition) bool { return !IsField(d) }) {
		return slices.DeleteFunc(matches, IsField)
	}
	return matches
}

// IsField reports whether d is a variable that is a member of another definition.
func IsField(d *syntax.Definition) bool { return d.Kind == syntax.KindVariable && d.GetScope() != nil }
