package verify

import (
	"context"
	"errors"
	"slices"
	"strings"

	"miniclaude/gitops/worktree"
)

// RunAtRevision runs the whole check quietly in a scratch checkout of revision. The report has the paths of the work tree.
func (r *TestRunner) RunAtRevision(ctx context.Context, revision string) (_ *Report, err error) {
	checkout, err := worktree.Create(ctx, r.GetRepo(), worktree.Options{Revision: revision})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, checkout.Remove()) }()
	run, err := r.ForCheckout(checkout).RunTests(ctx, RunOptions{})
	if err != nil {
		return nil, err
	}
	replacePath := strings.NewReplacer(checkout.Repo.Root, r.GetRepo().Root).Replace
	run.Output = replacePath(run.Output)
	for i, line := range run.unattributedLines {
		run.unattributedLines[i] = replacePath(line)
	}
	for i := range run.Tests {
		test := &run.Tests[i]
		test.Suite, test.Output, test.message = replacePath(test.Suite), replacePath(test.Output), replacePath(test.message)
	}
	return run.Report, nil
}

// AreFailuresKnown reports whether each failure of current is, with the same message, a failure of one of baselines.
// A check that prints nothing but its exit status has no known failure.
func (r *TestRunner) AreFailuresKnown(current *Report, baselines ...*Report) bool {
	var combined Report
	for _, baseline := range baselines {
		if baseline.Failed {
			combined.Failed, combined.Output = true, combined.Output+baseline.Output+"\n"
			combined.Tests = slices.Concat(combined.Tests, baseline.Tests)
			combined.unattributedLines = slices.Concat(combined.unattributedLines, baseline.unattributedLines)
		}
	}
	_, isSingleRunner := instrumentCommand(r.command)
	c := compareReports(current, &combined, isSingleRunner)
	return combined.Failed && len(c.newFailures)+len(c.newLines) == 0 && strings.Contains(strings.TrimSpace(current.Output), "\n")
}
