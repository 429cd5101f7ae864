package refactor

import (
	"fmt"
	"slices"
	"strings"

	"miniclaude/tools/syntax"
)

// maxListedCandidates bounds the candidates in an error message.
const maxListedCandidates = 8

// findCounterpart returns what given replaces or is merged into, or nil if it is new or has no name.
func (m *merger) findCounterpart(given *syntax.Definition, siblings, containers []*syntax.Definition) ([]*syntax.Definition, error) {
	switch {
	case given.Kind == syntax.KindGroup:
		return m.findGroup(given), nil
	case given.Kind == syntax.KindDocstring:
		return filterDefinitions(containers[0].Members, func(d *syntax.Definition) bool { return d.Kind == syntax.KindDocstring }), nil
	case !given.IsNamed():
		return nil, nil
	}
	isBare := containers[0].Kind == syntax.KindFile
	candidates := filterDefinitions(m.definitionsByName[given.Name], func(existing *syntax.Definition) bool {
		if !isCompatible(given, existing) {
			return false
		}
		if isBare {
			return m.canMatchBare(given, existing)
		}
		return slices.ContainsFunc(containers, func(container *syntax.Definition) bool { return existing.GetScope() == getOwnScope(container) })
	})
	if isBare {
		var err error
		if candidates, err = m.selectByTargets(given, candidates); err != nil {
			return nil, err
		}
	}
	switch {
	case isRepeatable(given):
		candidates = filterDefinitions(candidates, func(d *syntax.Definition) bool { return d.GetSignature() == given.GetSignature() })
	case m.isGoInit(given) && len(candidates) == 1 && !m.isTarget(given) && !m.hasCommonLine(given, candidates[0]):
		return nil, newAmbiguityError(given, candidates)
	}
	if len(candidates) < 2 {
		return candidates, nil
	}
	return m.selectAmongNamesakes(given, siblings, candidates)
}

// isRepeatable reports whether a scope may define the name of d any number of times.
func isRepeatable(d *syntax.Definition) bool { return d.Name == "_" }

// isGoInit reports whether d is an init function, of which a Go file may have several.
func (m *merger) isGoInit(d *syntax.Definition) bool {
	return m.file.Language == "Go" && d.Name == "init" && d.Receiver == ""
}

// hasCommonLine reports whether the body of given repeats a line of the body of existing.
func (m *merger) hasCommonLine(given, existing *syntax.Definition) bool {
	for line := range strings.Lines(m.file.GetText(existing.Body)) {
		if line = strings.TrimSpace(line); len(line) > 2 && strings.Contains(m.snippet.GetText(given.Body), line) {
			return true
		}
	}
	return false
}

// getOwnScope returns the scope of the members of container.
func getOwnScope(container *syntax.Definition) *syntax.Definition {
	if container.IsNamed() {
		return container
	}
	return container.GetScope()
}

// isCompatible reports whether two definitions of one name can be versions of each other.
func isCompatible(given, existing *syntax.Definition) bool {
	isFieldAndMethod := given.Kind != existing.Kind && given.Variant+existing.Variant != "" && given.Variant != "property" && existing.Variant != "property"
	isTypeAndValue := (given.Kind == syntax.KindType) != (existing.Kind == syntax.KindType) || (given.Kind == syntax.KindCall) != (existing.Kind == syntax.KindCall)
	return !isFieldAndMethod && !isTypeAndValue && given.Receiver == existing.Receiver && (given.Variant == "" || given.Variant == existing.Variant)
}

// canMatchBare reports whether given, which came without a container, can stand for existing.
func (m *merger) canMatchBare(given, existing *syntax.Definition) bool {
	scope := existing.GetScope()
	switch {
	case scope == nil:
		return !given.IsMethod || existing.IsMethod && m.file.Language != "Java" || existing.Kind == syntax.KindFunction && isJavaScriptFamily(m.file.Language)
	case m.isTarget(existing) || given.Kind == syntax.KindCall:
		return given.Kind != syntax.KindVariable || given.IsMethod == existing.IsMethod
	case given.Kind == syntax.KindVariable && !given.IsMethod: // a new global is likelier than a member of that name
		return !existing.IsMethod && m.snippet.GetIndentation(given.Start) != ""
	}
	return given.IsMethod == existing.IsMethod || given.GetSignature() == existing.GetSignature() || given.IsMethod && scope.IsContainer
}

func isJavaScriptFamily(language string) bool {
	return language == "JavaScript" || language == "TypeScript"
}

func (m *merger) isTarget(d *syntax.Definition) bool {
	return slices.ContainsFunc(m.Targets, d.MatchesSymbol)
}

