package review

import (
	"context"
	"errors"
	"os"
	"strings"

	"miniclaude/agent/verify"
	"miniclaude/gitops/secrets"
	"miniclaude/gitops/worktree"
	"miniclaude/modes/testgen"
	"miniclaude/tools/textedit"
)

const maxProofOutputBytes = 1200

// A side is one end of the change.
type side int

const (
	oldSide side = iota
	newSide
)

// An Executor runs linters and tests in scratch checkouts of both ends of a change. It creates each checkout on first use.
type Executor struct {
	// OnProgress, if set, receives a description of each run before it starts.
	OnProgress func(label string)

	review      *Review
	verifier    *verify.Verifier
	testRunner  *verify.TestRunner // set by ApproveCheck
	checkouts   [2]*worktree.Checkout
	testRunners [2]*verify.TestRunner
	project     *testgen.Project
}

// NewExecutor returns an Executor with the check, sandbox and approvals of verifier. The caller must call Close.
func (r *Review) NewExecutor(verifier *verify.Verifier) *Executor {
	return &Executor{review: r, verifier: verifier}
}

// Close removes the checkouts.
func (x *Executor) Close() (err error) {
	if x.project != nil {
		x.project.Close()
	}
	for _, checkout := range x.checkouts {
		if checkout != nil {
			err = errors.Join(err, checkout.Remove())
		}
	}
	return err
}

// ApproveCheck obtains the approval without which the Executor runs none of the repository's code.
// It returns verify.ErrNoCheck or verify.ErrDeclined if there is none.
func (x *Executor) ApproveCheck(ctx context.Context) (err error) {
	if x.testRunner == nil {
		x.testRunner, err = x.verifier.NewTestRunner(ctx)
	}
	return err
}

func (x *Executor) reportProgress(label string, s side) {
	if x.OnProgress != nil {
		x.OnProgress(label + [...]string{oldSide: " before the change", newSide: " after the change"}[s])
	}
}

func (x *Executor) openCheckout(ctx context.Context, s side) (_ *worktree.Checkout, err error) {
	if x.checkouts[s] != nil {
		return x.checkouts[s], nil
	}
	target := x.review.target
	options := worktree.Options{Revision: target.base}
	if s == newSide && !target.isWorkTree() {
		options.Revision = target.tip
	} else if s == newSide {
		if options.Files, err = x.review.readUncommittedFiles(ctx); err != nil {
			return nil, err
		}
	}
	x.checkouts[s], err = worktree.Create(ctx, x.review.repo, options)
	return x.checkouts[s], err
}

// readUncommittedFiles returns the regular files that differ from the base, with nil for a deleted one.
// It ignores Target.Paths, since the selected files may depend on the others.
func (r *Review) readUncommittedFiles(ctx context.Context) (map[string][]byte, error) {
	whole := &Review{repo: r.repo, target: Target{base: r.target.base}}
	changedFiles, err := whole.listChangedFiles(ctx)
	files := map[string][]byte{}
	for _, f := range changedFiles {
		if f.oldPath != "" && (f.deleted || f.oldPath != f.path) {
			files[f.oldPath] = nil
		}
	}
	for _, f := range changedFiles {
		if size, isRegular, _ := whole.getNewSize(f); isRegular && size <= maxReadBytes && err == nil {
			files[f.path], err = os.ReadFile(r.repo.GetAbsolutePath(f.path))
		}
	}
	return files, err
}

// runTests runs the tests that options selects at one end of the change.
func (x *Executor) runTests(ctx context.Context, s side, label string, options verify.RunOptions) (*verify.TestRun, error) {
	x.reportProgress(label, s)
	checkout, err := x.openCheckout(ctx, s)
	if err != nil {
		return nil, err
	}
	if x.testRunners[s] == nil {
		x.testRunners[s] = x.testRunner.ForCheckout(checkout)
	}
	return x.testRunners[s].RunTests(ctx, options)
}

// makePathsRelative removes the location of the checkouts from text.
func (x *Executor) makePathsRelative(text string) string {
	for _, checkout := range x.checkouts {
		if checkout != nil {
			text = strings.ReplaceAll(strings.ReplaceAll(text, "file://"+checkout.Repo.Root+"/", ""), checkout.Repo.Root+"/", "")
		}
	}
	return text
}

// formatOutput prepares the output of a failure for a Proof.
func (x *Executor) formatOutput(run *verify.TestRun, failure verify.TestResult) string {
	if run.IsPrivate {
		return "(not shown, because the check reads private files)"
	}
	report := verify.Report{Tests: []verify.TestResult{failure}}
	_, output, _ := strings.Cut(report.FormatResult(), "\n") // the first line is the test's name
	return textedit.TruncateMiddle(secrets.MaskText(strings.Trim(x.makePathsRelative(output), "\n")), maxProofOutputBytes)
}

// openProject returns the files of the new version, for placing sampled tests.
func (x *Executor) openProject(ctx context.Context) (*testgen.Project, error) {
	checkout, err := x.openCheckout(ctx, newSide)
	if err == nil && x.project == nil {
		x.project, err = testgen.OpenProject(checkout.Repo, func(filePath string) (string, error) { return x.review.readNewText(filePath), nil })
	}
	return x.project, err
}
