package review

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"miniclaude/agent/repomap"
	"miniclaude/agent/verify"
	"miniclaude/gitops/secrets"
	"miniclaude/tools/filetype"
)

// RunProjectTests runs the check after the change. It adds a finding for the tests that fail there twice and not
// before the change, and lists in Untested the added lines that no test executes. ApproveCheck must have succeeded.
func (x *Executor) RunProjectTests(ctx context.Context) error {
	current, err := x.runTests(ctx, newSide, "running the tests", verify.RunOptions{HasCoverage: true})
	if err != nil {
		return err
	}
	if current.Coverage != nil && !current.HasSuiteError() {
		x.review.listUntestedLines(current.Coverage)
	} else if !current.Failed {
		x.review.addWarning("untested lines are not listed, because coverage is not available for " + x.testRunner.GetCommand())
	}
	if !current.Failed {
		return nil
	}
	baseline, err := x.runTests(ctx, oldSide, "running the tests", verify.RunOptions{})
	if err != nil {
		return err
	}
	broken := listBrokenTests(current, baseline)
	if broken == nil {
		x.review.addWarning("the check already fails before the change, in a checkout without ignored files: " + x.testRunner.GetCommand())
		return nil
	}
	// Coverage changes timing and can hide a stack trace, so the run that confirms a failure has none.
	repeated, err := x.runTests(ctx, newSide, "repeating the failed tests", verify.RunOptions{Tests: selectNamedTests(broken)})
	if err != nil {
		return err
	}
	broken = slices.DeleteFunc(listBrokenTests(repeated, baseline), func(test verify.TestResult) bool { return findResult(broken, test) == nil })
	if len(broken) == 0 {
		x.review.addWarning("a test failed after the change and then passed; it is probably flaky")
		return nil
	}
	return x.addBrokenTestFindings(ctx, repeated, broken)
}

func findResult(results []verify.TestResult, test verify.TestResult) *verify.TestResult {
	if index := slices.IndexFunc(results, func(other verify.TestResult) bool { return other.FormatID() == test.FormatID() }); index >= 0 {
		return &results[index]
	}
	return nil
}

// listBrokenTests returns the failures of current that baseline lacks. If the output names no test, the check counts as one.
func listBrokenTests(current, baseline *verify.TestRun) (broken []verify.TestResult) {
	failures := current.ListFailures()
	if len(failures) == 0 && current.Failed && !baseline.Failed {
		return []verify.TestResult{{Outcome: verify.Failed, Output: current.Output}}
	}
	for _, failure := range failures {
		// A build error or a crash before the change hides the tests that would have failed too.
		old := findResult(baseline.Tests, failure)
		if !baseline.Failed || old != nil && old.Outcome == verify.Passed || old == nil && failure.IsSuiteError && baseline.CountExecutedTests() > 0 && !baseline.HasSuiteError() {
			broken = append(broken, failure)
		}
	}
	return broken
}

func selectNamedTests(tests []verify.TestResult) []verify.TestResult {
	return slices.DeleteFunc(slices.Clone(tests), func(test verify.TestResult) bool { return test.FormatID() == "" })
}

// addBrokenTestFindings adds one finding for all the tests that blame the same line.
func (x *Executor) addBrokenTestFindings(ctx context.Context, run *verify.TestRun, broken []verify.TestResult) error {
	covered, err := x.runTests(ctx, newSide, "locating the failures", verify.RunOptions{Tests: selectNamedTests(broken), HasCoverage: true})
	if err != nil {
		return err
	}
	var locations []repomap.Frame
	testsByLocation := map[repomap.Frame][]verify.TestResult{}
	for _, test := range broken {
		location := x.review.blameChangedLine(repomap.ParseFrames(x.makePathsRelative(test.Output)), covered.Coverage)
		if testsByLocation[location] == nil {
			locations = append(locations, location)
		}
		testsByLocation[location] = append(testsByLocation[location], test)
	}
	for _, location := range locations {
		tests := testsByLocation[location]
		first := tests[max(0, slices.IndexFunc(tests, func(test verify.TestResult) bool { return strings.TrimSpace(test.Output) != "" }))]
		name := secrets.MaskText(cmp.Or(first.Name, first.Suite, x.testRunner.GetCommand()))
		message := "the change breaks " + name
		if len(tests) > 1 {
			message += " and " + english.Plural(len(tests)-1, "other test", "")
		}
		f := cmp.Or(x.review.findFile(location.Path), &changedFile{path: location.Path})
		x.review.addFinding(f, RuleTest, High, location.Line, message)
		finding := &x.review.Findings[len(x.review.Findings)-1]
		finding.Status, finding.Proof = StatusProved, &Proof{TestName: name, Output: x.formatOutput(run, first), Basis: BasisExistingTest}
	}
	return nil
}

// blameChangedLine returns the changed line that most likely causes a failure: one in its stack trace, else one that
// the failing tests execute, else the first. Source files precede tests.
func (r *Review) blameChangedLine(frames []repomap.Frame, coverage verify.Coverage) repomap.Frame {
	best, bestScore := repomap.Frame{Path: r.firstPath}, -1
	for _, f := range r.files {
		for _, change := range f.changes {
			_, isCovered := slices.BinarySearch(coverage[f.path].Covered, change.line)
			isInTrace := slices.ContainsFunc(frames, func(frame repomap.Frame) bool { return frame.Line == change.line && isFramePath(frame, f.path) })
			score := 0
			for _, isMet := range []bool{filetype.IsCode(f.path) && !filetype.IsTest(f.path), isInTrace, isCovered, change.sign == '+'} {
				if score *= 2; isMet {
					score++
				}
			}
			if score > bestScore {
				best, bestScore = repomap.Frame{Path: f.path, Line: change.line}, score
			}
		}
	}
	return best
}

// isFramePath reports whether frame is in filePath. Runners print a path from the root, the project or the package.
// Go prints an import path, which need not resemble the directory.
func isFramePath(frame repomap.Frame, filePath string) bool {
	return strings.HasSuffix("/"+filePath, "/"+frame.Path) || path.Ext(filePath) == ".go" && path.Base(filePath) == path.Base(frame.Path)
}

// listUntestedLines sets Untested. Lines without code do not split a range.
func (r *Review) listUntestedLines(coverage verify.Coverage) {
	for _, f := range r.files {
		file, isMeasured := coverage[f.path]
		if !isMeasured {
			if language := filetype.DetectLanguage(f.path); !filetype.IsTest(f.path) && !filetype.IsFixture(f.path) && hasLanguage(coverage, language) {
				r.addWarning(fmt.Sprintf("no test loads %s", f.path))
			}
			continue
		}
		previousIndex := -2
		for _, change := range f.changes {
			index, isExecutable := slices.BinarySearch(file.Executable, change.line)
			if _, isCovered := slices.BinarySearch(file.Covered, change.line); change.sign != '+' || !isExecutable || isCovered {
				continue
			}
			if index != previousIndex+1 {
				r.Untested = append(r.Untested, LineRange{Path: f.path, Line: change.line})
			}
			r.Untested[len(r.Untested)-1].EndLine, previousIndex = change.line, index
		}
	}
}

func hasLanguage(coverage verify.Coverage, language string) bool {
	for filePath := range coverage {
		if filetype.DetectLanguage(filePath) == language {
			return true
		}
	}
	return false
}
