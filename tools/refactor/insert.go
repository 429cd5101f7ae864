package refactor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"miniclaude/tools/syntax"
)

// addStatement adds pairings[index], which has no counterpart, to container,
// or to the type that it must be a member of.
func (m *merger) addStatement(pairings []pairing, index int, container *syntax.Definition) error {
	given := pairings[index].given
	if container.Kind == syntax.KindFile {
		var err error
		if container, err = m.selectContainer(pairings, index); err != nil {
			return err
		}
	}
	if container.Kind == syntax.KindFile && m.isLocalAssignment(given) {
		return newFragmentError(given)
	}
	if err := m.checkNameIsFree(given, container); err != nil {
		return err
	}
	m.changes = append(m.changes, "added "+strings.TrimPrefix(container.Name+"."+cmp.Or(given.Name, describeStatement(given)), "."))
	anchor, isBefore := findAnchor(pairings, index, container)
	if anchor == nil {
		m.insertFirstMember(given, container)
	} else {
		m.insertBeside(given, anchor, isBefore)
	}
	return nil
}

// isLocalAssignment reports whether a variable that came without a function is assigned in one of the file.
func (m *merger) isLocalAssignment(given *syntax.Definition) bool {
	if given.Kind != syntax.KindVariable || slices.ContainsFunc(m.snippet.Statements, func(d *syntax.Definition) bool { return d.Kind == syntax.KindFunction }) {
		return false
	}
	target, _, _ := strings.Cut(given.GetText(), "=")
	return strings.Contains(m.Source, "  "+target+"=") || strings.Contains(m.Source, "\t"+target+"=")
}

// checkNameIsFree rejects a Go definition whose name the scope already has in another form.
func (m *merger) checkNameIsFree(given, container *syntax.Definition) error {
	for _, existing := range m.definitionsByName[given.Name] {
		if m.file.Language == "Go" && existing.GetScope() == getOwnScope(container) && existing.Receiver == given.Receiver && !isRepeatable(given) {
			line, _ := existing.GetLineRange()
			return fmt.Errorf("%s is already declared at line %d as %.80q; repeat that declaration, or delete it first", given.Name, line, existing.GetSignature())
		}
	}
	return nil
}

// listContainers returns the containers of the file that given could be a member of.
func (m *merger) listContainers(given *syntax.Definition) (containers []*syntax.Definition) {
	for d := range m.file.Root.IterateDefinitions() {
		isSuitable := d.Kind == syntax.KindType && d.Variant != "mod"
		switch {
		case given.Kind == syntax.KindCall:
			isSuitable = d.Kind == syntax.KindCall
		case m.file.Language == "Rust":
			isSuitable = isSuitable && (d.Variant == "impl") == (given.Kind == syntax.KindFunction) && !strings.HasPrefix(d.Variant, "impl ")
		case isJavaScriptFamily(m.file.Language):
			isSuitable = given.IsCommaSeparated && d.Kind == syntax.KindVariable || isSuitable && !given.IsCommaSeparated && d.Variant == "class"
		}
		if d.IsContainer && isSuitable {
			containers = append(containers, d)
		}
	}
	return containers
}

