package testgen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"miniclaude/agent"
	"miniclaude/agent/llm"
	"miniclaude/agent/verify"
	"miniclaude/gitops/event"
	"miniclaude/tools/filetype"
)

const (
	maxReplyTokens   = 250
	retryTemperature = 0.7
)

var frameworkLanguages = map[verify.Framework]language{
	verify.GoTest: goLanguage{}, verify.Pytest: pythonLanguage{}, verify.Unittest: pythonLanguage{},
	verify.NodeTest: scriptLanguage{}, verify.Jest: scriptLanguage{}, verify.Vitest: scriptLanguage{}, verify.Mocha: scriptLanguage{},
}

// generator is the state of one task.
type generator struct {
	turn      agent.PipelineTurn
	project   *Project
	scope     scope
	runner    *verify.TestRunner
	testFiles map[string]*TestFile // by source path
	targets   []*target

	baseline      *verify.TestRun
	baselineFiles []string        // the test files of the baseline, if the whole check is too slow; else nil
	coverage      verify.Coverage // of the baseline and the kept tests

	keptTests       []keptTest
	keptTexts       map[string]string // of each test file with keptTests, by path
	possibleBugs    []possibleBug
	sampleCount     int
	seenBodies      map[string]bool
	rejectionCounts map[rejection]int
	lastFailure     string // the output of the latest candidate that failed
	untestableNames []string
	hasTimedOut     bool
}

// keptTest is a candidate that passed every filter.
type keptTest struct {
	Test
	file     *TestFile
	coverage verify.Coverage
}

// AddTests is the agent.Pipeline for a task that asks for tests.
func AddTests(ctx context.Context, turn agent.PipelineTurn) (answer string, err error) {
	project, err := OpenProject(turn.Agent.Repo, turn.Agent.Workspace.ReadAttachableText)
	if err != nil {
		return "", err
	}
	defer project.Close()
	g := &generator{turn: turn, project: project, testFiles: map[string]*TestFile{}, keptTexts: map[string]string{}, seenBodies: map[string]bool{}, rejectionCounts: map[rejection]int{}}
	isSupported := false
	if g.scope, isSupported, err = g.resolveScope(ctx); !isSupported {
		return "", err
	}
	if isSupported, err = g.openRunner(ctx); !isSupported {
		return "", err
	}
	if err := g.runner.RunBatch(func() error { return g.generateTests(ctx) }); err != nil {
		return "", err
	}
	if len(g.keptTests) == 0 {
		return g.formatPossibleBugs(), errors.New(g.explainEmptyResult()) // not an IncompleteTurnError, which another attempt would answer with unfiltered tests
	}
	if err := g.writeTests(ctx); err != nil {
		return g.formatPossibleBugs(), err
	}
	return g.formatReport(), nil
}

// openRunner obtains approval for the check, and limits the scope to its language. isSupported is false if it has no coverage.
func (g *generator) openRunner(ctx context.Context) (isSupported bool, err error) {
	g.runner, err = g.turn.Verifier.NewTestRunner(ctx)
	if errors.Is(err, verify.ErrNoCheck) { // a command is detected only in a project with a test file
		file, fileErr := g.project.openTestFile(g.scope.sourcePaths[0], g.scope.testPath)
		if fileErr != nil {
			return false, fileErr
		}
		if fileErr = g.runWithTexts(map[string]string{file.Path: file.Original}, func() { g.runner, err = g.turn.Verifier.NewTestRunner(ctx) }); fileErr != nil {
			return false, fileErr
		}
	}
	switch {
	case errors.Is(err, verify.ErrNoCheck):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("no test was added, since none can be run: %w", err)
	}
	g.project.framework = g.runner.GetFramework()
	g.scope.sourcePaths = slices.DeleteFunc(g.scope.sourcePaths, func(name string) bool { return getLanguage(name) != frameworkLanguages[g.project.framework] })
	if len(g.scope.sourcePaths) == 0 || !g.runner.HasCoverage() {
		g.emitNotice("coverage cannot be measured with " + g.runner.GetCommand() + ", so the tests are not filtered by it")
		return false, nil
	}
	return true, nil
}

func (g *generator) getTestFile(sourcePath string) (file *TestFile, err error) {
	if g.testFiles[sourcePath] == nil {
		g.testFiles[sourcePath], err = g.project.openTestFile(sourcePath, g.scope.testPath)
	}
	return g.testFiles[sourcePath], err
}

