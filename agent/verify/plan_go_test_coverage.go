package verify

import (
	"cmp"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"miniclaude/agent/repomap"
)

const (
	maxSiblingSubtests = 24
	maxScheduledTests  = 2000
)

// scheduledTest is a test or subtest that runs in a process of its own.
type scheduledTest struct {
	directory, name string
	isRequired      bool
}

// planGoTestCoverage builds each test binary once. A script, passed to -exec, then runs it once for each test.
func (p *runPlan) planGoTestCoverage() error {
	module := p.findGoModule()
	tests := p.scheduleGoTests(module)
	var script strings.Builder
	stopPath := quoteWord(p.getOutputPath("stop")).source
	for index, test := range tests {
		if !test.isRequired && index > 0 && tests[index-1].isRequired {
			fmt.Fprintf(&script, "(sleep %.2f; : >%s) >/dev/null 2>&1 &\n", p.perTest.Budget.Seconds(), stopPath)
		}
		if !test.isRequired {
			fmt.Fprintf(&script, "[ -e %s ] && exit 0\n", stopPath)
		}
		profile := quoteWord(p.getOutputPath(strconv.Itoa(index))).source
		pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(test.name), "/", "$/^") + "$"
		// An empty -test.gocoverdir keeps the counters of earlier processes out of the profile.
		fmt.Fprintf(&script, "[ %s -ef . ] && { \"$@\" -test.run=%s -test.timeout=%s -test.gocoverdir= -test.coverprofile=%s >/dev/null 2>&1 || : >%[4]s.failed; }\n",
			quoteWord(filepath.Join(p.root, test.directory)).source, quoteWord(pattern).source, p.perTest.TestTimeout, profile)
	}
	p.removeFlags("-coverprofile", "-coverpkg", "-exec", "-overlay")
	p.addArguments("-coverpkg=./...", `-exec=sh "`+p.getOutputPath("run.sh")+`"`, "-overlay="+p.getOutputPath("overlay.json"))
	p.readCoverage = func(run *TestRun) {
		filter := newLineFilter(p.root)
		for index, test := range tests {
			profile := p.getOutputPath(strconv.Itoa(index))
			if covered, _ := module.readProfile(profile); len(covered) > 0 {
				_, err := os.Stat(profile + ".failed")
				run.testCoverage = append(run.testCoverage, TestCoverage{Name: test.name, Failed: err == nil, Lines: filter.listLines(covered)})
			}
		}
	}
	return cmp.Or(p.writeOutputFile("run.sh", script.String()+"exit 0\n"), p.writeRecoveryOverlay())
}

// scheduleGoTests returns the failing tests, their passing subtests, and the other tests of p.Files.
func (p *runPlan) scheduleGoTests(module goModule) (tests []scheduledTest) {
	getDirectory := func(test TestResult) string {
		return path.Join(module.directory, strings.TrimPrefix(test.Suite, module.importPath))
	}
	isScheduled := map[scheduledTest]bool{} // by directory and top-level name
	getKey := func(test TestResult) scheduledTest {
		name, _, _ := strings.Cut(test.Name, "/")
		return scheduledTest{directory: getDirectory(test), name: name}
	}
	for _, test := range p.perTest.listRequiredTests() {
		tests, isScheduled[getKey(test)] = append(tests, scheduledTest{getDirectory(test), test.Name, true}), true
	}
	siblings := slices.DeleteFunc(ListLeafTests(p.perTest.Passed), func(test TestResult) bool { return !isScheduled[getKey(test)] })
	for _, test := range siblings[:min(len(siblings), maxSiblingSubtests)] {
		tests = append(tests, scheduledTest{directory: getDirectory(test), name: test.Name})
	}
	for _, filePath := range p.Files {
		names := p.listGoTestNames(filePath)
		failingIndex := max(0, slices.IndexFunc(names, func(name string) bool { return isScheduled[scheduledTest{directory: path.Dir(filePath), name: name}] }))
		for distance := range names {
			for _, index := range []int{failingIndex + distance, failingIndex - distance - 1} {
				if index < 0 || index >= len(names) {
					continue
				}
				if test := (scheduledTest{directory: path.Dir(filePath), name: names[index]}); !isScheduled[test] {
					tests = append(tests, test)
				}
			}
		}
	}
	return tests[:min(len(tests), maxScheduledTests)]
}

// writeRecoveryOverlay makes the tests of p.Files recover from panics, after which go test writes no profile.
func (p *runPlan) writeRecoveryOverlay() error {
	replacements := map[string]string{}
	for index, filePath := range p.Files {
		text, err := repomap.NewReader(p.root).ReadText(filePath)
		if err != nil {
			continue
		}
		name := fmt.Sprintf("overlay%d.go", index)
		if err := p.writeOutputFile(name, insertRecovery(text)); err != nil {
			return err
		}
		replacements[filepath.Join(p.root, filePath)] = p.getOutputPath(name)
	}
	encoded, _ := json.Marshal(struct{ Replace map[string]string }{replacements}) // it has only strings
	return p.writeOutputFile("overlay.json", string(encoded))
}

// insertRecovery returns source, in which each test and subtest turns a panic into a failure. No line moves.
func insertRecovery(source string) string {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", source, parser.SkipObjectResolution)
	if err != nil {
		return source
	}
	var result strings.Builder
	copiedOffset := 0
	insertAtStart := func(signature *ast.FuncType, body *ast.BlockStmt) {
		parameters := signature.Params.List
		if body == nil || len(parameters) != 1 || len(parameters[0].Names) != 1 || parameters[0].Names[0].Name == "_" || types.ExprString(parameters[0].Type) != "*testing.T" {
			return
		}
		offset := files.PositionFor(body.Lbrace, false).Offset + 1
		fmt.Fprintf(&result, "%sdefer func(fail func()) { if recover() != nil { fail() } }(%s.Fail);", source[copiedOffset:offset], parameters[0].Names[0].Name)
		copiedOffset = offset
	}
	ast.Inspect(file, func(node ast.Node) bool {
		if function, isFunction := node.(*ast.FuncDecl); isFunction && strings.HasPrefix(function.Name.Name, "Test") {
			insertAtStart(function.Type, function.Body)
		} else if literal, isLiteral := node.(*ast.FuncLit); isLiteral {
			insertAtStart(literal.Type, literal.Body)
		}
		return true
	})
	return result.String() + source[copiedOffset:]
}
