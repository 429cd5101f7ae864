package verify

import (
	"bytes"
	"embed"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed plugins/*.py plugins/*.cjs
var plugins embed.FS

// pluginConfig is config.json, which the plugins read from their own directory.
type pluginConfig struct {
	Root               string    `json:"root"`
	Framework          Framework `json:"framework"`
	IsPerTest          bool      `json:"isPerTest"`
	FailingIDs         []string  `json:"failingIDs"`
	BudgetSeconds      float64   `json:"budgetSeconds"`
	TestTimeoutSeconds float64   `json:"testTimeoutSeconds"`
}

// coverageRecord is a line of the *.jsonl files that the plugins append to, one file for each process.
// Its maps have pairs of a first and a last line, by path relative to the work tree root.
type coverageRecord struct {
	Name       string // of the test; "" for what ran outside tests
	Failed     *bool  // nil if only the framework's output has the outcome
	Covered    map[string][]int
	Executable map[string][]int // of the files that were loaded since the previous record
}

// installPlugins copies the named plugins and their configuration to the output directory.
func (p *runPlan) installPlugins(names ...string) error {
	config := pluginConfig{Root: p.root, Framework: p.invocation.framework, IsPerTest: p.perTest != nil}
	if p.perTest != nil {
		config.BudgetSeconds, config.TestTimeoutSeconds = p.perTest.Budget.Seconds(), p.perTest.TestTimeout.Seconds()
		for _, test := range p.perTest.listRequiredTests() {
			config.FailingIDs = append(config.FailingIDs, getPythonSuite(test)+"."+test.Name)
		}
	}
	encoded, _ := json.Marshal(config) // it has only strings and finite numbers
	for _, name := range names {
		content, _ := plugins.ReadFile(path.Join("plugins", name)) // names are constants
		if err := p.writeOutputFile(name, string(content)); err != nil {
			return err
		}
	}
	p.readCoverage = p.readRecords
	return p.writeOutputFile("config.json", string(encoded))
}

func (p *runPlan) readRecords(run *TestRun) {
	var covered, executable []lineRange
	filter, failures := newLineFilter(p.root), run.ListFailures()
	entries, _ := os.ReadDir(p.outputDirectory) // without records there is no coverage
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".jsonl" {
			continue
		}
		data, _ := os.ReadFile(p.getOutputPath(entry.Name()))
		for line := range bytes.Lines(data) {
			var record coverageRecord
			if json.Unmarshal(line, &record) != nil { // the process was killed while it wrote
				continue
			}
			if p.perTest == nil {
				covered, executable = append(covered, listRanges(record.Covered)...), append(executable, listRanges(record.Executable)...)
				continue
			}
			test := TestCoverage{Name: record.Name, Lines: filter.listLines(listRanges(record.Covered))}
			if record.Failed != nil {
				test.Failed = *record.Failed
			} else if record.Name != "" {
				test.Failed = slices.ContainsFunc(failures, func(failure TestResult) bool {
					return strings.HasSuffix(" "+strings.ReplaceAll(failure.FormatID(), " › ", " "), " "+record.Name) && strings.HasSuffix(record.Name, failure.Name)
				})
			}
			run.testCoverage = append(run.testCoverage, test)
		}
	}
	run.Coverage = filter.buildCoverage(covered, executable)
}

func listRanges(pairsByPath map[string][]int) (ranges []lineRange) {
	for filePath, pairs := range pairsByPath {
		for index := 1; index < len(pairs); index += 2 {
			ranges = append(ranges, lineRange{filePath, pairs[index-1], pairs[index]})
		}
	}
	return ranges
}
