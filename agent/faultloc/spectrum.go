package faultloc

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"path"
	"slices"
	"strings"
	"time"

	"miniclaude/agent/repomap"
	"miniclaude/agent/verify"
	"miniclaude/lazyregexp"
	"miniclaude/tools/filetype"
)

const (
	// The passing tests get as long as the failed run took, within these limits.
	minBudget, maxBudget = time.Second, 20 * time.Second
	maxTestFiles         = 30
	maxGoPackages        = 4
	// maxScriptTests bounds the JavaScript tests, which cannot be stopped when the budget is spent.
	maxScriptTests = 300
	// maxScoredFiles bounds the test files that are read to find the nearest.
	maxScoredFiles = 500
)

// measureSpectrum returns the coverage of the failing tests and of the passing tests nearest to them.
func measureSpectrum(ctx context.Context, runner *verify.TestRunner, request Request, failures []Failure) ([]verify.TestCoverage, error) {
	run := request.Run
	if !runner.HasCoverage() || len(verify.ListLeafTests(request.Failures)) == 0 && !run.HasTimedOut { // a build error runs no test
		return nil, nil
	}
	budget := min(max(run.Duration, minBudget), maxBudget)
	timeout := cmp.Or(request.Timeout, 30*time.Second+4*min(run.Duration, time.Minute))
	budget = min(budget, timeout/3)
	maxTestCount := math.MaxInt
	if framework := runner.GetFramework(); framework != verify.GoTest && framework != verify.Pytest && framework != verify.Unittest {
		maxTestCount = min(maxScriptTests, int(float64(max(run.CountExecutedTests(), 1))*budget.Seconds()/run.Duration.Seconds()))
	}
	testTimeout := min(max(run.Duration, 5*time.Second), timeout/3)
	if run.HasTimedOut {
		testTimeout = min(testTimeout, 5*time.Second)
	}
	return runner.MeasureTestCoverage(ctx, verify.TestCoverageRequest{
		Failures: request.Failures, Files: selectTestFiles(runner, failures, maxTestCount),
		Passed: slices.DeleteFunc(slices.Clone(run.Tests), func(test verify.TestResult) bool { return test.Outcome != verify.Passed }),
		Budget: budget, TestTimeout: testTimeout, Timeout: timeout,
	})
}

var (
	// getTestPattern matches the definition of a test in Go, Python or JavaScript.
	getTestPattern = lazyregexp.Compile(`(?m)^func Test|^\s*(?:async )?def test|^\s*(?:it|test)[(.]`)
	getCallPattern = lazyregexp.Compile(`\w+\(`)
	// getTestNamePattern matches the files that runners collect by name.
	getTestNamePattern = lazyregexp.Compile(`^test_|[._](?:test|spec)\.`)
)

