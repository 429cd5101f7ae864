package resolve

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding"

	"miniclaude/tools/syntax"
)

// Stages contains the index stages of a conflicted file. Base is empty if both sides added the file.
type Stages struct{ Base, Ours, Theirs []byte }

// Conflict is one place that both sides changed, with normalized lines. It includes the added lines that
// git moved out of the markers because both sides have them, and so may contain several hunks.
type Conflict struct {
	Versions
	Line       int         // 1-based, of the first opening marker
	Resolution *Resolution // nil while unresolved
	Reason     string      // why it is unresolved

	span         // in the work tree file
	hunks        []hunk
	hasExactBase bool // both sides align with the same base lines
	chunks       []chunk
	alternatives []Resolution // tried in order if the check fails
}

// Resolution is the text that replaces a Conflict.
type Resolution struct {
	Lines       []string
	Method      string // how it was obtained, for the user
	IsFromModel bool
}

// IsEdited reports whether the user changed the text between the markers.
func (c *Conflict) IsEdited() bool { return c.hunks[0].isEdited }

// File is a work tree file with conflict markers.
type File struct {
	Path      string
	Conflicts []*Conflict

	rawLines, lines []string // as decoded, and normalized
	prefix          string   // the byte order mark, if any
	encoding        encoding.Encoding
	format          textFormat // merged from the stages
	changesEndings  bool       // the sides differ in their line endings
	stages          Versions
	firstParsed     *syntax.File // during MergeWithoutModel, the tree that later parses reuse
	isBinaryToGit   bool         // the work tree has no markers, so the file is written only if every conflict is resolved
}

var (
	errBinary   = errors.New("binary file: take one side with git checkout --ours or --theirs, then git add it")
	errTooLarge = fmt.Errorf("larger than %d MB: resolve it in an editor", syntax.MaxFileSize>>20)
)

// ParseFile finds the conflicts in content, the work tree file at path, and recovers the base of each from stages.
func ParseFile(path string, content []byte, stages Stages) (*File, error) {
	var texts [4]string
	f := &File{Path: path}
	for i, data := range [][]byte{stages.Base, stages.Ours, stages.Theirs, content} {
		if len(data) > syntax.MaxFileSize {
			return nil, errTooLarge
		}
		if texts[i], f.encoding = decodeContent(data); f.encoding == nil {
			return nil, errBinary
		}
	}
	text, hasBOM := strings.CutPrefix(texts[3], byteOrderMark)
	if hasBOM {
		f.prefix = byteOrderMark
	}
	f.rawLines = splitLines(text)
	f.lines = normalizeLines(f.rawLines)
	f.stages = Versions{normalizeLines(splitLines(texts[0])), normalizeLines(splitLines(texts[1])), normalizeLines(splitLines(texts[2]))}
	ours, theirs := detectFormat(texts[1]), detectFormat(texts[2])
	f.format, f.changesEndings = mergeFormats(detectFormat(texts[0]), ours, theirs), ours.hasCRLF != theirs.hasCRLF
	f.groupHunks(findHunks(f.lines, f.stages))
	return f, nil
}

// groupHunks extends each hunk over the neighbouring lines that both sides added, and joins the hunks that then touch.
func (f *File) groupHunks(hunks []hunk) {
	oursToBase, theirsToBase := mapToBase(f.stages.Base, f.stages.Ours), mapToBase(f.stages.Base, f.stages.Theirs)
	isAddedByBoth := func(index, ours, theirs int) bool {
		return min(ours, theirs) >= 0 && ours < len(oursToBase) && theirs < len(theirsToBase) &&
			f.lines[index] == f.stages.Ours[ours] && f.lines[index] == f.stages.Theirs[theirs] &&
			(oursToBase[ours] < 0 || oursToBase[ours] != theirsToBase[theirs])
	}
	minStart := 0
	for i := 0; i < len(hunks); i++ {
		c := &Conflict{Line: hunks[i].start + 1, span: hunks[i].span, hunks: []hunk{hunks[i]}}
		f.Conflicts = append(f.Conflicts, c)
		if c.IsEdited() {
			c.Reason, minStart = "edited since git wrote it", c.end
			continue
		}
		ours, theirs := hunks[i].ours, hunks[i].theirs
		for c.start > minStart && isAddedByBoth(c.start-1, ours.start-1, theirs.start-1) {
			c.start, ours.start, theirs.start = c.start-1, ours.start-1, theirs.start-1
		}
		for c.end < len(f.lines) {
			if i+1 < len(hunks) && hunks[i+1].start == c.end {
				next := hunks[i+1]
				if next.isEdited || next.ours.start != ours.end || next.theirs.start != theirs.end {
					break
				}
				c.hunks, c.end, ours.end, theirs.end, i = append(c.hunks, next), next.end, next.ours.end, next.theirs.end, i+1
			} else if isAddedByBoth(c.end, ours.end, theirs.end) {
				c.end, ours.end, theirs.end = c.end+1, ours.end+1, theirs.end+1
			} else {
				break
			}
		}
		oursBase, theirsBase := findBaseSpan(oursToBase, ours, len(f.stages.Base)), findBaseSpan(theirsToBase, theirs, len(f.stages.Base))
		baseStart := max(oursBase.start, theirsBase.start)
		c.Versions = Versions{f.stages.Base[baseStart:max(baseStart, min(oursBase.end, theirsBase.end))], f.stages.Ours[ours.start:ours.end], f.stages.Theirs[theirs.start:theirs.end]}
		c.hasExactBase, minStart = oursBase == theirsBase, c.end
	}
}

