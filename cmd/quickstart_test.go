//go:build unix

package cmd_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// quickstartStubs replace the programs that the quickstart builds with or installs.
var quickstartStubs = map[string]string{
	"uname":  `echo Darwin`,
	"cc":     `exit "$COMPILER_STATUS"`,
	"go":     `case $* in 'env CC') echo cc ;; *install*) mkdir -p "$GOBIN" && cp "$HOME/bin/agent" "$GOBIN/git-mc" ;; esac`,
	"agent":  `echo "endpoint=[$MC_ENDPOINT$(git config mc.endpoint)] model=$MC_MODEL"`,
	"ollama": `case $1 in serve) : >"$HOME/started" && exec sleep 300 ;; list) [ -e "$HOME/started" ] ;; esac`,
}

// runQuickstartAsOnMacOS runs the script in bash, with stubs and without setsid.
func runQuickstartAsOnMacOS(t *testing.T, compilerStatus string) (output string, serverID int, err error) {
	home := t.TempDir()
	binDirectory := filepath.Join(home, "bin")
	if err := os.Mkdir(binDirectory, 0o755); err != nil {
		t.Fatal(err)
	}
	for name, script := range quickstartStubs {
		if err := os.WriteFile(filepath.Join(binDirectory, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for name := range strings.FieldsSeq("git id dirname basename mkdir mktemp rm cp ln nohup seq sleep") {
		if path, err := exec.LookPath(name); err != nil || os.Symlink(path, filepath.Join(binDirectory, name)) != nil {
			t.Fatalf("cannot link %s: %v", name, err)
		}
	}
	if err := os.WriteFile(filepath.Join(home, ".gitconfig"), []byte("[mc]\nendpoint = "+unreachableEndpoint+"\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("bash", "--posix", "./quickstart.sh", "--yes", "--prefix", filepath.Join(home, "prefix"))
	cmd.Env = []string{"HOME=" + home, "TMPDIR=" + home, "PATH=" + binDirectory, "OLLAMA_HOST=0.0.0.0", "COMPILER_STATUS=" + compilerStatus}
	combinedOutput, err := cmd.CombinedOutput()
	pidText, _ := os.ReadFile(filepath.Join(home, ".local/share/miniclaude/ollama.pid"))
	if serverID, _ = strconv.Atoi(strings.TrimSpace(string(pidText))); serverID > 0 {
		t.Cleanup(func() { _ = syscall.Kill(serverID, syscall.SIGKILL) })
	}
	return string(combinedOutput), serverID, err
}

func TestQuickstartDetachesOllamaAndLeavesEndpointUnset(t *testing.T) {
	output, serverID, err := runQuickstartAsOnMacOS(t, "0")
	if err != nil || !strings.Contains(output, "endpoint=[] model=qwen3.5:9b") {
		t.Fatalf("error = %v, output:\n%s", err, output)
	}
	if groupID, err := syscall.Getpgid(serverID); err != nil || groupID != serverID {
		t.Errorf("the server %d is in process group %d, which receives Ctrl-C; error = %v", serverID, groupID, err)
	}
}

func TestQuickstartNamesMissingCompiler(t *testing.T) {
	if output, _, err := runQuickstartAsOnMacOS(t, "1"); err == nil || !strings.Contains(output, "C compiler") || !strings.Contains(output, "xcode-select --install") {
		t.Errorf("error = %v, output:\n%s", err, output)
	}
}
