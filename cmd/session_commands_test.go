//go:build unix

package cmd_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"miniclaude/agent/llm/llmtest"
)

func (f *ptyFixture) rejectSubstrings(description, text string, substrings ...string) {
	f.Helper()
	for _, substring := range substrings {
		if strings.Contains(text, substring) {
			f.Errorf("%s contains %q: %s", description, substring, text)
		}
	}
}

func TestShellOutputReachesModelButIgnoredContentIsNotStored(t *testing.T) {
	f := newParallelPtyFixture(t, newTextReply("Seen."), newTextReply("Again."))
	f.runShell(`echo local.cfg > .gitignore; echo 'the ignored database host is db.internal' > local.cfg; echo 'cat local.cfg; echo public-line' > show.sh
		git add -A; git commit -qm files`)
	f.startGitMC()
	f.expectOutput(promptReady)
	f.sendKeys(`!test -t 1 && printf '\033[31mtty-%s\033[0m ghp_%s\n' yes a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8 | cat; exit 3`, enter)
	f.expectOutput("tty-yes", "exit status 3", promptReady)
	f.sendKeys("!!echo private-$((40+2))", enter, "!sh show.sh", enter, "!seq 20000", enter, "what happened?", enter)
	f.expectOutput("private-42", "Seen.")
	request := f.expectRequest(1, "tty-yes", "exit status 3", "public-line", "20000")
	f.rejectSubstrings("request 1", request, "private-", "ghp_a1B2", `\u001b`, `\n10000\n`)
	f.sendKeys("and then?", enter)
	f.expectOutput("Again.")
	f.expectRequest(2, "tty-yes", "public-line")
	f.quitSession()
	f.rejectSubstrings("the transcript", f.runShell("git mc log --json"), "db.internal", "private-")
}

func TestShellCommandReadsInputAndIsInterruptible(t *testing.T) {
	f := newParallelPtyFixture(t, newTextReply("Seen."))
	f.startGitMC()
	f.expectOutput(promptReady)
	f.sendKeys(`!echo ready-$((1+1)); read name; printf "hello $name"`, enter)
	f.expectOutput("ready-2")
	f.sendKeys("Ada", enter)
	f.expectOutput("hello Ada", promptReady)
	f.sendKeys(`!echo ready-$((1+2)) | cat - /dev/tty`, enter) // a shell can lose a SIGINT between two commands
	f.expectOutput("ready-3")
	f.sendKeys(ctrlC)
	f.expectOutput(promptReady)
	f.sendKeys("!kill -PIPE $$", enter, "who?", enter)
	f.rejectSubstrings("request 1", f.expectRequest(1, "hello Ada"), "broken pipe")
	f.expectOutput("Seen.")
	f.quitSession()
}

func TestCheckAndAuditOutputReachModel(t *testing.T) {
	f := newParallelPtyFixture(t, newTextReply("Seen."))
	f.runShell(`git config mc.sandbox off; git config mc.check 'echo calc.py:2: lint-$((6*7)); exit 1'`)
	f.startGitMC()
	f.expectOutput(promptReady)
	f.sendKeys("/audit --no-model", enter, "/check", enter, "what does that mean?", enter)
	f.expectOutput("check failed", "lint-42", "Seen.")
	f.expectRequest(1, "## Languages", "lint-42", "the check failed", "return a - b")
	f.quitSession()
}

func TestRetryUndoesAndOmitsRejectedAnswer(t *testing.T) {
	f := newParallelPtyFixture(t, newTextReply("Kept."), writeFileCall, newTextReply("Rejected."), newTextReply("Better."), newTextReply("Last."))
	f.startGitMC()
	f.expectOutput(promptReady)
	f.sendKeys("/retry", enter)
	f.expectOutput("there is no prompt")
	f.sendKeys("first", enter)
	f.expectOutput("Kept.", "s · scripted") // the status line between turns
	f.sendKeys("second prompt", enter, "/retry", enter)
	f.expectOutput("Rejected.", "undid 1 step", "Better.")
	f.sendKeys("/quit", enter)
	f.expectExit(0)
	f.runShell("git mc --continue third </dev/null")
	for _, number := range []int{4, 5} {
		request := f.expectRequest(number, "Kept.")
		f.rejectSubstrings("the request", request, "Rejected.", "new.txt")
		if count := strings.Count(request, "second prompt"); count != 1 {
			t.Errorf("request %d has the prompt %d times, expected 1", number, count)
		}
	}
	if f.hasFile("new.txt") {
		t.Error("new.txt of the rejected answer still exists")
	}
}

