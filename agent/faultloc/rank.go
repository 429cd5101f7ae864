package faultloc

import (
	"cmp"
	"context"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"unicode"

	"miniclaude/agent/repomap"
	"miniclaude/agent/verify"
	"miniclaude/gitops"
	"miniclaude/lazyregexp"
	"miniclaude/tools/syntax"
)

const (
	maxSuspects = 30
	// maxRankedFiles bounds the files that are parsed.
	maxRankedFiles = 60
)

// ranker weighs lines. A line's weight starts from coverage, or without it from references, and other evidence multiplies it.
type ranker struct {
	reader   *repomap.Reader
	failures []Failure
	spectrum *spectrum
	trace    repomap.FailureTrace
	files    map[string]*sourceFile
	changes  map[string]map[int]changeAge

	frameWeights map[repomap.Frame]float64 // 1 for the innermost frame of every failure
	callWeights  map[repomap.Frame]float64 // by the first line of a function
	nameStems    map[string]bool           // of the failing tests' names and files
	textStems    map[string]bool           // of their source and output
}

func rankSuspects(ctx context.Context, repo *gitops.Repo, output string, failures []Failure, tests []verify.TestCoverage) (*Result, error) {
	r := &ranker{reader: repomap.NewReader(repo.Root), failures: failures, spectrum: newSpectrum(tests), files: map[string]*sourceFile{},
		frameWeights: map[repomap.Frame]float64{}, callWeights: map[repomap.Frame]float64{}, nameStems: map[string]bool{}, textStems: map[string]bool{}}
	defer r.closeFiles()
	if err := r.traceFailures(ctx, repo, output); err != nil {
		return nil, err
	}
	result := &Result{Failures: failures, ExecutedLines: r.listExecutedLines()}
	r.weighExecutedLines(result.ExecutedLines)
	r.weighReferencedLines()
	r.changes = findChangedLines(repo, slices.Sorted(maps.Keys(r.files)))
	result.Suspects = r.buildSuspects()
	return result, nil
}

func (r *ranker) traceFailures(ctx context.Context, repo *gitops.Repo, output string) (err error) {
	var logs []string
	var testLines []repomap.Frame
	for _, failure := range r.failures {
		logs = append(logs, cmp.Or(failure.Test.Output, output))
		if failure.FirstLine > 0 {
			testLines = append(testLines, repomap.Frame{Path: failure.Path, Line: failure.FirstLine})
		}
		for _, stem := range repomap.ListStems(failure.Test.FormatID() + " " + path.Base(failure.Path)) {
			r.nameStems[stem] = true
		}
		for _, stem := range repomap.ListStems(failure.Definition + " " + failure.Test.Output) {
			r.textStems[stem] = true
		}
	}
	if len(logs) == 0 {
		logs = []string{output}
	}
	if r.trace, err = repomap.TraceFailures(ctx, repo, logs, testLines); err != nil {
		return err
	}
	for _, frames := range r.trace.Frames {
		for depth, frame := range frames {
			r.frameWeights[frame] += math.Pow(frameDecay, float64(depth)) / float64(len(logs))
		}
	}
	maxWeight := 1.0
	for _, callee := range r.trace.Callees {
		maxWeight = max(maxWeight, callee.Weight)
	}
	for _, callee := range r.trace.Callees {
		r.callWeights[repomap.Frame{Path: callee.Path, Line: callee.FirstLine}] = callee.Weight / maxWeight
	}
	return nil
}

// openFile returns an empty file if filePath cannot be read.
func (r *ranker) openFile(filePath string) *sourceFile {
	if r.files[filePath] == nil {
		text, _ := r.reader.ReadText(filePath)
		r.files[filePath] = &sourceFile{File: syntax.Parse(filePath, text), lines: strings.Split(text, "\n"), weights: map[int]float64{}}
	}
	return r.files[filePath]
}

func (r *ranker) closeFiles() {
	for _, file := range r.files {
		file.Close()
	}
}

func (r *ranker) listExecutedLines() map[string][]int {
	executed := map[string][]int{}
	for filePath, testsByLine := range r.spectrum.tests {
		for _, line := range slices.Sorted(maps.Keys(testsByLine)) {
			if failedCount, _ := r.spectrum.countTests(testsByLine[line], nil); failedCount > 0 {
				executed[filePath] = append(executed[filePath], line)
			}
		}
	}
	return executed
}

var (
	getBranchPattern = lazyregexp.Compile(`^[\s}]*(?:else )?(?:if|elif|for|while|case)\b`)
	getLogicPattern  = lazyregexp.Compile(`[<>!=]=|&&|\|\||[\w)\]] ?[-+*/%<>?] ?[\w(]|\b(?:and|or|not|if|\d+)\b`)
)

