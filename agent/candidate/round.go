package candidate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"miniclaude/agent/faultloc"
	"miniclaude/agent/verify"
	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

const (
	// maxScreeningTests is the number of failing tests that each candidate runs first.
	maxScreeningTests = 8
	maxCandidateCount = 500 // in one round
	// After the first patch passes, sampling goes on for this share of the time that the round has
	// taken. A score below 1 raises the share, since a likelier patch may be in a line that is not yet probed.
	extraTimeShare     = 0.25
	maxExtraTimeShare  = 1.0
	candidatesAfterFix = 10
	minExtraTime       = 2 * time.Second
	// A passing patch whose score is at least this share of the winner's is shown as an alternative.
	alternativeScoreShare = 0.4
	// A new function that passes some tests becomes the base of the next round after this many further
	// candidates. Elsewhere a partial fix is often an accident, so it waits until the samples are exhausted.
	candidatesAfterPartialFix = 2
)

// round finds one patch for one ranking of suspects.
type round struct {
	*Search
	baseline *verify.TestRun // the whole check with the accepted patches
	failures []verify.TestResult

	localization      *faultloc.Result
	screening         []verify.TestResult
	screeningBaseline *verify.TestRun // of screening
	longestScreening  time.Duration   // of the candidates that were built and finished
	bestFixed         int             // the most failures that one candidate has fixed
}

// passingPatch fixes at least one failure, breaks no test, and satisfies the selection rules.
type passingPatch struct {
	patch
	fixes     map[string]FileChange // with those of earlier rounds
	firstLine int                   // of the function, which an added import moves
	run       *verify.TestRun
	remaining []verify.TestResult
	// isComplete reports that no remaining failure executes the patched function.
	isComplete   bool
	alternatives []FileChange
}

// findWinner returns the best passing patch, or nil. It may return both a patch and an error.
func (r *round) findWinner(ctx context.Context) (*passingPatch, error) {
	r.OnProgress("locating the fault")
	err := r.runWithChanges(r.fixes, func() (err error) {
		r.localization, err = faultloc.Localize(ctx, r.Runner, faultloc.Request{Run: r.baseline, Failures: r.failures})
		return err
	})
	if err != nil {
		return nil, err
	}
	r.result.Suspects = r.localization.Suspects
	functions := r.loadFunctions(r.localization.Suspects)
	if len(functions) == 0 || len(r.localization.Failures) == 0 {
		return nil, nil
	}
	r.screening = r.failures[:min(len(r.failures), maxScreeningTests)]
	s := &sampler{model: r.Model, failure: selectClearestFailure(r.localization.Failures), instruction: r.Instruction, topFunctionScore: functions[0].Score, queue: newPatchQueue()}
	samplingCtx, stopSampling := context.WithCancel(ctx)
	samplingErr := make(chan error, 1)
	go func() {
		samplingErr <- s.runJobs(samplingCtx, s.planJobs(functions))
		s.queue.closeQueue()
	}()
	passing, err := r.testPatches(ctx, s.queue, stopSampling)
	stopSampling()
	if modelErr := <-samplingErr; len(passing) == 0 && ctx.Err() == nil && !errors.Is(modelErr, context.Canceled) {
		err = cmp.Or(err, modelErr)
	}
	for _, usage := range s.usages {
		r.RecordUsage(usage)
	}
	return selectWinner(passing), err
}

// selectClearestFailure returns the failure with the shortest test, among those whose source is known.
func selectClearestFailure(failures []faultloc.Failure) faultloc.Failure {
	return slices.MinFunc(failures, func(a, b faultloc.Failure) int {
		return cmp.Compare(cmp.Or(len(a.Definition), 1<<30), cmp.Or(len(b.Definition), 1<<30))
	})
}

// testPatches runs the tests on the patches of queue as they arrive.
func (r *round) testPatches(ctx context.Context, queue *patchQueue, stopSampling func()) (passing []*passingPatch, err error) {
	startTime, minScore, remainingCount := time.Now(), 0.0, maxCandidateCount
	if err := r.runWithChanges(r.fixes, func() (err error) {
		r.screeningBaseline, err = r.Runner.RunTests(ctx, verify.RunOptions{Tests: r.screening})
		return err
	}); err != nil {
		return nil, err
	}
	r.reportProgress()
	for remainingCount > 0 {
		p, exists := queue.takePatch(ctx, minScore)
		if !exists {
			break
		}
		newText := p.function.formatSource(p.text)
		if syntax.FindNewError(p.function.Path, p.function.source, newText) != nil {
			continue
		}
		remainingCount--
		r.result.CandidateCount++
		result, err := r.testPatch(ctx, p, newText)
		if err != nil {
			return passing, err
		}
		if r.reportProgress(); result == nil {
			continue
		}
		if passing = append(passing, result); !result.isComplete {
			if p.function.isNew {
				remainingCount = min(remainingCount, candidatesAfterPartialFix)
			}
			continue
		}
		if minScore == 0 {
			extraShare := min(extraTimeShare/min(result.score, 1), maxExtraTimeShare)
			time.AfterFunc(max(time.Duration(float64(time.Since(startTime))*extraShare), minExtraTime), stopSampling)
			remainingCount = int(candidatesAfterFix * extraShare / extraTimeShare)
		}
		if result.score*alternativeScoreShare > minScore {
			minScore, remainingCount = result.score*alternativeScoreShare, remainingCount+addReductions(queue, result.patch)
		}
	}
	return passing, nil
}

