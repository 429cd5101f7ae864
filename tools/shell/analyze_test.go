// These tests are external so that they can use the real PathResolver, tools.Workspace.
package shell_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"miniclaude/gitops"
	"miniclaude/gitops/gittest"
	"miniclaude/tools"
	"miniclaude/tools/shell"
)

var (
	readOnlyCommands = []string{
		"ls", "ls -la src", "pwd", "cat a.txt", "cat 'a.txt' \"src/b.go\"", "cat *.txt", "wc -l src/*.go", "head -n 5 a.txt", "tail -3 a.txt",
		"cat a.txt | sort -r | uniq -c", "ls; pwd", "ls missing 2>/dev/null || echo none", "cat < a.txt", "ls 2>&1", "echo 'a > b; $(c)'",
		"grep -n 'x.*y' a.txt", "grep -A2 /api/v1 a.txt", "sed -n 1,5p a.txt", `find . -name '*.go' -not -path './x/*'`, "cd src && cat b.go", "ls # a comment",
		"git status", "git status --short", "git log --oneline -5", "git diff", "git diff --stat HEAD", "git diff HEAD -- a.txt", "git branch -a",
		"git show HEAD:a.txt", "git log -p -- a.txt", "git blame a.txt", "git --no-pager log -n 3 --format=%s", "ls -l .env",
	}
	approvalCommands = []string{
		"rm a.txt", "ls > x", "ls >> a.txt", "ls >| x", "ls &> x", "ls >& x", "ls <> x", "cat <<E\nx\nE", "echo $(touch x)", "echo `touch x`", "echo \"$(touch x)\"",
		"cat <(touch x)", "echo $HOME", "echo $((1))", "ls; touch x", "ls\ntouch x", "ls && touch x", "ls | tee x", "ls &", "(ls)", "{ ls; }", "A=1 ls", "ls() { touch x; }",
		"env ls", "timeout 1 ls", "xargs rm", "sh -c ls", "./ls", "src/ls", "eval ls", "ls \\\n; touch x", "ls\r", "echo 'open", "",
		"find . -delete", "find . -exec touch x ';'", "find . -fprint x", "find / -name x", "find -L .", "sort -o x a.txt", "sort -ro x a.txt", "sort --out=x a.txt",
		"uniq a.txt x", "sed -i s/a/b/ a.txt", "sed -n '1w x' a.txt", "sed -n 1p -i a.txt", "tail -f a.txt", "wc --files0-from=a.txt", "head a.txt -n /etc/passwd",
		"cat /etc/passwd", "cat ../x", "cat ~/x", "cat out/x", "cat out/*", "cat out/../a.txt", "ls /", "cat .git/config", "cat < /etc/passwd", "cat /dev/zero", "cat {a.txt,/etc/passwd}",
		"cd / && ls", "cd && ls", "cd out && ls", "ls || cd src; cat b.go", "cd src | cat b.go", "cd src && git log", "diff . src", "cd flags && sort *",
		"git diff --output=x", "git diff --output x", "git log --output=x", "git diff --ext-diff", "git diff --no-index a.txt /etc/passwd", "git diff a.txt /etc/passwd",
		"git -c core.pager=x log", "git -C .. status", "git branch x", "git branch -D main", "git checkout .", "git stash", "git config a.b c", "git fetch",
	}
	credentialCommands = []string{
		"cat .env", "cat ./.env", "cat .e''nv", `cat .en\v`, "cat .en*", "cat envlink", "cat < .env", "head -1 a.txt .env", "cd src && cat key.pem", "cat src/*",
		"grep -r KEY .", "grep -nR KEY", "grep --recursive KEY", "grep KEY .env", "rg KEY", "git grep KEY", "sed -n 1p .env", "diff .env a.txt",
		"git show", "git show HEAD:src/key.pem", "git log -p", "git log --oneline --patch", "git blame src/key.pem", "base64 .env", "echo $(cat .env)",
	}
)

// newTestRepo creates a repository with tracked and untracked credentials, a symlink
// to them, and a symlink that leaves the work tree.
func newTestRepo(t testing.TB) *gitops.Repo {
	repo := gittest.NewRepo(t, map[string]string{"a.txt": "a\n", "src/b.go": "package b\n", "src/key.pem": "hidden\n", "flags/-ox": ""})
	gittest.WriteFile(t, repo, ".env", "KEY=hidden\n")
	for name, target := range map[string]string{"envlink": ".env", "out": t.TempDir()} {
		if err := os.Symlink(target, repo.GetAbsolutePath(name)); err != nil {
			t.Skip("symlinks are not supported:", err)
		}
	}
	return repo
}

func newWorkspace(repo *gitops.Repo, allowlist ...string) *tools.Workspace {
	return tools.NewWorkspace(repo, tools.Options{ContextSize: 4096, Allowlist: allowlist})
}

// assertApproval checks that command's ApprovalRequest contains expected; "" expects no request.
func assertApproval(t *testing.T, workspace *tools.Workspace, expected, command string) tools.Action {
	t.Helper()
	action := workspace.PlanCommand(command)
	if request := action.ApprovalRequest; (request == nil) != (expected == "") || request != nil && !strings.Contains(request.Title+request.Detail, expected) {
		t.Errorf("%q: ApprovalRequest = %+v, expected %q", command, request, expected)
	}
	return action
}

