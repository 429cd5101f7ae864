package resolve

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sergi/go-diff/diffmatchpatch"
)

// span is a half-open range of line or token indexes.
type span struct{ start, end int }

// edit replaces a span of the base sequence.
type edit struct {
	span
	items []string
}

func (e edit) isInsertion() bool { return e.start == e.end }

// splitLines returns the lines of text, each with its line ending.
func splitLines(text string) []string { return slices.Collect(strings.Lines(text)) }

func joinItems(items []string) string { return strings.Join(items, "") }

// alignment lists the differing spans of two sequences, in order.
type alignment struct{ baseSpans, sideSpans []span }

func (a *alignment) addDifference(base, side span) {
	if last := len(a.baseSpans) - 1; last >= 0 && a.baseSpans[last].end == base.start {
		a.baseSpans[last].end, a.sideSpans[last].end = base.end, side.end
	} else if base.start < base.end || side.start < side.end {
		a.baseSpans, a.sideSpans = append(a.baseSpans, base), append(a.sideSpans, side)
	}
}

// alignSpans is the patience algorithm. Like git's histogram algorithm, it matches rare items before braces and blank lines.
func (a *alignment) alignSpans(base, side []string, from, to span) {
	prefix := countCommonPrefix(base[from.start:from.end], side[to.start:to.end])
	from.start, to.start = from.start+prefix, to.start+prefix
	suffix := countCommonSuffix(base[from.start:from.end], side[to.start:to.end])
	from.end, to.end = from.end-suffix, to.end-suffix
	if from.start == from.end || to.start == to.end {
		a.addDifference(from, to)
		return
	}
	anchors := findAnchors(base, side, from, to)
	for _, anchor := range anchors {
		a.alignSpans(base, side, span{from.start, anchor[0]}, span{to.start, anchor[1]})
		from.start, to.start = anchor[0]+1, anchor[1]+1
	}
	if anchors != nil {
		a.alignSpans(base, side, from, to)
		return
	}
	const firstCode = 0xE000 // above the surrogates, which do not survive conversion to a string
	codes := map[string]rune{}
	encodeItems := func(items []string) (encoded []rune) {
		for _, item := range items {
			if codes[item] == 0 {
				codes[item] = firstCode + rune(len(codes))
			}
			encoded = append(encoded, codes[item])
		}
		return encoded
	}
	for _, segment := range diffmatchpatch.New().DiffMainRunes(encodeItems(base[from.start:from.end]), encodeItems(side[to.start:to.end]), false) {
		from.end, to.end = from.start, to.start
		if segment.Type != diffmatchpatch.DiffInsert {
			from.end += utf8.RuneCountInString(segment.Text)
		}
		if segment.Type != diffmatchpatch.DiffDelete {
			to.end += utf8.RuneCountInString(segment.Text)
		}
		if segment.Type != diffmatchpatch.DiffEqual {
			a.addDifference(from, to)
		}
		from.start, to.start = from.end, to.end
	}
}

// findAnchors returns the longest increasing sequence of index pairs of the items that occur once in each span.
func findAnchors(base, side []string, from, to span) (anchors [][2]int) {
	type occurrences struct{ baseCount, sideCount, sideIndex int }
	counts := make(map[string]occurrences, from.end-from.start)
	for _, item := range base[from.start:from.end] {
		counts[item] = occurrences{baseCount: counts[item].baseCount + 1}
	}
	for i := to.start; i < to.end; i++ {
		if found, ok := counts[side[i]]; ok {
			counts[side[i]] = occurrences{found.baseCount, found.sideCount + 1, i}
		}
	}
	type link struct {
		pair     [2]int
		previous *link
	}
	tails := []*link{nil} // tails[n] ends the best sequence of length n
	for i := from.start; i < from.end; i++ {
		if found := counts[base[i]]; found.baseCount == 1 && found.sideCount == 1 && strings.TrimSpace(base[i]) != "" {
			length, _ := slices.BinarySearchFunc(tails[1:], found.sideIndex, func(tail *link, index int) int { return tail.pair[1] - index })
			if length+1 == len(tails) {
				tails = append(tails, nil)
			}
			tails[length+1] = &link{[2]int{i, found.sideIndex}, tails[length]}
		}
	}
	for tail := tails[len(tails)-1]; tail != nil; tail = tail.previous {
		anchors = append(anchors, tail.pair)
	}
	slices.Reverse(anchors)
	return anchors
}

