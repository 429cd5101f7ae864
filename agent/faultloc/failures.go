package faultloc

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"miniclaude/agent/repomap"
	"miniclaude/agent/verify"
	"miniclaude/lazyregexp"
	"miniclaude/tools/textedit"
)

const (
	maxValueBytes = 300
	// maxOutputBytes bounds the part of a failure's output that is searched for values.
	maxOutputBytes = 16 << 10
)

// describeFailures locates a sample of tests or, if none of them ran, the suite errors.
func describeFailures(runner *verify.TestRunner, tests []verify.TestResult) (failures []Failure) {
	if leaves := verify.ListLeafTests(tests); len(leaves) > 0 {
		tests = leaves
	}
	reader := repomap.NewReader(runner.GetRepo().Root)
	for _, test := range verify.SampleTests(tests) {
		location := runner.FindTest(test)
		failure := Failure{Test: test, Path: location.Path, AssertionLine: location.FailureLine}
		if location.Definition != nil {
			failure.Definition = location.Definition.GetText()
			failure.FirstLine, failure.LastLine = location.Definition.GetLineRange()
		}
		if text, err := reader.ReadText(location.Path); err == nil {
			if lines := strings.Split(text, "\n"); 0 < location.FailureLine && location.FailureLine <= len(lines) {
				failure.Assertion = strings.TrimSpace(lines[location.FailureLine-1])
			}
		}
		failure.Expected, failure.Actual = parseValues(test.Output)
		failures = append(failures, failure)
	}
	return failures
}

// getValuePatterns returns the formats of assertion messages, the most specific first. Where
// a format does not say which operand is expected, it is the second, as convention has it.
var getValuePatterns = sync.OnceValue(func() (patterns []*regexp.Regexp) {
	const actual, expected = `(?P<actual>\S.*?)`, `(?P<expected>\S.*?)`
	for _, expression := range []string{
		`^E +(?:AssertionError: )?assert ` + actual + ` (?:==|is) ` + expected + `$`,                                          // pytest
		`^(?:E +)?AssertionError: (?:\w+ differ: )?` + actual + ` (?:!=|is not) ` + expected + `(?: : .*)?$`,                  // unittest
		`expected: ?<(?P<expected>.*?)> but was: ?<(?P<actual>.*)>`,                                                           // JUnit
		`^ *left: ` + actual + `,?\n *right: ` + expected + `$`,                                                               // Rust
		`(?i:^|\s)(?i:expected|want)(?: \w+)? *:\s+` + expected + `\s+(?i:received|actual|got)(?: \w+)? *:\s+` + actual + `$`, // Jest, TAP, testify
		`AssertionError.*?: expected ` + actual + ` to (?:be|(?:deeply |strictly )?equal) ` + expected + `(?: //.*)?$`,        // Chai, Vitest
		`(?:strictly equal:\s+|ERR_ASSERTION\]: )` + actual + ` (?:!==|==) ` + expected + `$`,                                 // node:assert
		`(?i:expect(?:ed|ing)|want(?:ed)?):?\s+` + expected + `[,;.]?\s+(?i:but )?(?i:got|received|actual):?\s+` + actual + `$`,
		`(?:\b(?i:got):?|\) =) +` + actual + `[,;]?\s+(?i:but )?(?i:want(?:ed)?|expected):? +` + expected + `$`,
	} {
		patterns = append(patterns, regexp.MustCompile("(?m)"+expression))
	}
	return patterns
})

// parseValues returns the expected and the actual value of the failed assertion in output, or "".
func parseValues(output string) (expected, actual string) {
	lines := strings.Split(output[:min(len(output), maxOutputBytes)], "\n")
	output = strings.Join(slices.DeleteFunc(lines, getExcerptPattern().MatchString), "\n")
	for _, pattern := range getValuePatterns() {
		if match := pattern.FindStringSubmatch(output); match != nil {
			expected, actual = match[pattern.SubexpIndex("expected")], match[pattern.SubexpIndex("actual")]
			if getNonValuePattern().MatchString(expected) || getNonValuePattern().MatchString(actual) {
				break
			}
			return textedit.TruncateLine(expected, maxValueBytes), textedit.TruncateLine(actual, maxValueBytes)
		}
	}
	return "", ""
}

// getNonValuePattern matches the first line of a value of several lines, and a description such as "no error at all".
var getNonValuePattern = lazyregexp.Compile(`[\[{(]$|^[-+|]+$|^[a-z]+ [a-z]+ [a-z]+`)

// getExcerptPattern matches the source lines that runners quote, empty YAML fields and the legend of a diff.
var getExcerptPattern = lazyregexp.Compile(`^\s*>?\s*\d+ ?\||^>? +(?:assert|if|elif|while|return)\b|^\s*(?:expected|actual):(?: \|-)?$|^\s*\+ (?:expected - actual|actual - expected)`)
