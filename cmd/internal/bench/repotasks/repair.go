package repotasks

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"miniclaude/agent/verify"
	"miniclaude/gitops"
	"miniclaude/tools/refactor"
	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

const (
	fixInstruction     = "The tests fail. Fix the source code so that they pass. Do not change the tests."
	maxFailureBytes    = 1500
	maxLocatedFailures = 100
)

// repairRules has the conditions for a valid task that differ between kinds.
type repairRules struct {
	requiresHiddenTests bool
	allowsBuildErrors   bool // new tests may use a definition that does not exist yet
	verifiesSolution    bool // otherwise it is the baseline
}

// validateRepair completes task, whose tests must fail in two runs, with its hidden tests and
// its prompt. It returns nil if task is invalid.
func (s *Suite) validateRepair(ctx context.Context, task *Task, instruction string, rules repairRules) (*Task, error) {
	// A candidate that does not terminate costs the whole timeout. The minute is for the build, which the baseline may have had cached.
	options := verify.RunOptions{Timeout: 4*s.cache.Baseline.Duration + time.Minute}
	run, err := s.runTests(ctx, task.Revision, task.Files, options)
	if err != nil || !run.Failed || run.HasTimedOut || !rules.allowsBuildErrors && !hasTestFailure(run) {
		return nil, err
	}
	if rules.verifiesSolution {
		solved, err := s.runTests(ctx, task.Revision, task.Files.mergeFiles(task.Solution), options)
		if err != nil || solved.Failed {
			return nil, err
		}
		task.TestCount = solved.CountExecutedTests()
	}
	visibleRun, err := s.withholdTests(ctx, task, run, options)
	if err != nil || visibleRun == nil && rules.requiresHiddenTests {
		return nil, err
	}
	if visibleRun == nil {
		options.Tests, visibleRun = run.ListFailures(), run
		if repeated, err := s.runTests(ctx, task.Revision, task.Files, options); err != nil || !repeated.Failed {
			return nil, err
		}
	}
	task.Prompt = instruction + "\n\n" + s.formatFailures(visibleRun)
	return task, nil
}

// hasTestFailure reports whether a test ran and failed, as opposed to the build.
func hasTestFailure(run *checkoutRun) bool {
	if len(run.Tests) == 0 { // the output format is not recognised
		return run.Failed
	}
	return slices.ContainsFunc(run.ListFailures(), func(test verify.TestResult) bool { return !test.IsSuiteError })
}

// formatFailures returns the command and the failures of run, with paths relative to the checkout.
func (s *Suite) formatFailures(run *checkoutRun) string {
	directory, err := filepath.EvalSymlinks(s.scratchDirectory)
	if err != nil {
		directory = s.scratchDirectory
	}
	root := filepath.Join(directory, filepath.Base(s.getCheckDirectory())) + string(filepath.Separator)
	output := strings.NewReplacer("file://"+root, "", root, "", s.repo.Root+string(filepath.Separator), "", "\x00", "").Replace(textedit.StripEscapes(run.FormatResult()))
	return fmt.Sprintf("$ %s\n%s", s.Identity.CheckCommand, textedit.TruncateMiddle(strings.TrimSpace(output), maxFailureBytes))
}

// withholdTests moves every second test that failed in run from task.Files to task.HiddenTests, and returns
// the run of the remaining tests. If none of those fails, it returns nil and leaves task unchanged.
func (s *Suite) withholdTests(ctx context.Context, task *Task, run *checkoutRun, options verify.RunOptions) (*checkoutRun, error) {
	// A crash ends the run at the first failure, so other tests may fail as well.
	if len(run.failedTests) == 0 || len(run.failedTests) == 1 && !run.HasSuiteError() {
		return nil, nil
	}
	withheldTests := map[string][]*syntax.Definition{}
	for pair := range slices.Chunk(run.failedTests, 2) {
		withheldTests[pair[0].Path] = append(withheldTests[pair[0].Path], pair[0].Definition)
	}
	committedFiles, err := s.readFiles(task.Revision, slices.Collect(maps.Keys(withheldTests))...)
	if err != nil {
		return nil, err
	}
	currentFiles, completeFiles, reducedFiles := committedFiles.mergeFiles(task.Files), fileSet{}, fileSet{}
	for name, definitions := range withheldTests {
		completeFiles[name], reducedFiles[name] = currentFiles[name], []byte(deleteTests(name, gitops.DecodeText(currentFiles[name]), definitions))
	}
	files := task.Files.mergeFiles(reducedFiles)
	visibleRun, err := s.runTests(ctx, task.Revision, files, options)
	if err != nil || visibleRun.HasTimedOut || !hasTestFailure(visibleRun) {
		return nil, err
	}
	withheldCount := run.CountExecutedTests() - visibleRun.CountExecutedTests()
	if run.HasSuiteError() || len(verify.CompareRuns(visibleRun.Report, run.Report).Broken) > 0 {
		// The runs are incomplete, or a remaining test depends on a withheld one.
		solved, err := s.runTests(ctx, task.Revision, files.mergeFiles(task.Solution), options)
		if err != nil || solved.Failed {
			return nil, err
		}
		withheldCount = task.TestCount - solved.CountExecutedTests()
	}
	if withheldCount <= 0 {
		return nil, nil
	}
	task.Files, task.HiddenTests, task.WithheldCount = files, completeFiles, withheldCount
	return visibleRun, nil
}

// locateFailedTests returns the definitions of the first failures of run that are in test files, in source order. None overlaps another.
func locateFailedTests(runner *verify.TestRunner, run *verify.TestRun) (locations []verify.TestLocation) {
	failures := verify.ListLeafTests(run.ListFailures())
	for _, failure := range failures[:min(len(failures), maxLocatedFailures)] {
		location := runner.FindTest(failure)
		if location.Definition != nil && isTestPath(location.Path) && !slices.ContainsFunc(locations, func(other verify.TestLocation) bool {
			return other.Path == location.Path && other.Definition.Start < location.Definition.End && location.Definition.Start < other.Definition.End
		}) {
			locations = append(locations, location)
		}
	}
	slices.SortFunc(locations, func(a, b verify.TestLocation) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Definition.Start, b.Definition.Start))
	})
	return locations
}

// deleteTests returns source without definitions, which are in source order, their comments and the imports that only they used.
func deleteTests(name, source string, definitions []*syntax.Definition) string {
	reduced := source
	for _, definition := range slices.Backward(definitions) {
		// The offsets are those of the checked-out file, which a filter may have changed.
		if span := definition.GetFullSpan(); span.End <= len(reduced) && reduced[definition.Start:definition.End] == definition.GetText() {
			reduced = strings.TrimRight(reduced[:span.Start], " \t\n") + reduced[span.End:]
		}
	}
	return removeUnusedImports(name, source, reduced)
}

// removeUnusedImports returns after without the imports that only before used, which would fail a Go build.
func removeUnusedImports(name, before, after string) string {
	return refactor.FixImports(name, before, after, func() []string { return nil })
}
