package verify

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// runPlan derives the command of one run from the invocation in the check.
type runPlan struct {
	RunOptions
	invocation      *invocation
	root            string
	testIndex       *testIndex
	outputDirectory string // temporary

	assignments, program, arguments []word
	readCoverage                    func(*TestRun) // set if the command measures coverage
}

func (p *runPlan) hasSelection() bool { return len(p.Tests)+len(p.Files) > 0 }

func (p *runPlan) buildCommand() (command string, err error) {
	call := p.invocation
	p.assignments, p.program, p.arguments = slices.Clone(call.assignments), slices.Clone(call.program), slices.Clone(call.arguments)
	switch call.framework {
	case GoTest:
		err = p.planGoTest()
	case Pytest:
		err = p.planPytest()
	case Unittest:
		err = p.planUnittest()
	case NodeTest, Jest, Vitest, Mocha:
		err = p.planJavaScript()
	case CargoTest:
		p.planCargoTest()
	}
	prefix, suffix := call.prefix, call.suffix
	if p.hasSelection() || p.perTest != nil {
		prefix, suffix = call.barePrefix, call.bareSuffix
	}
	return prefix + joinWords(slices.Concat(p.assignments, p.program, p.arguments)) + suffix, err
}

// addArguments inserts values before separator, or at the end if the arguments have none.
func (p *runPlan) addArguments(values ...string) {
	index := slices.IndexFunc(p.arguments, isArgumentSeparator)
	if index < 0 {
		index = len(p.arguments)
	}
	for offset, value := range values {
		p.arguments = slices.Insert(p.arguments, index+offset, quoteWord(value))
	}
}

// isArgumentSeparator reports whether the framework passes the words after w to the test binary.
func isArgumentSeparator(w word) bool { return w.value == "--" || w.value == "-args" }

// removeFlags removes the flags with these names, each of which takes a value.
func (p *runPlan) removeFlags(names ...string) {
	for index := 0; index < len(p.arguments); index++ {
		if name, _, hasValue := strings.Cut(p.arguments[index].source, "="); slices.Contains(names, name) {
			end := index + 2
			if hasValue {
				end--
			}
			p.arguments = slices.Delete(p.arguments, index, min(end, len(p.arguments)))
			index--
		}
	}
}

// removeOperands removes the files, directories and packages that the check selects.
func (p *runPlan) removeOperands(switchPattern *regexp.Regexp) {
	p.arguments, _ = splitOperands(p.arguments, switchPattern)
}

// splitOperands treats a word after a flag as its value, unless switchPattern matches the flag.
func splitOperands(arguments []word, switchPattern *regexp.Regexp) (flags, operands []word) {
	isValue := false
	for index, argument := range arguments {
		if isArgumentSeparator(argument) {
			return append(flags, arguments[index:]...), operands
		}
		isFlag := strings.HasPrefix(argument.source, "-")
		if isFlag || isValue {
			flags = append(flags, argument)
		} else {
			operands = append(operands, argument)
		}
		isValue = isFlag && !strings.Contains(argument.source, "=") && !switchPattern.MatchString(argument.source)
	}
	return flags, operands
}

// prependToVariable puts value and separator before the value that the variable name has in the check.
func (p *runPlan) prependToVariable(name, value, separator string) {
	prefix := name + "=" + quoteWord(value).source
	for _, words := range [][]word{p.program, p.assignments} { // env and cross-env take assignments as arguments
		for index, w := range slices.Backward(words) {
			if previous, isAssignment := strings.CutPrefix(w.source, name+"="); isAssignment {
				words[index].source = prefix + quoteWord(separator).source + previous
				return
			}
		}
	}
	p.assignments = append(p.assignments, word{source: prefix + `"${` + name + `:+` + separator + `$` + name + `}"`})
}

// formatOperand returns filePath, which is relative to the root, as an argument that cannot be read as a flag.
func (p *runPlan) formatOperand(filePath string) string {
	relative, _ := filepath.Rel(p.invocation.directory, filePath) // both are relative to the root
	return "./" + path.Clean(filepath.ToSlash(relative))
}

func (p *runPlan) getOutputPath(name string) string { return filepath.Join(p.outputDirectory, name) }

func (p *runPlan) writeOutputFile(name, content string) error {
	return os.WriteFile(p.getOutputPath(name), []byte(content), 0o600)
}

// buildAlternation returns a regular expression for any of the literal names.
func buildAlternation(names []string) string {
	var quoted []string
	for _, name := range sortUnique(names) {
		quoted = append(quoted, regexp.QuoteMeta(name))
	}
	return "(" + strings.Join(quoted, "|") + ")"
}

func sortUnique(values []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
