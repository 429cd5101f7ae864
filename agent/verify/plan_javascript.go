package verify

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"miniclaude/lazyregexp"
)

var scriptSwitchPattern = lazyregexp.Compile(`^-[biw]$|^--(?:test|test-only|test-force-exit|no-.*|experimental-[\w-]*(?:types|modules|coverage|mocks|snapshots)|enable-source-maps|expose-gc|trace-.*|` +
	`check-leaks|recursive|exit|bail|colors?|full-trace|parallel|sort|forbid-.*|inline-diffs|` +
	`run|ci|coverage|verbose|silent|runInBand|forceExit|detectOpenHandles|passWithNoTests|globals|typecheck|dom)$`)

func (p *runPlan) planJavaScript() error {
	framework := p.invocation.framework
	if files := p.listScriptFiles(); len(files) > 0 {
		p.removeOperands(scriptSwitchPattern())
		if framework == Jest {
			p.addArguments("--runTestsByPath")
		}
		p.addArguments(files...)
	}
	var flags []string
	if len(p.Tests) > 0 && len(p.Tests) <= maxSelectedNames && !slices.ContainsFunc(p.Tests, isSuiteError) {
		var names []string
		for _, test := range p.Tests {
			names = append(names, test.Name)
			if definition := p.testIndex.findTest(test, p.Files).Definition; framework == NodeTest && definition != nil {
				for ; definition != nil; definition = definition.GetScope() { // a subtest runs only if its parent matches
					if definition.Variant == "test" {
						names = append(names, definition.Name)
					}
				}
			}
		}
		flag := map[Framework]string{NodeTest: "--test-name-pattern", Mocha: "--grep", Jest: "--testNamePattern", Vitest: "--testNamePattern"}[framework]
		p.removeFlags(flag, "-t", "-g")
		// node --test and Mocha would read a pattern between slashes as a literal with flags.
		flags = append(flags, flag+"="+strings.ReplaceAll(buildAlternation(names), "/", `\x2f`)+"$")
	}
	if p.StopsAtFirstFailure && framework != NodeTest {
		flags = append(flags, map[Framework]string{Mocha: "--bail", Jest: "--bail=1", Vitest: "--bail=1"}[framework])
	}
	const plugin = "miniclaude_coverage.cjs"
	if p.perTest != nil && framework == Mocha {
		flags = append(flags, "--require="+p.getOutputPath(plugin))
	}
	if framework == Jest && (p.hasSelection() || p.HasCoverage) { // its thresholds would fail a selection
		p.arguments = slices.DeleteFunc(p.arguments, func(w word) bool { return w.value == "--coverage" })
		flags = append(flags, "--coverage=false")
	}
	for _, flag := range flags { // node reads flags only before its operands
		p.arguments = slices.Insert(p.arguments, 0, quoteWord(flag))
	}
	if !p.HasCoverage {
		return nil
	}
	p.prependToVariable("NODE_OPTIONS", "--require="+strconv.Quote(p.getOutputPath(plugin)), " ")
	return p.installPlugins(plugin)
}

// listScriptFiles returns the selected files as operands. It returns none if the file of a test is
// unknown, or if the check names only other directories, as it does when the tests are compiled first.
func (p *runPlan) listScriptFiles() (operands []string) {
	files := slices.Clone(p.Files)
	for _, test := range p.Tests {
		location := p.testIndex.findTest(test, p.Files)
		if location.Path == "" {
			return nil
		}
		if !slices.Contains(files, location.Path) {
			files = append(files, location.Path)
		}
	}
	_, checkOperands := splitOperands(p.arguments, scriptSwitchPattern())
	for _, filePath := range files {
		if len(checkOperands) == 0 || slices.ContainsFunc(checkOperands, func(operand word) bool {
			literal := operand.value[:strings.IndexAny(operand.value+"*", "*?[{")]
			prefix := path.Join(p.invocation.directory, literal)
			return prefix == "." || strings.HasPrefix(filePath, prefix)
		}) {
			operands = append(operands, p.formatOperand(filePath))
		}
	}
	return operands
}
