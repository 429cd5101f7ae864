//go:build unix

package cmd_test

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"miniclaude/agent/llm/llmtest"
	"miniclaude/gitops/gittest"
)

// TestPreCommitHookPrompts runs git commit on a pty, with a model that reports a bug.
func TestPreCommitHookPrompts(t *testing.T) {
	const (
		reviewPrompt   = "Have the model review this commit?"
		overridePrompt = "Commit anyway?"
	)
	for name, c := range map[string]struct {
		command   string
		answers   [][2]string // // pairs of prompt text and the keys to send
		requests  int
		committed bool
	}{
		"Enter skips":   {"git commit -m try", [][2]string{{reviewPrompt, "\r"}}, 0, true},
		"Enter aborts":  {"git commit -m try", [][2]string{{reviewPrompt, "\x1b[B\r"}, {overridePrompt, "\r"}}, 5, false},
		"commit anyway": {"git -c mc.review.onCommit=always commit -m try", [][2]string{{overridePrompt, "\x1b[B\r"}}, 5, true},
		"Ctrl-C":        {"git commit -m try", [][2]string{{reviewPrompt, "\x03"}}, 0, false},
		"no terminal":   {"git commit -m try >/dev/null 2>&1", nil, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := llmtest.New(t,
				llmtest.NewTextReply(`{"findings":[{"quote":"half = n * 2","message":"It doubles.","severity":"high"}]}`),
				llmtest.NewTextReply(`{"reason":"2 gives 4.","verdict":"bug"}`),
				llmtest.NewTextReply(`{"line":"half = n / 2"}`), llmtest.NewTextReply(`{"correct":"B"}`), llmtest.NewTextReply(`{"correct":"A"}`))
			repo := gittest.NewRepo(t, nil)
			gittest.WriteFile(t, repo, "a.py", "half = n * 2\n")
			cmd := exec.Command("sh", "-ec", "git add a.py; git mc hook install; "+c.command)
			cmd.Dir, cmd.Env = repo.Root, append(getShellEnv(t.TempDir()), "MC_ENDPOINT="+server.URL)
			terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 200})
			if err != nil {
				gittest.SkipOutsideCI(t, "cannot open a pty: "+err.Error())
			}
			defer terminal.Close()
			defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()

			var screen bytes.Buffer
			for _, answer := range c.answers {
				waitForMenu(t, terminal, &screen, answer[0])
				if _, err := terminal.WriteString(answer[1]); err != nil {
					t.Fatal(err)
				}
			}
			_, _ = screen.ReadFrom(terminal) // // on Linux, a pty returns EIO instead of EOF
			if err := cmd.Wait(); (err == nil) != c.committed || len(server.GetRequests()) != c.requests {
				t.Errorf("git commit: err = %v after %d requests, expected committed = %v after %d; terminal output:\n%s", err, len(server.GetRequests()), c.committed, c.requests, &screen)
			}
		})
	}
}

func waitForMenu(t *testing.T, terminal *os.File, screen *bytes.Buffer, prompt string) {
	buffer := make([]byte, 4096)
	for {
		if _, remainder, found := strings.Cut(screen.String(), prompt); found && strings.Contains(remainder, "enter confirms") {
			return
		}
		n, err := terminal.Read(buffer)
		if screen.Write(buffer[:n]); err != nil {
			t.Fatalf("read failed with %v before prompt %q; terminal output:\n%s", err, prompt, screen)
		}
	}
}
