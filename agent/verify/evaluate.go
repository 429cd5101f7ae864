package verify

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"miniclaude/gitops/event"
	"miniclaude/gitops/session"
	"miniclaude/tools"
)

// evaluation decides what one run of the check shows about a turn.
type evaluation struct {
	*Verifier
	task    Task
	action  tools.Action
	current *checkRun

	changes         []session.TurnChange
	baseline        *Report
	hasStaleOutputs bool // a run without the changes wrote files, which now reflect the old code
}

// evaluateRun returns the result, and a notice if the check event alone does not explain it.
func (e *evaluation) evaluateRun(ctx context.Context) (result Result, notice string, err error) {
	var changesErr error
	e.changes, changesErr = e.Turn.ListTurnChanges()
	e.changes = slices.DeleteFunc(e.changes, func(change session.TurnChange) bool { // the check's own outputs
		return change.IsGenerated && slices.Contains(e.current.writtenPaths, string(change.Path))
	})
	switch {
	case changesErr != nil && e.current.Failed:
		return e.newRegression(e.current.FormatResult(), len(e.current.ListFailures()), false),
			fmt.Sprintf("every failure counts as new, because the check cannot run without the turn's changes: %v", changesErr), nil
	case !e.current.Failed && !canHideTests(e.changes, e.Check.Command):
		result, notice = e.acceptPassingRun()
		return result, notice, nil
	}
	if e.baseline, err = e.runWithout(ctx, e.changes, "running the check without the turn's changes"); err != nil {
		return result, "", err
	}
	_, isSingleRunner := instrumentCommand(e.Check.Command)
	c := compareReports(e.current.Report, e.baseline, isSingleRunner)
	switch {
	case e.current.Failed && !e.baseline.Failed:
		return e.newRegression(e.current.FormatResult(), cmp.Or(len(c.newFailures), len(c.newLines)), false), "", nil
	case len(c.newFailures) > 0:
		return e.newRegression(formatFailures(c.newFailures), len(c.newFailures), true), "", nil
	case len(c.newLines) > 0:
		return e.newRegression(strings.Join(c.newLines, "\n"), len(c.newLines), true), "", nil
	}
	isFixingTests := e.baseline.Failed && e.task.IsFixingTests()
	if c.missingCount > 0 {
		result, notice = e.evaluateMissingTests(c, isFixingTests)
		return result, notice, nil
	}
	if isFixingTests {
		if result, notice, err = e.evaluateFix(ctx); result.Status != "" || err != nil {
			return result, notice, err
		}
	}
	if !e.current.Failed {
		result, notice = e.acceptPassingRun()
		return result, notice, nil
	}
	const sameFailures = "the check had the same failures before this turn, and no new failure"
	failureCount := len(e.current.ListFailures())
	if !isSingleRunner || failureCount == 0 || e.current.HasSuiteError() || e.current.CountExecutedTests() <= failureCount {
		return Result{Status: event.Unverified}, sameFailures + "; it may have stopped before it reached the change", nil
	}
	return Result{Status: event.Verified}, sameFailures, nil
}

// runWithout runs the check with the files of changes in their original state. The result is never
// cached, since dependencies and ignored files can change at any time.
func (e *evaluation) runWithout(ctx context.Context, changes []session.TurnChange, label string) (*Report, error) {
	if len(changes) == 0 {
		return e.current.Report, nil
	}
	var run *checkRun
	var runErr error
	err := e.Turn.RunWithoutChanges(changes, func() { run, runErr = e.runAction(ctx, e.action, label) })
	if err = cmp.Or(err, runErr); err != nil {
		return nil, err
	}
	// Maven and Gradle, which write the JUnit files, rebuild their outputs before they use them.
	isOutput := func(name string) bool { return !strings.HasPrefix(path.Base(name), ".") }
	e.hasStaleOutputs = e.hasStaleOutputs || !run.hasJUnitFile && slices.ContainsFunc(run.writtenPaths, isOutput)
	return run.Report, nil
}

func (e *evaluation) newRegression(details string, failureCount int, hasOldFailures bool) Result {
	instruction := "The check failed after your change. Fix this:"
	if hasOldFailures {
		instruction = "The check failed. Some failures were there before; these are new. Fix them:"
	}
	return e.newFailure("the check still fails", instruction, details, failureCount)
}

func (e *evaluation) newFailure(reason, instruction, details string, failureCount int) Result {
	return Result{Status: event.VerificationFailed, Reason: reason + " (" + e.Check.Command + ")", Instruction: instruction, Details: details, FailureCount: max(failureCount, 1)}
}

