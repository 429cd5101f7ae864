package verify

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"miniclaude/lazyregexp"
)

// maxParsedLineBytes bounds the cost of matching a line; no result line is longer.
const maxParsedLineBytes = 2000

// textParser recognises test runners' text output, line by line.
type textParser struct {
	report         Report
	failureIndexes map[string]int   // in report.Tests, by ID
	outputs        map[int][]string // by index in report.Tests
	openIndex      int              // the failure that receives the following lines, or -1
	remainingLines []string

	hasRunnerLine    bool // a rule has matched
	jestFile         string
	isInMochaDetails bool
}

// textRule handles the lines that match pattern. A match always ends the previous failure's output.
type textRule struct {
	pattern  func() *regexp.Regexp
	handle   func(p *textParser, match []string) // nil for a line that only belongs to the runner
	hasJUnit bool                                // JUnit XML, if there is any, has the same results
}

var textRules = []textRule{
	// go test
	{pattern: goResultPattern, handle: func(p *textParser, m []string) { p.addTest(TestResult{Name: m[2], Outcome: parseOutcome(m[1])}) }},
	{pattern: lazyregexp.Compile(`^FAIL\s+(\S+) \[(?:build|setup) failed\]`), handle: func(p *textParser, m []string) { p.addSuiteError(m[1]); p.openIndex = -1 }},
	{pattern: lazyregexp.Compile(`^ok  +\t?(\S+)\s+(?:\d|\(cached)`), handle: func(p *textParser, m []string) { p.addTest(TestResult{Name: m[1]}) }},
	{pattern: lazyregexp.Compile(`^(?:FAIL$|FAIL\t|=== RUN )`)},
	// pytest
	{pattern: lazyregexp.Compile(`^(?:FAILED|ERROR) (\S+\.py)(?:::(\S*::)?([^\s\[]+(?:\[.*?\])?))?(?: - (.*))?$`), hasJUnit: true, handle: func(p *textParser, m []string) {
		p.addTest(TestResult{Suite: m[1] + " " + m[2], Name: m[3], Outcome: Failed, IsSuiteError: m[3] == ""})
		p.outputs[p.openIndex], p.openIndex = []string{m[4]}, -1
	}},
	{pattern: lazyregexp.Compile(`^(?:=+ )?(?:\d+ \w+, )*(?:\d+ \w+|no tests ran) in [\d.]+s`), hasJUnit: true, handle: (*textParser).addCounts},
	{pattern: lazyregexp.Compile(`^=+ test session starts|^[.FEsxX]+(?: +\[ *\d+%\])?$`)},
	// unittest
	{pattern: lazyregexp.Compile(`^(?:FAIL|ERROR): (\S+) \(([\w.]+)\)(.*)`), handle: func(p *textParser, m []string) {
		isSuiteError := strings.Contains(m[2], "_FailedTest") || m[1] == "setUpClass" || m[1] == "setUpModule"
		p.addTest(TestResult{Suite: strings.TrimSuffix(m[2], "."+m[1]) + m[3], Name: m[1], Outcome: Failed, IsSuiteError: isSuiteError})
	}},
	{pattern: lazyregexp.Compile(`^Ran (\d+) tests? in `), handle: func(p *textParser, m []string) { p.addCounts([]string{m[1] + " passed"}) }},
	{pattern: lazyregexp.Compile(`^(?:OK|FAILED) \((?:.*skipped=(\d+))?(?:.*expected failures=(\d+))?.*\)$`), handle: func(p *textParser, m []string) {
		skippedCount := parseCount(m[1]) + parseCount(m[2])
		p.report.summaryExecutedCount -= skippedCount
		p.report.summarySkippedCount += skippedCount
	}},
	// cargo test
	{pattern: lazyregexp.Compile(`^test (.+?)(?: \(line \d+\))?(?: - should panic| - compile(?: fail)?)? \.\.\. (ok|FAILED|ignored)`), handle: func(p *textParser, m []string) {
		p.addTest(TestResult{Name: m[1], Outcome: parseOutcome(m[2])})
		p.openIndex = -1
	}},
	{pattern: lazyregexp.Compile(`^---- (.+?)(?: \(line \d+\))? stdout ----$`), handle: func(p *textParser, m []string) { p.addTest(TestResult{Name: m[1], Outcome: Failed}) }},
	{pattern: lazyregexp.Compile(`^test result: .*`), handle: (*textParser).addCounts},
	{pattern: lazyregexp.Compile(`^(?:failures:|running \d+ tests?)$`)},
	{pattern: lazyregexp.Compile(`^error\[E\d+\]: .*|^error: could not compile \S+|^ +process didn't exit successfully`), handle: func(p *textParser, m []string) { p.addSuiteError(m[0]) }},
	// TAP
	{pattern: lazyregexp.Compile(`^\s*(not ok|ok) \d+(?: -)? ?(.*?)(?: ?# (?i:(skip|todo)).*| # time=.*)?$`), handle: func(p *textParser, m []string) {
		p.addTest(TestResult{Name: m[2], Outcome: parseOutcome(cmp.Or(m[3], m[1])), IsSuiteError: m[1] != "ok" && scriptPathPattern().MatchString(m[2])})
	}},
	{pattern: lazyregexp.Compile(`^1\.\.0\b|^ℹ tests 0$`), handle: (*textParser).addCounts},
	{pattern: lazyregexp.Compile(`^Bail out!.*`), handle: func(p *textParser, m []string) { p.addSuiteError(m[0]) }},
	{pattern: lazyregexp.Compile(`^\s*(?:\d+\.\.\d+$|# Subtest: |TAP version |[#ℹ] (?:tests|suites|pass|fail|cancelled|skipped|todo|duration_ms) \d|test at \S+:\d+$|✖ failing tests:)`)},
	// Vitest, before Jest because of the FAIL lines
	{pattern: lazyregexp.Compile(`^ FAIL +(.+) > (.+)$`), handle: func(p *textParser, m []string) { p.addTest(TestResult{Suite: m[1], Name: m[2], Outcome: Failed}) }},
	{pattern: lazyregexp.Compile(`^ FAIL +(.+) \[ .* \]$`), handle: func(p *textParser, m []string) { p.addSuiteError(m[1]) }},
	{pattern: lazyregexp.Compile(`^⎯+ Unhandled (?:Error|Rejection) ⎯`), handle: func(p *textParser, _ []string) { p.addSuiteError("unhandled error") }},
	{pattern: lazyregexp.Compile(`^⎯|^ RUN  v|^ +(?:Test Files|Start at|Duration)  |^\s+✓ .*\(\d+ tests?[ )]`)},
	// Jest
	{pattern: lazyregexp.Compile(`^ ?(?:PASS|FAIL) +(\S+\.[cm]?[jt]sx?)\b`), handle: func(p *textParser, m []string) { p.jestFile = m[1] }},
	{pattern: lazyregexp.Compile(`^  ● Console$|^(?:Test Suites|Snapshots|Time): |^Summary of all failing tests|^Ran all test suites`)},
	{pattern: lazyregexp.Compile(`^  ● (?:(.+) › )?(.+)$`), handle: func(p *textParser, m []string) {
		p.addTest(TestResult{Suite: p.jestFile + " " + m[1], Name: m[2], Outcome: Failed, IsSuiteError: m[2] == "Test suite failed to run"})
	}},
	{pattern: lazyregexp.Compile(`^(?:Tests: | +Tests  ) *\d.*`), handle: (*textParser).addCounts},
	// Mocha, and the spec reporters of Node.js, Jest and Bun
	{pattern: lazyregexp.Compile(`^  \d+ (passing|failing|pending)(?: \(.*\))?$`), handle: func(p *textParser, m []string) { p.addCounts(m); p.isInMochaDetails = m[1] == "failing" }},
	{pattern: lazyregexp.Compile(`^  \d+\) (.*)$`), handle: (*textParser).addMochaFailure},
	{pattern: lazyregexp.Compile(`^\s*(?:[✓✔√]|\(pass\)) (.+?)(?: [(\[]?[\d.]+ ?m?s[)\]]?)?$`), handle: func(p *textParser, m []string) { p.addTest(TestResult{Name: m[1]}) }},
	{pattern: lazyregexp.Compile(`^\s*(?:✖|\(fail\)) (.+) [(\[][\d.]+ms[)\]]$`), handle: func(p *textParser, m []string) {
		p.addTest(TestResult{Name: m[1], Outcome: Failed, IsSuiteError: scriptPathPattern().MatchString(m[1])})
	}},
	// Maven and Gradle
	{pattern: lazyregexp.Compile(`^\[ERROR\]   ([\w$.]+)\.(\w+):\d+\S* (.*)`), hasJUnit: true, handle: func(p *textParser, m []string) {
		p.addTest(TestResult{Suite: m[1], Name: m[2], Outcome: Failed})
		p.outputs[p.openIndex], p.openIndex = []string{m[3]}, -1
	}},
	{pattern: lazyregexp.Compile(`^(\S.*) > (.+?)(?:\(\))? FAILED$`), hasJUnit: true, handle: func(p *textParser, m []string) { p.addTest(TestResult{Suite: m[1], Name: m[2], Outcome: Failed}) }},
	{pattern: lazyregexp.Compile(`^\[ERROR\] COMPILATION ERROR|^> Compilation failed`), handle: func(p *textParser, _ []string) { p.addSuiteError("compilation") }},
	{pattern: lazyregexp.Compile(`^\[\w+\] Tests run: |^\d+ tests completed, |^BUILD FAILED`)},
}

