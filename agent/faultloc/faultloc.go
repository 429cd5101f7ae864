// Package faultloc ranks the functions and lines that may cause test failures, without a model.
package faultloc

import (
	"cmp"
	"context"
	"slices"
	"time"

	"miniclaude/agent/verify"
)

// Request describes the failures to explain.
type Request struct {
	// Run is a failed run of the check in the work tree as it is.
	Run *verify.TestRun
	// Failures are the failures of Run to explain. If it is empty, all are.
	Failures []verify.TestResult
	// Timeout bounds the test runs. If it is 0, it follows from the duration of Run.
	Timeout time.Duration
}

// Result is the outcome of Localize. Paths are relative to the work tree root, and lines are 1-based.
type Result struct {
	Suspects []Suspect // the likeliest first
	Failures []Failure // a sample, if there are many; a failing subtest stands for its parent
	// ExecutedLines has the sorted lines that the failing tests execute, by path. It is empty without coverage.
	ExecutedLines map[string][]int
}

// Suspect is a function, or a top-level statement, that may have the fault.
type Suspect struct {
	Path                string
	Name                string // qualified, such as "Dog.bark"
	FirstLine, LastLine int
	Score               float64 // from 0 to 1
	Lines               []Line  // the likeliest first
	Reason              string  // one line, for display
}

// Line is a line of a Suspect. Scores are comparable between suspects.
type Line struct {
	Path   string
	Number int
	Score  float64
}

// Failure is a failing test with what its output and its source show. Unknown fields are zero.
type Failure struct {
	Test                verify.TestResult
	Path                string // of the test's definition
	FirstLine, LastLine int
	Definition          string // the source of the test
	AssertionLine       int    // in Path
	Assertion           string // the source of that line, without indentation
	Expected, Actual    string
}

// ListLines returns the lines of all suspects, the likeliest first.
func (r *Result) ListLines() (lines []Line) {
	for _, suspect := range r.Suspects {
		lines = append(lines, suspect.Lines...)
	}
	slices.SortStableFunc(lines, func(a, b Line) int { return cmp.Compare(b.Score, a.Score) })
	return lines
}

// Localize ranks the suspects for request. It runs tests quietly, and changes no file.
func Localize(ctx context.Context, runner *verify.TestRunner, request Request) (*Result, error) {
	if len(request.Failures) == 0 {
		request.Failures = request.Run.ListFailures()
	}
	failures := describeFailures(runner, request.Failures)
	tests, err := measureSpectrum(ctx, runner, request, failures)
	if err != nil {
		return nil, err
	}
	return rankSuspects(ctx, runner.GetRepo(), request.Run.Output, failures, tests)
}
