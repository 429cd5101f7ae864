package repomap

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"miniclaude/tools/excerpt"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

// minShareBytes is reserved for each truncated file, and for each frame, while other parts are attached whole.
const minShareBytes = 400

// A namedPart is a range of lines, a definition or a file that the user expects in the prompt.
type namedPart struct {
	file       *sourceFile
	lines      excerpt.Range
	headers    []excerpt.Range
	definition *syntax.Definition // nil for a range or a file
}

func (p namedPart) getSize() int { return len(p.file.GetText(p.lines)) }

// attachNamedParts attaches the named ranges, definitions and small files.
func (s *selector) attachNamedParts(mentions []pathMention, targets []target, frameCount int) {
	var parts []namedPart
	for _, mention := range mentions {
		if mention.isDirectory {
			continue
		}
		switch file := s.openNamedFile(mention.path); {
		case file == nil:
		case mention.hasLines && (mention.lines.First < 1 || mention.lines.First > min(mention.lines.Last, file.CountLines())):
			s.problems = append(s.problems, fmt.Sprintf("%s:%s is not a valid range: the file has lines 1-%d", file.Path, mention.lines, file.CountLines()))
		case mention.hasLines:
			part := namedPart{file: file, lines: excerpt.Range{First: mention.lines.First, Last: min(mention.lines.Last, file.CountLines())}}
			if d := file.FindDefinitionAt(part.lines.First); part.lines.First == part.lines.Last {
				part.headers = file.ListWindowRanges(part.lines.First)
			} else if d != nil {
				part.headers = append(file.ListScopeRanges(d), file.GetHeaderRange(d))
			}
			parts = append(parts, part)
		case len(file.Text) <= maxSmallFileBytes:
			parts = append(parts, namedPart{file: file, lines: file.GetFullRange()})
		}
	}
	for _, t := range targets {
		parts = append(parts, namedPart{t.file, t.file.GetDefinitionRange(t.Definition), t.file.ListScopeRanges(t.Definition), t.Definition})
		s.addDefiningFile(t.file)
	}
	s.primaryTargets = append(s.primaryTargets, targets...)
	reservedBytes := min(frameCount*minShareBytes, s.remainingBytes/3)
	s.remainingBytes -= reservedBytes
	s.shareBudget(parts)
	s.remainingBytes += reservedBytes
}

// shareBudget attaches the smaller parts whole, and divides the remaining budget equally among the others.
func (s *selector) shareBudget(parts []namedPart) {
	slices.SortStableFunc(parts, func(a, b namedPart) int { return a.getSize() - b.getSize() })
	var oversized []namedPart
	for position, part := range parts {
		reservedBytes := 0
		for _, later := range parts[position+1:] {
			reservedBytes += min(later.getSize(), minShareBytes)
		}
		if _, ok := s.attachRanges(part.file, append(part.headers, part.lines), s.remainingBytes-min(reservedBytes, s.remainingBytes/2)); !ok && s.isAllowed(part.file) {
			oversized = append(oversized, part)
		}
	}
	for position, part := range oversized {
		s.attachTruncatedPart(part, s.remainingBytes/(len(oversized)-position))
	}
}

// attachTruncatedPart attaches the outline of a type, or else the first lines of part.
func (s *selector) attachTruncatedPart(part namedPart, maxBytes int) {
	name := part.file.Path
	if d := part.definition; d != nil {
		name = d.Name + " in " + name
		if outline := part.file.ListOutlineRanges(d); d.Kind == syntax.KindType && len(outline) > len(part.headers)+1 {
			if _, ok := s.attachRanges(part.file, outline, maxBytes); ok {
				s.truncations = append(s.truncations, name+" (signatures only)")
				return
			}
		}
	}
	lines := part.file.TruncateRange(part.lines, maxBytes-len(part.file.Path)-fileOverheadBytes)
	if lines.Last >= lines.First {
		if _, ok := s.attachRanges(part.file, []excerpt.Range{lines}, maxBytes); ok {
			s.truncations = append(s.truncations, fmt.Sprintf("%s (lines %s of %s)", name, lines, part.lines))
			return
		}
	}
	s.problems = append(s.problems, name+" is not attached: it exceeds the token budget")
}

func (s *selector) attachSecondarySymbols(targets []target) {
	remainingBytes := maxPlainWordBytes
	for _, t := range targets {
		addedBytes, ok := s.attachDefinition(t, remainingBytes)
		if remainingBytes -= addedBytes; !ok { // its header tells the model where to read
			addedBytes, ok = s.attachRanges(t.file, append(t.file.ListScopeRanges(t.Definition), t.file.GetHeaderRange(t.Definition)), remainingBytes)
			remainingBytes -= addedBytes
		}
		if ok {
			s.addDefiningFile(t.file)
		}
	}
}

// attachNamedFiles attaches the larger named files, except those of which the task identifies a part.
// A file with @ is attached even so if only an ordinary word identified the part.
func (s *selector) attachNamedFiles(mentions []pathMention, hasCertainSymbol bool) {
	var parts []namedPart
	for _, mention := range mentions {
		file := s.files[mention.path]
		if file == nil || mention.hasLines || len(file.Text) <= maxSmallFileBytes || slices.ContainsFunc(parts, func(p namedPart) bool { return p.file == file }) {
			continue
		}
		if len(file.ListSelection()) == 0 || mention.isExplicit && !hasCertainSymbol {
			parts = append(parts, namedPart{file: file, lines: file.GetFullRange()})
		}
	}
	s.shareBudget(parts)
}

// attachDirectories lists the files of each named directory, and attaches as many as fit, the most relevant first.
func (s *selector) attachDirectories(mentions []pathMention) {
	const maxListedFiles = 40
	mentions = slices.DeleteFunc(slices.Clone(mentions), func(mention pathMention) bool { return !mention.isDirectory })
	ranks := map[string]int{}
	for position, f := range s.rankedFiles {
		ranks[f.path] = position + 1
	}
	for position, mention := range mentions {
		paths := s.listDirectory(mention.path)
		slices.SortStableFunc(paths, func(a, b string) int { return cmp.Or(ranks[a], math.MaxInt32) - cmp.Or(ranks[b], math.MaxInt32) })
		s.addNote(mention.path + "/ has: " + joinFirst(paths, maxListedFiles))
		maxBytes, attachedCount := s.remainingBytes/(len(mentions)-position), 0
		for _, filePath := range paths[:min(len(paths), maxListedFiles)] {
			if file := s.openFile(filePath); file != nil && !filetype.IsLockFile(filePath) && !filetype.IsGenerated(filePath, file.Text) {
				if addedBytes, ok := s.attachWholeFile(file, maxBytes); ok {
					maxBytes, attachedCount = maxBytes-addedBytes, attachedCount+1
				}
			}
		}
		if attachedCount < len(paths) {
			s.truncations = append(s.truncations, fmt.Sprintf("%s/ (%d of %d files)", mention.path, attachedCount, len(paths)))
		}
	}
}
