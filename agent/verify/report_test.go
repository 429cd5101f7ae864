package verify

import (
	"fmt"
	"strings"
	"testing"
)

// formatSamples has, for each format, a run in which "adds" passes and "subtracts" fails.
var formatSamples = map[string]string{
	"go json": `{"Action":"run","Package":"m","Test":"adds"}
{"Action":"pass","Package":"m","Test":"adds"}
{"Action":"run","Package":"m","Test":"subtracts"}
{"Action":"output","Package":"m","Test":"subtracts","Output":"    a_test.go:10: actual 2\n"}
{"Action":"fail","Package":"m","Test":"subtracts"}
{"Action":"fail","Package":"m"}`,
	"go text":  "--- PASS: adds (0.10s)\n--- FAIL: subtracts (0.10s)\n    a_test.go:10: actual 2\nFAIL\nFAIL\tm\t0.10s",
	"pytest":   ".F [100%]\nFAILED t/test_a.py::Math::subtracts - actual 2\n1 failed, 1 passed in 0.10s",
	"unittest": ".F\n======\nFAIL: subtracts (a.Math.subtracts)\n------\nTraceback:\n  File \"a.py\", line 10, in f\n    f()\nAssertionError: actual 2\n\n------\nRan 2 tests in 0.10s\n\nFAILED (failures=1)",
	"cargo":    "running 2 tests\ntest adds ... ok\ntest subtracts ... FAILED\n\nfailures:\n\n---- subtracts stdout ----\nthread 'subtracts' (10) panicked at src/a.rs:10:5:\nactual 2\n\nfailures:\n    subtracts\n\ntest result: FAILED. 1 passed; 1 failed; 0 ignored; finished in 0.10s",
	"tap":      "TAP version 13\nok 1 - adds\nnot ok 2 - subtracts\n  ---\n  duration_ms: 0.10\n  error: actual 2\n  ...\nok 3 - later # SKIP\n1..3",
	"jest":     "FAIL ./a.test.js\n  ● math › subtracts\n\n    actual 2\n\n    > 10 | f()\n      at f (a.test.js:10:3)\n\nTest Suites: 1 failed, 1 total\nTests:       1 failed, 1 passed, 2 total",
	"vitest":   " RUN  v2.1.9 /a\n⎯⎯ Failed Tests 1 ⎯⎯\n FAIL  a.test.js > math > subtracts\nAssertionError: actual 2\n ❯ a.test.js:10:3\n⎯⎯[1/1]⎯\n      Tests  1 failed | 1 passed (2)",
	"mocha":    "  math\n    ✔ adds (10ms)\n    1) subtracts\n\n  1 passing (10ms)\n  1 failing\n\n  1) math\n       subtracts:\n\n      actual 2\n      at f (a.js:10:3)",
	"node":     "▶ math\n  ✔ adds (0.10ms)\n  ✖ subtracts (0.10ms)\n    actual 2\nℹ tests 2\n✖ failing tests:\n✖ subtracts (0.10ms)\n  actual 2",
	"junit":    `<testsuites><testsuite><testcase classname="M" name="adds"/><testcase classname="M" name="subtracts()"><failure message="actual 2">actual 2 at M.java:10</failure></testcase></testsuite></testsuites>`,
}

func parseSample(output string, hasFailed bool) *Report {
	var parser outputParser
	parser.addLines(output + "\n")
	report := parser.buildReport(parseJUnit(strings.NewReader(output)))
	report.Failed = hasFailed
	return report
}

