package sandbox

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"miniclaude/gitops/gittest"
)

// TestMain also serves as the sandboxed program: "dial NETWORK ADDRESS" or "serve NETWORK ADDRESS".
func TestMain(m *testing.M) {
	RunIfSupervisor()
	if len(os.Args) != 4 || os.Args[1] != "dial" && os.Args[1] != "serve" {
		os.Exit(m.Run())
	}
	network, address := os.Args[2], os.Args[3]
	if os.Args[1] == "serve" {
		listener, err := net.Listen(network, address)
		if err != nil {
			panic(err)
		}
		address = listener.Addr().String()
	}
	if _, err := net.Dial(network, address); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func runSandboxed(t *testing.T, policy Policy, argv ...string) (string, error) {
	t.Helper()
	if err := CheckSupport(); err != nil {
		gittest.SkipOutsideCI(t, err.Error())
	}
	cmd, err := NewCommand(policy, argv)
	if err != nil {
		t.Fatal(err)
	}
	if len(policy.Writable) > 0 {
		cmd.Dir = policy.Writable[0]
	}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func getTestExecutable(t *testing.T) string {
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestListenersOutsideSandboxAreUnreachable(t *testing.T) {
	dir := t.TempDir()
	for _, c := range [][2]string{{"tcp", "127.0.0.1:0"}, {"unix", filepath.Join(dir, "s")}, {"unix", "@" + dir}} {
		listener, err := net.Listen(c[0], c[1])
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		dial := []string{getTestExecutable(t), "dial", c[0], listener.Addr().String()}
		if err := exec.Command(dial[0], dial[1:]...).Run(); err != nil {
			t.Fatal("dial without the sandbox failed:", err)
		}
		if output, err := runSandboxed(t, Policy{}, dial...); err == nil || !HasDenialMessage(output) || !strings.Contains(output, "dial") {
			t.Errorf("%s: %v: %s", c, err, output)
		}
	}
}

// With a Landlock ABI that cannot restrict sockets, they are masked, which produces a different error.
func TestSocketsAreMaskedOnOlderKernels(t *testing.T) {
	if err := CheckSupport(); err != nil {
		gittest.SkipOutsideCI(t, err.Error())
	}
	original := getLandlockABI
	defer func() { getLandlockABI = original }()
	getLandlockABI = func() (int, error) { return socketLandlockABI - 1, nil }
	socket := filepath.Join(t.TempDir(), "a b")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if output, err := runSandboxed(t, Policy{}, "test", "-c", socket); err != nil {
		t.Errorf("the socket is not masked: %v: %s", err, output)
	}
}

func TestCommandConnectsToItsOwnListeners(t *testing.T) {
	for _, c := range [][2]string{{"tcp", "127.0.0.1:0"}, {"tcp", "localhost:0"}, {"unix", filepath.Join(t.TempDir(), "s")}} {
		if output, err := runSandboxed(t, Policy{}, getTestExecutable(t), "serve", c[0], c[1]); err != nil {
			t.Errorf("%s: %v: %s", c, err, output)
		}
	}
}

func TestWritesAreRestrictedByPolicy(t *testing.T) {
	// The package directory is the only available location outside the temporary directories.
	base, err := os.MkdirTemp(".", "scratch")
	if err != nil {
		gittest.SkipOutsideCI(t, err.Error())
	}
	defer os.RemoveAll(base)
	base, _ = filepath.Abs(base)
	workTree := filepath.Join(base, "work")
	if err := exec.Command("sh", "-c", `cd "$0" && mkdir -p work/.git && echo a > work/.git/config && echo a > other`, base).Run(); err != nil {
		t.Fatal(err)
	}
	policy := Policy{Writable: []string{workTree}, ReadOnly: []string{filepath.Join(workTree, ".git")}}
	scripts := map[string]bool{
		"mkdir d && echo a > f && mv f d && ln d/f g && chmod 600 g && cat ../other > /dev/null": true,
		`f=$(mktemp) && echo a > "$f" && mv "$f" moved`:                                          true,
		"echo b > .git/config": false, "rm -r .git": false, "mv .git away": false, "ln .git/config linked": false,
		"umount .git": false, "mount -o remount,rw,bind .git": false,
	}
	if _, err := runSandboxed(t, Policy{}, "touch", filepath.Join(base, "probe")); err != nil { // the repository is not inside a temporary directory
		for _, script := range []string{"echo b > ../other", "rm ../other", "chmod 600 ../other", "ln -s ../other s && echo b > s"} {
			scripts[script] = false
		}
	} else if !strings.Contains(base, "/tmp/") && !strings.Contains(base, "cache") && !strings.HasPrefix(base, os.TempDir()) {
		t.Error("a command wrote outside the writable directories")
	}
	for script, shouldSucceed := range scripts {
		if output, err := runSandboxed(t, policy, "sh", "-c", script); (err == nil) != shouldSucceed {
			t.Errorf("%s: %v: %s", script, err, output)
		}
	}
}

func TestExitCodesArePropagated(t *testing.T) {
	for script, expected := range map[string]string{"exit 7": "exit status 7", "kill -TERM $$": "exit status 143", "(true &); exit 2": "exit status 2"} {
		if _, err := runSandboxed(t, Policy{}, "sh", "-c", script); fmt.Sprint(err) != expected {
			t.Errorf("%s: %v", script, err)
		}
	}
}

func TestSandboxWorksInRootlessContainer(t *testing.T) {
	if CheckSupport() != nil || exec.Command("unshare", "--map-root-user", "true").Run() != nil {
		gittest.SkipOutsideCI(t, "requires sandbox support and unshare")
	}
	output, _ := exec.Command("unshare", "--map-root-user", getTestExecutable(t), "-test.v", "-test.run=TestExitCodesArePropagated").CombinedOutput()
	if !strings.Contains(string(output), "--- PASS") {
		t.Errorf("%s", output)
	}
}

func TestToolchainsRunInSandbox(t *testing.T) {
	for program, script := range map[string]string{
		"go": `echo 'module m' > go.mod
echo 'package m; import ("net/http"; "net/http/httptest"; "testing")
func TestA(t *testing.T) { if _, err := http.Get(httptest.NewServer(http.NotFoundHandler()).URL); err != nil { t.Fatal(err) } }' > a_test.go
go test -vet=off ./...`,
		"python3": `python3 -c 'import multiprocessing, os, socket
multiprocessing.Lock(); os.openpty()
server = socket.create_server(("localhost", 0)); socket.create_connection(server.getsockname())'`,
		"node": `node -e 'const s = require("http").createServer((_, r) => r.end()).listen(0, "127.0.0.1", () =>
require("http").get({host: "127.0.0.1", port: s.address().port}, () => process.exit(0)))'`,
		"cargo": "cargo init -q --lib --vcs none --name m && cargo test -q --offline --lib",
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			version := map[bool]string{true: "version", false: "--version"}[program == "go"]
			if testing.Short() {
				gittest.SkipOutsideCI(t, "disabled by -short")
			}
			if err := exec.Command(program, version).Run(); err != nil {
				gittest.SkipOutsideCI(t, fmt.Sprintf("%s %s failed: %v", program, version, err))
			}
			if output, err := runSandboxed(t, Policy{Writable: []string{t.TempDir()}}, "sh", "-ec", script); err != nil {
				t.Errorf("%v: %s", err, output)
			}
		})
	}
}
