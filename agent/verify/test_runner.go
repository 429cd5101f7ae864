package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"miniclaude/gitops"
	"miniclaude/gitops/subprocess"
	"miniclaude/gitops/worktree"
)

// ErrNoCheck reports that the project has no check command.
var ErrNoCheck = errors.New("no test command was found; set one with `git config mc.check COMMAND`")

// TestRunner runs the approved check, or a part of it, any number of times. It is not safe for concurrent use.
type TestRunner struct {
	verifier    Verifier
	command     string
	invocation  *invocation // nil if the command has no single, supported test framework
	testIndex   *testIndex
	skipsBackup bool // inside RunBatch, or in a scratch checkout

	env, readOnlyPaths []string // of a scratch checkout
}

// RunOptions configures one run. The zero value runs the whole check quietly.
type RunOptions struct {
	// Tests selects tests, by Suite and Name as a Report has them. A suite error selects its file or package.
	// More tests may run, up to the whole check.
	Tests []TestResult
	// Files selects the tests of these files, relative to the work tree root. With Tests, it is where
	// those are defined, and their Suite may be empty.
	Files []string
	// Timeout is the limit for the run, including its build. mc.commandTimeout applies in any case.
	Timeout time.Duration
	// Label is shown to the user, followed by the output. If it is "", the run emits no event.
	Label string
	// StopsAtFirstFailure lets the framework skip the remaining tests after a failure.
	StopsAtFirstFailure bool
	// HasCoverage requests TestRun.Coverage.
	HasCoverage bool

	perTest *TestCoverageRequest // set by MeasureTestCoverage
}

// TestRun is the result of one run.
type TestRun struct {
	*Report
	Duration    time.Duration
	HasTimedOut bool
	IsPrivate   bool // the output must not be stored
	// Coverage is nil if it was not requested, if the framework has none, or if the run ended before writing it.
	Coverage Coverage

	testCoverage []TestCoverage
}

// NewTestRunner obtains approval for the check, and runs nothing. It returns ErrNoCheck or ErrDeclined if
// there is nothing to run. v.Turn may be nil, and so may v.EmitEvent if no run has a Label.
func (v *Verifier) NewTestRunner(ctx context.Context) (*TestRunner, error) {
	command := v.Check.ResolveCommand(v.Repo)
	if command == "" {
		return nil, ErrNoCheck
	}
	err := ErrDeclined
	if !v.Check.isDeclined {
		err = v.approveCheck(ctx, command)
	}
	if v.Check.isDeclined = errors.Is(err, ErrDeclined); err != nil {
		return nil, err
	}
	return newTestRunner(*v, command), nil
}

func newTestRunner(v Verifier, command string) *TestRunner {
	return &TestRunner{verifier: v, command: command, invocation: parseInvocation(v.Repo.Root, command), testIndex: &testIndex{repo: v.Repo, locations: map[string]TestLocation{}}}
}

// ForCheckout returns a runner for a scratch checkout, under the same approval. It makes no backups.
func (r *TestRunner) ForCheckout(checkout *worktree.Checkout) *TestRunner {
	v := r.verifier
	v.Repo, v.Workspace, v.Turn = checkout.Repo, v.Workspace.ForCheckout(checkout.Repo), nil
	runner := newTestRunner(v, r.command)
	runner.skipsBackup, runner.env, runner.readOnlyPaths = true, checkout.Env, checkout.ReadOnlyPaths
	return runner
}

// GetCommand returns the check command.
func (r *TestRunner) GetCommand() string { return r.command }

// GetRepo returns the work tree in which the tests run.
func (r *TestRunner) GetRepo() *gitops.Repo { return r.verifier.Repo }

// GetFramework returns the framework that the check runs, or "" if tests cannot be selected.
func (r *TestRunner) GetFramework() Framework {
	if r.invocation == nil {
		return ""
	}
	return r.invocation.framework
}

// RunBatch calls run, and backs up the user's files once for all the test runs in it; otherwise each
// run does so. run must restore the files that it replaces, and make no step.
func (r *TestRunner) RunBatch(run func() error) (err error) {
	if r.skipsBackup {
		return run()
	}
	r.skipsBackup = true
	defer func() { r.skipsBackup = false }()
	backupErr := r.verifier.runWithBackups(func() { err = run() })
	return cmp.Or(err, backupErr)
}

// RunTests runs the tests that options selects. A failure or a timeout is a result, not an error.
func (r *TestRunner) RunTests(ctx context.Context, options RunOptions) (run *TestRun, err error) {
	err = r.RunBatch(func() error {
		run, err = r.executeTests(ctx, options)
		return err
	})
	return run, cmp.Or(err, ctx.Err())
}

func (r *TestRunner) executeTests(ctx context.Context, options RunOptions) (*TestRun, error) {
	plan := &runPlan{RunOptions: options, invocation: r.invocation, root: r.verifier.Repo.Root, testIndex: r.testIndex}
	command := r.command
	if r.invocation != nil && (plan.hasSelection() || options.HasCoverage || options.StopsAtFirstFailure) {
		var err error
		if plan.outputDirectory, err = os.MkdirTemp("", "miniclaude-coverage-"); err != nil {
			return nil, err
		}
		defer os.RemoveAll(plan.outputDirectory)
		if command, err = plan.buildCommand(); err != nil {
			return nil, err
		}
	}
	if options.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, options.Timeout, fmt.Errorf("%w after %s", subprocess.ErrTimeout, options.Timeout))
		defer cancel()
	}
	command, _ = instrumentCommand(command)
	check, err := r.verifier.executeAction(ctx, r.verifier.Workspace.PlanCommand(command),
		execution{label: options.Label, env: slices.Clone(r.env), readOnlyPaths: r.readOnlyPaths, scansFiles: r.invocation == nil})
	if err != nil {
		return nil, err
	}
	run := &TestRun{Report: check.Report, Duration: check.duration, IsPrivate: check.result.IsPrivate}
	if run.HasTimedOut = slices.ContainsFunc(run.Tests, isTimeout); run.HasTimedOut {
		run.Tests = append(run.Tests, run.unfinishedTests...)
	}
	if plan.readCoverage != nil {
		plan.readCoverage(run)
	}
	return run, nil
}
