package repotasks

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	shell "mvdan.cc/sh/v3/syntax"

	"miniclaude/agent/verify"
	"miniclaude/gitops"
	"miniclaude/gitops/worktree"
	"miniclaude/tools"
)

const (
	// maxRejectedCandidates is the number of consecutive rejected candidates after which a kind has no more tasks.
	maxRejectedCandidates = 40
	maxCheckDuration      = 30 * time.Minute
)

// Options configures a Suite.
type Options struct {
	Path         string // a directory in the repository
	CheckCommand string // "" is the repository's mc.check, or else a detected command
	Seed         uint64
	Directory    string // for the cache and the results; "" is a directory in the user's cache
	IsSandboxed  bool
	// OnProgress receives a description of each test run of task generation.
	OnProgress func(label string)
}

// Identity contains the inputs that determine the tasks.
type Identity struct {
	Commit       gitops.ID `json:"commit"`
	Prefix       string    `json:"prefix,omitempty"`
	CheckCommand string    `json:"check"`
	Seed         uint64    `json:"seed"`
}

// taskCache is the content of tasks.json.
type taskCache struct {
	Identity Identity           `json:"identity"`
	Baseline *baseline          `json:"baseline"`
	Series   map[Kind]*taskList `json:"kinds"`
}

// baseline is the result of the check on Identity.Commit.
type baseline struct {
	Duration  time.Duration `json:"nanoseconds"`
	TestCount int           `json:"test_count"`
	// CoveredLines is nil until it is measured, and empty if the test framework has no coverage.
	CoveredLines map[string][]int `json:"covered_lines"`
}

// taskList is the state of the generation of one kind.
type taskList struct {
	Tasks         []Task `json:"tasks"`
	NextCandidate int    `json:"next_candidate"`
	RejectedCount int    `json:"rejected_count"` // since the last task
}

// Suite generates tasks on demand and caches them in Directory, which several processes may share.
type Suite struct {
	Directory string
	Identity  Identity
	Verifier  *verify.Verifier // has the repository and its check, and approves every command

	options          Options
	repo             *gitops.Repo
	runner           *verify.TestRunner
	cache            taskCache
	candidates       map[Kind][]candidate
	scratchDirectory string
}

// OpenSuite validates options. It runs no tests. The caller must call Close.
func OpenSuite(ctx context.Context, options Options) (*Suite, error) {
	if info, err := os.Stat(options.Path); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("%s is not a directory; pass the path of a git repository to --repo", options.Path)
	}
	repo, err := gitops.Open(options.Path)
	if err != nil {
		return nil, err
	}
	if !repo.IsRepository() {
		return nil, fmt.Errorf("%s is not a git repository; pass the path of one to --repo", options.Path)
	}
	s := &Suite{Directory: options.Directory, options: options, repo: repo, candidates: map[Kind][]candidate{}}
	if err := s.resolveIdentity(ctx); err != nil {
		return nil, err
	}
	if s.Directory == "" {
		cacheDirectory, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("%w; specify an output directory with --out", err)
		}
		s.Directory = filepath.Join(cacheDirectory, "miniclaude", "bench", fmt.Sprintf("repo-%.6x", sha256.Sum256(fmt.Append(nil, s.Identity))))
	}
	if err := os.MkdirAll(s.Directory, 0o755); err != nil {
		return nil, err
	}
	if s.scratchDirectory, err = os.MkdirTemp("", "mc-bench-check-"); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Suite) resolveIdentity(ctx context.Context) error {
	head, err := s.repo.ReadHead()
	if err != nil {
		return err
	}
	if head.Commit.IsZero() {
		return fmt.Errorf("%s has no commits; commit the project first", s.repo.Root)
	}
	config, err := gitops.LoadConfig(s.repo.Root)
	if err != nil {
		return err
	}
	check := &verify.Check{Command: cmp.Or(s.options.CheckCommand, config.GetValue("mc.check"))}
	if check.Command = check.ResolveCommand(s.repo); check.Command == "" {
		return fmt.Errorf("no test command was found in %s; specify one with --check COMMAND", s.repo.Root)
	}
	s.Verifier = &verify.Verifier{
		Check: check, Repo: s.repo,
		Workspace:       tools.NewWorkspace(s.repo, tools.Options{Sandbox: s.options.IsSandboxed, CommandTimeout: maxCheckDuration}),
		RequestApproval: func(tools.ApprovalRequest) tools.Approval { return tools.Approval{IsApproved: true} }, // running it is the purpose of --repo
	}
	s.Identity = Identity{Commit: head.Commit, Prefix: s.repo.Prefix, CheckCommand: check.Command, Seed: s.options.Seed}
	s.runner, err = s.Verifier.NewTestRunner(ctx)
	return err
}

// Close removes the temporary files.
func (s *Suite) Close() {
	s.repo.Close()
	_ = os.RemoveAll(s.scratchDirectory)
}

// GetTask returns the task of kind with the 0-based index, generating it and those before it unless they
// are cached. It returns nil if the repository yields fewer tasks of that kind.
func (s *Suite) GetTask(ctx context.Context, kind Kind, index int) (*Task, error) {
	if err := s.loadCache(); err != nil {
		return nil, err
	}
	if index >= len(s.cache.Series[kind].Tasks) {
		lock := flock.New(filepath.Join(s.Directory, "tasks.lock"))
		if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
		defer lock.Close()
		if err := s.loadCache(); err != nil { // another process may have held the lock
			return nil, err
		}
		if err := s.generateTasks(ctx, kind, index+1); err != nil {
			return nil, err
		}
	}
	if tasks := s.cache.Series[kind].Tasks; index < len(tasks) {
		return &tasks[index], nil
	}
	return nil, nil
}

