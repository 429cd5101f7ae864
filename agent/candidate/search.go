// Package candidate samples several solutions of a task and keeps the best one: small patches
// for failing tests (Search), or whole conversations (Attempts).
package candidate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"miniclaude/agent/faultloc"
	"miniclaude/agent/llm"
	"miniclaude/agent/verify"
	"miniclaude/gitops"
	"miniclaude/gitops/session"
	"miniclaude/tools"
	"miniclaude/tools/textedit"
)

// Search looks for a patch that makes failing tests pass: it localises the fault, samples
// changes, runs the tests on each and selects one. It leaves the work tree as it found it.
type Search struct {
	Model     *llm.Model
	Runner    *verify.TestRunner
	Turn      *session.Turn
	Workspace *tools.Workspace
	// Instruction is the user's wording of the task, without the tests' output.
	Instruction string
	// Originals has the text before the turn of the files that it has changed. If there are any,
	// only functions that the turn has implemented are patched; with IsFixTask, also those that it has edited.
	Originals map[string]string
	// IsFixTask reports that the tests are the specification. Otherwise, a patch to
	// an existing function could pass them by cancelling the change that the user asked for.
	IsFixTask bool

	OnProgress  func(text string)
	RecordUsage func(llm.Usage)

	result       Result
	fixes        map[string]FileChange // the accepted patches, by path
	failureCount int                   // at the start
}

// FileChange is the decoded text of a file before and after a patch.
type FileChange struct{ Path, OldText, NewText string }

// FormatDiff returns the change as a unified diff.
func (c FileChange) FormatDiff() string {
	return gitops.FormatDiff(c.Path, []byte(c.OldText), []byte(c.NewText))
}

// ExtractChangedLines returns the lines from the first to the last one that changes, before and after.
func (c FileChange) ExtractChangedLines() (oldLines, newLines string) {
	edits := diffLines(c.OldText, c.NewText)
	start, end := edits[0].start, edits[len(edits)-1].end
	if start == end { // an insertion needs a line to refer to
		start = textedit.FindLineStart(c.OldText, max(start-1, 0))
	}
	return c.OldText[start:end], c.NewText[start : end+len(c.NewText)-len(c.OldText)]
}

// Result is the outcome of a Search.
type Result struct {
	// Changes fix FixedCount of the tests and break none. They are not applied.
	Changes       []FileChange
	FunctionNames []string // that Changes edit
	FixedCount    int
	// Alternatives also pass the tests, and the selection rules rank them about as high as Changes.
	Alternatives []FileChange
	// Rejections describe the patches that passed the tests and broke a selection rule.
	Rejections []string
	// Suspects is the ranking for the failures that remain, if any do.
	Suspects       []faultloc.Suspect
	CandidateCount int
}

// Run searches until the failing tests that text names, or else all of them, are fixed, the samples are
// exhausted, or ctx ends. The end of ctx is not an error. The result is valid with an error too.
func (s *Search) Run(ctx context.Context, text string) (Result, error) {
	err := s.Runner.RunBatch(func() error {
		s.OnProgress("checking: " + s.Runner.GetCommand())
		baseline, err := s.Runner.RunTests(ctx, verify.RunOptions{})
		if err != nil {
			return err
		}
		// A conversation is better at a build or import error, whose message says what to do.
		failures := slices.DeleteFunc(verify.ListLeafTests(baseline.SelectFailures(text)), func(test verify.TestResult) bool { return test.IsSuiteError })
		s.fixes, s.failureCount = map[string]FileChange{}, len(failures)
		// Each round starts from the patches of the earlier ones. They count only once they fix a fault completely.
		for len(failures) > 0 {
			r := round{Search: s, baseline: baseline, failures: failures}
			winner, err := r.findWinner(ctx)
			if winner == nil {
				return err
			}
			s.fixes, baseline, failures = winner.fixes, winner.run, winner.remaining
			if name := winner.function.Name; !slices.Contains(s.result.FunctionNames, name) {
				s.result.FunctionNames = append(s.result.FunctionNames, name)
			}
			if winner.isComplete {
				s.result.Changes = slices.SortedFunc(maps.Values(s.fixes), func(a, b FileChange) int { return cmp.Compare(a.Path, b.Path) })
				s.result.FixedCount, s.result.Alternatives = s.failureCount-len(failures), append(s.result.Alternatives, winner.alternatives...)
			}
			if err != nil {
				return err
			}
		}
		s.result.Suspects = nil
		return nil
	})
	if errors.Is(err, ctx.Err()) {
		err = nil
	}
	return s.result, err
}

// runWithChanges calls run while the work tree has changes.
func (s *Search) runWithChanges(changes map[string]FileChange, run func() error) (err error) {
	if len(changes) == 0 {
		return run()
	}
	contents := map[string][]byte{}
	for filePath, change := range changes {
		if contents[filePath], err = s.Workspace.EncodeTextUpdate(filePath, change.OldText, change.NewText); err != nil {
			return err
		}
	}
	restoreErr := s.Turn.RunWithFiles(contents, func() { err = run() })
	return cmp.Or(restoreErr, err)
}