// computeEdits returns the edits that turn base into side, in order. As in git,
// an insertion or deletion that has several valid positions takes the last one.
func computeEdits(base, side []string) (edits []edit) {
	var aligned alignment
	aligned.alignSpans(base, side, span{0, len(base)}, span{0, len(side)})
	baseSpans, sideSpans := aligned.baseSpans, aligned.sideSpans
	for i := 0; i < len(baseSpans); i++ {
		from, to := baseSpans[i], sideSpans[i]
		for from.end < len(base) && (from.start == from.end && side[to.start] == base[from.end] || to.start == to.end && base[from.start] == base[from.end]) {
			from, to = span{from.start + 1, from.end + 1}, span{to.start + 1, to.end + 1}
			if i+1 < len(baseSpans) && baseSpans[i+1].start == from.end {
				i++
				from.end, to.end = baseSpans[i].end, sideSpans[i].end
			}
		}
		edits = append(edits, edit{from, side[to.start:to.end]})
	}
	return edits
}

// mapToBase returns the index in base of each item of side, or -1 for an item that side added.
func mapToBase(base, side []string) []int {
	indexes, baseIndex := make([]int, 0, len(side)), 0
	for _, e := range append(computeEdits(base, side), edit{span: span{len(base), len(base)}}) {
		for ; baseIndex < e.start; baseIndex++ {
			indexes = append(indexes, baseIndex)
		}
		indexes, baseIndex = append(indexes, slices.Repeat([]int{-1}, len(e.items))...), e.end
	}
	return indexes
}

// applyEdits returns the window of base with edits, which must be ordered and inside it.
func applyEdits(base []string, window span, edits []edit) (result []string) {
	index := window.start
	for _, e := range edits {
		result, index = append(append(result, base[index:e.start]...), e.items...), e.end
	}
	return append(result, base[index:window.end]...)
}

// Versions contains the three versions of a sequence of lines or tokens.
type Versions struct{ Base, Ours, Theirs []string }

// mergeTrivially returns the result if at most one side changed, or both made the same change.
func (v Versions) mergeTrivially() ([]string, bool) {
	if slices.Equal(v.Ours, v.Base) {
		return v.Theirs, true
	}
	return v.Ours, slices.Equal(v.Theirs, v.Base) || slices.Equal(v.Theirs, v.Ours)
}

func (v Versions) swapSides() Versions { return Versions{v.Base, v.Theirs, v.Ours} }

// splitChunks cuts v into consecutive chunks, each either unchanged or a maximal group of dependent
// edits. Edits that only touch are independent if splitsAdjacent is set, except insertions at one index.
func (v Versions) splitChunks(splitsAdjacent bool) (chunks []Versions) {
	pending := [2][]edit{computeEdits(v.Base, v.Ours), computeEdits(v.Base, v.Theirs)}
	findNextSide := func() int {
		if len(pending[0]) == 0 || len(pending[1]) > 0 && slices.Compare([]int{pending[1][0].start, pending[1][0].end}, []int{pending[0][0].start, pending[0][0].end}) < 0 {
			return 1
		}
		return 0
	}
	index := 0
	appendUnchanged := func(end int) {
		if items := v.Base[index:end]; len(items) > 0 {
			chunks = append(chunks, Versions{items, items, items})
		}
	}
	for len(pending[0])+len(pending[1]) > 0 {
		var group [2][]edit
		window := pending[findNextSide()][0].span
		for side := findNextSide(); len(pending[side]) > 0; side = findNextSide() {
			next := pending[side][0]
			if next.start > window.end || splitsAdjacent && next.start == window.end && next.span != window {
				break
			}
			group[side], pending[side], window.end = append(group[side], next), pending[side][1:], max(window.end, next.end)
		}
		appendUnchanged(window.start)
		chunks = append(chunks, Versions{v.Base[window.start:window.end], applyEdits(v.Base, window, group[0]), applyEdits(v.Base, window, group[1])})
		index = window.end
	}
	appendUnchanged(len(v.Base))
	return chunks
}

// countCommonPrefix returns the number of leading items that a and b share.
func countCommonPrefix(a, b []string) (count int) {
	for count < min(len(a), len(b)) && a[count] == b[count] {
		count++
	}
	return count
}

// countCommonSuffix returns the number of trailing items that a and b share.
func countCommonSuffix(a, b []string) (count int) {
	for count < min(len(a), len(b)) && a[len(a)-1-count] == b[len(b)-1-count] {
		count++
	}
	return count
}

// findSublist returns the first index at which items occurs in list, or -1.
func findSublist(list, items []string) int {
	for i := 0; i+len(items) <= len(list); i++ {
		if slices.Equal(list[i:i+len(items)], items) {
			return i
		}
	}
	return -1
}