func (s *Suite) generateTasks(ctx context.Context, kind Kind, taskCount int) (err error) {
	if err := s.measureBaseline(ctx, kind != KindCommit); err != nil {
		return err
	}
	if s.candidates[kind] == nil {
		if s.candidates[kind], err = s.listCandidates(ctx, kind); err != nil {
			return err
		}
	}
	list := s.cache.Series[kind]
	for len(list.Tasks) < taskCount && list.NextCandidate < len(s.candidates[kind]) && list.RejectedCount < maxRejectedCandidates {
		name := fmt.Sprintf("%s-%02d", kind, len(list.Tasks)+1)
		s.options.OnProgress(fmt.Sprintf("generating %s, candidate %d", name, list.RejectedCount+1))
		task, err := s.candidates[kind][list.NextCandidate](ctx)
		if err != nil {
			return err
		}
		list.NextCandidate++
		if list.RejectedCount++; task != nil {
			task.Name, task.Kind = name+task.Name, kind
			list.Tasks, list.RejectedCount = append(list.Tasks, *task), 0
		}
		if err := s.saveCache(); err != nil {
			return err
		}
	}
	return nil
}

// measureBaseline runs the check on HEAD, unless its result is cached.
func (s *Suite) measureBaseline(ctx context.Context, needsCoverage bool) error {
	if s.cache.Baseline == nil {
		s.options.OnProgress("checking: " + s.Identity.CheckCommand)
		run, err := s.runTests(ctx, s.Identity.Commit, nil, verify.RunOptions{})
		if err != nil {
			return err
		}
		if run.Failed {
			return fmt.Errorf("the tests of %s fail in a clean checkout of HEAD; commit a fix, install the dependencies, or specify passing tests with --check COMMAND\n%s",
				s.repo.Root, s.formatFailures(run))
		}
		s.cache.Baseline = &baseline{Duration: run.Duration, TestCount: run.CountExecutedTests()}
	}
	if needsCoverage && s.cache.Baseline.CoveredLines == nil {
		s.options.OnProgress("measuring coverage")
		run, err := s.runTests(ctx, s.Identity.Commit, nil, verify.RunOptions{HasCoverage: true})
		if err != nil {
			return err
		}
		s.cache.Baseline.CoveredLines = map[string][]int{}
		for name, file := range run.Coverage {
			s.cache.Baseline.CoveredLines[name] = file.Covered
		}
	}
	return s.saveCache()
}

func (s *Suite) getCachePath() string { return filepath.Join(s.Directory, "tasks.json") }

func (s *Suite) loadCache() error {
	s.cache = taskCache{Identity: s.Identity, Series: map[Kind]*taskList{}}
	data, err := os.ReadFile(s.getCachePath())
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case json.Unmarshal(data, &s.cache) != nil || s.cache.Identity != s.Identity || s.cache.Series == nil:
		return fmt.Errorf("%s is not from this commit, check command and seed; delete it, or specify another directory with --out", s.getCachePath())
	}
	for _, kind := range Kinds {
		s.cache.Series[kind] = cmp.Or(s.cache.Series[kind], &taskList{})
	}
	return nil
}

func (s *Suite) saveCache() error {
	data, err := json.Marshal(s.cache)
	if err != nil {
		return err
	}
	if err := os.WriteFile(s.getCachePath()+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(s.getCachePath()+".new", s.getCachePath())
}

// createCheckout writes the repository that an agent receives for task to directory, which must not exist.
func (s *Suite) createCheckout(ctx context.Context, task *Task, directory string) (*worktree.Checkout, error) {
	return worktree.Create(ctx, s.repo, worktree.Options{Revision: task.Revision.String(), Files: task.Files, Directory: directory})
}

// ExportTask writes the repository of task to directory, its prompt to directory+".prompt", and the
// environment that its tests need, as shell commands, to directory+".env".
func (s *Suite) ExportTask(ctx context.Context, task *Task, directory string) error {
	if err := os.MkdirAll(filepath.Dir(directory), 0o755); err != nil {
		return err
	}
	checkout, err := s.createCheckout(ctx, task, directory)
	if err != nil {
		return err
	}
	defer checkout.Repo.Close()
	var script strings.Builder
	for _, entry := range checkout.Env {
		quoted, err := shell.Quote(entry, shell.LangPOSIX)
		if err != nil {
			return err
		}
		script.WriteString("export " + quoted + "\n")
	}
	return errors.Join(checkout.Repo.SetConfig("mc.check", s.Identity.CheckCommand),
		os.WriteFile(directory+".prompt", []byte(task.Prompt+"\n"), 0o644), os.WriteFile(directory+".env", []byte(script.String()), 0o644))
}

// getCheckDirectory returns the same path for every run, because Go's build cache is keyed by directory.
func (s *Suite) getCheckDirectory() string { return filepath.Join(s.scratchDirectory, "project") }

// checkoutRun is a test run in a checkout that no longer exists.
type checkoutRun struct {
	*verify.TestRun
	failedTests []verify.TestLocation
}

// runTests runs the check in a new checkout of revision with files applied.
func (s *Suite) runTests(ctx context.Context, revision gitops.ID, files fileSet, options verify.RunOptions) (*checkoutRun, error) {
	checkout, err := worktree.Create(ctx, s.repo, worktree.Options{Revision: revision.String(), Files: files, Directory: s.getCheckDirectory()})
	if err != nil {
		return nil, err
	}
	runner, run := s.runner.ForCheckout(checkout), &checkoutRun{}
	if run.TestRun, err = runner.RunTests(ctx, options); err == nil {
		run.failedTests = locateFailedTests(runner, run.TestRun)
	}
	return run, errors.Join(err, checkout.Remove())
}
