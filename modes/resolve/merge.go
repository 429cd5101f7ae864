package resolve

import (
	"cmp"
	"slices"
	"strings"

	"miniclaude/lazyregexp"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

// tokenPattern matches a word or dotted number, a run of spaces, or any other character.
var tokenPattern = lazyregexp.Compile(`[\pL\pN_]+(?:\.\pN\w*)*|[ \t]+|(?s:.)`)

func splitTokens(lines []string) []string { return tokenPattern().FindAllString(joinItems(lines), -1) }

// mergeDisjointEdits applies the edits of both sides. It returns false if two of them overlap.
func (v Versions) mergeDisjointEdits(splitsAdjacent bool) (merged []string, ok bool) {
	for _, chunk := range v.splitChunks(splitsAdjacent) {
		items, ok := chunk.mergeTrivially()
		if !ok {
			return nil, false
		}
		merged = append(merged, items...)
	}
	return merged, true
}

// mergeTokens is mergeDisjointEdits on the tokens of the lines in v.
func (v Versions) mergeTokens() ([]string, bool) {
	const maxBytes = 32 << 10 // the diff is quadratic in the worst case
	if len(joinItems(slices.Concat(v.Base, v.Ours, v.Theirs))) > maxBytes {
		return nil, false
	}
	tokens, ok := Versions{splitTokens(v.Base), splitTokens(v.Ours), splitTokens(v.Theirs)}.mergeDisjointEdits(false)
	text := joinItems(tokens)
	return splitLines(text), ok && (text == "" || strings.HasSuffix(text, "\n"))
}

// mergeAddedArguments merges one line in which both sides added comma-separated items at one position, ours first.
func (v Versions) mergeAddedArguments() ([]string, bool) {
	if len(v.Base) != 1 || len(v.Ours) != 1 || len(v.Theirs) != 1 {
		return nil, false
	}
	line := ""
	for _, part := range (Versions{splitTokens(v.Base), splitTokens(v.Ours), splitTokens(v.Theirs)}).splitChunks(false) {
		tokens, isTrivial := part.mergeTrivially()
		if ours, theirs := joinItems(part.Ours), joinItems(part.Theirs); !isTrivial {
			areListEntries := strings.HasPrefix(ours, ",") && strings.HasPrefix(theirs, ",") || strings.HasSuffix(ours, ", ") && strings.HasSuffix(theirs, ", ")
			if len(part.Base) > 0 || haveSimilarWords(part.Ours, part.Theirs) || !areListEntries {
				return nil, false
			}
			tokens = []string{ours, theirs}
		}
		line += joinItems(tokens)
	}
	return []string{line}, true
}

// chunkContext locates a chunk of a conflict in the file.
type chunkContext struct {
	ours, theirs         *sideSource
	oursSpan, theirsSpan syntax.Span
	before, after        []string
}

// The methods of the rules that combine what both sides added.
const (
	methodImports     = "imports"
	methodListEntries = "list entries"
	methodDefinitions = "separate definitions"
)

// mergeChunk returns the merge of a chunk that both sides changed, or nil if no rule applies.
func (f *File) mergeChunk(v Versions, at chunkContext) *Resolution {
	if merged, ok := v.mergeTokens(); ok && (slices.Equal(merged, v.Ours) || slices.Equal(merged, v.Theirs)) {
		return &Resolution{Lines: merged, Method: "one side contains the other's change"}
	}
	if later, ok := v.selectLaterVersions(); ok && !filetype.IsLockFile(f.Path) { // in a lock file, checksums belong to the version
		return &Resolution{Lines: later, Method: "the later version"}
	}
	if assignsSameNumber(v) {
		return nil
	}
	style, method := detectListStyle(f.Path, v), methodListEntries
	if (len(v.Ours) == 0 || areImports(at.ours.listMembers(at.oursSpan))) && (len(v.Theirs) == 0 || areImports(at.theirs.listMembers(at.theirsSpan))) {
		style, method = styleImport, methodImports
	}
	if merged, ok := mergeInlineList(v, style == styleImport); ok {
		return &Resolution{Lines: merged, Method: method}
	}
	if strings.Contains(joinItems(v.Theirs), "from __future__ import") { // Python requires it before other statements
		v = v.swapSides()
	}
	if merged, ok := mergeList(v, style, at.before, at.after); ok {
		return &Resolution{Lines: merged, Method: method}
	}
	if len(v.Base) > 0 || at.ours.listInsertedMembers(at.oursSpan) == nil || at.theirs.listInsertedMembers(at.theirsSpan) == nil {
		return nil
	}
	if isBlank(v.Ours[0]) && !isBlank(v.Theirs[0]) || isBlank(v.Theirs[len(v.Theirs)-1]) && !isBlank(v.Ours[len(v.Ours)-1]) {
		v = v.swapSides() // so that the blank line separates the two
	}
	if style != styleImport {
		method = methodDefinitions
	}
	return &Resolution{Lines: slices.Concat(v.Ours, v.Theirs), Method: method}
}

// chunk is a part of a Conflict. Its resolution is nil until a rule or the model provides one.
type chunk struct {
	Versions
	resolution *Resolution
	proposal   *Resolution // the result of a rule that is unreliable here; it is the model's first candidate
}

// MergeWithoutModel resolves the conflicts to which a rule applies.
func (f *File) MergeWithoutModel() {
	ours := f.newSideSource(getOurs)
	defer ours.closeParsed()
	theirs := f.newSideSource(getTheirs)
	defer theirs.closeParsed()
	needsModel := false
	for _, c := range f.Conflicts {
		if !c.IsEdited() {
			c.chunks = f.mergeChunks(c, ours, theirs)
			needsModel = needsModel || slices.ContainsFunc(c.chunks, func(part chunk) bool { return part.resolution == nil })
		}
	}
	var merged []*Conflict
	for _, c := range f.Conflicts {
		if c.IsEdited() {
			continue
		}
		for i, part := range c.chunks {
			if part.resolution != nil && !f.isRuleReliable(part, needsModel) {
				c.chunks[i].proposal, c.chunks[i].resolution = part.resolution, nil
			}
		}
		if resolution, isComplete := joinChunks(c.chunks); isComplete {
			if _, ok := f.splitResolution(c, resolution.Lines); ok {
				c.Resolution, merged = &resolution, append(merged, c)
				continue
			}
			c.chunks = []chunk{{Versions: c.Versions}}
		}
	}
	f.dropDefectiveMerges(merged)
}

// isRuleReliable reports whether the rule that resolved part needs no confirmation by the model. In the other
// cases, the authors of real merges committed other lines about half of the time. needsModel is whether another chunk has no rule.
func (f *File) isRuleReliable(part chunk, needsModel bool) bool {
	const maxImportLineCount = 3
	switch part.resolution.Method {
	case methodImports:
		return len(part.Base) == 0 || max(len(part.Ours), len(part.Theirs)) <= maxImportLineCount
	case methodListEntries:
		return len(part.Base) == 0 || !filetype.IsCode(f.Path)
	case methodDefinitions:
		return !needsModel
	}
	return true
}

// dropDefectiveMerges finds the invalid resolutions among those of conflicts by bisection, so that a valid file is parsed once.
func (f *File) dropDefectiveMerges(conflicts []*Conflict) {
	switch {
	case len(conflicts) == 0 || f.findDefect() == nil:
	case len(conflicts) == 1:
		conflicts[0].Resolution, conflicts[0].chunks = nil, []chunk{{Versions: conflicts[0].Versions}}
	default:
		first, second := conflicts[:len(conflicts)/2], conflicts[len(conflicts)/2:]
		saved := make([]*Resolution, len(second))
		for i, c := range second {
			saved[i], c.Resolution = c.Resolution, nil
		}
		f.dropDefectiveMerges(first)
		for i, c := range second {
			c.Resolution = saved[i]
		}
		f.dropDefectiveMerges(second)
	}
}

// mergeChunks splits c into chunks and applies the rules to each.
func (f *File) mergeChunks(c *Conflict, ours, theirs *sideSource) (chunks []chunk) {
	if lines, ok := c.mergeTrivially(); ok && (f.changesEndings || slices.Equal(c.Ours, c.Theirs)) {
		return []chunk{{Versions: c.Versions, resolution: &Resolution{Lines: lines, Method: "line endings"}}}
	}
	_, isDisjoint := c.mergeDisjointEdits(false)
	if !c.hasExactBase || isDisjoint && !f.changesEndings { // git aligned the lines differently, so the chunks are unreliable
		return []chunk{{Versions: c.Versions}}
	}
	before, after := f.GetContext(c, maxNeighbourCount)
	lines, lineIndex := slices.Concat(before, c.Ours, after), len(before)
	at := chunkContext{ours: ours, theirs: theirs, oursSpan: syntax.Span{End: ours.spans[c].Start}, theirsSpan: syntax.Span{End: theirs.spans[c].Start}}
	for _, v := range c.splitChunks(false) {
		at.oursSpan = syntax.Span{Start: at.oursSpan.End, End: at.oursSpan.End + len(joinItems(v.Ours))}
		at.theirsSpan = syntax.Span{Start: at.theirsSpan.End, End: at.theirsSpan.End + len(joinItems(v.Theirs))}
		at.before, at.after, lineIndex = lines[:lineIndex], lines[lineIndex+len(v.Ours):], lineIndex+len(v.Ours)
		if merged, ok := v.mergeTrivially(); ok {
			chunks = append(chunks, chunk{Versions: v, resolution: &Resolution{Lines: merged}})
		} else {
			chunks = append(chunks, chunk{Versions: v, resolution: f.mergeChunk(v, at)})
		}
	}
	return chunks
}

// joinChunks concatenates the resolutions of chunks. An unresolved chunk counts as ours, and makes isComplete false.
func joinChunks(chunks []chunk) (joined Resolution, isComplete bool) {
	var methods []string
	isComplete = true
	for _, part := range chunks {
		if part.resolution == nil {
			joined.Lines, isComplete = append(joined.Lines, part.Ours...), false
			continue
		}
		joined.Lines, joined.IsFromModel = append(joined.Lines, part.resolution.Lines...), joined.IsFromModel || part.resolution.IsFromModel
		if method := part.resolution.Method; method != "" && !slices.Contains(methods, method) {
			methods = append(methods, method)
		}
	}
	joined.Method = cmp.Or(strings.Join(methods, ", "), "line endings")
	return joined, isComplete
}
