package resolve

import (
	"slices"
	"strings"
)

// hunk is one block of conflict markers in the work tree file.
type hunk struct {
	span              // from the opening marker through the closing marker
	ours, theirs span // the positions of its sides in the index stages
	isEdited     bool // its sides are not those that git wrote, so ours and theirs are unset
}

const (
	defaultMarkerSize = 7
	// maxContextLines bounds the comparison that distinguishes repeated occurrences of a side.
	maxContextLines = 50
	// maxSplitCount bounds the ways to read one block whose content has lines that look like markers.
	maxSplitCount = 64
)

// getMarkerSize returns the length of the run of symbol that makes line a conflict marker, or 0.
func getMarkerSize(line string, symbol byte) int {
	size := 0
	for size < len(line) && line[size] == symbol {
		size++
	}
	if rest := line[size:]; rest == "\n" || symbol != '=' && strings.HasPrefix(rest, " ") {
		return size
	}
	return 0
}

// stageIndex finds sequences of lines in one index stage.
type stageIndex struct {
	lines         []string
	indexesByLine map[string][]int
}

func newStageIndex(lines []string) stageIndex {
	index := stageIndex{lines, make(map[string][]int, len(lines))}
	for i, line := range lines {
		index.indexesByLine[line] = append(index.indexesByLine[line], i)
	}
	return index
}

// listOccurrences returns the indexes, from minIndex on, at which the non-empty sequence starts.
func (s stageIndex) listOccurrences(sequence []string, minIndex int) (starts []int) {
	rarest := 0
	for i, line := range sequence {
		if len(s.indexesByLine[line]) < len(s.indexesByLine[sequence[rarest]]) {
			rarest = i
		}
	}
	indexes := s.indexesByLine[sequence[rarest]]
	first, _ := slices.BinarySearch(indexes, minIndex+rarest)
	for _, index := range indexes[first:] {
		if start := index - rarest; countCommonPrefix(s.lines[start:], sequence) == len(sequence) {
			starts = append(starts, start)
		}
	}
	return starts
}

// locateSide returns the occurrence of side, from minIndex on, that has the most lines of before and after
// around it. Git leaves a common line on each side of a hunk, so at least that line must match.
func (s stageIndex) locateSide(before, side, after []string, minIndex int) (best span, isFound bool) {
	before, after = before[max(len(before)-maxContextLines, 0):], after[:min(len(after), maxContextLines)]
	leadCount := min(len(before), 1)
	sequence := slices.Concat(before[len(before)-leadCount:], side, after[:min(len(after), 1)])
	if len(sequence) == 0 {
		return span{}, len(s.lines) == 0
	}
	bestScore := -1
	for _, start := range s.listOccurrences(sequence, max(minIndex-leadCount, 0)) {
		found := span{start + leadCount, start + leadCount + len(side)}
		if len(before) == 0 && found.start > 0 || len(after) == 0 && found.end < len(s.lines) {
			continue
		}
		if score := countCommonSuffix(s.lines[:found.start], before) + countCommonPrefix(s.lines[found.end:], after); score > bestScore {
			best, bestScore = found, score
		}
	}
	return best, bestScore >= 0
}

// markerScanner finds the hunks of a file. It checks each reading of the markers against the
// index stages, so it needs neither the conflict style nor the marker size.
type markerScanner struct {
	lines              []string
	base, ours, theirs stageIndex
	previous           hunk // the last hunk that was located
}

// findHunks returns the hunks in lines. Markers that a stage contains are content.
func findHunks(lines []string, stages Versions) (hunks []hunk) {
	s := markerScanner{lines: lines, base: newStageIndex(stages.Base), ours: newStageIndex(stages.Ours), theirs: newStageIndex(stages.Theirs)}
	for i := 0; i < len(lines); i++ {
		size := max(getMarkerSize(lines[i], '<'), getMarkerSize(lines[i], '>'))
		if getMarkerSize(lines[i], '=') == defaultMarkerSize { // outside a hunk, it is content or the remainder of an edited one
			size = defaultMarkerSize
		}
		if size == 0 {
			continue
		}
		// A committed line can equal git's opening marker, so only a short one is taken for content unread.
		isContent := s.isContent(i)
		if isContent && size < defaultMarkerSize {
			continue
		}
		found, isFound := s.readHunk(i, size)
		if !isFound && (isContent || size < defaultMarkerSize && found.end == i+1) {
			continue
		}
		if last := len(hunks) - 1; isFound {
			s.previous = found
		} else if last >= 0 && hunks[last].isEdited && lines[i][0] != '<' && lines[hunks[last].end-1][0] != '>' {
			hunks[last].end = found.end
			continue
		}
		hunks, i = append(hunks, found), found.end-1
	}
	return hunks
}

// isContent reports whether a side has the line at index next to one of its present neighbours.
func (s *markerScanner) isContent(index int) bool {
	for _, sequence := range [][]string{s.lines[max(index-1, 0) : index+1], s.lines[index:min(index+2, len(s.lines))]} {
		if len(sequence) == 2 && (s.ours.listOccurrences(sequence, 0) != nil || s.theirs.listOccurrences(sequence, 0) != nil) {
			return true
		}
	}
	return false
}

// readHunk reads the hunk that opens at start. If no reading matches the stages,
// it returns an edited hunk that ends at the first closing marker, and false.
func (s *markerScanner) readHunk(start, size int) (hunk, bool) {
	edited := hunk{span: span{start, start + 1}, isEdited: true}
	if getMarkerSize(s.lines[start], '<') != size {
		return edited, false
	}
	var baseMarkers, separators []int
	splitCount := 0
	for i := start + 1; i < len(s.lines) && splitCount < maxSplitCount; i++ {
		switch line := s.lines[i]; size {
		case getMarkerSize(line, '<'):
			if !s.isContent(i) {
				return edited, false
			}
		case getMarkerSize(line, '|'):
			baseMarkers = append(baseMarkers, i)
		case getMarkerSize(line, '='):
			separators = append(separators, i)
		case getMarkerSize(line, '>'):
			if edited.end == start+1 {
				edited.end = i + 1
			}
			for _, separator := range separators {
				for _, oursEnd := range append(slices.Clip(baseMarkers), separator) {
					if found, ok := s.locateHunk(start, oursEnd, separator, i); ok {
						return found, true
					}
					splitCount++
				}
			}
		}
	}
	return edited, false
}

// locateHunk checks one reading of a block, given the indexes of its markers. Without a base section, oursEnd equals separator.
func (s *markerScanner) locateHunk(start, oursEnd, separator, last int) (hunk, bool) {
	if oursEnd > separator || oursEnd+1 < separator && s.base.listOccurrences(s.lines[oursEnd+1:separator], 0) == nil {
		return hunk{}, false
	}
	before, after := s.lines[:start], s.lines[last+1:]
	ours, hasOurs := s.ours.locateSide(before, s.lines[start+1:oursEnd], after, s.previous.ours.end)
	theirs, hasTheirs := s.theirs.locateSide(before, s.lines[separator+1:last], after, s.previous.theirs.end)
	return hunk{span: span{start, last + 1}, ours: ours, theirs: theirs}, hasOurs && hasTheirs
}