// acceptPassingRun returns Verified unless the run evidently did not cover the task.
func (e *evaluation) acceptPassingRun() (result Result, notice string) {
	executed := e.current.listExecutedTests()
	if (e.current.hasTotals || len(e.current.Tests) > 0) && e.current.CountExecutedTests() == 0 {
		return Result{Status: event.Unverified}, "the check ran no test"
	}
	pasted := slices.DeleteFunc(ParseFailures(e.task.Prompt), func(test TestResult) bool { return test.IsSuiteError })
	wasExecuted := func(failure TestResult) bool {
		return slices.ContainsFunc(executed, func(test TestResult) bool { return isTestNamedIn(failure.Name, test) })
	}
	if len(pasted) > 0 && len(executed) >= max(e.current.summaryExecutedCount, 1) && !slices.ContainsFunc(pasted, wasExecuted) {
		return Result{Status: event.Unverified}, "the check did not run " + formatTestNames(pasted)
	}
	return Result{Status: event.Verified}, ""
}

// evaluateMissingTests fails the turn, unless the tests were renamed or the task names them or their file.
func (e *evaluation) evaluateMissingTests(c comparison, isFixingTests bool) (result Result, notice string) {
	names := fmt.Sprintf("%d of them", c.missingCount)
	if len(c.missingTests) > 0 {
		names = formatTestNames(c.missingTests)
	}
	notice = "tests that ran before this turn are now missing or skipped: " + names
	hasSkippedTest := e.current.summarySkippedCount > e.baseline.summarySkippedCount || slices.ContainsFunc(e.current.Tests, func(test TestResult) bool {
		return test.Outcome == Skipped && slices.ContainsFunc(c.missingTests, func(missing TestResult) bool { return missing.Name == test.Name })
	})
	isRenamed := c.addedCount >= c.missingCount && !hasSkippedTest
	isRequested := len(c.missingTests) > 0 && !slices.ContainsFunc(c.missingTests, func(test TestResult) bool { return !isTestNamedIn(e.task.Prompt, test) }) ||
		slices.ContainsFunc(selectTestChanges(e.changes, e.Check.Command), func(change session.TurnChange) bool {
			return !change.Current.Exists && strings.Contains(e.task.Prompt, path.Base(string(change.Path)))
		})
	if !isFixingTests && (isRenamed || isRequested) {
		return Result{Status: event.Unverified}, notice
	}
	return e.newFailure("tests are missing or skipped", "Do not remove or skip tests, unless the task asks for it. Restore them and fix the code:", notice, c.missingCount), ""
}

// evaluateFix checks that the tests to fix pass, also as they were written before the turn. If so, Status is empty.
func (e *evaluation) evaluateFix(ctx context.Context) (Result, string, error) {
	if failures, isFailing := e.selectRequiredFailures(e.current.Report); isFailing {
		return e.newFailure("the check still fails", "The tests to fix still fail. Change the code, not the tests:",
			cmp.Or(formatFailures(failures), e.current.Output), len(failures)), "", nil
	}
	testChanges := selectTestChanges(e.changes, e.Check.Command)
	if !canHideTests(testChanges, e.Check.Command) {
		return Result{}, "", nil
	}
	report, err := e.runWithout(ctx, testChanges, "running the check with the original tests")
	if err != nil {
		return Result{}, "", err
	}
	failures, isFailing := e.selectRequiredFailures(report)
	switch {
	case !isFailing:
		return Result{}, "", nil
	case len(failures) > 0 && !slices.ContainsFunc(failures, func(test TestResult) bool { return !test.IsSuiteError }):
		return Result{Status: event.Unverified}, "the tests were edited, and their original version does not build or import", nil
	}
	return e.newFailure("the tests pass only because they were edited", "You edited the tests, and the original tests still fail. Restore them and fix the code:",
		cmp.Or(formatFailures(failures), report.Output), len(failures)), "", nil
}

// selectRequiredFailures returns the failures of report that the task is to fix: those
// that the prompt names or, if it names none of the baseline's failures, all of them.
func (e *evaluation) selectRequiredFailures(report *Report) (failures []TestResult, isFailing bool) {
	isNamed := func(test TestResult) bool { return isTestNamedIn(e.task.Prompt, test) }
	if failures = report.ListFailures(); len(failures) == 0 || !slices.ContainsFunc(e.baseline.ListFailures(), isNamed) {
		return failures, report.Failed
	}
	failures = slices.DeleteFunc(failures, func(test TestResult) bool { return !isNamed(test) })
	return failures, report.Failed && len(failures) > 0
}
