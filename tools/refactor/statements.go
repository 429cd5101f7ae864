package refactor

import (
	"fmt"
	"slices"
	"strings"

	"miniclaude/tools/syntax"
)

// pairPlainStatements finds counterparts for the statements that have no name:
// one with the same text, or one at the same position between paired neighbours.
// It rejects a statement that may be either new or a changed one.
func (m *merger) pairPlainStatements(pairings []pairing, container *syntax.Definition) error {
	if !slices.ContainsFunc(pairings, isUnpairedPlain) {
		return nil
	}
	unpaired := map[string][]*syntax.Definition{}
	for _, existing := range container.Members {
		if existing.Kind == syntax.KindStatement {
			key := removeSpaces(existing.GetText())
			unpaired[key] = append(unpaired[key], existing)
		}
	}
	isPaired := map[*syntax.Definition]bool{}
	for index, pair := range pairings {
		if key := removeSpaces(pair.given.GetText()); isUnpairedPlain(pair) && len(unpaired[key]) > 0 {
			pairings[index].existing, unpaired[key] = unpaired[key][:1], unpaired[key][1:]
		}
		for _, existing := range pairings[index].existing {
			isPaired[existing] = true
		}
	}
	for index, pair := range pairings {
		if !isUnpairedPlain(pair) {
			continue
		}
		similar := filterDefinitions(container.Members, func(d *syntax.Definition) bool { return !isPaired[d] && areStatementsAlike(pair.given, d) })
		if existing := findReplacedStatement(pairings, index, container, similar); existing != nil {
			pairings[index].existing, isPaired[existing] = []*syntax.Definition{existing}, true
		} else if err := m.checkNewStatement(pairings, index, container, similar); err != nil {
			return err
		}
	}
	return nil
}

func isUnpairedPlain(pair pairing) bool {
	return pair.existing == nil && pair.given.Kind == syntax.KindStatement
}

// findReplacedStatement returns the statement that pairings[index] is a new version of, or nil.
func findReplacedStatement(pairings []pairing, index int, container *syntax.Definition, similar []*syntax.Definition) *syntax.Definition {
	given := pairings[index].given
	if len(similar) == 1 && strings.Contains(given.GetText(), "\n") && given.GetSignature() == similar[0].GetSignature() && !strings.HasSuffix(given.GetSignature(), "(") {
		return similar[0] // a block with the same header, such as `if __name__ == "__main__":`
	}
	members := filterDefinitions(container.Members, func(d *syntax.Definition) bool { return d.Kind != syntax.KindImport && d.Kind != syntax.KindPackage })
	start, end := 0, len(members) // the members between the paired neighbours
	if index > 0 {
		if pairings[index-1].existing == nil {
			return nil
		}
		start = slices.Index(members, pairings[index-1].existing[0]) + 1
	}
	next := index
	for next < len(pairings) && pairings[next].existing == nil {
		next++
	}
	if next < len(pairings) {
		end = slices.Index(members, pairings[next].existing[0])
	}
	// At either end, only a snippet that repeats the whole container shows the position.
	isDelimited := index > 0 && next < len(pairings) || len(pairings) >= len(members) && (len(members) > 1 || len(similar) > 0)
	if isDelimited && start < end && end-start <= next-index && members[start].Kind == syntax.KindStatement &&
		(slices.Contains(similar, members[start]) || end-start == next-index && next-index < len(pairings)) {
		return members[start]
	}
	return nil
}

// checkNewStatement returns an error unless pairings[index] can safely be added.
func (m *merger) checkNewStatement(pairings []pairing, index int, container *syntax.Definition, similar []*syntax.Definition) error {
	given := pairings[index].given
	hasContext := slices.ContainsFunc(pairings, func(pair pairing) bool { return pair.given.IsNamed() || pair.existing != nil })
	if strings.HasPrefix(given.GetText(), "return") || !hasContext && (len(container.Members) > 0 && container.Kind == syntax.KindFile) {
		return newFragmentError(given)
	}
	if len(similar) > 0 {
		return fmt.Errorf("%s may be new or replace %s; repeat the statements before and after it", describeStatement(given), describeStatement(similar[0]))
	}
	return nil
}

func newFragmentError(given *syntax.Definition) error {
	return fmt.Errorf("%s is outside any definition; give the whole function that it belongs to, or the statements around it", describeStatement(given))
}

func (m *merger) hasStatementLike(given, container *syntax.Definition) bool {
	return slices.ContainsFunc(container.Members, func(d *syntax.Definition) bool { return areStatementsAlike(given, d) })
}

// areStatementsAlike reports whether two statements call the same function, assign the same target or open the same block.
func areStatementsAlike(a, b *syntax.Definition) bool {
	getPrefix := func(d *syntax.Definition) string {
		text := d.GetText()
		if end := strings.IndexAny(text, "(={:\n"); end >= 0 {
			text = text[:end]
		}
		return removeSpaces(text)
	}
	return b.Kind == syntax.KindStatement && getPrefix(a) == getPrefix(b)
}
