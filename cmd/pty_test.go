//go:build unix

package cmd_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"

	"miniclaude/agent/llm/llmtest"
	"miniclaude/gitops/gittest"
)

const (
	enter, escape, ctrlC, ctrlD, ctrlG, tab, up = "\r", "\x1b", "\x03", "\x04", "\x07", "\t", "\x1b[A"

	promptReady   = "/help for commands" // on the status line before the first turn
	menuOpen      = "enter confirms"
	outputTimeout = 20 * time.Second
)

// ptyFixture is a repository, a mock server, and git mc on a pty that ignores terminal queries.
type ptyFixture struct {
	testing.TB
	server *llmtest.Server
	dir    string
	env    []string

	terminal    *os.File
	process     *exec.Cmd
	exited      chan struct{}
	mutex       sync.Mutex
	output      []byte
	matchOffset int // // offset in the plain output after the last expectOutput match
}

func newParallelPtyFixture(t *testing.T, replies ...llmtest.Reply) *ptyFixture {
	t.Parallel()
	return newPtyFixture(t, replies...)
}

func newPtyFixture(t testing.TB, replies ...llmtest.Reply) *ptyFixture {
	home := t.TempDir()
	f := &ptyFixture{TB: t, server: llmtest.New(t, replies...), dir: t.TempDir()}
	f.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TERM=xterm-256color", "GIT_CONFIG_NOSYSTEM=1", "GIT_PAGER=cat", "MC_ENDPOINT=" + f.server.URL}
	if err := os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(gitConfig), 0o644); err != nil {
		t.Fatal(err)
	}
	f.runShell(`printf 'def add(a, b):\n    return a - b\n' > calc.py; echo 'the other file' > 'my notes.txt'
		git init -q && git add -A && git commit -q -m start`)
	return f
}

// runShell runs script in the repository, outside the session, and returns its output.
func (f *ptyFixture) runShell(script string) string {
	f.Helper()
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir, cmd.Env = f.dir, f.env
	output, err := cmd.CombinedOutput()
	if err != nil {
		f.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func (f *ptyFixture) startGitMC(args ...string) {
	f.Helper()
	f.startProcess(exec.Command("git-mc", args...))
}

func (f *ptyFixture) startProcess(cmd *exec.Cmd) {
	f.Helper()
	cmd.Dir, cmd.Env = f.dir, f.env
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	if err != nil {
		gittest.SkipOutsideCI(f, "cannot open a pty: "+err.Error())
	}
	exited := make(chan struct{})
	f.terminal, f.process, f.exited, f.output, f.matchOffset = terminal, cmd, exited, nil, 0
	f.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-exited
		terminal.Close()
	})
	go func() {
		defer close(exited)
		buffer := make([]byte, 4096)
		for n, err := 0, error(nil); err == nil; {
			n, err = terminal.Read(buffer)
			f.mutex.Lock()
			f.output = append(f.output, buffer[:n]...)
			f.mutex.Unlock()
		}
		_ = cmd.Wait()
	}()
}

func (f *ptyFixture) getRawOutput() string {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return string(f.output)
}

func (f *ptyFixture) sendKeys(keys ...string) {
	f.Helper()
	if _, err := f.terminal.WriteString(strings.Join(keys, "")); err != nil {
		f.Fatal(err)
	}
}

// expectOutput waits for each of texts in order, starting after the previous match.
func (f *ptyFixture) expectOutput(texts ...string) {
	f.Helper()
	for _, text := range texts {
		f.waitUntil(text, func() bool {
			index := strings.Index(ansi.Strip(f.getRawOutput())[f.matchOffset:], text)
			if index >= 0 {
				f.matchOffset += index + len(text)
			}
			return index >= 0
		})
	}
}

func (f *ptyFixture) waitUntil(description string, condition func() bool) {
	f.Helper()
	for deadline := time.Now().Add(outputTimeout); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("timed out after %v waiting for %q; terminal output:\n%s", outputTimeout, description, strings.ReplaceAll(ansi.Strip(f.getRawOutput()), "\r", ""))
		}
	}
}

// expectRequest waits for chat request n (1-based), asserts that it contains all texts and returns it.
func (f *ptyFixture) expectRequest(n int, texts ...string) string {
	f.Helper()
	f.waitUntil("a request", func() bool { return len(f.server.GetRequests()) >= n })
	request := f.server.GetRequests()[n-1]
	for _, text := range texts {
		if !strings.Contains(request, text) {
			f.Fatalf("%q is missing from request %d: %s", text, n, request)
		}
	}
	return request
}

// expectExit waits for the process to exit with code and asserts that it restored the terminal.
func (f *ptyFixture) expectExit(code int) {
	f.Helper()
	f.waitUntil("process exit", func() bool {
		select {
		case <-f.exited:
			return true
		default:
			return false
		}
	})
	if actual := f.process.ProcessState.ExitCode(); actual != code {
		f.Fatalf("exit code %d, expected %d:\n%s", actual, code, f.getRawOutput())
	}
	if raw := f.getRawOutput(); strings.Count(raw, ansi.HideCursor) != strings.Count(raw, ansi.ShowCursor) {
		f.Errorf("the cursor was left hidden: %q", raw)
	} else if strings.Contains(raw, ansi.ShowCursor+" \r") {
		f.Errorf("the prompt was painted after the terminal was restored: %q", raw)
	}
}

func (f *ptyFixture) quitSession() { f.Helper(); f.sendKeys("/quit", enter); f.expectExit(0) }

func (f *ptyFixture) hasFile(file string) bool {
	_, err := os.Stat(filepath.Join(f.dir, file))
	return !errors.Is(err, os.ErrNotExist)
}