// selectByTargets narrows the candidates for a bare definition to those that the request points at.
func (m *merger) selectByTargets(given *syntax.Definition, candidates []*syntax.Definition) ([]*syntax.Definition, error) {
	if qualified := filterDefinitions(candidates, func(d *syntax.Definition) bool {
		return slices.ContainsFunc(m.Targets, func(target string) bool { return target != d.Name && d.MatchesSymbol(target) })
	}); qualified != nil {
		return qualified, nil
	}
	if inTarget := filterDefinitions(candidates, func(d *syntax.Definition) bool {
		return d.GetScope() != nil && d.GetScope().Name != d.Name && m.isTarget(d.GetScope())
	}); inTarget != nil && given.IsMethod {
		return inTarget, nil
	}
	if !given.IsMethod || len(candidates) == 0 {
		return candidates, nil
	}
	// "Add bark to Cat" must not replace Dog.bark.
	for _, container := range m.listContainers(given) {
		if slices.Contains(m.Targets, container.Name+"."+given.Name) {
			return nil, nil
		}
		if container.Name != given.Name && m.isTarget(container) && !slices.ContainsFunc(candidates, func(d *syntax.Definition) bool { return isInside(d, container) }) {
			return nil, newAmbiguityError(given, append(candidates, container))
		}
	}
	return candidates, nil
}

func isInside(d, container *syntax.Definition) bool { return container.Contains(d.Start) }

// selectAmongNamesakes selects the counterpart among several definitions of one name.
func (m *merger) selectAmongNamesakes(given *syntax.Definition, siblings, candidates []*syntax.Definition) ([]*syntax.Definition, error) {
	namesakes := filterDefinitions(siblings, func(d *syntax.Definition) bool {
		return d.Name == given.Name && isCompatible(given, d) && d.Kind == given.Kind
	})
	isOneScope := !slices.ContainsFunc(candidates, func(d *syntax.Definition) bool { return d.GetScope() != candidates[0].GetScope() })
	if isOneScope && len(namesakes) == len(candidates) {
		return candidates[slices.Index(namesakes, given):][:1], nil
	}
	decorators := removeSpaces(m.snippet.Source[given.Start:given.HeaderStart])
	signature := removeSpaces(given.GetSignature())
	for _, isPreferred := range []func(*syntax.Definition) bool{
		func(d *syntax.Definition) bool { return d.HasBody() == given.HasBody() },
		func(d *syntax.Definition) bool { return given.Variant == "overload" || d.Variant != "overload" },
		func(d *syntax.Definition) bool { return d.IsMethod == given.IsMethod },
		func(d *syntax.Definition) bool { return given.IsContainer || m.checkVisible(d, d.Span) == nil },
		func(d *syntax.Definition) bool {
			return given.Kind != syntax.KindVariable && removeSpaces(d.GetSignature()) == signature
		},
		func(d *syntax.Definition) bool {
			return decorators != "" && removeSpaces(m.Source[d.Start:d.HeaderStart]) == decorators
		},
		func(d *syntax.Definition) bool {
			return !given.IsMethod && given.Kind != syntax.KindCall && d.GetScope() == nil
		},
	} {
		if preferred := filterDefinitions(candidates, isPreferred); preferred != nil {
			candidates = preferred
		}
	}
	for _, candidate := range candidates {
		if len(candidates) == 1 || removeSpaces(candidate.GetText()) == removeSpaces(given.GetText()) && given.Parent.Kind != syntax.KindFile && isOneScope {
			return []*syntax.Definition{candidate}, nil
		}
	}
	isSplitContainer := given.IsContainer && !slices.ContainsFunc(candidates, func(d *syntax.Definition) bool {
		return !d.IsContainer || d.GetScope() != candidates[0].GetScope() || removeSpaces(d.GetSignature()) != signature
	})
	if isSplitContainer {
		return candidates, nil
	}
	return nil, newAmbiguityError(given, candidates)
}

// findGroup returns the Go group that shares a member with given, or the file
// if such a member stands alone, so that each member is matched by name.
func (m *merger) findGroup(given *syntax.Definition) []*syntax.Definition {
	for _, member := range given.Members {
		for _, existing := range m.definitionsByName[member.Name] {
			if existing.GetScope() == nil && existing.Keyword == member.Keyword && !isRepeatable(member) {
				return []*syntax.Definition{existing.Parent}
			}
		}
	}
	return nil
}

func newAmbiguityError(given *syntax.Definition, candidates []*syntax.Definition) error {
	return fmt.Errorf("the target of %s is ambiguous; give it inside its class or block with its exact signature, or replace the lines that change. Candidates:\n%s",
		describeStatement(given), formatCandidates(candidates))
}

func formatCandidates(candidates []*syntax.Definition) string {
	var lines []string
	for _, candidate := range candidates[:min(len(candidates), maxListedCandidates)] {
		line, _ := candidate.GetLineRange()
		description := fmt.Sprintf("line %d: %.120s", line, candidate.GetSignature())
		if scope := candidate.GetScope(); scope != nil {
			description += fmt.Sprintf(" (in %.80s)", scope.GetSignature())
		}
		lines = append(lines, description)
	}
	return strings.Join(lines, "\n")
}

// filterDefinitions returns the definitions that satisfy isKept, or nil.
func filterDefinitions(definitions []*syntax.Definition, isKept func(*syntax.Definition) bool) (kept []*syntax.Definition) {
	for _, definition := range definitions {
		if isKept(definition) {
			kept = append(kept, definition)
		}
	}
	return kept
}