var (
	scriptPathPattern = lazyregexp.Compile(`^\S+\.[cm]?[jt]sx?$`)
	countPattern      = lazyregexp.Compile(`(\d+) (passed|passing|failed|failing|skipped|pending|ignored|xfailed|todo)\b`)
)

// parseText returns the results in lines. If hasJUnit is true, it omits those that JUnit XML has too.
func parseText(lines []string, hasJUnit bool) *Report {
	p := &textParser{failureIndexes: map[string]int{}, outputs: map[int][]string{}, openIndex: -1, remainingLines: lines}
	var trailingLines []string
	for len(p.remainingLines) > 0 {
		line := p.remainingLines[0]
		p.remainingLines = p.remainingLines[1:]
		switch {
		case p.applyRules(line, hasJUnit):
			p.hasRunnerLine, trailingLines = true, nil
		case p.openIndex >= 0:
			p.outputs[p.openIndex] = append(p.outputs[p.openIndex], line)
		case p.hasRunnerLine:
			trailingLines = append(trailingLines, line)
		default:
			p.report.unattributedLines = append(p.report.unattributedLines, line)
		}
	}
	for index, output := range p.outputs {
		p.report.Tests[index].Output = strings.Join(output, "\n")
	}
	p.report.unattributedLines = append(p.report.unattributedLines, trailingLines...)
	return &p.report
}

