package bench

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"miniclaude/cmd/internal/bench/repotasks"
	"miniclaude/gitops"
)

// Settings contains the values that must be unchanged to resume a run.
type Settings struct {
	Agent          Agent    `json:"agent"`
	TimeoutSeconds float64  `json:"time_limit_seconds"`
	Config         []string `json:"config,omitempty"` // key=value, set in each task's repository
	Build          string   `json:"build,omitempty"`  // identifies the build of this program

	Repository *repotasks.Identity `json:"repository,omitempty"` // nil for the built-in tasks
}

func (s Settings) getTimeout() time.Duration {
	return time.Duration(s.TimeoutSeconds * float64(time.Second))
}

func (s Settings) computeHash() string {
	data, _ := json.Marshal(s) // marshalling strings and numbers cannot fail
	return computeShortHash(data)
}

func computeShortHash(data []byte) string {
	return fmt.Sprintf("%.6x", sha256.Sum256(data))
}

// Run is a benchmark in progress. Directory contains results.json and a transcript of each task.
type Run struct {
	Directory string

	report     Report
	runCommand CommandRunner
	lock       *flock.Flock
}

// OpenRun opens the run in directory or, if that is "", in a cache directory keyed by settings.
// It loads existing results unless discardResults is set.
func OpenRun(directory string, settings Settings, runCommand CommandRunner, discardResults bool) (*Run, error) {
	if directory == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("%w; specify an output directory with --out", err)
		}
		directory = filepath.Join(cache, "miniclaude", "bench", settings.computeHash())
	}
	directory, err := filepath.Abs(directory)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(directory, 0o755); err != nil {
		return nil, err
	}
	r := &Run{Directory: directory, runCommand: runCommand, report: Report{Settings: settings}, lock: flock.New(filepath.Join(directory, "lock"))}
	if locked, err := r.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("another benchmark is running in %s; wait for it, or specify another directory with --out", directory)
	}
	if !discardResults {
		if err := r.loadResults(); err != nil {
			r.Close()
			return nil, err
		}
	}
	return r, nil
}

// Close removes the task repository and releases the directory lock.
func (r *Run) Close() {
	_ = os.RemoveAll(r.getScratchDirectory())
	_ = r.lock.Unlock()
}

func (r *Run) getResultsPath() string { return filepath.Join(r.Directory, "results.json") }

// getScratchDirectory returns the same path for every task, because agents include their
// working directory in the prompt, whose prefix the server caches.
func (r *Run) getScratchDirectory() string {
	return filepath.Join(os.TempDir(), "mc-bench-"+computeShortHash([]byte(r.Directory)))
}