func (r *round) reportProgress() {
	fixedCount := r.failureCount - len(r.failures) + r.bestFixed
	r.OnProgress(fmt.Sprintf("searching for a fix: %d tried, %d of %d tests fixed", r.result.CandidateCount, fixedCount, r.failureCount))
}

// addReductions queues, above p, each of its changes alone and p without each. A model's rewrite
// has changes that the fix does not need. It returns the number of patches.
func addReductions(queue *patchQueue, p patch) int {
	const maxChangeCount = 12
	f, changes := p.function, diffLexemes(p.function.text, p.text)
	if f.isNew || len(changes) < 2 || len(changes) > maxChangeCount {
		return 0
	}
	for i, change := range changes {
		queue.addPatch(patch{function: f, text: change.applyTo(f.text), score: p.score * 3})
		text := f.text
		for _, other := range slices.Backward(slices.Delete(slices.Clone(changes), i, i+1)) {
			text = other.applyTo(text)
		}
		queue.addPatch(patch{function: f, text: text, score: p.score * 1.1})
	}
	return 2 * len(changes)
}

// testPatch runs some of the failing tests on p and, if it fixes one, the whole check. It returns nil if p does not pass.
func (r *round) testPatch(ctx context.Context, p patch, newText string) (result *passingPatch, err error) {
	f, fixes := p.function, maps.Clone(r.fixes)
	withImports := r.Workspace.FixImports(f.Path, f.source, newText)
	fixes[f.Path] = FileChange{f.Path, cmp.Or(fixes[f.Path].OldText, f.source), withImports}
	timeout := r.getTimeout(r.baseline) + r.baseline.Duration
	err = r.runWithChanges(fixes, func() error {
		run, err := r.Runner.RunTests(ctx, verify.RunOptions{Tests: r.screening, Timeout: r.getTimeout(r.screeningBaseline)})
		if err != nil {
			return err
		}
		if !run.HasTimedOut && !run.HasSuiteError() {
			r.longestScreening = max(r.longestScreening, run.Duration)
		}
		if difference := verify.CompareRuns(run.Report, r.screeningBaseline.Report); len(difference.Fixed) == 0 || len(difference.Broken) > 0 {
			return nil
		}
		if run, err = r.Runner.RunTests(ctx, verify.RunOptions{Timeout: timeout}); err != nil {
			return err
		}
		difference := verify.CompareRuns(run.Report, r.baseline.Report)
		remaining := listRemaining(r.failures, difference)
		if len(difference.Broken) > 0 || difference.MissingCount > 0 || len(remaining) == len(r.failures) {
			return nil
		}
		result = &passingPatch{patch: p, fixes: fixes, firstLine: f.FirstLine + textedit.CountLines(withImports) - textedit.CountLines(newText),
			run: run, remaining: remaining, isComplete: len(remaining) == 0}
		reason, err := r.applySelectionRules(ctx, result, timeout)
		if err != nil || reason != "" {
			result = nil
		}
		if reason != "" {
			r.result.Rejections = append(r.result.Rejections, fmt.Sprintf("%s, at %s:%d", reason, f.Path, f.FirstLine+textedit.GetLineNumber(f.text, diffLines(f.text, p.text)[0].start)-1))
		}
		return err
	})
	if result != nil {
		r.bestFixed = max(r.bestFixed, len(r.failures)-len(result.remaining))
	}
	return result, err
}

// listRemaining returns those of failures that are not fixed, with their current output.
func listRemaining(failures []verify.TestResult, difference verify.Difference) (remaining []verify.TestResult) {
	for _, failure := range failures {
		isSameTest := func(test verify.TestResult) bool { return test.FormatID() == failure.FormatID() }
		if index := slices.IndexFunc(difference.StillFailing, isSameTest); index >= 0 {
			remaining = append(remaining, difference.StillFailing[index])
		} else if !slices.ContainsFunc(difference.Fixed, isSameTest) {
			remaining = append(remaining, failure)
		}
	}
	return remaining
}

// getTimeout returns the time limit of a candidate's run, which may loop forever. baseline is the same run without the
// candidate. It may have had its build in a cache, so the limit is generous until a candidate's own time is known.
func (r *round) getTimeout(baseline *verify.TestRun) time.Duration {
	const firstBuildTimeout = 20 * time.Second
	if r.longestScreening == 0 {
		return 3*baseline.Duration + firstBuildTimeout
	}
	return 3*max(baseline.Duration, r.longestScreening) + 2*time.Second
}
