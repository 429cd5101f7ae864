package verify

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"miniclaude/lazyregexp"
	"miniclaude/tools/textedit"
)

// buildKeyPrefix separates the compiler's output for a package from the output of its tests.
const buildKeyPrefix = "build "

// goPanicName is the Name of the suite error that follows a test that panicked.
const goPanicName = "(panic)"

// goEventParser decodes the events of go test -json.
type goEventParser struct {
	tests     []TestResult
	hasEvents bool
	// outputs has the lines of each unfinished test, by package and test name; "" names the package itself.
	outputs        map[string]map[string][]string
	failedPackages map[string]bool // those with a failed test
}

// parseLine returns the text that go test prints for the event in line without -json and -v.
func (p *goEventParser) parseLine(line string) (text string, isEvent bool) {
	var e struct{ Action, Package, ImportPath, Test, Output, FailedBuild string }
	if !strings.HasPrefix(line, `{"`) || json.Unmarshal([]byte(line), &e) != nil || e.Action == "" || e.Package+e.ImportPath == "" {
		return "", false
	}
	if !p.hasEvents {
		p.hasEvents, p.outputs, p.failedPackages = true, map[string]map[string][]string{}, map[string]bool{}
	}
	packageName := cmp.Or(e.Package, buildKeyPrefix+e.ImportPath)
	if p.outputs[packageName] == nil {
		p.outputs[packageName] = map[string][]string{}
	}
	outputs := p.outputs[packageName]
	switch {
	case e.Action == "run":
		outputs[e.Test] = nil
	case e.Action == "output" || e.Action == "build-output":
		if strings.HasPrefix(e.Output, "=== ") || strings.HasPrefix(strings.TrimSpace(e.Output), "--- ") && goResultPattern().MatchString(e.Output) || e.Output == "PASS\n" {
			break
		}
		if outputs[e.Test] = append(outputs[e.Test], textedit.StripEscapes(e.Output)); e.Test == "" {
			text = textedit.StripEscapes(e.Output)
		}
	case e.Test != "" && (e.Action == "pass" || e.Action == "fail" || e.Action == "skip"):
		text = p.finishTest(packageName, e.Test, map[string]Outcome{"pass": Passed, "fail": Failed, "skip": Skipped}[e.Action])
	case e.Action == "fail":
		hasUnfinishedTest := false
		for _, name := range slices.Sorted(maps.Keys(outputs)) {
			if name != "" { // it timed out or exited the process
				text, hasUnfinishedTest = text+p.finishTest(packageName, name, Failed), true
			}
		}
		if hasUnfinishedTest || !p.failedPackages[packageName] {
			output := cmp.Or(strings.Join(p.outputs[buildKeyPrefix+e.FailedBuild][""], ""), strings.Join(outputs[""], ""))
			p.tests = append(p.tests, TestResult{Suite: packageName, Outcome: Failed, Output: output, IsSuiteError: true})
		}
	}
	return text, true
}

var goResultPattern = lazyregexp.Compile(`^\s*--- (FAIL|PASS|SKIP): (\S+)`)

func (p *goEventParser) finishTest(packageName, name string, outcome Outcome) (text string) {
	test := TestResult{Suite: packageName, Name: name, Outcome: outcome}
	if outcome == Failed {
		test.Output, p.failedPackages[packageName] = strings.Join(p.outputs[packageName][name], ""), true
		text = "--- FAIL: " + name + "\n" + test.Output
	}
	delete(p.outputs[packageName], name)
	p.tests = append(p.tests, test)
	if strings.Contains(test.Output, "\ngoroutine ") { // a panic ends the package's run
		p.tests = append(p.tests, TestResult{Suite: packageName, Name: goPanicName, Outcome: Failed, IsSuiteError: true})
	}
	return text
}

// listUnfinishedTests returns, as failures, the tests that started and have no result.
func (p *goEventParser) listUnfinishedTests() (tests []TestResult) {
	for _, packageName := range slices.Sorted(maps.Keys(p.outputs)) {
		for _, name := range slices.Sorted(maps.Keys(p.outputs[packageName])) {
			if name != "" {
				tests = append(tests, TestResult{Suite: packageName, Name: name, Outcome: Failed, Output: strings.Join(p.outputs[packageName][name], "") + "the test did not finish"})
			}
		}
	}
	return tests
}