func TestPlanCompactCopyContextThinkAndClear(t *testing.T) {
	plan := strings.Repeat("An early step. ", 60) + "Point five is here. " + strings.Repeat("A late step. ", 60) + "End."
	f := newParallelPtyFixture(t, newTextReply(plan), newTextReply("Second."), newTextReply("Third."))
	f.env = append(f.env, "SSH_TTY=/dev/null")
	f.startGitMC()
	f.expectOutput(promptReady)
	f.sendKeys(`/plan rename "add"`, enter, "/copy", enter, "/compact", enter, "/compact", enter, "/context", enter, "/think off", enter, "/sessions", enter)
	f.expectOutput("End.", "OSC 52", "summarised", "tool definitions", "tokens (", "reasoning is off", "last used", "s · scripted")
	f.rejectSubstrings("request 1", f.expectRequest(1, `rename \"add\"`, "read_file"), "write_file", "run_command", `"enable_thinking":false`)
	if !strings.Contains(f.getRawOutput(), base64.StdEncoding.EncodeToString([]byte(plan))) {
		t.Error("the output has no OSC 52 sequence with the answer")
	}
	f.sendKeys("explain point five", enter)
	f.expectOutput("Second.")
	f.expectRequest(2, plan, "write_file", `"enable_thinking":false`)
	f.sendKeys("/clear", enter, "hello", enter)
	f.expectOutput("Third.")
	f.rejectSubstrings("request 3", f.expectRequest(3), "Point five")
	f.quitSession()
}

func TestInitWritesMemoryFileAsStep(t *testing.T) {
	f := newParallelPtyFixture(t)
	f.runShell("git config mc.check 'make lint'; git config mc.toolCalling constrained")
	f.startGitMC()
	f.expectOutput(promptReady)
	f.sendKeys("/init", enter, "/init", enter, "/context", enter, "/undo", enter)
	f.expectOutput("Python", "make lint", "committed", "is already", "tokens (")
	f.quitSession()
	if f.hasFile("MINICLAUDE.md") {
		t.Error("MINICLAUDE.md exists after /undo")
	}
}

func TestHistorySearchAndCursorPosition(t *testing.T) {
	const ctrlR = "\x12"
	f := newParallelPtyFixture(t, newTextReply("Answer."))
	f.startGitMC()
	f.expectOutput(promptReady)
	f.sendKeys("Été one", ctrlC, "other", ctrlC, "été two", ctrlC, "日本語", ctrlR, "zz")
	f.expectOutput("search history: zz · no match")
	f.sendKeys(ctrlG)
	f.waitUntil("the cursor after the restored input", func() bool {
		raw := f.getRawOutput()
		return strings.HasSuffix(raw, ansi.CursorUp(1)+ansi.CursorForward(8)) && strings.LastIndex(raw, promptReady) > strings.LastIndex(raw, "no match")
	})
	f.sendKeys(ctrlR, "été", ctrlR, enter)
	f.expectRequest(1, "Été one")
	f.expectOutput("Answer.")
	f.quitSession()
}

func TestCommandOutputIsLiveAndLongTurnRingsBell(t *testing.T) {
	command := llmtest.NewToolCallReply("run_command", `{"command": "sh build.sh"}`)
	for name, environment := range map[string][]string{"footer": nil, "plain": {"NO_COLOR=1"}} {
		t.Run(name, func(t *testing.T) {
			f := newParallelPtyFixture(t, command, touchCall, newTextReply("Built."))
			f.env = append(f.env, environment...)
			f.runShell(`git config mc.sandbox off; git config mc.allow 'sh build.sh'
				printf '%s\n' "printf 'building\\007\\n'" 'until test -e .git/resume; do sleep 1; done; sleep 10' > build.sh`)
			f.startGitMC("build it")
			f.expectOutput("│ building")
			f.rejectSubstrings("the output", f.getRawOutput(), "\a")
			f.runShell("touch .git/resume")
			f.expectOutput(menuOpen)
			f.sendKeys(enter)
			f.expectExit(0)
			if count := strings.Count(f.getRawOutput(), "\a"); count != 2 {
				t.Errorf("bell count is %d, expected 2", count)
			}
		})
	}
}