// findBaseSpan returns the base lines between the nearest unchanged lines around side.
func findBaseSpan(sideToBase []int, side span, baseLength int) span {
	found := span{0, baseLength}
	for _, baseIndex := range slices.Backward(sideToBase[:side.start]) {
		if baseIndex >= 0 {
			found.start = baseIndex + 1
			break
		}
	}
	if offset := slices.IndexFunc(sideToBase[side.end:], func(baseIndex int) bool { return baseIndex >= 0 }); offset >= 0 {
		found.end = sideToBase[side.end+offset]
	}
	return found
}

// GetContext returns up to lineCount normalized lines before and after c, without those of other conflicts.
func (f *File) GetContext(c *Conflict, lineCount int) (before, after []string) {
	window := span{max(c.start-lineCount, 0), min(c.end+lineCount, len(f.lines))}
	index, _ := slices.BinarySearchFunc(f.Conflicts, c.start, func(other *Conflict, start int) int { return other.start - start })
	if index > 0 {
		window.start = max(window.start, f.Conflicts[index-1].end)
	}
	if index+1 < len(f.Conflicts) {
		window.end = min(window.end, f.Conflicts[index+1].start)
	}
	return f.lines[window.start:c.start], f.lines[c.end:window.end]
}

// splitResolution returns the replacement for each hunk of c that makes c read as lines.
// It returns false if that would require a change outside the hunks.
func (f *File) splitResolution(c *Conflict, lines []string) (parts [][]string, ok bool) {
	prefix, suffix := f.lines[c.start:c.hunks[0].start], f.lines[c.hunks[len(c.hunks)-1].end:c.end]
	if len(lines) < len(prefix)+len(suffix) || countCommonPrefix(lines, prefix) < len(prefix) || countCommonSuffix(lines, suffix) < len(suffix) {
		return nil, false
	}
	lines = lines[len(prefix) : len(lines)-len(suffix)]
	for i, next := range c.hunks[1:] {
		common := f.lines[c.hunks[i].end:next.start]
		index := findSublist(lines, common)
		if index < 0 {
			return nil, false
		}
		parts, lines = append(parts, lines[:index]), lines[index+len(common):]
	}
	return append(parts, lines), true
}

// RenderContent returns the file's bytes with the hunks of each resolved conflict replaced.
func (f *File) RenderContent() []byte {
	var edits []edit
	for _, c := range f.Conflicts {
		if c.Resolution != nil {
			parts, _ := f.splitResolution(c, c.Resolution.Lines) // checked before it became the resolution
			for i, h := range c.hunks {
				edits = append(edits, edit{h.span, f.restoreLineEndings(h, parts[i])})
			}
		}
	}
	text, prefix := joinItems(applyEdits(f.rawLines, span{0, len(f.rawLines)}, edits)), f.prefix
	if len(edits) > 0 {
		if edits[0].start == 0 && f.format.hasBOM { // git put the mark inside the hunk
			prefix = byteOrderMark
		}
		if last := edits[len(edits)-1]; last.end == len(f.lines) && len(last.items) > 0 && f.format.lacksFinalNewline {
			text = trimLineEnding(text)
		}
	}
	encoded, _ := f.encoding.NewEncoder().Bytes([]byte(prefix + text)) // UTF-16 encodes any text
	return encoded
}

// restoreLineEndings gives each of lines the ending that it has in h, and a new line that of the opening marker.
func (f *File) restoreLineEndings(h hunk, lines []string) []string {
	usesCRLF, isCRLFByLine := strings.HasSuffix(f.rawLines[h.start], "\r\n"), map[string]bool{}
	for i := h.end - 1; i > h.start; i-- {
		isCRLFByLine[f.lines[i]] = strings.HasSuffix(f.rawLines[i], "\r\n")
	}
	if f.changesEndings && h.span == (span{0, len(f.lines)}) { // one side converted the file
		usesCRLF, isCRLFByLine = f.format.hasCRLF, nil
	}
	restored := slices.Clone(lines)
	for i, line := range lines {
		if isCRLF, isKnown := isCRLFByLine[line]; isCRLF || !isKnown && usesCRLF {
			restored[i] = strings.TrimSuffix(line, "\n") + "\r\n"
		}
	}
	return restored
}

// buildSource returns the normalized file with each conflict replaced by getLines of it, and the byte span of each.
func (f *File) buildSource(getLines func(*Conflict) []string) (string, map[*Conflict]syntax.Span) {
	var source strings.Builder
	spans, index := make(map[*Conflict]syntax.Span, len(f.Conflicts)), 0
	for _, c := range f.Conflicts {
		source.WriteString(joinItems(f.lines[index:c.start]))
		start := source.Len()
		source.WriteString(joinItems(getLines(c)))
		spans[c], index = syntax.Span{Start: start, End: source.Len()}, c.end
	}
	return source.String() + joinItems(f.lines[index:]), spans
}
