package ui

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"miniclaude/gitops"
)

// RunForeground releases the terminal and runs cmd until it exits. A nil
// cmd.Stdin or cmd.Stdout defaults to the stream of this process.
func (t *Terminal) RunForeground(cmd *exec.Cmd) error {
	t.stopListening()
	var savedProgress *Progress
	t.updateFooter(func() { savedProgress, t.progress = t.progress, nil })
	defer t.updateFooter(func() { t.progress = savedProgress })
	if cmd.Stdin == nil {
		cmd.Stdin = os.Stdin
	}
	if cmd.Stdout == nil {
		cmd.Stdout = os.Stdout
	}
	cmd.Stderr = os.Stderr
	return cmd.Run()
}

// AttachTerminal connects the stdin and stdout of cmd to the controlling terminal, if there is one.
func (t *Terminal) AttachTerminal(cmd *exec.Cmd) {
	if t.CanPrompt() {
		cmd.Stdin, cmd.Stdout = t.inputFile, t.screen
	}
}

// PageText pipes text to pager, a shell command as printed by `git var GIT_PAGER`.
// Without a pager or a terminal it prints text to stdout.
func (t *Terminal) PageText(pager, text string) error {
	if text == "" {
		return nil
	}
	if !t.out.isTTY || t.isDumb || pager == "" || pager == "cat" {
		t.PrintResult(text)
		return nil
	}
	cmd := exec.Command("sh", "-c", pager)
	cmd.Env = append([]string{"LESS=FRX", "LV=-c"}, gitops.GetSubprocessEnv()...) // // git's defaults; the environment overrides them
	cmd.Stdin = strings.NewReader(resolveStyles(SanitizeText(strings.TrimSuffix(text, "\n")+"\n"), t.hasColor))
	err := t.RunForeground(cmd)
	const exitCodeNotFound = 127
	if exitError, isExitError := errors.AsType[*exec.ExitError](err); err != nil && (!isExitError || exitError.ExitCode() == exitCodeNotFound) {
		t.PrintResult(text)
	}
	return nil
}

// OpenEditor opens text in editor, a shell command as printed by `git var GIT_EDITOR`,
// and returns the saved contents.
func (t *Terminal) OpenEditor(editor, text string) (string, error) {
	dir, err := os.MkdirTemp("", "git-mc-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "MC_EDITMSG")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		return "", err
	}
	editor = cmp.Or(editor, "vi")
	cmd := exec.Command("sh", "-c", editor+` "$@"`, editor, path)
	cmd.Env = gitops.GetSubprocessEnv()
	t.AttachTerminal(cmd)
	if err := t.RunForeground(cmd); err != nil {
		return "", fmt.Errorf("the editor %q failed (%w); set core.editor or $EDITOR", editor, err)
	}
	saved, err := os.ReadFile(path)
	return gitops.DecodeText(saved), err
}