// weighExecutedLines weighs the lines that failing tests execute. A condition also gets the weight of
// the tests that enter its block or of those that skip it, since a wrong condition shows in either.
func (r *ranker) weighExecutedLines(executed map[string][]int) {
	s, bestWeights := r.spectrum, map[string]float64{}
	for filePath, lines := range executed {
		for _, line := range lines {
			bestWeights[filePath] = max(bestWeights[filePath], s.computeWeight(s.countTests(s.tests[filePath][line], nil)))
		}
	}
	paths := slices.SortedStableFunc(slices.Values(slices.Sorted(maps.Keys(executed))), func(a, b string) int { return cmp.Compare(bestWeights[b], bestWeights[a]) })
	for _, filePath := range paths[:min(len(paths), maxRankedFiles)] {
		file, testsByLine := r.openFile(filePath), s.tests[filePath]
		for _, line := range executed[filePath] {
			file.weights[line] = s.computeWeight(s.countTests(testsByLine[line], nil))
		}
		for _, line := range executed[filePath] {
			if getBranchPattern().MatchString(file.getLine(line)) {
				body := file.findBodyLine(line)
				entering, skipping := s.computeWeight(s.countTests(testsByLine[body], nil)), s.computeWeight(s.countTests(testsByLine[line], testsByLine[body]))
				file.weights[line] = max(file.weights[line], entering*enteredBlockShare, skipping*skippedBlockShare)
			}
			if strings.HasPrefix(strings.TrimSpace(file.getLine(line)), "switch") {
				r.weighSkippedCases(file, line)
			}
		}
	}
}

// weighSkippedCases weighs the cases of a switch that no failing test enters: coverage does not show that they were evaluated.
func (r *ranker) weighSkippedCases(file *sourceFile, switchLine int) {
	s, testsByLine := r.spectrum, r.spectrum.tests[file.Path]
	for line := switchLine + 1; line <= len(file.lines); line++ {
		code := strings.TrimSpace(file.getLine(line))
		if strings.HasPrefix(code, "}") && file.getIndentation(line) <= file.getIndentation(switchLine) {
			return
		}
		if strings.HasPrefix(code, "case ") && file.weights[line] == 0 {
			file.weights[line] = s.computeWeight(s.countTests(testsByLine[switchLine], testsByLine[line])) * skippedCaseShare
		}
	}
}

// weighReferencedLines weighs the functions that frames and calls point to, the functions that ran
// outside tests, and the top-level variables that weighted lines use. Beside coverage these count little.
func (r *ranker) weighReferencedLines() {
	scale := 1.0
	if r.spectrum.failingCount > 0 {
		scale = r.spectrum.computeWeight(r.spectrum.failingCount, r.spectrum.passingCount) * unexecutedShare
	}
	addFunction := func(location repomap.Frame, weight float64) {
		file := r.openFile(location.Path)
		first, last := location.Line, location.Line
		if unit := file.findUnit(location.Line); unit != nil && unit.Kind != syntax.KindType {
			first, last = unit.GetLineRange()
		}
		for line := first; line <= last; line++ {
			file.weights[line] = max(file.weights[line], scale*weight/math.Sqrt(float64(last-first+1)))
		}
	}
	for frame, weight := range r.frameWeights {
		addFunction(frame, weight)
	}
	for location, weight := range r.callWeights {
		addFunction(location, weight)
	}
	for _, file := range r.files {
		r.weighVariables(file)
		if r.spectrum.failingCount == 0 {
			continue
		}
		for _, line := range r.spectrum.loadedLines[file.Path] {
			if file.weights[line] == 0 && file.isInFunctionBody(line) {
				file.weights[line] = r.spectrum.computeWeight(r.spectrum.failingCount, r.spectrum.passingCount) * loadedShare
			}
		}
	}
}

// weighVariables gives each top-level variable a share of the weight of the likeliest line that names it.
func (r *ranker) weighVariables(file *sourceFile) {
	nameWeights := map[string]float64{}
	for line, weight := range file.weights {
		for _, name := range strings.FieldsFunc(file.getLine(line), func(c rune) bool { return c != '_' && !unicode.IsLetter(c) && !unicode.IsDigit(c) }) {
			nameWeights[name] = max(nameWeights[name], weight)
		}
	}
	for variable := range file.Root.IterateDefinitions() {
		if variable.Kind != syntax.KindVariable || variable.GetScope() != nil || strings.Contains(variable.GetText(), "require(") {
			continue
		}
		first, last := variable.GetLineRange()
		for line := first; line <= last; line++ {
			file.weights[line] = max(file.weights[line], nameWeights[variable.Name]*variableShare/float64(last-first+1))
		}
	}
}