func (p *textParser) applyRules(line string, hasJUnit bool) (isMatched bool) {
	if line == "" || len(line) > maxParsedLineBytes {
		return false
	}
	for _, rule := range textRules {
		if match := rule.pattern().FindStringSubmatch(line); match != nil {
			if p.openIndex = -1; rule.handle != nil && (!rule.hasJUnit || !hasJUnit) {
				rule.handle(p, match)
			}
			return true
		}
	}
	return false
}

// addTest records test. A failure receives the following lines; one that is reported twice is recorded once.
func (p *textParser) addTest(test TestResult) {
	test.Suite, test.IsSuiteError = strings.TrimSpace(test.Suite), test.IsSuiteError && test.Outcome == Failed
	if test.Outcome == Failed {
		if index, isKnown := p.failureIndexes[test.FormatID()]; isKnown {
			p.openIndex = index
			return
		}
		p.openIndex = len(p.report.Tests)
		p.failureIndexes[test.FormatID()] = p.openIndex
	}
	p.report.Tests = append(p.report.Tests, test)
}

func (p *textParser) addSuiteError(suite string) {
	p.addTest(TestResult{Suite: suite, Outcome: Failed, IsSuiteError: true})
}

func (p *textParser) addCounts(match []string) {
	p.report.hasTotals = true
	for _, count := range countPattern().FindAllStringSubmatch(match[0], -1) {
		if parseOutcome(count[2]) == Skipped {
			p.report.summarySkippedCount += parseCount(count[1])
		} else {
			p.report.summaryExecutedCount += parseCount(count[1])
		}
	}
}

// addMochaFailure reads a title path: one line for each level, the last of which ends in a colon.
func (p *textParser) addMochaFailure(match []string) {
	if !p.isInMochaDetails {
		return
	}
	titles := []string{match[1]}
	for !strings.HasSuffix(titles[len(titles)-1], ":") && len(p.remainingLines) > 0 && strings.HasPrefix(p.remainingLines[0], "     ") {
		titles, p.remainingLines = append(titles, strings.TrimSpace(p.remainingLines[0])), p.remainingLines[1:]
	}
	name := strings.TrimSuffix(titles[len(titles)-1], ":")
	p.addTest(TestResult{Suite: strings.Join(titles[:len(titles)-1], " "), Name: name, Outcome: Failed, IsSuiteError: strings.Contains(name, `" hook`)})
}

func parseOutcome(word string) Outcome {
	switch word = strings.ToLower(word); {
	case word == "ok" || strings.HasPrefix(word, "pass"):
		return Passed
	case slices.Contains([]string{"not ok", "fail", "failed", "failing"}, word):
		return Failed
	}
	return Skipped
}

// parseCount returns 0 for "" and for a number that no test suite reaches.
func parseCount(digits string) int {
	count, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		return 0
	}
	return int(count)
}
