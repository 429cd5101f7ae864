// Package cmd_test contains the end-to-end tests: testdata/scripts and the pty tests.
package cmd_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"miniclaude/agent/llm/llmtest"
	"miniclaude/cmd/internal/cli"
	"miniclaude/gitops/gittest"
	"miniclaude/tools/sandbox"
)

func TestMain(m *testing.M) {
	sandbox.RunIfSupervisor() // require-sandbox re-executes the test binary
	binaries := map[string]func(){"git-mc": func() { os.Exit(cli.Main("")) }}
	for _, name := range []string{"undo", "review", "audit"} {
		binaries["git-mc-"+name] = func() { os.Exit(cli.Main(name)) }
	}
	maps.Copy(binaries, platformBinaries)
	testscript.Main(m, binaries)
}

// platformBinaries are the scripts' programs that exist only on some platforms.
var platformBinaries = map[string]func(){}

// unreachableEndpoint is a closed port, so that no test connects to a real server.
const unreachableEndpoint = "http://127.0.0.1:1"

const gitConfig = `[user]
	name = Test
	email = test@example.com
[init]
	defaultBranch = main
[mc]
	toolCalling = native
`

// scriptState is the state that the commands of one script share.
type scriptState struct {
	t         testing.TB
	server    *llmtest.Server
	snapshots map[string]string
}

type stateKey struct{}

func getScriptState(ts *testscript.TestScript) *scriptState {
	return ts.Value(stateKey{}).(*scriptState)
}

func TestScripts(t *testing.T) {
	goCache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "../testdata/scripts",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			home := filepath.Join(env.WorkDir, ".home")
			env.Setenv("HOME", home)
			env.Setenv("GOCACHE", strings.TrimSpace(string(goCache))) // the new HOME would compile the standard library again
			env.Setenv("GIT_CONFIG_NOSYSTEM", "1")
			env.Setenv("GIT_CEILING_DIRECTORIES", env.WorkDir)
			env.Setenv("MC_ENDPOINT", unreachableEndpoint)
			env.Values[stateKey{}] = &scriptState{t: env.T().(testing.TB), snapshots: map[string]string{}}
			if err := os.Mkdir(home, 0o755); err != nil {
				return err
			}
			return os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(gitConfig), 0o644)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"init-repo":            initRepository,
			"start-server":         startServer,
			"save-snapshot":        saveSnapshot,
			"expect-exit":          expectExitCode,
			"expect-request":       expectRequestMatch,
			"expect-request-count": expectRequestCount,
			"expect-unchanged":     expectUnchanged,
			"require-tool":         requireTool,
			"require-success":      requireSuccess,
			"require-sandbox":      requireSandbox,
		},
	})
}

// requireTool implements `require-tool NAME`. If NAME is not on PATH, it skips the script, or fails it in CI.
func requireTool(ts *testscript.TestScript, _ bool, args []string) {
	gittest.RequireTool(getScriptState(ts).t, args[0])
}

// requireSuccess implements `require-success PROGRAM...`. If PROGRAM fails, it skips the script, or fails it in CI.
func requireSuccess(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec(args[0], args[1:]...); err != nil {
		gittest.SkipOutsideCI(getScriptState(ts).t, fmt.Sprintf("%q failed: %v: %s", args, err, ts.ReadFile("stderr")))
	}
}

// requireSandbox implements `require-sandbox`. Without sandbox support, it skips the script, or fails it in CI.
func requireSandbox(ts *testscript.TestScript, _ bool, _ []string) {
	if err := sandbox.CheckSupport(); err != nil {
		gittest.SkipOutsideCI(getScriptState(ts).t, "the sandbox is unavailable: "+err.Error())
	}
}

// initRepository implements `init-repo DIR`: it changes to DIR and commits its files to a new repository.
func initRepository(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.MkdirAll(ts.MkAbs(args[0]), 0o755))
	ts.Check(ts.Chdir(args[0]))
	ts.Check(ts.Exec("sh", "-c", "git init -q && git add -A && git commit -q --allow-empty -m start"))
}