func TestFormatsAreComparedPerTest(t *testing.T) {
	for format, sample := range formatSamples {
		t.Run(format, func(t *testing.T) {
			baseline := parseSample(sample, true)
			failures := baseline.ListFailures()
			if len(failures) != 1 || failures[0].Name != "subtracts" || baseline.CountExecutedTests() != 2 {
				t.Fatalf("unexpected report %+v", baseline)
			}
			if text := baseline.FormatResult(); !strings.Contains(text, "actual 2") || strings.Contains(text, `"Action"`) {
				t.Errorf("unreadable failure %q", text)
			}
			for _, c := range []struct {
				old, new             string
				expectedFailureCount int
			}{{".10", ".73", 0}, {":10", ":73", 0}, {"actual 2", "actual 3", 1}, {"subtracts", "divides", 1}} {
				actual := compareReports(parseSample(strings.ReplaceAll(sample, c.old, c.new), true), baseline, true)
				if len(actual.newFailures) != c.expectedFailureCount || len(actual.newLines) > 0 || c.expectedFailureCount == 0 && actual.missingCount > 0 {
					t.Errorf("after replacing %q with %q: %+v", c.old, c.new, actual)
				}
			}
			if actual := compareReports(parseSample("", false), baseline, true); actual.missingCount != 2 {
				t.Errorf("a run without tests: %+v", actual)
			}
			if actual := compareReports(parseSample("syntax error", true), baseline, true); len(actual.newLines) != 1 {
				t.Errorf("a build error that hides the old failure: %+v", actual)
			}
			if format != "junit" && len(ParseFailures("corrige ceci :\r\n"+strings.ReplaceAll(sample, "\n", "\r\n"))) != 1 {
				t.Error("the failure is not found in a prompt")
			}
		})
	}
}

func TestCompoundCommandComparesOutputAroundTests(t *testing.T) {
	for _, format := range []string{"go json", "pytest", "cargo", "tap", "jest"} {
		sample := formatSamples[format]
		if actual := compareReports(parseSample(sample+"\nlint: unused name", true), parseSample(sample, true), false); len(actual.newLines) != 1 {
			t.Errorf("%s: %+v", format, actual)
		}
	}
}

func TestGoBuildErrorAndTimeoutAreSuiteErrors(t *testing.T) {
	for expected, output := range map[string]string{
		"undefined: x": `{"ImportPath":"m [m.test]","Action":"build-output","Output":"a.go:1:2: undefined: x\n"}
{"Action":"fail","Package":"m","FailedBuild":"m [m.test]"}`,
		"timed out": `{"Action":"output","Package":"m","Test":"TestA","Output":"panic: test timed out\n"}
{"Action":"fail","Package":"m"}`,
	} {
		if report := parseSample(output, true); !report.HasSuiteError() || !strings.Contains(report.FormatResult(), expected) {
			t.Errorf("unexpected report %+v", report)
		}
	}
}

func TestInstrumentCommand(t *testing.T) {
	for command, expected := range map[string]string{
		"go test ./...":                  "go test -json ./... true",
		"cd 'é a' && go test -json 2>&1": "cd 'é a' && go test -json 2>&1 true",
		"go vet && go test; cargo test":  "go vet && go test -json; cargo test --no-fail-fast false",
		"go test | grep ok":              "go test | grep ok false",
		"go test > log":                  "go test > log false",
		"echo 'go test'":                 "echo 'go test' false",
		"uv run python -m pytest":        "uv run python -m pytest true",
		"make pytest":                    "make pytest false",
		"go test '":                      "go test ' false",
	} {
		instrumented, isSingleRunner := instrumentCommand(command)
		if actual := fmt.Sprint(instrumented, " ", isSingleRunner); actual != expected {
			t.Errorf("instrumentCommand(%q) = %q, expected %q", command, actual, expected)
		}
	}
}

func TestTestNameIsMatchedAsWholeWord(t *testing.T) {
	for prompt, expected := range map[string]bool{"修复test_a的问题": true, "répare test_a.": true, "test_ab my_test_a": false} {
		if isTestNamedIn(prompt, TestResult{Name: "test_a[1]"}) != expected {
			t.Errorf("isTestNamedIn(%q) is not %v", prompt, expected)
		}
	}
}

// Whatever the output, a run has no new failure relative to itself.
func FuzzParseOutput(f *testing.F) {
	for _, sample := range formatSamples {
		f.Add(sample)
	}
	f.Fuzz(func(t *testing.T, output string) {
		report := parseSample(output, true)
		report.FormatResult()
		instrumentCommand(output)
		if c := compareReports(report, report, false); len(c.newFailures)+len(c.newLines)+len(c.missingTests) > 0 {
			t.Errorf("output %q differs from itself: %+v", output, c)
		}
	})
}