func TestAnalysisDeterminesApproval(t *testing.T) {
	repo := newTestRepo(t)
	workspace := newWorkspace(repo)
	for _, command := range readOnlyCommands {
		if action := workspace.PlanCommand(command); action.ApprovalRequest != nil || action.ModifiesWorkTree {
			t.Errorf("%q: expected read-only", command)
		} else if result := action.Run(t.Context()); strings.Contains(result.Text, "hidden") {
			t.Errorf("%q printed credentials: %q", command, result.Text)
		}
	}
	for _, command := range approvalCommands {
		if action := workspace.PlanCommand(command); action.ApprovalRequest == nil || !action.ModifiesWorkTree {
			t.Errorf("%q: expected an ApprovalRequest and ModifiesWorkTree", command)
		}
	}
	permissiveWorkspace := newWorkspace(repo, "cat", "grep", "git", "base64", "rg", "echo")
	for _, command := range credentialCommands {
		if request := permissiveWorkspace.PlanCommand(command).ApprovalRequest; request == nil || !strings.Contains(request.Title, "credentials") || request.AddToAllowlist != nil {
			t.Errorf("%q: expected a credentials ApprovalRequest without AddToAllowlist", command)
		}
	}
	assertApproval(t, workspace, "Run", "git show "+gittest.RunGit(t, repo, "rev-parse", "HEAD:src/key.pem"))
	gittest.WriteFile(t, repo, "src/key.pem", "changed\n")
	assertApproval(t, workspace, "credentials", "git diff")
}

func TestProgramInWorkTreeIsNotReadOnly(t *testing.T) {
	repo := gittest.NewRepo(t, map[string]string{"bin/cat": "#!/bin/sh\n"})
	if err := os.Chmod(repo.GetAbsolutePath("bin/cat"), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", repo.GetAbsolutePath("bin")+string(os.PathListSeparator)+os.Getenv("PATH"))
	assertApproval(t, newWorkspace(repo), "Run", "cat x")
}

func TestAllowlistMatchesParsedCommands(t *testing.T) {
	workspace := newWorkspace(newTestRepo(t), "go test", "npm run 'my lint'", "make *", "", "true; rm")
	for _, command := range []string{"go test", "go  test ./... -run 'A|B'", "cd src && go test ./... 2>&1 | tail -5", `npm run "my lint"`, "make all"} {
		if !assertApproval(t, workspace, "", command).ModifiesWorkTree {
			t.Errorf("%q must still be checkpointed", command)
		}
	}
	for _, command := range []string{
		"go", "go testx", "go build", "go test; rm a.txt", "go test && rm a.txt", "go test | sh", "go test $(rm a.txt)", "go test > a.txt",
		"go test\nrm a.txt", "GOFLAGS=-exec=x go test", "go test &", "npm run my", "rm a.txt",
	} {
		assertApproval(t, workspace, "Run", command)
	}
}

func TestAddToAllowlistAllowsOnlyExactCommand(t *testing.T) {
	repo := newTestRepo(t)
	workspace := newWorkspace(repo)
	for _, command := range []string{"rm -f x", "A=1 make > log", "rm y # comment"} {
		if err := workspace.PlanCommand(command).ApprovalRequest.AddToAllowlist(); err != nil {
			t.Fatal(err)
		}
		assertApproval(t, workspace, "", command)
	}
	reopened := newWorkspace(repo, strings.Split(gittest.RunGit(t, repo, "config", "--get-all", "mc.allow"), "\n")...)
	assertApproval(t, reopened, "", "rm -f x")
	assertApproval(t, reopened, "Run", "rm -f x a.txt")
	assertApproval(t, reopened, "Run", "rm y a.txt")
}

// FuzzAnalyzeCommand checks each program that bash would start for a command classified as read-only.
func FuzzAnalyzeCommand(f *testing.F) {
	for _, command := range append(readOnlyCommands, approvalCommands[:30]...) {
		f.Add(command)
	}
	repo := newTestRepo(f)
	analyzer := shell.Analyzer{Repo: repo, Resolver: newWorkspace(repo)}
	traceCalls := newBashOracle(f, repo)
	f.Fuzz(func(t *testing.T, command string) {
		if analysis := analyzer.AnalyzeCommand(command); analysis.IsReadOnly && !analysis.MayPrintCredentials {
			for _, call := range traceCalls(t, command) {
				if !analyzer.IsSafeCall(call[0], call[1:]) {
					t.Errorf("%q was classified as read-only, but bash ran %q", command, call)
				}
			}
		}
	})
}

// newBashOracle returns a function that reports the working directory and argv of each program that bash
// would start for a command. Builtins that print or send signals are disabled, and PATH resolves nothing.
func newBashOracle(t testing.TB, repo *gitops.Repo) func(*testing.T, string) [][]string {
	bash, err := exec.LookPath("bash")
	if err != nil || exec.Command(bash, "-c", "((BASH_VERSINFO >= 4))").Run() != nil {
		gittest.SkipOutsideCI(t, "requires bash 4")
	}
	const prelude = `enable -n echo true false pwd kill exec command
command_not_found_handle() { local record; printf -v record '%s\1' ".${PWD#"$ROOT"}" "$@"; printf '%s\2' "$record" >> "$LOG"; }
eval "$1"`
	log := filepath.Join(t.TempDir(), "log")
	return func(t *testing.T, command string) (calls [][]string) {
		cmd := exec.Command(bash, "-c", prelude, "bash", command)
		cmd.Dir, cmd.Env = repo.Root, []string{"PATH=/nonexistent", "ROOT=" + repo.Root, "LOG=" + log}
		_ = cmd.Run() // only the recorded calls matter
		records, _ := os.ReadFile(log)
		os.Remove(log)
		for record := range strings.SplitSeq(string(records), "\x01\x02") {
			if record != "" {
				calls = append(calls, strings.Split(record, "\x01"))
			}
		}
		if len(calls) == 0 && command == "ls" {
			t.Fatal("the oracle recorded no call for ls")
		}
		return calls
	}
}
