package verify

import (
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"

	"miniclaude/agent/repomap"
	"miniclaude/lazyregexp"
	"miniclaude/tools/syntax"
)

var (
	goSwitchPattern = lazyregexp.Compile(`^--?(?:[anvx]|race|msan|asan|cover|short|json|failfast|fullpath|trimpath|benchmem|work|modcacherw|linkshared|buildvcs|artifacts)$`)
	goTestPattern   = lazyregexp.Compile(`^(?:Test|Example|Fuzz)`)
)

func (p *runPlan) planGoTest() error {
	if p.hasSelection() {
		p.selectGoTests()
	}
	if p.StopsAtFirstFailure {
		p.addArguments("-failfast")
	}
	if p.perTest != nil {
		return p.planGoTestCoverage()
	}
	if !p.HasCoverage {
		return nil
	}
	p.removeFlags("-coverprofile", "-coverpkg")
	if len(p.arguments) == 0 {
		p.addArguments(".")
	}
	p.addArguments("-coverpkg=./...", "-coverprofile="+p.getOutputPath("profile"))
	p.readCoverage = func(run *TestRun) {
		run.Coverage = newLineFilter(p.root).buildCoverage(p.findGoModule().readProfile(p.getOutputPath("profile")))
	}
	return nil
}

func (p *runPlan) selectGoTests() {
	var packages, names []string
	hasAllPackages, hasAllNames := true, true
	for _, test := range p.Tests {
		name, _, _ := strings.Cut(test.Name, "/")
		switch {
		case !test.IsSuiteError:
			names = append(names, name)
		case test.Name != goPanicName: // the test that panicked is a failure of its own
			hasAllNames = false
		}
		if test.Suite != "" && !strings.HasPrefix(test.Suite, "-") {
			packages = append(packages, test.Suite)
		} else if len(p.Files) == 0 {
			hasAllPackages = false
		}
	}
	for _, filePath := range p.Files {
		packages = append(packages, p.formatOperand(path.Dir(filePath)))
		if len(p.Tests) == 0 && p.perTest == nil {
			names = append(names, p.listGoTestNames(filePath)...)
		}
	}
	if hasAllPackages {
		p.removeOperands(goSwitchPattern())
		p.addArguments(sortUnique(packages)...)
	}
	p.removeFlags("-vet", "-count")
	p.addArguments("-vet=off", "-count=1")
	if hasAllNames && p.perTest == nil && len(names) <= maxSelectedNames {
		p.removeFlags("-run")
		p.addArguments("-run=^" + buildAlternation(names) + "$")
	}
}

func (p *runPlan) listGoTestNames(filePath string) (names []string) {
	text, _ := repomap.NewReader(p.root).ReadText(filePath) // an unreadable file has no tests
	for _, definition := range syntax.ListSymbols(filePath, text) {
		if definition.Kind == syntax.KindFunction && definition.Receiver == "" && goTestPattern().MatchString(definition.Name) {
			names = append(names, definition.Name)
		}
	}
	return names
}

// maxSelectedNames keeps a selection within the size limit of an argument. More tests are selected by file or package.
const maxSelectedNames = 300

// goModule maps import paths to directories.
type goModule struct{ importPath, directory string }

func (p *runPlan) findGoModule() goModule {
	for _, directory := range (project{reader: repomap.NewReader(p.root), root: p.root, path: p.invocation.directory}).listAncestors() {
		if importPath := modfile.ModulePath([]byte(directory.readFileText("go.mod"))); importPath != "" {
			return goModule{importPath, directory.path}
		}
	}
	return goModule{}
}

// readProfile returns the blocks of a cover profile, whose lines are "path:line.column,line.column statements count".
func (m goModule) readProfile(absolutePath string) (covered, uncovered []lineRange) {
	data, _ := os.ReadFile(absolutePath) // a run that did not build or finish has no profile
	paths := map[string]string{}
	for line := range strings.Lines(string(data)) {
		separator := strings.LastIndexByte(line, ':')
		name, isInModule := strings.CutPrefix(line[:max(separator, 0)], m.importPath+"/")
		start, end, isBlock := strings.Cut(line[separator+1:], ",")
		if !isInModule || !isBlock {
			continue
		}
		if paths[name] == "" {
			paths[name] = path.Join(m.directory, name)
		}
		block := lineRange{paths[name], parseLineNumber(start), parseLineNumber(end)}
		if strings.HasSuffix(strings.TrimSpace(line), " 0") {
			uncovered = append(uncovered, block)
		} else {
			covered = append(covered, block)
		}
	}
	return covered, uncovered
}

// parseLineNumber returns the line of a "line.column" position, or 0.
func parseLineNumber(position string) int {
	digits, _, _ := strings.Cut(position, ".")
	line, _ := strconv.Atoi(digits)
	return line
}
