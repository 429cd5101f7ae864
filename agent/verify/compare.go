package verify

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"miniclaude/gitops/subprocess"
	"miniclaude/lazyregexp"
	"miniclaude/tools/textedit"
)

var (
	volatilePattern = lazyregexp.Compile(`\d+(?:\.\d+)? ?(?:ms|µs|ns|s|seconds)\b|duration_ms:? [\d.]+|\d\d:\d\d:\d\d\S*|0x[[:xdigit:]]+` +
		`|(?:/tmp|/dev/shm|/var/folders/[^/\s]+/[^/\s]+/T)/(?:pytest-of-[^/\s]+/)?[^/\s]+`)
	// positionPattern matches what an unrelated edit or another process changes: line numbers, ports, thread IDs and hash codes.
	positionPattern = lazyregexp.Compile(`:\d+|line \d+|\(\d+(?:,\d+)?\)|@[[:xdigit:]]{6,8}\b`)
	// framePattern matches stack frames and source excerpts, which differ when the code does although the failure does not.
	framePattern     = lazyregexp.Compile(`^\s*(?:at |File "|❯ |>?\s*\d*\s*\||\d+: |[-=_^~]+$|note: run with)|:\d+:\d+\)?$`)
	libraryPattern   = lazyregexp.Compile(`^\s+at .*(?:node:|node_modules|org\.junit\.|java\.base/|org\.apache\.maven\.|org\.gradle\.)|^\s+at /rustc/|^\s+\d+: (?:<|core::|std::|__rust)|^note: .*RUST_BACKTRACE|^\s+\S.* \(node:|^\s*node:|^\s*(?:[-=_^~ ]*|\.\.\.|duration_ms: .*)$`)
	goRuntimePattern = lazyregexp.Compile(`(?m)^(?:testing\.|runtime\.|panic\(|created by testing\.).*\n\t.*\n?`)
)

// StripVolatileText removes from output the parts that differ between two runs of
// one command: durations, timestamps, addresses and temporary paths.
func StripVolatileText(output string) string { return volatilePattern().ReplaceAllString(output, "") }

func normalizeLine(line string) string {
	return strings.Join(strings.Fields(positionPattern().ReplaceAllString(StripVolatileText(line), "")), " ")
}

// subtractMultiset returns the elements whose key has no counterpart in known. It omits those with an empty key.
func subtractMultiset[T any](elements, known []T, getKey func(T) string) (remainder []T) {
	counts := map[string]int{}
	for _, element := range known {
		counts[getKey(element)]++
	}
	for _, element := range elements {
		key := getKey(element)
		if counts[key]--; counts[key] < 0 && key != "" {
			remainder = append(remainder, element)
		}
	}
	return remainder
}

// listMessageLines returns the distinct normalised lines that say how test failed, without its stack trace.
func listMessageLines(test TestResult) (lines []string) {
	text := test.message
	if text == "" {
		text, _, _ = strings.Cut(test.Output, "\ngoroutine ")
	}
	isInPythonFrame := false
	for line := range strings.SplitSeq(text, "\n") {
		isInPythonFrame = strings.HasPrefix(line, `  File "`) || isInPythonFrame && strings.HasPrefix(line, "    ")
		if !isInPythonFrame && !framePattern().MatchString(line) {
			lines = append(lines, normalizeLine(line))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(lines)))
}

// comparison is how a run of the check differs from the baseline.
type comparison struct {
	newFailures  []TestResult // including tests that fail with another message
	newLines     []string     // new output that no test accounts for
	missingTests []TestResult // they ran in the baseline, and are now absent or skipped
	missingCount int          // at least len(missingTests); some runners report only totals
	addedCount   int          // the tests that only the current run executed
}

// compareReports compares per test where it can, and otherwise by output. If isSingleRunner is false,
// the command may run other programs too, so the output around the tests is compared as well.
func compareReports(current, baseline *Report, isSingleRunner bool) (c comparison) {
	failures, baselineMessages := current.ListFailures(), map[string][]string{}
	for _, test := range baseline.ListFailures() {
		id := StripVolatileText(test.FormatID())
		baselineMessages[id] = append(baselineMessages[id], listMessageLines(test)...)
	}
	for _, test := range failures {
		known, hasFailedBefore := baselineMessages[StripVolatileText(test.FormatID())]
		if current.Failed && (!hasFailedBefore || len(subtractMultiset(listMessageLines(test), known, strings.TrimSpace)) > 0) {
			c.newFailures = append(c.newFailures, test)
		}
	}
	switch {
	case !current.Failed:
	case len(failures) == 0:
		c.newLines = subtractMultiset(strings.Split(current.Output, "\n"), strings.Split(baseline.Output, "\n"), normalizeLine)
	case !isSingleRunner:
		c.newLines = subtractMultiset(current.unattributedLines, baseline.unattributedLines, normalizeLine)
	}
	executed, baselineExecuted := current.listExecutedTests(), baseline.listExecutedTests()
	if len(executed) < current.summaryExecutedCount {
		c.missingCount = max(0, baseline.CountExecutedTests()-current.summaryExecutedCount, current.summarySkippedCount-baseline.summarySkippedCount)
		if baseline.HasSuiteError() { // repairing it reveals skipped tests too
			c.missingCount = max(0, baseline.CountExecutedTests()-current.summaryExecutedCount-len(baseline.ListFailures()))
		}
		return c
	}
	getName := func(test TestResult) string { return StripVolatileText(test.Name) }
	c.missingTests = subtractMultiset(baselineExecuted, executed, getName)
	c.missingCount = max(len(c.missingTests), baseline.CountExecutedTests()-current.CountExecutedTests())
	c.addedCount = len(subtractMultiset(executed, baselineExecuted, getName))
	return c
}

