package verify

import (
	"context"
	"slices"
	"strings"
	"time"
)

// maxSampledTests is the number of failing tests that are measured whatever the budget.
const maxSampledTests = 12

// TestCoverage is what one test executed.
type TestCoverage struct {
	Name   string // "" for what ran outside tests, such as imports
	Failed bool
	Lines  map[string][]int // sorted, by path
}

// TestCoverageRequest selects the tests of MeasureTestCoverage.
type TestCoverageRequest struct {
	Failures []TestResult
	// Passed are the tests that passed in the same run. Go's subtests are known only from it.
	Passed []TestResult
	// Files are the test files to run: those of Failures, then the nearest first.
	Files []string
	// Budget is the time for the tests other than Failures, in Go and Python.
	Budget time.Duration
	// TestTimeout ends a test, in Go and Python; its coverage is kept.
	TestTimeout time.Duration
	// Timeout ends the run; the coverage of the finished tests is kept.
	Timeout time.Duration
}

// HasCoverage reports whether the runner can measure coverage.
func (r *TestRunner) HasCoverage() bool {
	return r.GetFramework() != "" && r.GetFramework() != CargoTest
}

// MeasureTestCoverage runs tests quietly and returns the lines that each executed. It omits
// a test that fails but is not in request.Failures, unless a suite error there may have hidden it.
func (r *TestRunner) MeasureTestCoverage(ctx context.Context, request TestCoverageRequest) ([]TestCoverage, error) {
	if !r.HasCoverage() {
		return nil, nil
	}
	run, err := r.RunTests(ctx, RunOptions{Files: request.Files, Timeout: request.Timeout, HasCoverage: true, perTest: &request})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(run.testCoverage, func(test TestCoverage) bool {
		return test.Failed && !slices.ContainsFunc(request.Failures, func(failure TestResult) bool {
			return failure.IsSuiteError || strings.HasSuffix(test.Name, failure.Name)
		})
	}), nil
}

func (r *TestCoverageRequest) listRequiredTests() []TestResult {
	return SampleTests(ListLeafTests(r.Failures))
}

// SampleTests returns up to 12 of tests, evenly spaced and starting with the first.
func SampleTests(tests []TestResult) (sample []TestResult) {
	count := min(len(tests), maxSampledTests)
	for index := range count {
		sample = append(sample, tests[index*len(tests)/count])
	}
	return sample
}

// ListLeafTests returns tests without suite errors, and without those that only report the outcome of their subtests.
func ListLeafTests(tests []TestResult) []TestResult {
	isParent := map[string]bool{}
	for _, test := range tests {
		for index, character := range test.Name {
			if character == '/' {
				isParent[test.Suite+" "+test.Name[:index]] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(tests), func(test TestResult) bool {
		return test.IsSuiteError || isParent[test.Suite+" "+test.Name] || strings.Contains(test.Output, "failureType: 'subtestsFailed'")
	})
}
