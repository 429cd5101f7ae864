package repomap

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

// calleeSearch is a best-first search of the call graph from the failing tests.
type calleeSearch struct {
	*selector
	frames    []locatedFrame
	testWords map[string]bool // the stemmed words of the tests' names
	weights   map[target]float64
	pending   []target
	isVisited map[target]bool
}

// startCalleeSearch weighs the functions that tests call. A function weighs more if several tests
// reach it, if it is few calls away, if the call is near a frame, and if its name resembles a test's.
func (s *selector) startCalleeSearch(ctx context.Context, tests []target, frames []locatedFrame) *calleeSearch {
	search := &calleeSearch{selector: s, frames: frames, testWords: map[string]bool{}, weights: map[target]float64{}, isVisited: map[target]bool{}}
	var calledNames []string
	for _, test := range tests {
		for _, stem := range ListStems(test.GetQualifiedName()) {
			search.testWords[stem] = true
		}
		_, calls := test.file.GetSyntax().ListReferences(test.Span)
		calledNames, search.isVisited[test] = append(calledNames, calls...), true
	}
	s.index.requireNames(ctx, calledNames)
	for _, test := range tests {
		search.addCallees(test, 1/float64(len(tests)))
	}
	if len(tests) > 0 {
		search.addSimilarNames(tests[0])
	}
	for _, frame := range frames[:min(len(frames), maxSignatureCallers)] {
		if t := (target{frame.file, frame.file.FindDefinitionAt(frame.line)}); t.Definition != nil && !search.isVisited[t] {
			search.isVisited[t] = true
			search.addCallees(t, 0.5)
		}
	}
	return search
}

// popCallee returns the pending function with the highest priority.
func (c *calleeSearch) popCallee() target {
	slices.SortStableFunc(c.pending, func(a, b target) int { return cmp.Compare(c.getPriority(b), c.getPriority(a)) })
	next := c.pending[0]
	c.pending, c.isVisited[next] = c.pending[1:], true
	return next
}

// attachCallees attaches the functions that tests reach, by weight for their size.
func (s *selector) attachCallees(ctx context.Context, tests []target, frames []locatedFrame) {
	search, remainingBytes := s.startCalleeSearch(ctx, tests, frames), maxCalleeBytes
	for visitCount := 0; visitCount < maxVisitedCallees && len(search.pending) > 0 && remainingBytes > minShareBytes/2; visitCount++ {
		next := search.popCallee()
		if filetype.IsTest(next.file.Path) { // a helper, which is not under test
			search.addCallees(next, search.weights[next])
			continue
		}
		addedBytes, ok := s.attachDefinition(next, remainingBytes)
		if remainingBytes -= addedBytes; ok {
			s.addDefiningFile(next.file)
		}
		search.addCallees(next, search.weights[next]/3)
	}
}

func (c *calleeSearch) getPriority(t target) float64 {
	return c.weights[t] / (1 + float64(t.getSize())/maxCalleeBytes*2)
}

func (c *calleeSearch) addCallees(caller target, callerWeight float64) {
	weights := map[target]float64{}
	var callees []target
	resolved := map[reference][]target{}
	for _, r := range listReferences(caller) {
		weight := callerWeight
		if !r.isCall {
			weight /= 4
		}
		if slices.ContainsFunc(c.frames, func(f locatedFrame) bool { return f.file == caller.file && r.line-3 <= f.line && f.line <= r.line+6 }) {
			weight *= 2
		}
		r.line = 0
		targets, isResolved := resolved[r]
		if !isResolved {
			targets = expandTypes(c.resolveReference(caller, r, maxCalleeParseBytes))
			resolved[r] = targets
		}
		for _, t := range targets {
			weights[t], callees = max(weights[t], weight/float64(len(targets))*c.getNameFactor(t)), append(callees, t)
		}
	}
	for _, t := range removeDuplicates(callees) {
		c.addWeight(t, min(weights[t], 4*callerWeight))
	}
}

func (c *calleeSearch) addWeight(t target, weight float64) {
	if _, isKnown := c.weights[t]; !isKnown && !c.isVisited[t] {
		c.pending = append(c.pending, t)
	}
	c.weights[t] += weight
}

// addSimilarNames adds the functions whose names consist mostly of rare words of the
// tests' names. A test often reaches them through dispatch that no call by name shows.
func (c *calleeSearch) addSimilarNames(test target) {
	const maxNames = 5
	wordsByName, nameCounts := map[string][]string{}, map[string]float64{}
	names := slices.DeleteFunc(c.index.listNames(), func(name string) bool { return filetype.IsTest(c.index.pathsByName[name][0]) })
	for _, name := range names {
		for _, word := range splitIdentifier(name) {
			wordsByName[name] = append(wordsByName[name], stemWord(word))
			nameCounts[stemWord(word)]++
		}
	}
	scores := map[string]float64{}
	for name, words := range wordsByName {
		shared, total := 0.0, 0.0
		for _, word := range words {
			rarity := math.Log(1 + float64(len(names))/nameCounts[word])
			if total += rarity; c.testWords[word] && word != "test" {
				shared += rarity
			}
		}
		scores[name] = shared * shared / total / math.Log(1+float64(len(names)))
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(scores[b], scores[a]) })
	for _, name := range names[:min(len(names), maxNames)] {
		if scores[name] == 0 {
			break
		}
		targets := c.resolveReference(test, reference{name: name, isMember: true}, maxCalleeParseBytes)
		for _, t := range targets {
			c.addWeight(t, 4*min(scores[name], 1)/float64(len(targets)))
		}
	}
}

// getNameFactor returns 1 to 4, by the share of the words of t's name that the tests' names have.
func (c *calleeSearch) getNameFactor(t target) float64 {
	words := splitIdentifier(t.Name)
	if t.Kind == syntax.KindFunction && strings.HasPrefix(t.Name, "__") {
		words = splitIdentifier(t.getOwnerName())
	}
	sharedCount := 0
	for _, word := range words {
		if c.testWords[stemWord(word)] {
			sharedCount++
		}
	}
	return 1 + 3*float64(sharedCount)/float64(max(len(words), 1))
}

// expandTypes replaces each large class with its constructors and Python's special methods, which run without a call by name.
func expandTypes(targets []target) (expanded []target) {
	for _, t := range targets {
		if t.Kind != syntax.KindType || t.getSize() <= maxSmallFileBytes {
			expanded = append(expanded, t)
			continue
		}
		for _, member := range t.Members {
			if member.Kind == syntax.KindFunction && (member.Name == t.Name || member.Name == "constructor" || strings.HasPrefix(member.Name, "__")) {
				expanded = append(expanded, target{t.file, member})
			}
		}
	}
	return expanded
}