// selectContainer returns where a new statement belongs that came without a container.
func (m *merger) selectContainer(pairings []pairing, index int) (*syntax.Definition, error) {
	given := pairings[index].given
	isRustTest := m.file.Language == "Rust" && strings.Contains(m.snippet.Source[given.Start:given.HeaderStart], "test]")
	if modules := filterDefinitions(m.definitionsByName["tests"], func(d *syntax.Definition) bool { return d.IsContainer }); isRustTest && len(modules) == 1 {
		return modules[0], nil
	}
	isJavaMember := m.file.Language == "Java" && given.Kind != syntax.KindType
	for _, pair := range pairings { // beside the members that came with it
		if pair.existing != nil && pair.given.Kind == given.Kind && (given.IsMethod || isJavaMember || given.Kind == syntax.KindCall || strings.Contains(given.GetSignature(), "Self")) {
			if scope := pair.existing[0].GetScope(); scope != nil && scope.IsContainer && !strings.HasPrefix(scope.Variant, "impl ") {
				return scope, nil
			}
		}
	}
	containers := m.listContainers(given)
	qualified := filterDefinitions(containers, func(d *syntax.Definition) bool {
		return slices.Contains(m.Targets, d.Name+"."+given.Name) || slices.Contains(m.Targets, d.Name+"::"+given.Name) || isJavaMember && d.Name == given.Name
	})
	if qualified != nil {
		return qualified[0], nil
	}
	mustBeMember := given.IsMethod || isJavaMember || m.file.Language == "Rust" && given.Kind == syntax.KindFunction && strings.Contains(given.GetSignature(), "Self")
	if !mustBeMember && (given.Kind != syntax.KindCall || given.Variant != "test") {
		return m.file.Root, nil
	}
	for _, isPreferred := range []func(*syntax.Definition) bool{
		m.isTarget,
		func(d *syntax.Definition) bool {
			return m.checkVisible(d, syntax.Span{Start: d.HeaderStart, End: d.HeaderStart}) == nil
		},
		func(d *syntax.Definition) bool { return d.GetScope() == nil },
	} {
		if preferred := filterDefinitions(containers, isPreferred); preferred != nil {
			containers = preferred
		}
	}
	switch {
	case len(containers) > 0 && !slices.ContainsFunc(containers, func(d *syntax.Definition) bool { return d.Name != containers[0].Name }):
		return containers[0], nil
	case !mustBeMember:
		return m.file.Root, nil
	case len(containers) == 0:
		return nil, fmt.Errorf("%s is a member, and %s has no type for it; give it inside its class or block", describeStatement(given), m.Path)
	}
	return nil, newAmbiguityError(given, containers)
}

// findAnchor returns the member of container next to which pairings[index] goes: its
// paired neighbour in the snippet, else the last of its kind. It is nil if there is none.
func findAnchor(pairings []pairing, index int, container *syntax.Definition) (anchor *syntax.Definition, isBefore bool) {
	given := pairings[index].given
	isUsable := func(pair pairing) bool {
		return pair.existing != nil && pair.existing[0].Parent == container && pair.existing[0].IsCommaSeparated == given.IsCommaSeparated
	}
	for _, pair := range slices.Backward(pairings[:index]) {
		if isUsable(pair) && pair.given.Kind != syntax.KindDocstring {
			return pair.existing[0], false
		}
	}
	if next := slices.IndexFunc(pairings[index:], isUsable); next >= 0 && !isEpilogue(pairings[index+next].existing[0]) {
		return pairings[index+next].existing[0], true
	}
	members := container.Members
	if len(members) > 0 && given.Kind == syntax.KindDocstring {
		return members[0], true
	}
	end := len(members)
	for end > 1 && isEpilogue(members[end-1]) && !isEpilogue(given) {
		end--
	}
	if end == 0 {
		return nil, false
	}
	if given.Kind == syntax.KindVariable && container.Kind == syntax.KindType {
		for _, member := range slices.Backward(members) {
			if member.Kind == syntax.KindVariable && member.IsCommaSeparated == given.IsCommaSeparated {
				return member, false
			}
		}
		if first := members[0]; first.Kind != syntax.KindDocstring && !first.IsCommaSeparated {
			return first, true
		}
	}
	return members[end-1], isEpilogue(members[end-1]) && !isEpilogue(given)
}

// isEpilogue reports whether a top-level statement conventionally stays last.
func isEpilogue(d *syntax.Definition) bool {
	return d.Parent.Kind == syntax.KindFile && (strings.HasPrefix(d.GetText(), "if __name__") || d.Receiver == "module" && d.Name == "exports" ||
		strings.HasPrefix(d.Name, "export") && d.Kind == syntax.KindVariable && d.NameSpan.IsEmpty() || d.Variant == "mod" && d.Name == "tests")
}

// formatNewStatement returns given with its leading comment, indented for a position in parent.
func (m *merger) formatNewStatement(given, parent *syntax.Definition, indentation string) string {
	indenter := m.newIndenter(given, nil, indentation)
	text := indenter.formatSpan(given.Span)
	if given.Parent.Kind == syntax.KindGroup && parent.Kind != syntax.KindGroup {
		text = given.Keyword + " " + text
	}
	if comment := m.formatComment(given, indenter); comment != "" {
		text = comment + "\n" + indentation + text
	}
	return text
}

