//go:build unix

package tools

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"miniclaude/gitops/gittest"
)

func newSandboxedFixture(t *testing.T, committed fileContents) workspaceFixture {
	f := newWorkspaceFixture(t, committed)
	if err := f.CheckSandboxSupport(); err != nil {
		gittest.SkipOutsideCI(t, err.Error())
	}
	f.options.Sandbox = true
	return f
}

// runWithAndWithoutSandbox runs test once in each configuration.
func runWithAndWithoutSandbox(t *testing.T, test func(*testing.T, workspaceFixture)) {
	t.Run("unsandboxed", func(t *testing.T) { test(t, newWorkspaceFixture(t, fileContents{"a.txt": "a\n"})) })
	t.Run("sandboxed", func(t *testing.T) { test(t, newSandboxedFixture(t, fileContents{"a.txt": "a\n"})) })
}

func TestRunCommandReportsOutputAndLimits(t *testing.T) {
	t.Setenv("MC_API_KEY", "letmein-12345")
	runWithAndWithoutSandbox(t, func(t *testing.T, f workspaceFixture) {
		assertEqual(t, f.requireSuccess("run_command", "command", "echo out; echo err >&2; cat; cat a.txt"), "out\nerr\na")
		assertEqual(t, f.requireSuccess("run_command", "command", `echo "[$MC_API_KEY]"`), "[]")
		f.assertFailure("no\n[exit status 3]", "run_command", "command", "echo no; exit 3")
		f.assertFailure("/dev/tty", "run_command", "command", "read password < /dev/tty")
		assertContains(t, f.runCall("run_command", "command", "git config --file x --edit").Text, "problem with the editor")
		output := f.requireSuccess("run_command", "command", "seq 100000")
		if len(output) > f.GetMaxResultBytes() || !strings.HasPrefix(output, "1\n2\n") || !strings.HasSuffix(output, "\n100000") {
			t.Errorf("long output was not truncated in the middle: %d bytes", len(output))
		}
		f.assertFailure("stopped after 64 MB of output", "run_command", "command", "yes")
		f.options.CommandTimeout = 300 * time.Millisecond
		f.assertFailure("timed out after 300ms", "run_command", "command", "trap '' TERM; sleep 600")
	})
}

// Reading the FIFO returns EOF only after every process has closed it.
func TestCommandLeavesNoChildProcess(t *testing.T) {
	runWithAndWithoutSandbox(t, func(t *testing.T, f workspaceFixture) {
		if err := syscall.Mkfifo(f.repo.GetAbsolutePath("fifo"), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, interrupt := range []bool{false, true} {
			ctx, cancel := context.WithCancel(t.Context())
			command := "exec 3>fifo; sleep 600 &"
			if interrupt {
				command += " wait"
			}
			done := make(chan Result)
			go func() { done <- f.PlanCommand(command).Run(ctx) }()
			fifo, err := os.Open(f.repo.GetAbsolutePath("fifo"))
			if err != nil {
				t.Fatal(err)
			}
			if interrupt {
				cancel()
			}
			_, _ = io.ReadAll(fifo)
			if result := <-done; result.Failed != interrupt {
				t.Errorf("%q returned %+v, expected Failed = %v", command, result, interrupt)
			}
			fifo.Close()
			cancel()
		}
	})
}

func TestOversizedAndSpecialFilesAreRejected(t *testing.T) {
	f := newWorkspaceFixture(t, fileContents{"a.txt": "a\n"})
	f.writeFile("huge", "")
	if err := errors.Join(os.Truncate(f.repo.GetAbsolutePath("huge"), 2<<30), syscall.Mkfifo(f.repo.GetAbsolutePath("fifo"), 0o600)); err != nil {
		t.Fatal(err)
	}
	f.createSymlink("loop", "loop")
	for name, expected := range map[string]string{"huge": "over the limit of 10 MB", "fifo": "not a regular file", "loop": "loops"} {
		f.assertFailure(expected, "read_file", "path", name)
		f.assertFailure(expected, "edit_file", "path", name, "old_text", "a", "new_text", "b")
		f.assertFailure(expected, "write_file", "path", name, "content", "b")
	}
	assertEqual(t, f.requireSuccess("search", "pattern", "a"), "a.txt:1:a")
	f.assertApproval("Run", "run_command", "command", "cat fifo")
	f.assertApproval("larger than", "delete_file", "path", "huge")
	f.assertFailure("over the limit", "run_command", "command", "echo "+strings.Repeat("x", 1<<20))
	f.assertApproval("Run", "run_command", "command", strings.Repeat("(", 90_000))
}

func TestSandboxedCommandCannotModifyGitDirectory(t *testing.T) {
	f := newSandboxedFixture(t, fileContents{"a.txt": "a\n", "hooks/pre-commit": "true\n"})
	gittest.RunGit(t, f.repo, "config", "core.hooksPath", "hooks")
	assertContains(t, f.requireSuccess("run_command", "command", "mkdir d && mv a.txt d && git status --short"), "D a.txt")
	for _, command := range []string{"git config mc.sandbox off", "mv .git away", "echo x > hooks/pre-commit", "chmod 777 .git/config"} {
		f.assertFailure("exit status", "run_command", "command", command)
	}
	if f.runCall("run_command", "command", "exit 1").UnsandboxedRetry != nil {
		t.Error("UnsandboxedRetry is set for a failure unrelated to the sandbox")
	}
	retry := f.runCall("run_command", "command", "git tag unsandboxed").UnsandboxedRetry
	if retry == nil || !strings.Contains(retry.ApprovalRequest.ManualApprovalReason, "mc.sandbox") || retry.ApprovalRequest.AddToAllowlist != nil || !retry.ModifiesWorkTree {
		t.Fatalf("unexpected UnsandboxedRetry: %+v", retry)
	}
	retry.Run(t.Context())
	f.assertFailure("exit status", "run_command", "command", "git tag again")
	assertEqual(t, gittest.RunGit(t, f.repo, "tag"), "unsandboxed")
}

func TestUnsupportedSandboxRequiresManualApproval(t *testing.T) {
	f := newWorkspaceFixture(t, nil)
	f.options.Sandbox, f.options.Allowlist = true, []string{"make"}
	f.checkSandbox = func() error { return errors.New("no namespaces") }
	for _, command := range []string{"ls", "make", "rm x"} {
		assertContains(t, f.assertApproval("without a sandbox", "run_command", "command", command).ApprovalRequest.ManualApprovalReason, "mc.sandbox")
	}
}

func TestBrowserOpenAcceptsOnlyHTTPURLs(t *testing.T) {
	f := newWorkspaceFixture(t, nil)
	for _, address := range []string{"file:///etc/passwd", "javascript:alert(1)", "--help", "example.com", "http://", "http://a\nb"} {
		f.assertFailure("http or https", "browser_open", "url", address)
	}
	const address = "https://example.com/a?b=$(c)&d"
	t.Setenv("SSH_CONNECTION", "remote")
	t.Setenv("DISPLAY", "")
	t.Setenv("WAYLAND_DISPLAY", "")
	assertContains(t, f.assertApproval("", "browser_open", "url", address).Run(t.Context()).Text, address)

	bin := t.TempDir()
	if err := os.WriteFile(filepath.Join(bin, "xdg-open"), []byte("#!/bin/sh\nprintf %s \"$1\" > "+f.repo.GetAbsolutePath("opened")), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin)
	t.Setenv("DISPLAY", ":77")
	f.assertApproval(address, "browser_open", "url", address).Run(t.Context())
	f.assertFileContent("opened", address)
}
