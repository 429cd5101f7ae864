package verify

import (
	"path"
	"slices"
	"strings"

	"miniclaude/agent/repomap"
	"miniclaude/gitops"
	"miniclaude/lazyregexp"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

// maxScannedTestFiles bounds the search for a test whose suite and output name no file.
const maxScannedTestFiles = 3000

// TestLocation is where a test is defined. Its fields are zero if they are unknown.
type TestLocation struct {
	Path       string // relative to the work tree root
	Definition *syntax.Definition
	// FailureLine is the innermost line of Definition that the output names or, without one, of the file.
	FailureLine int
}

// testIndex finds the definitions of tests. It assumes that existing tests do not move.
type testIndex struct {
	repo      *gitops.Repo
	paths     []string // nil until listed
	locations map[string]TestLocation
}

// FindTest returns the current location of test.
func (r *TestRunner) FindTest(test TestResult) TestLocation {
	return r.testIndex.locateTest(test, r.ListTestFiles())
}

// ListTestFiles returns the files that may define tests.
func (r *TestRunner) ListTestFiles() []string { return r.testIndex.listPaths() }

func (x *testIndex) listPaths() []string {
	if x.paths == nil {
		paths, _ := x.repo.ListFiles() // without a listing no test is found, and the whole check runs
		x.paths = slices.DeleteFunc(append([]string{}, paths...), func(name string) bool {
			return !filetype.IsTest(name) && path.Ext(name) != ".rs" || filetype.IsVendored(name) || filetype.IsFixture(name)
		})
	}
	return x.paths
}

// findTest locates test among files or, if there are none, among all test files, with a cache.
func (x *testIndex) findTest(test TestResult, files []string) TestLocation {
	if len(files) > 0 {
		location := x.locateTest(test, files)
		if location.Path == "" && len(files) == 1 {
			location.Path = files[0]
		}
		return location
	}
	location := x.locations[test.FormatID()]
	if location.Path == "" {
		location = x.locateTest(test, x.listPaths())
		x.locations[test.FormatID()] = location
	}
	return location
}

// testLocationPattern matches the field in which node --test reports where a test starts, not where it failed.
var testLocationPattern = lazyregexp.Compile(`(?m)^ *location: .*`)

// locateTest searches first the candidates that the suite names, then those in the output, then the rest.
func (x *testIndex) locateTest(test TestResult, candidates []string) (fallback TestLocation) {
	frames, name := repomap.ParseFrames(testLocationPattern().ReplaceAllString(test.Output, "")), getBaseName(test)
	allFrames, scores := repomap.ParseFrames(test.Output), map[string]int{}
	for _, candidate := range candidates {
		scores[candidate] = scoreSuiteMatch(test, candidate)
		if slices.ContainsFunc(allFrames, func(frame repomap.Frame) bool { return isSamePath(frame.Path, candidate) }) {
			scores[candidate]++
		}
	}
	candidates = slices.Clone(candidates)
	slices.SortStableFunc(candidates, func(a, b string) int { return scores[b] - scores[a] })
	reader := repomap.NewReader(x.repo.Root)
	for _, candidate := range candidates[:min(len(candidates), maxScannedTestFiles)] {
		if scores[candidate] == 0 && fallback.Path != "" && path.Ext(fallback.Path) != ".rs" { // a Rust frame may be in the code under test
			break
		}
		text, err := reader.ReadText(candidate)
		if err != nil || scores[candidate] == 0 && (test.IsSuiteError || !strings.Contains(text, name)) {
			continue
		}
		location, isNamed := locateInFile(test, candidate, text, frames)
		if isNamed {
			return location
		}
		if fallback.Path == "" && scores[candidate] > 0 && path.Ext(candidate) != ".go" { // a generated or inherited test
			fallback = location
		}
	}
	return fallback
}

// locateInFile returns the definition named like test that has a frame or the most scopes in common
// with it. If there is none, isNamed is false and the definition is the one around the last frame.
func locateInFile(test TestResult, filePath, text string, frames []repomap.Frame) (location TestLocation, isNamed bool) {
	file := syntax.Parse(filePath, text)
	defer file.Close()
	var lines []int
	for _, frame := range frames {
		if isSamePath(frame.Path, filePath) {
			lines = append(lines, frame.Line)
		}
	}
	findLineIndex := func(definition *syntax.Definition) int {
		first, last := definition.GetLineRange()
		return slices.IndexFunc(lines, func(line int) bool { return first <= line && line <= last })
	}
	location.Path = filePath
	name, bestScore := getBaseName(test), -1
	for definition := range file.Root.IterateDefinitions() {
		if definition.Name != name && definition.Name != test.Name {
			continue
		}
		score := 0
		for scope := definition.GetScope(); scope != nil; scope = scope.GetScope() {
			if strings.Contains(test.FormatID(), scope.Name) {
				score += len(scope.Name)
			}
		}
		if findLineIndex(definition) >= 0 {
			score += len(text)
		}
		if score > bestScore {
			location.Definition, bestScore = definition, score
		}
	}
	if len(lines) == 0 {
		return location, bestScore >= 0
	}
	if enclosing := file.FindEnclosing(lines[len(lines)-1]); bestScore < 0 && len(enclosing) > 0 {
		location.Definition = enclosing[0]
	}
	if location.FailureLine = lines[0]; location.Definition != nil {
		location.FailureLine = lines[max(0, findLineIndex(location.Definition))]
	}
	return location, bestScore >= 0
}

// scoreSuiteMatch returns how well the suite of test, which may be a path, a dotted
// module or class, or a Go import path, names filePath. It is 0 or at least 2.
func scoreSuiteMatch(test TestResult, filePath string) int {
	suite := test.Suite
	if test.IsSuiteError {
		suite = test.FormatID()
	}
	if path.Ext(filePath) == ".go" {
		if directory := path.Dir(filePath); strings.HasSuffix(suite, "/"+directory) {
			return 2 * len(directory)
		}
		return 0
	}
	toDotted := strings.NewReplacer("/", ".", " ", ".").Replace
	suite = "." + toDotted(suite) + "."
	for name := toDotted(strings.TrimSuffix(filePath, path.Ext(filePath))); name != ""; _, name, _ = strings.Cut(name, ".") {
		// A JavaScript suite is a title, unless it has the file's name.
		if strings.Contains(suite, "."+name+".") && (!scriptPathPattern().MatchString(filePath) || strings.Contains(suite, path.Base(filePath))) {
			return 2 * len(name)
		}
	}
	return 0
}

var testNamePattern = lazyregexp.Compile(`^(?:\w+::)*([\pL\pN_]+)(?:$|/\S|\[|\(.*\)(?:\[\d+\])?$)`)

// getBaseName returns the name of the function that defines test, without its module, parameters or subtest.
func getBaseName(test TestResult) string {
	if match := testNamePattern().FindStringSubmatch(test.Name); match != nil {
		return match[1]
	}
	return test.Name
}

// isSamePath reports whether printedPath, from a runner's output, may denote filePath: one is a suffix of the other.
func isSamePath(printedPath, filePath string) bool {
	return strings.HasSuffix("/"+printedPath, "/"+filePath) || strings.HasSuffix(filePath, "/"+printedPath)
}

func isSuiteError(test TestResult) bool { return test.IsSuiteError }