// generateTests fills keptTests within the search timeout, less the time of one more run of the check.
func (g *generator) generateTests(ctx context.Context) error {
	deadline := time.Now().Add(g.turn.Agent.SearchTimeout)
	if err := g.measureBaseline(ctx); err != nil {
		return err
	}
	g.coverage = g.baseline.Coverage
	g.targets = g.listTargets()
	searchCtx, cancel := context.WithDeadline(ctx, deadline.Add(-g.baseline.Duration/2))
	defer cancel()
	samplingCtx, cancelSampling := context.WithDeadline(searchCtx, deadline.Add(-g.baseline.Duration/2-g.turn.Agent.SearchTimeout/10)) // leaves time to check the last sample
	defer cancelSampling()
	for samplingCtx.Err() == nil {
		t, file, err := g.selectTarget()
		if err != nil {
			return err
		} else if t == nil {
			break
		}
		code, err := g.sampleTest(samplingCtx, t, file)
		if err != nil && len(g.keptTests)+len(g.possibleBugs) == 0 {
			return err
		} else if err != nil {
			g.emitNotice("sampling stopped early: " + err.Error())
			break
		}
		if err := g.checkSample(searchCtx, t, file, code, samplingCtx.Err() != nil); err != nil && (searchCtx.Err() == nil || !errors.Is(err, searchCtx.Err())) {
			return err
		}
	}
	if g.hasTimedOut = samplingCtx.Err() != nil; ctx.Err() != nil {
		return ctx.Err()
	}
	return g.dropConflictingTests(ctx)
}

// measureBaseline runs the existing tests with coverage. If they need more than a third
// of the search timeout, it runs only the test files that belong to the source files in scope.
func (g *generator) measureBaseline(ctx context.Context) (err error) {
	g.baseline = &verify.TestRun{Report: &verify.Report{}}
	isTestFile := func(name string) bool {
		return filetype.IsTest(name) && getLanguage(name) == frameworkLanguages[g.project.framework] &&
			(path.Ext(name) != ".py" || strings.Contains(g.project.readCachedText(name), "def test"))
	}
	if g.project.framework != verify.GoTest && !slices.ContainsFunc(g.project.paths, isTestFile) {
		return nil // a runner fails without tests
	}
	g.reportProgress("measuring coverage: " + g.runner.GetCommand())
	options := verify.RunOptions{HasCoverage: true, Timeout: g.turn.Agent.SearchTimeout / 3}
	run, err := g.runner.RunTests(ctx, options)
	if err == nil && run.HasTimedOut && g.scope.isNamed {
		g.emitNotice("the check is too slow for mc.searchTimeout, so coverage counts only the test files of the named code")
		g.baselineFiles = []string{}
		for _, name := range g.scope.sourcePaths {
			if file, err := g.getTestFile(name); err == nil && file.Original != "" {
				g.baselineFiles = append(g.baselineFiles, file.Path)
			}
		}
		if options.Files = g.baselineFiles; len(options.Files) == 0 {
			return nil
		}
		run, err = g.runner.RunTests(ctx, options)
	}
	switch {
	case err != nil:
		return err
	case run.HasTimedOut:
		return fmt.Errorf("no test was added: measuring coverage took more than %s; name a file, or raise mc.searchTimeout", options.Timeout.Round(time.Second))
	case run.Coverage == nil && run.Failed && len(g.project.listNeighbours(g.scope.sourcePaths[0])) == 0 && g.project.framework != verify.GoTest:
		return nil // the test directory has only helpers or empty files
	case run.Coverage == nil && run.Failed:
		return fmt.Errorf("no test was added: %s fails before it measures coverage; fix that first:\n%s", g.runner.GetCommand(), formatFailure(run))
	}
	g.baseline = run
	return nil
}

// sampleTest returns the header and the reply of one test of t. If ctx ends, it returns the part that has arrived.
func (g *generator) sampleTest(ctx context.Context, t *target, file *TestFile) (code string, err error) {
	g.reportSampleProgress("writing", t)
	header := file.FormatHeader(t.entry)
	request := llm.TextRequest{
		Prefix: file.BuildPrompt(t.entry, g.formatInstruction(t), t.function), MaxTokens: maxReplyTokens, Seed: t.sampleCount + 1,
		ShouldStopStream: func(content string) bool {
			code = header + content
			return file.IsTestComplete(code)
		},
	}
	if t.failureCount > 0 {
		request.Temperature = retryTemperature
	}
	reply, err := g.turn.Agent.Model.CompleteText(ctx, request)
	if g.turn.RecordUsage(reply.Usage); ctx.Err() != nil {
		return code[:strings.LastIndexByte(code, '\n')+1], nil
	}
	if reply.IsTruncated { // the last line can parse although it is cut, as in `== 12` for `== 125`
		return header + reply.Content[:strings.LastIndexByte(reply.Content, '\n')+1], err
	}
	return header + reply.Content, err
}

