package review

import (
	"slices"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/tools/syntax"
)

const (
	contextLines       = 3
	maxDefinitionLines = 60 // maximum lines of the enclosing definition on each side of a change
)

// A diffPart is the portion of one file's diff sent in one request. Its prompt has
// no line numbers, so a cached reply stays valid after edits earlier in the file.
type diffPart struct {
	path  string
	lines []diffLine
}

// splitDiff splits f's diff into parts of at most budget tokens, preferably between
// definitions. Changed lines that alone exceed budget are returned in tooLong.
func splitDiff(f *changedFile, budget int) (parts []diffPart, tooLong []diffLine) {
	var rows []diffLine
	used := 0
	flush := func() {
		if slices.ContainsFunc(rows, diffLine.isChanged) {
			parts = append(parts, diffPart{f.path, rows})
		}
		rows, used = nil, 0
	}
	for _, block := range f.groupIntoBlocks() {
		if used+countTokens(block...) > budget {
			flush()
		}
		for _, r := range block {
			size := countTokens(r)
			if size > budget {
				if r.isChanged() {
					tooLong = append(tooLong, r)
				}
				continue
			}
			if used+size > budget {
				flush()
			}
			rows, used = append(rows, r), used+size
		}
	}
	flush()
	return parts, tooLong
}

func countTokens(rows ...diffLine) int {
	total := 0
	for _, r := range rows {
		total += llm.EstimateTokens(r.text) + 2 // the sign and the line break
	}
	return total
}

// groupIntoBlocks returns the changes with their context, in blocks that should not be split.
func (f *changedFile) groupIntoBlocks() [][]diffLine {
	symbols := syntax.ListSymbols(f.path, strings.Join(f.lines, "\n"))
	included := f.selectContextLines(symbols)
	starts := map[int]bool{}
	for _, symbol := range symbols {
		firstLine, _ := symbol.GetLineRange()
		starts[firstLine] = true
	}
	var blocks [][]diffLine
	last := -1
	appendLine := func(r diffLine) {
		if r.line > last+1 || r.line > last && starts[r.line] || blocks == nil {
			blocks = append(blocks, nil)
		}
		blocks[len(blocks)-1], last = append(blocks[len(blocks)-1], r), r.line
	}
	changes := f.changes
	for line := 1; line <= len(f.lines) || len(changes) > 0; line++ {
		added := false
		for ; len(changes) > 0 && changes[0].line <= line; changes = changes[1:] {
			appendLine(changes[0])
			added = added || changes[0].sign == '+'
		}
		if !added && line <= len(f.lines) && included[line] {
			appendLine(diffLine{sign: ' ', line: line, text: f.lines[line-1]})
		}
	}
	return blocks
}

// selectContextLines returns the line numbers around each change, those of its
// innermost enclosing definition, and the first line of each outer definition.
func (f *changedFile) selectContextLines(symbols []*syntax.Definition) map[int]bool {
	included := map[int]bool{}
	for _, change := range f.changes {
		from, to := change.line, change.line
		for _, symbol := range symbols {
			firstLine, lastLine := symbol.GetLineRange()
			if firstLine > change.line {
				break
			}
			if change.line <= lastLine {
				included[firstLine] = true
				from, to = max(firstLine, change.line-maxDefinitionLines), min(lastLine, change.line+maxDefinitionLines)
			}
		}
		for line := min(from, change.line-contextLines); line <= max(to, change.line+contextLines); line++ {
			included[line] = true
		}
	}
	return included
}

// locateQuote returns the changed line that quote refers to. Models alter whitespace,
// include the diff sign, and quote a substring or several lines.
func (p diffPart) locateQuote(quote string) (diffLine, bool) {
	var quoted []string
	for line := range strings.Lines(quote) {
		if line = stripWhitespace(line); line != "" {
			quoted = append(quoted, line)
		}
	}
	// Score each line by how many adjacent quoted lines also match, which
	// disambiguates repeated lines such as "return err".
	rows := slices.DeleteFunc(slices.Clone(p.lines), func(r diffLine) bool { return stripWhitespace(r.text) == "" })
	best, bestScore := diffLine{}, 0
	for i, r := range rows {
		for q, line := range quoted {
			score := scoreMatch(r, line)
			if score == 0 {
				continue
			}
			for other, line := range quoted {
				if index := i + other - q; other != q && index >= 0 && index < len(rows) && scoreMatch(rows[index], line) > 0 {
					score += 10
				}
			}
			if r.isChanged() {
				score += 100 * min(1, len(quoted)-1) // in a multi-line quote, prefer the changed line
				score++
			}
			if r.sign == '+' {
				score++
			}
			if score > bestScore {
				best, bestScore = r, score
			}
		}
	}
	return best, bestScore > 0 && best.isChanged()
}

// scoreMatch returns a high score for a full match, a low one for a substring, otherwise 0.
func scoreMatch(r diffLine, quoted string) int {
	const minSubstringLength = 6
	text := stripWhitespace(r.text)
	unsigned := strings.TrimPrefix(quoted, string(r.sign))
	switch {
	case text == quoted || text == unsigned:
		return 6
	case len(unsigned) >= minSubstringLength && strings.Contains(text, unsigned):
		return 3
	case len(text) >= minSubstringLength && strings.HasSuffix(unsigned, text): // several lines were joined; use the last
		return 1
	}
	return 0
}

// isMoved reports whether removed reappears as an added line.
func (p diffPart) isMoved(removed diffLine) bool {
	return removed.sign == '-' && slices.ContainsFunc(p.lines, func(r diffLine) bool {
		return r.sign == '+' && stripWhitespace(r.text) == stripWhitespace(removed.text)
	})
}

func stripWhitespace(text string) string {
	return strings.Trim(strings.Join(strings.Fields(text), ""), "`")
}