// isTestNamedIn reports whether text contains the name of test, without its parameters or subtest, as a whole word.
func isTestNamedIn(text string, test TestResult) bool {
	name := test.Name
	if end := strings.IndexAny(name, "[/"); end > 0 && !strings.Contains(name[:end], " ") {
		name = name[:end]
	}
	// Only ASCII continues a word: Chinese has no spaces around an identifier.
	isWordByte := func(index int) bool {
		return index >= 0 && index < len(text) && text[index] < unicode.MaxASCII &&
			(text[index] == '_' || unicode.IsLetter(rune(text[index])) || unicode.IsDigit(rune(text[index])))
	}
	for offset := 0; name != ""; offset++ {
		index := strings.Index(text[offset:], name)
		if index < 0 {
			break
		}
		if offset += index; !isWordByte(offset-1) && !isWordByte(offset+len(name)) {
			return true
		}
	}
	return false
}

const (
	maxDetailedFailures = 3
	maxListedTests      = 8
	maxFailureBytes     = 900
)

// formatFailures returns the output of the first failures and the names of the others.
func formatFailures(failures []TestResult) string {
	var text strings.Builder
	var others []TestResult
	seenOutputs := map[string]bool{}
	for _, test := range failures {
		lines := slices.DeleteFunc(strings.Split(goRuntimePattern().ReplaceAllString(test.Output, ""), "\n"), libraryPattern().MatchString)
		output := strings.Join(lines, "\n")
		if output == "" || seenOutputs[output] || len(seenOutputs) == maxDetailedFailures {
			others = append(others, test)
			continue
		}
		seenOutputs[output] = true
		fmt.Fprintf(&text, "FAIL %s\n%s\n", test.FormatID(), textedit.TruncateMiddle(output, maxFailureBytes))
	}
	if len(others) > 0 {
		text.WriteString("FAIL " + formatTestNames(others) + "\n")
	}
	return text.String()
}

func formatTestNames(tests []TestResult) string {
	var names []string
	for _, test := range tests {
		if test.Name == "" || test.IsSuiteError {
			test.Name = test.FormatID()
		}
		names = append(names, textedit.TruncateLine(test.Name, 80))
	}
	return formatList(names)
}

func formatList(names []string) string {
	if extraCount := len(names) - maxListedTests; extraCount > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListedTests], ", "), extraCount)
	}
	return strings.Join(names, ", ")
}

// Difference is how the tests of a run differ from those of an earlier run of the same selection.
type Difference struct {
	Fixed        []TestResult // failed before and pass now; as the earlier run reported them
	Broken       []TestResult // fail now and did not before, including new tests and suite errors
	StillFailing []TestResult // as the current run reported them
	Missing      []TestResult // ran before, and are now absent or skipped
	MissingCount int          // at least len(Missing); some runners report only totals
}

// CompareRuns returns the difference of current from baseline.
func CompareRuns(current, baseline *Report) (d Difference) {
	getID := func(test TestResult) string { return StripVolatileText(test.FormatID()) }
	c := compareReports(current, baseline, true)
	d.Missing, d.MissingCount = c.missingTests, c.missingCount
	d.Broken = subtractMultiset(current.ListFailures(), baseline.ListFailures(), getID)
	d.StillFailing = subtractMultiset(current.ListFailures(), d.Broken, getID)
	if current.Failed && !baseline.Failed && len(d.Broken) == 0 { // a linter, or output in an unknown format
		d.Broken = []TestResult{{Name: "the check", Outcome: Failed, IsSuiteError: true, Output: current.Output}}
	}
	passedIDs := map[string]bool{}
	for _, test := range current.Tests {
		passedIDs[getID(test)] = passedIDs[getID(test)] || test.Outcome == Passed
	}
	isComplete := !slices.ContainsFunc(d.Broken, func(test TestResult) bool { return test.IsSuiteError }) &&
		(!current.Failed || current.CountExecutedTests() > 0)
	namesEveryTest := len(current.listExecutedTests()) >= current.summaryExecutedCount
	for _, test := range subtractMultiset(baseline.ListFailures(), current.ListFailures(), getID) {
		isPassed := passedIDs[getID(test)] || passedIDs[StripVolatileText(test.Name)] // spec reporters omit the suite of a passing test
		if isPassed || isComplete && (test.IsSuiteError || !namesEveryTest && d.MissingCount == 0) {
			d.Fixed = append(d.Fixed, test)
		}
	}
	return d
}

func isTimeout(test TestResult) bool {
	return test.Name == unfinishedCheckName && strings.Contains(test.message, subprocess.ErrTimeout.Error())
}