func (r *Run) loadResults() error {
	data, err := os.ReadFile(r.getResultsPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var saved Report
	if json.Unmarshal(data, &saved) != nil || saved.Settings.computeHash() != r.report.Settings.computeHash() {
		return fmt.Errorf("%s is not from a run with this build and these settings; specify another directory with --out, or replace it with --fresh", r.getResultsPath())
	}
	r.report.Results = saved.Results
	return nil
}

func (r *Run) saveResults() error {
	temporaryPath := r.getResultsPath() + ".new"
	if err := os.WriteFile(temporaryPath, []byte(r.report.FormatJSON()), 0o644); err != nil {
		return err
	}
	return os.Rename(temporaryPath, r.getResultsPath())
}

// BuildReport returns the existing results for the tasks with these names.
func (r *Run) BuildReport(names []string) Report {
	report := Report{Settings: r.report.Settings, Results: []Result{}}
	for _, name := range names {
		if i := slices.IndexFunc(r.report.Results, func(result Result) bool { return result.Task == name }); i >= 0 {
			report.Results = append(report.Results, r.report.Results[i])
		}
	}
	return report
}

// HasResult reports whether the task name has a result.
func (r *Run) HasResult(name string) bool { return len(r.BuildReport([]string{name}).Results) > 0 }

// WarmUpAgent runs the agent once, unscored, so that the first task's time excludes
// model loading and processing of the fixed prompt. It also detects an invalid command line.
func (r *Run) WarmUpAgent(ctx context.Context, timeout time.Duration) error {
	task := Task{Name: "warm-up", Prompt: "Reply with the word ready.", initialFiles: fileTree{"README.md": "A scratch project.\n"}}
	process, _, err := r.runAgent(ctx, task, timeout)
	if err == nil && !r.report.Settings.Agent.EmitsEvents && process.exitCode != 0 && !process.timedOut {
		return process.newStartupError()
	}
	return err
}

// RunTask runs the agent on task, grades the state at exit or timeout,
// and saves the result.
func (r *Run) RunTask(ctx context.Context, task Task) (Result, error) {
	settings := r.report.Settings
	process, directory, err := r.runAgent(ctx, task, settings.getTimeout())
	if err != nil {
		return Result{}, err
	}
	result := process.newResult(task.Name)
	result.Language, result.Kind, result.Level = task.Language, task.Kind, task.Level
	submitted := submission{answer: string(process.stdout)}
	if settings.Agent.EmitsEvents {
		result.Counts, submitted = parseEvents(process.stdout)
	}
	if submitted.tree, err = readFiles(directory); err != nil {
		return Result{}, err
	}
	failureReason, err := task.gradeSubmission(ctx, r.runCommand, submitted)
	if err != nil {
		return Result{}, err
	}
	if failureReason == "" && task.Language == "" && result.Requests == 0 {
		failureReason = "no reply" // an absent reply contains no wrong call, but must not pass
	}
	return r.recordResult(result, failureReason)
}

// recordResult saves result, which is solved if failureReason is "".
func (r *Run) recordResult(result Result, failureReason string) (Result, error) {
	result.Solved = failureReason == ""
	result.FailureReason, _, _ = strings.Cut(failureReason, "\n")
	if err := os.WriteFile(r.getTranscriptPrefix(result.Task)+".check", []byte(failureReason+"\n"), 0o644); err != nil {
		return Result{}, err
	}
	r.report.Results = append(r.report.Results, result)
	return result, r.saveResults()
}

func (r *Run) getTranscriptPrefix(name string) string {
	return filepath.Join(r.Directory, filepath.FromSlash(name))
}

// runAgent runs the agent in a new repository with the task's files, and returns the repository directory.
func (r *Run) runAgent(ctx context.Context, task Task, timeout time.Duration) (processResult, string, error) {
	directory, err := r.createTaskRepository(task)
	if err != nil {
		return processResult{}, "", fmt.Errorf("preparing %s: %w", task.Name, err)
	}
	process, err := r.report.Settings.Agent.runProcess(ctx, directory, task.Prompt, r.getTranscriptPrefix(task.Name), timeout)
	return process, directory, err
}

// resetScratchDirectory empties the scratch directory, and returns the path in it for a task's repository.
func (r *Run) resetScratchDirectory() (string, error) {
	if err := os.RemoveAll(r.getScratchDirectory()); err != nil {
		return "", err
	}
	// Mkdir fails if another process has created a directory or symlink at this predictable path.
	return filepath.Join(r.getScratchDirectory(), "project"), os.Mkdir(r.getScratchDirectory(), 0o700)
}

func (r *Run) createTaskRepository(task Task) (string, error) {
	directory, err := r.resetScratchDirectory()
	if err != nil {
		return "", err
	}
	if err := errors.Join(task.initialFiles.writeFiles(directory), os.MkdirAll(filepath.Dir(r.getTranscriptPrefix(task.Name)), 0o755)); err != nil {
		return "", err
	}
	repo, err := gitops.InitIsolated(directory, "sha1")
	if err != nil {
		return "", err
	}
	if err := r.configureRepository(repo, "mc.check="); err != nil {
		return "", err
	}
	if _, err := repo.RunGit("add", "--all", "--force"); err != nil {
		return "", err
	}
	_, err = repo.RunGit("commit", "--quiet", "--message", "Start")
	return directory, err
}

// configureRepository overrides the global settings that are intended for real projects, then applies checkSetting and the run's own.
func (r *Run) configureRepository(repo *gitops.Repo, checkSetting string) error {
	overrides := []string{
		"user.name=Test", "user.email=test@example.com", "commit.gpgSign=false", "core.autocrlf=false", "core.hooksPath=.git/hooks",
		"mc.mode=auto", checkSetting,
	}
	for _, setting := range slices.Concat(overrides, r.report.Settings.Config) {
		key, value, _ := strings.Cut(setting, "=")
		if _, err := repo.RunGit("config", "--", key, value); err != nil {
			return err
		}
	}
	return nil
}

// readLoadAverage returns the one-minute load average on Linux, and 0 elsewhere.
func readLoadAverage() (load float64) {
	data, _ := os.ReadFile("/proc/loadavg")
	_, _ = fmt.Sscan(string(data), &load)
	return load
}
