package verify

import (
	"slices"
	"strings"

	"miniclaude/agent/repomap"
	"miniclaude/tools/filetype"
)

// Coverage has the project's source files, by path relative to the work tree root. It omits tests,
// dependencies, and the Python and JavaScript files that the run did not load.
type Coverage map[string]FileCoverage

// FileCoverage has sorted, 1-based line numbers. Every line of a statement counts, except
// for blank lines, comments and lines that only close a bracket.
type FileCoverage struct {
	Executable []int
	Covered    []int // a subset of Executable
}

// CountLines returns the number of covered and executable lines in all files.
func (c Coverage) CountLines() (coveredCount, executableCount int) {
	for _, file := range c {
		coveredCount, executableCount = coveredCount+len(file.Covered), executableCount+len(file.Executable)
	}
	return coveredCount, executableCount
}

// lineRange is a statement or a basic block.
type lineRange struct {
	path        string
	first, last int
}

// lineFilter converts ranges to the lines that have code. It reads each file once.
type lineFilter struct {
	reader    *repomap.Reader
	codeLines map[string][]bool // by path and line number; nil for a file that is not project source
}

func newLineFilter(root string) *lineFilter {
	return &lineFilter{reader: repomap.NewReader(root), codeLines: map[string][]bool{}}
}

func (f *lineFilter) getCodeLines(filePath string) []bool {
	isCode, isCached := f.codeLines[filePath]
	if isCached || filetype.IsTest(filePath) || filetype.IsVendored(filePath) {
		return isCode
	}
	if text, err := f.reader.ReadText(filePath); err == nil {
		isCode = []bool{false}
		for line := range strings.Lines(text) {
			isCode = append(isCode, HasCode(filePath, line))
		}
	}
	f.codeLines[filePath] = isCode
	return isCode
}

// listLines returns the sorted lines of ranges that have code, by path.
func (f *lineFilter) listLines(ranges []lineRange) map[string][]int {
	lines := map[string][]int{}
	for _, r := range ranges {
		isCode := f.getCodeLines(r.path)
		for line := max(r.first, 1); line <= min(r.last, len(isCode)-1); line++ {
			if isCode[line] {
				lines[r.path] = append(lines[r.path], line)
			}
		}
	}
	for filePath := range lines {
		slices.Sort(lines[filePath])
		lines[filePath] = slices.Compact(lines[filePath])
	}
	return lines
}

// buildCoverage returns nil if no range is in a source file.
func (f *lineFilter) buildCoverage(covered, uncovered []lineRange) (coverage Coverage) {
	coveredLines := f.listLines(covered)
	for filePath, lines := range f.listLines(slices.Concat(covered, uncovered)) {
		if coverage == nil {
			coverage = Coverage{}
		}
		coverage[filePath] = FileCoverage{Executable: lines, Covered: coveredLines[filePath]}
	}
	return coverage
}

// HasCode reports whether line, from the file filePath, is more than a comment, brackets or a keyword that opens a block.
func HasCode(filePath, line string) bool {
	commentPrefixes := []string{"//", "/*", "* ", "*/"}
	if strings.HasSuffix(filePath, ".py") {
		commentPrefixes = []string{"#"}
	}
	line = strings.TrimSpace(line) + " "
	return !slices.ContainsFunc(commentPrefixes, func(prefix string) bool { return strings.HasPrefix(line, prefix) }) &&
		!slices.Contains([]string{"", "else", "try", "finally"}, strings.Trim(line, "(){}[],;: "))
}
