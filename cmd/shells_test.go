//go:build unix

package cmd_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/creack/pty"

	"miniclaude/gitops/gittest"
)

// TestCompletionInRealShells types each line, then Tab and Enter. A shell function
// shadows git and prints the completed arguments.
func TestCompletionInRealShells(t *testing.T) {
	const (
		bashCompletion = "/usr/share/bash-completion/bash_completion"
		gitStub        = `git() { if [ "$1" = mc ]; then echo "ran[$*]"; else command git "$@"; fi; }`
	)
	for shell, setup := range map[string]struct{ file, text string }{
		"bash": {".bashrc", ". " + bashCompletion + "\n" + gitStub},
		"zsh":  {".zshrc", "fpath=(~/.local/share/zsh/site-functions $fpath)\nautoload -U compinit; compinit -u\n" + gitStub},
		"fish": {".config/fish/config.fish", "mkdir -p ~/.local/share/fish/generated_completions\nset fish_autosuggestion_enabled 0\n" +
			`function git; if test "$argv[1]" = mc; echo "ran[$argv]"; else; command git $argv; end; end`},
	} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			gittest.RequireTool(t, shell)
			if _, err := os.Stat(bashCompletion); err != nil && shell == "bash" {
				gittest.SkipOutsideCI(t, "bash-completion is not installed")
			}
			home := createShellHome(t, setup.file, setup.text)
			terminal := startShell(t, shell, home)
			for _, c := range [][2]string{
				{"aud", "audit"},
				{"audit --no-m", "audit --no-model"},
				{"--yes --mode gui", "--yes --mode guided"},
				{"audit --format=mark", "audit --format=markdown"},
				{"review HEAD..feat", "review HEAD..feature/x"},
				{"review odd", "review odd$HOME;x"},
				{"why note", "why notes.txt"},
			} {
				if actual := getCompletedArguments(t, terminal, "git mc "+c[0]+"\t\r"); actual != c[1] {
					t.Errorf("%q completed to %q, expected %q", c[0], actual, c[1])
				}
			}
		})
	}
}

// createShellHome returns a home directory that is a repository, with the completions installed and text in file.
func createShellHome(t *testing.T, file, text string) string {
	home := t.TempDir()
	if err := os.MkdirAll(filepath.Dir(filepath.Join(home, file)), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(home, file), []byte(text+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	setup := exec.Command("sh", "-ec", `git-mc __manual .local/share; touch notes.txt; git init -q
		git -c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m start
		git branch feature/x; git branch 'odd$HOME;x'`)
	setup.Dir, setup.Env = home, getShellEnv(home)
	if out, err := setup.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return home
}

func getShellEnv(home string) []string {
	return []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "TERM=vt100", "GIT_CONFIG_NOSYSTEM=1"}
}

func startShell(t *testing.T, shell, home string) *os.File {
	cmd := exec.Command(shell, "-i")
	cmd.Dir, cmd.Env = home, getShellEnv(home)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 200})
	if err != nil {
		gittest.SkipOutsideCI(t, "cannot open a pty: "+err.Error())
	}
	killTimer := time.AfterFunc(2*time.Minute, func() { _ = cmd.Process.Kill() })
	t.Cleanup(func() {
		killTimer.Stop()
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		terminal.Close()
	})
	return terminal
}

func getCompletedArguments(t *testing.T, terminal *os.File, keys string) string {
	if _, err := terminal.WriteString(keys); err != nil {
		t.Fatal(err)
	}
	var screen bytes.Buffer
	for pattern := regexp.MustCompile(`ran\[mc (.*)\]\r?\n`); ; {
		buffer := make([]byte, 4096)
		n, err := terminal.Read(buffer)
		screen.Write(buffer[:n])
		if match := pattern.FindSubmatch(screen.Bytes()); match != nil {
			return string(match[1])
		} else if err != nil {
			t.Fatalf("%v after %q: %q", err, keys, screen.String())
		}
	}
}
