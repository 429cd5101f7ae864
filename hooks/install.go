// Package hooks installs git's pre-commit hook, and runs user-configured commands
// before and after the agent's turns and tool calls.
package hooks

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"miniclaude/gitops"
)

const (
	backupFileName = "pre-commit.before-mc" // in the hooks directory, so that its relative paths and symlinks still resolve
	checksumMarker = "# Installed by git mc hook install; git mc hook uninstall removes it. Checksum "
)

// PreCommit is a snapshot of a repository's pre-commit hook.
type PreCommit struct {
	Path       string
	BackupPath string // location of the previous hook while the generated one is installed
	root       string
	script     string
}

// FindPreCommit honours core.hooksPath; linked work trees share one hook.
func FindPreCommit(repo *gitops.Repo) (PreCommit, error) {
	dir, err := repo.GetHooksDirectory()
	if err != nil {
		return PreCommit{}, err
	}
	hook := PreCommit{Path: filepath.Join(dir, "pre-commit"), BackupPath: filepath.Join(dir, backupFileName), root: repo.Root}
	script, err := os.ReadFile(hook.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return hook, fmt.Errorf("%w; check core.hooksPath and the file's permissions", err)
	}
	hook.script = string(script)
	return hook, nil
}

// IsInstalled reports whether a commit runs the review, through the generated script,
// a line in the user's own hook, or a hook manager.
func (h PreCommit) IsInstalled() bool {
	if manager, ok := h.DetectManager(); ok {
		config, _ := os.ReadFile(filepath.Join(h.root, manager.ConfigPath))
		return hasReviewCommand(string(config))
	}
	return h.IsGenerated() || hasReviewCommand(h.script)
}

func hasReviewCommand(script string) bool {
	return regexp.MustCompile(`(?m)^[^#\n]*(git[ -]mc hook run|id: git-mc-review)`).MatchString(script)
}

// IsGenerated reports whether InstallScript wrote the hook.
func (h PreCommit) IsGenerated() bool { return strings.Contains(h.script, "\n"+checksumMarker) }

// HasBackup reports whether a previous hook exists at BackupPath.
func (h PreCommit) HasBackup() bool { return isExistingPath(h.BackupPath) }

// InstallScript writes the hook. An existing hook is renamed, not copied, so that its content,
// mode or symlink target can be restored exactly. The hook falls back to program if git-mc
// is not on PATH, which is common under graphical git clients.
func (h PreCommit) InstallScript(program string) error {
	if h.IsGenerated() {
		return nil
	}
	if h.HasBackup() && isExistingPath(h.Path) {
		return fmt.Errorf("both %s and %s exist; merge them into the first, remove the second, and install again", h.Path, h.BackupPath)
	}
	body, err := buildScriptBody(program, h.script)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(h.Path), 0o777); err != nil {
		return err
	}
	tempPath := h.Path + ".mc-new"
	defer os.Remove(tempPath)
	if err := os.WriteFile(tempPath, []byte(prependHeader(body)), 0o777); err != nil {
		return err
	}
	if isExistingPath(h.Path) {
		if err := os.Rename(h.Path, h.BackupPath); err != nil {
			return err
		}
	}
	return os.Rename(tempPath, h.Path)
}

// UninstallScript removes the generated hook and restores the backup. It ignores
// other hooks, and returns an error if the generated hook was modified.
func (h PreCommit) UninstallScript() error {
	if !h.IsGenerated() {
		return nil
	}
	script := gitops.DecodeText([]byte(h.script))
	if lines := strings.SplitN(script, "\n", 3); len(lines) < 3 || prependHeader(lines[2]) != script {
		return fmt.Errorf("%s was edited after it was installed; remove the git-mc lines manually", h.Path)
	}
	if h.HasBackup() {
		return os.Rename(h.BackupPath, h.Path)
	}
	return os.Remove(h.Path)
}

func prependHeader(body string) string {
	return fmt.Sprintf("#!/bin/sh\n%s%08x\n%s", checksumMarker, crc32.ChecksumIEEE([]byte(body)), body)
}

// buildScriptBody runs the previous hook first, because a formatter may modify the staged changes.
func buildScriptBody(program, previousScript string) (string, error) {
	program, err := syntax.Quote(filepath.ToSlash(program), syntax.LangPOSIX)
	if err != nil {
		return "", err
	}
	return `earlier="$(dirname "$0")/` + backupFileName + `"
if [ -x "$earlier" ]; then
	` + buildPreviousHookCommand(previousScript) + ` || exit
fi
for program in git-mc ` + program + `; do
	command -v "$program" >/dev/null && exec "$program" hook run
done
echo "git-mc is not on PATH, so this commit was not reviewed; reinstall it, or remove $0" >&2
`, nil
}

// buildPreviousHookCommand returns the shell command that runs the backup. A script that
// implements several hooks and dispatches on $0 must still see "pre-commit".
func buildPreviousHookCommand(script string) string {
	shell := regexp.MustCompile(`^#! ?([\w/ -]*\b(?:ba|da|k)?sh(?: -\w+)?) *\n`).FindStringSubmatch(script)
	if shell == nil || !regexp.MustCompile(`basename[ "-]*\$\{?0|\$\{0##`).MatchString(script) {
		return `"$earlier" "$@"`
	}
	return shell[1] + ` -c "$(cat "$earlier")" "$0" "$@"`
}

// isExistingPath also returns true for a dangling symlink.
func isExistingPath(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
