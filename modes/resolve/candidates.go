package resolve

import (
	"slices"
	"strings"
)

// listCandidates returns the resolutions of part that need no new text: those with both changes, then ours, then theirs.
func listCandidates(part chunk) (candidates []Resolution) {
	v := part.Versions
	addCandidate := func(lines []string, method string) {
		candidates = append(candidates, Resolution{Lines: lines, Method: method, IsFromModel: true})
	}
	if part.proposal != nil {
		addCandidate(part.proposal.Lines, methodBoth)
	} else if merged, ok := v.mergeDisjointEdits(true); ok {
		addCandidate(merged, methodBoth)
	} else if len(v.Base) == 0 && !assignsSameNumber(v) && !haveSimilarWords(v.Ours, v.Theirs) {
		addCandidate(slices.Concat(v.Ours, v.Theirs), methodBoth)
		addCandidate(slices.Concat(v.Theirs, v.Ours), methodBoth)
	} else if merged, ok := v.mergeTokens(); ok {
		addCandidate(merged, methodBoth)
	} else if merged, ok := v.mergeAddedArguments(); ok {
		addCandidate(merged, methodBoth)
		if reversed, ok := v.swapSides().mergeAddedArguments(); ok {
			addCandidate(reversed, methodBoth)
		}
	} else if extendsSide(v.Ours, v.Theirs, v.Base) {
		addCandidate(v.Ours, methodBoth)
	} else if extendsSide(v.Theirs, v.Ours, v.Base) {
		addCandidate(v.Theirs, methodBoth)
	}
	addCandidate(v.Ours, methodOurs)
	addCandidate(v.Theirs, methodTheirs)
	return candidates
}

// extendsSide reports whether side has, apart from white space, all the lines of other in order, and none of those that other removed from base.
func extendsSide(side, other, base []string) bool {
	normalizeSpace := func(lines []string) (normalized []string) {
		for _, line := range lines {
			if !isBlank(line) {
				normalized = append(normalized, strings.Join(strings.Fields(line), ""))
			}
		}
		return normalized
	}
	side, other, base = normalizeSpace(side), normalizeSpace(other), normalizeSpace(base)
	remaining := other
	for _, line := range side {
		if len(remaining) > 0 && remaining[0] == line {
			remaining = remaining[1:]
		} else if slices.Contains(base, line) && !slices.Contains(other, line) {
			return false
		}
	}
	return len(remaining) == 0 && slices.ContainsFunc(other, func(line string) bool { return !slices.Contains(base, line) })
}

// areAlternatives reports whether no text can have both changes: one side deleted the lines, or both replaced the same word in different ways.
func (v Versions) areAlternatives() bool {
	return len(v.Ours) == 0 || len(v.Theirs) == 0 ||
		slices.ContainsFunc(Versions{splitTokens(v.Base), splitTokens(v.Ours), splitTokens(v.Theirs)}.splitChunks(false), func(part Versions) bool {
			_, isTrivial := part.mergeTrivially()
			return !isTrivial && slices.ContainsFunc(part.Base, func(token string) bool {
				return isWord(token) && !slices.Contains(part.Ours, token) && !slices.Contains(part.Theirs, token)
			})
		})
}