func (m *merger) formatTrailer(given *syntax.Definition) string {
	if given.Trailer.IsEmpty() {
		return ""
	}
	return m.snippet.Source[findSeparatorEnd(m.snippet.Source, given):given.Trailer.End]
}

// insertBeside inserts given after or before anchor, with the separators that the container uses.
func (m *merger) insertBeside(given, anchor *syntax.Definition, isBefore bool) {
	indentation := m.file.GetIndentation(anchor.Start)
	text, trailer := m.formatNewStatement(given, anchor.Parent, indentation), m.formatTrailer(given)
	gap := "\n" + strings.Repeat("\n", m.countBlankLines(given, anchor)) + indentation
	if !m.file.StartsLine(anchor.Start) && !strings.Contains(text, "\n") {
		gap, trailer = " ", ""
		if m.file.Language == "Go" {
			gap = "; "
		}
	}
	end := findSeparatorEnd(m.Source, anchor)
	hasComma := end > anchor.End
	switch {
	case isBefore && anchor.IsCommaSeparated:
		m.edits = append(m.edits, newInsertion(anchor.GetFullSpan().Start, text+","+trailer+gap))
	case isBefore:
		m.edits = append(m.edits, newInsertion(anchor.GetFullSpan().Start, text+trailer+gap))
	case anchor.IsCommaSeparated && !given.IsCommaSeparated && m.file.Language == "Java": // the first method of an enum
		if rest := strings.TrimLeft(m.Source[end:], " \t\n"); strings.HasPrefix(rest, ";") {
			end = len(m.Source) - len(rest) + 1
		} else {
			gap = ";" + gap
		}
		m.edits = append(m.edits, newInsertion(end, gap+text+trailer))
	case anchor.IsCommaSeparated && !hasComma:
		m.edits = append(m.edits, newInsertion(end, ","+gap+text))
	case anchor.IsCommaSeparated:
		m.edits = append(m.edits, newInsertion(max(end, anchor.Trailer.End), gap+text+","+trailer))
	default:
		m.edits = append(m.edits, newInsertion(max(end, anchor.Trailer.End), gap+text+trailer))
	}
}

// countBlankLines returns the blank lines to put between given and anchor.
func (m *merger) countBlankLines(given, anchor *syntax.Definition) int {
	isBlock := func(d *syntax.Definition) bool { return d.HasBody() && d.Kind != syntax.KindVariable }
	if !isBlock(given) && !isBlock(anchor) && (given.Kind == anchor.Kind || given.IsCommaSeparated) {
		return 0
	}
	for _, member := range anchor.Parent.Members[1:] {
		if before := m.Source[:member.GetFullSpan().Start]; isBlock(member) {
			return min(max(strings.Count(before[len(strings.TrimRight(before, " \t\n")):], "\n")-1, 0), 2)
		}
	}
	if m.file.Language == "Python" && anchor.Parent.Kind == syntax.KindFile {
		return 2
	}
	return 1
}

// insertFirstMember inserts given into a container that has no members.
func (m *merger) insertFirstMember(given, container *syntax.Definition) {
	body := m.file.GetText(container.Body)
	end := container.Body.Start + len(strings.TrimRight(body, " \t\n"))
	if container.Kind == syntax.KindFile {
		text := m.formatNewStatement(given, container, "") + m.formatTrailer(given)
		if end > 0 || len(m.edits) > 0 {
			text = "\n\n" + text
		}
		m.edits = append(m.edits, newInsertion(end, text))
		return
	}
	outer := m.file.GetIndentation(container.Start)
	indentation := outer + cmp.Or(m.getIndentationUnit(), findIndentationUnit(m.snippet.File, given), "    ")
	text := "\n" + indentation + m.formatNewStatement(given, container, indentation)
	if given.IsCommaSeparated {
		text += ","
	}
	if !strings.Contains(body, "\n") {
		text += "\n" + outer
	}
	m.edits = append(m.edits, newInsertion(end, text))
}
