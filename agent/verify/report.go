package verify

import (
	"slices"
	"strings"

	"miniclaude/tools/textedit"
)

// Outcome is the result of one test.
type Outcome int

// The outcomes of a test.
const (
	Passed Outcome = iota
	Failed
	Skipped
)

// TestResult is one test in one run of the check.
type TestResult struct {
	Suite   string // the package, class or file, if the format has one
	Name    string
	Outcome Outcome
	Output  string // of a failure
	// IsSuiteError marks a build, import or set-up error or a timeout, which can hide other tests.
	IsSuiteError bool

	message string // identifies the failure better than Output, if the format has such a field
}

// FormatID returns the qualified name of the test.
func (t TestResult) FormatID() string { return strings.TrimSpace(t.Suite + " " + t.Name) }

// Report is the parsed result of one run of the check.
type Report struct {
	Failed bool   // by the exit status
	Output string // readable text, ending with the exit status if Failed
	Tests  []TestResult

	// The totals of summary lines, for runners that do not name every test.
	summaryExecutedCount, summarySkippedCount int
	hasTotals                                 bool         // the number of tests is known, even if it is 0
	unattributedLines                         []string     // the lines before and after the test runner's output
	unfinishedTests                           []TestResult // the Go tests that were running when the output ended
}

// ListFailures returns the failed tests and the suite errors.
func (r *Report) ListFailures() []TestResult {
	return slices.DeleteFunc(slices.Clone(r.Tests), func(test TestResult) bool { return test.Outcome != Failed })
}

func (r *Report) listExecutedTests() []TestResult {
	return slices.DeleteFunc(slices.Clone(r.Tests), func(test TestResult) bool { return test.Outcome == Skipped || test.IsSuiteError })
}

// CountExecutedTests returns the number of tests that passed or failed, including those that the runner does not name.
func (r *Report) CountExecutedTests() int {
	return max(r.summaryExecutedCount, len(r.listExecutedTests()))
}

// HasSuiteError reports whether a build, import or set-up error or a timeout may have hidden tests.
func (r *Report) HasSuiteError() bool {
	return slices.ContainsFunc(r.Tests, isSuiteError)
}

// ParseFailures returns the test failures in text, such as a prompt with a pasted log.
func ParseFailures(text string) []TestResult {
	var parser outputParser
	parser.addLines(strings.ReplaceAll(text, "\r\n", "\n"))
	return parser.buildReport(nil).ListFailures()
}

// HasFailureLog reports whether text has failing tests: as a test runner prints them, or as a check event lists them.
func HasFailureLog(text string) bool {
	failures := ParseFailures(text)
	return slices.ContainsFunc(failures, func(test TestResult) bool { return !test.IsSuiteError }) || len(failures) == 0 && strings.Contains("\n"+text, "\nFAIL ")
}

// outputParser accumulates the output of one run. It decodes go test -json as it arrives.
type outputParser struct {
	goEvents  goEventParser
	textLines []string
	readable  strings.Builder
}

// addLines parses whole lines and returns their readable form.
func (p *outputParser) addLines(lines string) string {
	start := p.readable.Len()
	for line := range strings.Lines(lines) {
		text, isEvent := p.goEvents.parseLine(line)
		if !isEvent {
			text, p.textLines = line, append(p.textLines, textedit.StripEscapes(strings.TrimSuffix(line, "\n")))
		}
		p.readable.WriteString(text)
	}
	return p.readable.String()[start:]
}

// buildReport combines the output with junitTests, the results in the run's JUnit XML files.
func (p *outputParser) buildReport(junitTests []TestResult) *Report {
	report := parseText(p.textLines, len(junitTests) > 0)
	report.Tests = slices.Concat(report.Tests, p.goEvents.tests, junitTests)
	report.hasTotals = report.hasTotals || p.goEvents.hasEvents
	report.Output, report.unfinishedTests = p.readable.String(), p.goEvents.listUnfinishedTests()
	return report
}