// checkSample keeps the test in code if it passes the filters, and counts the outcome. A sample that the timeout cut counts only if it has a test.
func (g *generator) checkSample(ctx context.Context, t *target, file *TestFile, code string, wasCut bool) error {
	reason := rejectedAsIncomplete
	if test, err := file.ParseTest(t.entry, code); err == nil {
		g.reportSampleProgress("running", t)
		if reason, err = g.evaluateCandidate(ctx, &candidate{Test: test, target: t, file: file}); errors.Is(err, errUnencodable) {
			reason, g.lastFailure = rejectedAsFailing, err.Error()
		} else if err != nil {
			return err
		}
	} else if wasCut {
		return nil
	}
	g.sampleCount, t.sampleCount = g.sampleCount+1, t.sampleCount+1
	switch reason {
	case "":
		t.failureCount = 0
		return nil
	case rejectedAsPossibleBug: // a passing test of this function could assert the bug
		t.failureCount = maxFailureCount
	default:
		t.failureCount++
	}
	g.rejectionCounts[reason]++
	return nil
}

// buildTexts returns the text of each test file with tests inserted, and the code of those tests, by path.
func buildTexts(tests []keptTest) (texts, addedCode map[string]string) {
	texts, addedCode = map[string]string{}, map[string]string{}
	for _, test := range tests {
		inserted := test.file.InsertTest(cmp.Or(texts[test.file.Path], test.file.Original), test.Test)
		texts[test.file.Path] = inserted.Text
		addedCode[test.file.Path] += inserted.Code + "\n\n"
	}
	return texts, addedCode
}

// dropConflictingTests runs the whole check with the kept tests. If that has new
// failures, it adds the tests one at a time and drops each that causes one.
func (g *generator) dropConflictingTests(ctx context.Context) error {
	passesCheck := func(tests []keptTest) (bool, error) {
		g.reportProgress("running the new tests with the existing ones")
		texts, _ := buildTexts(tests)
		options := verify.RunOptions{}
		if g.baselineFiles != nil {
			options.Files = slices.AppendSeq(slices.Clone(g.baselineFiles), maps.Keys(texts))
		}
		run, err := g.runTests(ctx, texts, options)
		if err != nil {
			return false, err
		}
		if g.lastFailure = formatFailure(run); run.Failed && g.baseline.Failed {
			return len(verify.CompareRuns(run.Report, g.baseline.Report).Broken) == 0, nil
		}
		return !run.Failed, nil
	}
	if len(g.keptTests) == 0 {
		return nil
	}
	if hasPassed, err := passesCheck(g.keptTests); hasPassed || err != nil {
		return err
	}
	var compatible []keptTest
	for index, test := range g.keptTests {
		hasPassed, err := false, error(nil)
		if len(compatible) < index || index < len(g.keptTests)-1 { // all of them together are known to fail
			hasPassed, err = passesCheck(append(slices.Clone(compatible), test))
		}
		if err != nil {
			return err
		} else if hasPassed {
			compatible = append(compatible, test)
		} else {
			g.rejectionCounts[rejectedByCheck]++
		}
	}
	g.keptTests = compatible
	return nil
}

// writeTests writes each test file as one step.
func (g *generator) writeTests(ctx context.Context) error {
	texts, addedCode := buildTexts(g.keptTests)
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		original := g.keptTests[slices.IndexFunc(g.keptTests, func(test keptTest) bool { return test.file.Path == name })].file.Original
		toolName, arguments := "edit_file", map[string]string{"path": name, "code": addedCode[name]}
		if original == "" {
			toolName, arguments = "write_file", map[string]string{"path": name, "content": texts[name]}
		}
		action, err := g.turn.Agent.Workspace.PlanTextUpdate(name, original, texts[name], addedCode[name], "added tests to "+name)
		if err != nil {
			return err
		}
		result, err := g.turn.ExecuteAction(ctx, toolName, arguments, action, "Add tests that cover new lines and fail on a mutation of the code.")
		if err != nil {
			return err
		} else if result.Failed {
			return fmt.Errorf("the tests were not written to %s: %s", name, strings.TrimSuffix(result.Text, "; do without it"))
		}
	}
	return nil
}

func (g *generator) reportSampleProgress(verb string, t *target) {
	g.reportProgress(fmt.Sprintf("%s a test of %s (%d kept of %d)", verb, t.name, len(g.keptTests), g.sampleCount))
}

func (g *generator) reportProgress(text string) {
	g.turn.Verifier.EmitEvent(event.Event{Kind: event.KindRequestSent, Text: text})
}

func (g *generator) emitNotice(text string) {
	g.turn.Verifier.EmitEvent(event.Event{Kind: event.KindNotice, Text: text})
}
