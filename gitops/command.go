package gitops

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"miniclaude/gitops/secrets"
)

// disableProtocolsEnv disables every transport, which also prevents lazy fetches in git versions without GIT_NO_LAZY_FETCH.
const disableProtocolsEnv = "GIT_ALLOW_PROTOCOL=none"

// NewCommand returns a git command that runs in Root with network access, lazy fetches and prompts disabled.
func (r *Repo) NewCommand(ctx context.Context, args ...string) *exec.Cmd {
	// Git LFS has its own HTTP client, which ignores GIT_ALLOW_PROTOCOL.
	offlineArgs := []string{"-c", "lfs.url=file:///nonexistent", "-c", "lfs.skipDownloadErrors=true"}
	cmd := exec.CommandContext(ctx, "git", append(offlineArgs, args...)...)
	cmd.Dir = r.Root
	cmd.Env = append(r.buildEnvironment(), disableProtocolsEnv, "GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0", "LC_ALL=C")
	return cmd
}

func (r *Repo) buildEnvironment() []string {
	env := slices.DeleteFunc(os.Environ(), isSecretEntry)
	if r.isIsolated {
		env = GetSubprocessEnv()
	}
	return append(append(env, r.locationEnv...), "GIT_NO_LAZY_FETCH=1")
}

// GetSubprocessEnv returns the environment for user programs: this process's environment
// without git's repository-local variables, the API key and detected secrets.
func GetSubprocessEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		switch name, _, _ := strings.Cut(entry, "="); name {
		case "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_CONFIG", "GIT_CONFIG_PARAMETERS", "GIT_CONFIG_COUNT",
			"GIT_OBJECT_DIRECTORY", "GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_GRAFT_FILE",
			"GIT_INDEX_FILE", "GIT_NO_REPLACE_OBJECTS", "GIT_REPLACE_REF_BASE", "GIT_PREFIX",
			"GIT_SHALLOW_FILE", "GIT_COMMON_DIR":
			return true
		}
		return isSecretEntry(entry)
	})
}

func isSecretEntry(entry string) bool {
	if strings.HasPrefix(entry, "GIT_CONFIG_") {
		return false // git fails if a GIT_CONFIG_KEY_n or GIT_CONFIG_VALUE_n is missing
	}
	return strings.HasPrefix(entry, "MC_API_KEY=") || secrets.IsSensitiveVariable(entry)
}

// RunGit runs git with args and returns its stdout without the trailing newline.
func (r *Repo) RunGit(args ...string) (string, error) {
	return CaptureOutput(r.NewCommand(context.Background(), args...))
}

// CommandError reports a git command that exited with a non-zero status.
type CommandError struct {
	ExitCode int    // exit status
	Message  string // stderr, without the "fatal: " prefix
}

func (e *CommandError) Error() string { return "git: " + e.Message }

// HasExitCode reports whether err is a CommandError with the exit status code.
func HasExitCode(err error, code int) bool {
	var commandError *CommandError
	return errors.As(err, &commandError) && commandError.ExitCode == code
}

// CaptureOutput runs the git command cmd and returns its stdout without the trailing newline.
func CaptureOutput(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	var exitError *exec.ExitError
	if errors.As(err, &exitError) {
		message := strings.TrimPrefix(strings.TrimSpace(stderr.String()), "fatal: ")
		if message == "" {
			message = exitError.Error()
		}
		err = &CommandError{ExitCode: exitError.ExitCode(), Message: message}
	}
	return strings.TrimSuffix(stdout.String(), "\n"), err
}

// SplitRecords splits the NUL-separated output of a command run with -z.
func SplitRecords(out string) []string {
	return slices.DeleteFunc(strings.Split(out, "\x00"), func(record string) bool { return record == "" })
}

// UnquotePath decodes git's C-style path quoting, a subset of Go's string syntax.
func UnquotePath(name string) string {
	if unquoted, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return unquoted
	}
	return name
}