// selectTestFiles returns the files of failures, then similar test files, up to about maxTestCount tests.
// A file is nearer if it is in the same directory and makes the same calls as the failing tests.
func selectTestFiles(runner *verify.TestRunner, failures []Failure, maxTestCount int) (files []string) {
	var directories, calls []string
	for _, failure := range failures {
		if directory := path.Dir(failure.Path); failure.Path != "" && !slices.Contains(directories, directory) {
			directories = append(directories, directory)
		}
		if failure.Path != "" && !slices.Contains(files, failure.Path) {
			files = append(files, failure.Path)
		}
		calls = append(calls, getCallPattern().FindAllString(failure.Definition, -1)...)
	}
	calls, directories = slices.Compact(slices.Sorted(slices.Values(calls))), directories[:min(len(directories), maxGoPackages)]
	isGo := runner.GetFramework() == verify.GoTest
	if len(files) == 0 {
		return nil // the whole check
	}
	isNear := func(name string) bool { return slices.Contains(directories, path.Dir(name)) }
	candidates := slices.DeleteFunc(slices.Clone(runner.ListTestFiles()), func(name string) bool {
		isCollected := getTestNamePattern().MatchString(path.Base(name)) == getTestNamePattern().MatchString(path.Base(files[0]))
		return slices.Contains(files, name) || filetype.DetectLanguage(name) != filetype.DetectLanguage(files[0]) || !isCollected || isGo && !isNear(name)
	})
	scores, testCounts := map[string]float64{}, map[string]int{}
	for _, name := range candidates {
		if isNear(name) {
			scores[name] = 1
		}
	}
	sortByScore := func() {
		slices.SortStableFunc(candidates, func(a, b string) int { return cmp.Compare(scores[b], scores[a]) })
	}
	sortByScore()
	candidates = candidates[:min(len(candidates), maxScoredFiles)]
	reader, callers := repomap.NewReader(runner.GetRepo().Root), map[string][]string{}
	for _, name := range slices.Concat(files, candidates) {
		text, _ := reader.ReadText(name) // an unreadable file has no tests
		testCounts[name] = len(getTestPattern().FindAllStringIndex(text, -1))
		for _, call := range calls {
			if strings.Contains(text, call) {
				callers[call] = append(callers[call], name)
			}
		}
	}
	for _, call := range calls {
		for _, name := range callers[call] {
			scores[name] += math.Log(float64(len(testCounts)) / float64(len(callers[call])))
		}
	}
	sortByScore()
	for _, name := range files {
		maxTestCount -= testCounts[name]
	}
	for _, name := range candidates {
		if testCounts[name] > 0 && testCounts[name] <= maxTestCount && len(files) < maxTestFiles {
			files, maxTestCount = append(files, name), maxTestCount-testCounts[name]
		}
	}
	return files
}

// testSet is a bit set of indexes of tests.
type testSet []uint64

// spectrum records which tests execute each line.
type spectrum struct {
	failing, passing           testSet
	failingCount, passingCount int
	tests                      map[string]map[int]testSet // by path and line
	loadedLines                map[string][]int           // executed outside tests
}

func newSpectrum(tests []verify.TestCoverage) *spectrum {
	wordCount := len(tests)/64 + 1
	s := &spectrum{failing: make(testSet, wordCount), passing: make(testSet, wordCount), tests: map[string]map[int]testSet{}, loadedLines: map[string][]int{}}
	for index, test := range tests {
		if test.Name == "" {
			for filePath, lines := range test.Lines {
				s.loadedLines[filePath] = append(s.loadedLines[filePath], lines...)
			}
			continue
		}
		word, bit := index/64, uint64(1)<<(index%64)
		if !test.Failed {
			s.passing[word] |= bit
			s.passingCount++
		} else if len(test.Lines) > 0 {
			s.failing[word] |= bit
			s.failingCount++
		}
		for filePath, lines := range test.Lines {
			if s.tests[filePath] == nil {
				s.tests[filePath] = map[int]testSet{}
			}
			for _, line := range lines {
				if s.tests[filePath][line] == nil {
					s.tests[filePath][line] = make(testSet, wordCount)
				}
				s.tests[filePath][line][word] |= bit
			}
		}
	}
	return s
}

// countTests returns the failing and the passing tests that are in included and not in excluded, which may be nil.
func (s *spectrum) countTests(included, excluded testSet) (failedCount, passedCount int) {
	for index, word := range included {
		if excluded != nil {
			word &^= excluded[index]
		}
		failedCount += bits.OnesCount64(word & s.failing[index])
		passedCount += bits.OnesCount64(word & s.passing[index])
	}
	return failedCount, passedCount
}

// computeWeight returns a power of the Ochiai coefficient, times a power of the share of the failing
// tests, all of which execute a single fault. The exponents grow with the evidence: the number of failing tests.
func (s *spectrum) computeWeight(failedCount, passedCount int) float64 {
	if failedCount == 0 {
		return 0
	}
	ochiai := float64(failedCount) / math.Sqrt(float64(s.failingCount*(failedCount+passedCount)))
	share := float64(failedCount) / float64(s.failingCount)
	return math.Pow(math.Pow(ochiai, ochiaiExponent)*math.Pow(share, failingShareExponent), math.Pow(float64(min(s.failingCount, 100)), exponentGrowth))
}
