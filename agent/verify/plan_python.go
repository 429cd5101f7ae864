package verify

import (
	"path"
	"slices"
	"strings"

	"miniclaude/lazyregexp"
)

var pytestSwitchPattern = lazyregexp.Compile(`^-[qvxsl]+$|^-r\w+$|^-n\w+$|^--(?:quiet|verbose|exitfirst|showlocals|strict.*|no-.*|disable-.*|doctest-modules|lf|ff|cov-branch|pyargs|full-trace)$`)

func (p *runPlan) planPytest() error {
	if operands := p.listPytestOperands(); len(operands) > 0 {
		p.removeOperands(pytestSwitchPattern())
		p.addArguments(operands...)
	}
	if p.StopsAtFirstFailure {
		p.addArguments("-x")
	}
	if p.perTest != nil {
		p.addArguments("-p", "miniclaude_coverage", "--maxfail=0", "--tb=no", "--assert=plain")
	}
	return p.planPythonCoverage()
}

// listPytestOperands returns the node IDs of the selection, or none if the file of a test is unknown.
func (p *runPlan) listPytestOperands() (operands []string) {
	if len(p.Tests) == 0 {
		for _, filePath := range p.Files {
			operands = append(operands, p.formatOperand(filePath))
		}
		return operands
	}
	for _, test := range p.Tests {
		location := p.testIndex.findTest(test, p.Files)
		if location.Path == "" {
			return nil
		}
		operand := p.formatOperand(location.Path)
		_, classes, hasModule := strings.Cut("."+getPythonSuite(test)+".", "."+getModuleName(location.Path)+".")
		if !hasModule && location.Definition != nil {
			classes = strings.TrimSuffix(location.Definition.GetQualifiedName(), location.Definition.Name)
		}
		if !test.IsSuiteError && len(p.Tests) <= maxSelectedNames && (hasModule || location.Definition != nil) {
			// Parameter IDs can be random or escaped, and an unknown ID is a usage error.
			operand += "::" + strings.ReplaceAll(classes, ".", "::") + getBaseName(test)
		}
		operands = append(operands, operand)
	}
	return sortUnique(operands)
}

// planUnittest filters by name, so that the check's discovery options still determine how modules are imported.
func (p *runPlan) planUnittest() error {
	var patterns []string
	for _, test := range p.Tests {
		patterns = append(patterns, "*"+getPythonSuite(test)+"."+test.Name)
	}
	if len(p.Tests) == 0 || len(p.Tests) > maxSelectedNames || slices.ContainsFunc(p.Tests, isSuiteError) {
		patterns = nil
		for _, filePath := range p.Files {
			patterns = append(patterns, "*"+getModuleName(filePath)+".*")
		}
	}
	if len(patterns) > 0 {
		p.removeFlags("-k")
	}
	for _, pattern := range sortUnique(patterns) {
		p.addArguments("-k", pattern)
	}
	if p.StopsAtFirstFailure {
		p.addArguments("-f")
	}
	return p.planPythonCoverage()
}

func (p *runPlan) planPythonCoverage() error {
	if !p.HasCoverage {
		return nil
	}
	p.prependToVariable("PYTHONPATH", p.outputDirectory, ":")
	return p.installPlugins("sitecustomize.py", "miniclaude_coverage.py")
}

// getPythonSuite returns the dotted module and class of test, without the parameters of a unittest subtest.
func getPythonSuite(test TestResult) string {
	suite, _, _ := strings.Cut(test.Suite, " ")
	return suite
}

func getModuleName(filePath string) string { return strings.TrimSuffix(path.Base(filePath), ".py") }