// startServer implements `start-server FILE [CONTEXT_SIZE]`: a mock server for the llmtest.Reply values in FILE.
func startServer(ts *testscript.TestScript, _ bool, args []string) {
	var replies []llmtest.Reply
	decoder := json.NewDecoder(strings.NewReader(ts.ReadFile(filepath.Join(ts.Getenv("WORK"), args[0]))))
	decoder.DisallowUnknownFields()
	for decoder.More() {
		var reply llmtest.Reply
		ts.Check(decoder.Decode(&reply))
		replies = append(replies, reply)
	}
	server := llmtest.StartServer(replies...)
	if len(args) > 1 {
		server.ContextSize, _ = strconv.Atoi(args[1])
	}
	ts.Defer(server.Close)
	ts.Setenv("MC_ENDPOINT", server.URL)
	getScriptState(ts).server = server
}

// expectRequestCount implements `expect-request-count N` for the chat requests to the latest server.
func expectRequestCount(ts *testscript.TestScript, _ bool, args []string) {
	if actual := strconv.Itoa(len(getScriptState(ts).server.GetRequests())); actual != args[0] {
		ts.Fatalf("request count is %s, expected %s", actual, args[0])
	}
}

// expectRequestMatch implements `expect-request [N] PATTERN`: it matches the JSON of request N, or of all requests.
func expectRequestMatch(ts *testscript.TestScript, negate bool, args []string) {
	requests := getScriptState(ts).server.GetRequests()
	if len(args) == 2 {
		n, _ := strconv.Atoi(args[0])
		if n < 1 || n > len(requests) {
			ts.Fatalf("request %s is out of range; the server received %d", args[0], len(requests))
		}
		requests = requests[n-1 : n]
	}
	all := strings.Join(requests, "\n")
	if regexp.MustCompile(args[len(args)-1]).MatchString(all) == negate {
		ts.Fatalf("unexpected requests:\n%s", all)
	}
}

// expectExitCode implements `expect-exit CODE PROGRAM...`: exec with an asserted exit code.
func expectExitCode(ts *testscript.TestScript, _ bool, args []string) {
	actual := "exit status 0"
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		actual = err.Error()
	}
	if actual != "exit status "+args[0] {
		ts.Fatalf("%s, expected exit status %s", actual, args[0])
	}
}

// saveSnapshot implements `save-snapshot [NAME]`: it records HEAD, branches, index, file contents and modes.
func saveSnapshot(ts *testscript.TestScript, _ bool, args []string) {
	getScriptState(ts).snapshots[strings.Join(args, " ")] = formatRepositoryState(ts)
}

// expectUnchanged implements `expect-unchanged [NAME]`: it compares the repository with that snapshot.
func expectUnchanged(ts *testscript.TestScript, negate bool, args []string) {
	before, exists := getScriptState(ts).snapshots[strings.Join(args, " ")]
	if current := formatRepositoryState(ts); !exists || (current == before) == negate {
		ts.Fatalf("snapshot:\n%s\ncurrent state:\n%s", before, current)
	}
}

func formatRepositoryState(ts *testscript.TestScript) string {
	ts.Check(ts.Exec("sh", "-c", `cd "./$(git rev-parse --show-cdup)" && pwd && { git symbolic-ref -q HEAD || git rev-parse HEAD; } &&
		git for-each-ref refs/heads && git ls-files -s -v && git status --porcelain=v2`))
	state := bytes.NewBufferString(ts.ReadFile("stdout"))
	root, _, _ := strings.Cut(state.String(), "\n")
	ts.Check(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Name() == ".git" && entry.IsDir() {
			return filepath.SkipDir
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		link, _ := os.Readlink(path)
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		fmt.Fprintf(state, "%q %v %s %.6x\n", path, info.Mode(), link, sha256.Sum256(content))
		return err
	}))
	return state.String()
}
