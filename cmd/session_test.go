//go:build unix

package cmd_test

import (
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"miniclaude/agent/llm/llmtest"
	"miniclaude/gitops/gittest"
)

var (
	newTextReply  = llmtest.NewTextReply
	touchCall     = llmtest.NewToolCallReply("run_command", `{"command": "touch made"}`)
	writeFileCall = llmtest.NewToolCallReply("write_file", `{"path": "new.txt", "content": "new\n"}`)
)

func TestTerminalIsNeverQueriedAndTypeAheadIsPreserved(t *testing.T) {
	f := newParallelPtyFixture(t, newTextReply("Hello there."))
	f.startGitMC()
	f.sendKeys("typed early", enter)
	f.expectOutput("Hello there.", "context ")
	f.expectRequest(1, "typed early")
	f.sendKeys(`!echo "term=$TERM"`, enter)
	f.expectOutput("term=xterm-256color")
	f.quitSession()
	if query := regexp.MustCompile(`\x1b(\]1\d;\?|\[6n|\[0?c|\[\?1049h)`).FindString(f.getRawOutput()); query != "" {
		t.Errorf("the output contains the terminal query %q", query)
	}
}

func TestPromptWorksWhileServerIsUnresponsive(t *testing.T) {
	f := newParallelPtyFixture(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	f.startGitMC("--endpoint", listener.Addr().String())
	f.expectOutput(promptReady)
	f.sendKeys("/help", enter)
	f.expectOutput("/compact", "alt+enter", promptReady)
	f.sendKeys(ctrlD)
	f.expectExit(0)
}

func TestSessionReportsUnreachableServerAndStaysOpen(t *testing.T) {
	f := newParallelPtyFixture(t)
	f.startGitMC("--endpoint", unreachableEndpoint)
	f.expectOutput("warning:")
	f.sendKeys("hello", enter)
	f.expectOutput("error:")
	f.sendKeys(ctrlC, ctrlC)
	f.expectExit(0)
}

func TestSlashCommandsRunTheSubcommands(t *testing.T) {
	f := newParallelPtyFixture(t, writeFileCall, newTextReply("Written."))
	f.startGitMC()
	f.sendKeys("write it", enter)
	f.expectOutput("write_file new.txt", "+new", "Written.", "1 file changed", "/undo --turn")
	f.sendKeys("/diff", enter)
	f.expectOutput("+++ b/new.txt")
	f.sendKeys("/undo", enter, "!test -e new.txt || echo is-$((1+1))-gone", enter)
	f.expectOutput("is-2-gone")
	f.sendKeys("/redo", enter, `/land -m "it's $5"`, enter, "/udno", enter)
	f.expectOutput("did you mean /undo?")
	f.quitSession()
	if actual := f.runShell("git log -1 --format=%s main; git show main:new.txt"); actual != "it's $5\nnew\n" {
		t.Errorf("unexpected subject and file contents on main: %q", actual)
	}
}

func TestInputSupportsPasteCompletionEditorAndHistory(t *testing.T) {
	f := newParallelPtyFixture(t, newTextReply("One."), newTextReply("Two."), newTextReply("Three."), newTextReply("Four."))
	f.env = append(f.env, `GIT_EDITOR=sh -c 'echo " and edited" >> "$0"'`)
	f.startGitMC()
	f.expectOutput(promptReady)
	f.sendKeys("\x1b[200~/quit\r\n\t日本語\r\x1b[201~", "a\\", enter, "b", "\x1b\r", "c")
	f.expectOutput("  c")
	f.sendKeys(strings.Repeat(up, 4), "\x01", "x", enter)
	f.expectOutput("One.")
	f.expectRequest(1, `x/quit\n\t日本語\na\nb\nc`)

	f.sendKeys("read @note")
	f.expectOutput(`@"my notes.txt"`)
	f.sendKeys(tab, enter)
	f.expectOutput("Two.")
	f.expectRequest(2, "the other file")

	f.waitUntil("the end of the turn", func() bool { return strings.Contains(f.runShell("git mc log --json"), `"text":"Two."`) })
	f.sendKeys("/new", enter)
	f.expectOutput("new conversation; branch and undo history are kept\r\n", "> ")
	f.sendKeys("draft", ctrlG)
	f.expectOutput("draft and edited")
	f.sendKeys(enter)
	f.expectOutput("Three.")
	if request := f.expectRequest(3, "draft and edited"); strings.Contains(request, "Two.") {
		t.Errorf("/new kept the conversation: %s", request)
	}
	f.quitSession()

	f.startGitMC("resume")
	f.expectOutput("continuing session", "Three.")
	f.sendKeys(up, enter)
	f.expectOutput("Four.")
	if request := f.expectRequest(4, "Three."); strings.Count(request, "draft and edited") != 2 {
		t.Errorf("the input history did not recall the last prompt: %s", request)
	}
	f.quitSession()
}

func TestEscInterruptsTheTurnAndKeepsTheSession(t *testing.T) {
	f := newParallelPtyFixture(t, writeFileCall, llmtest.Reply{Content: "Thinking aloud", ShouldHang: true}, newTextReply("Still here."))
	f.startGitMC()
	f.sendKeys("first", enter)
	f.expectOutput("Thinking aloud")
	f.sendKeys(escape)
	f.expectOutput("1 file changed", "interrupted")
	f.sendKeys("second", enter)
	f.expectOutput("Still here.")
	f.expectRequest(3, "first", "second")
	f.quitSession()
}

func TestQueuedInputIsSentWithNextRequest(t *testing.T) {
	f := newParallelPtyFixture(t)
	requestReceived, inputQueued := make(chan struct{}, 1), make(chan struct{})
	f.server.Respond = func(request string) llmtest.Reply {
		if strings.Contains(request, "use tabs") {
			return newTextReply("With tabs.")
		}
		requestReceived <- struct{}{}
		select {
		case <-inputQueued:
		case <-t.Context().Done():
		}
		return writeFileCall
	}
	f.startGitMC()
	f.sendKeys("write it", enter)
	f.waitUntil("a request", func() bool { return len(requestReceived) > 0 })
	f.sendKeys("use tabs", enter)
	f.expectOutput("> use tabs\r\n")
	close(inputQueued)
	f.expectOutput("With tabs.")
	f.quitSession()
}

func TestSessionContinuesAfterLandAndResume(t *testing.T) {
	f := newParallelPtyFixture(t, newTextReply("An old answer."), writeFileCall, newTextReply("Written."),
		llmtest.NewToolCallReply("write_file", `{"path": "second.txt", "content": "2\n"}`), newTextReply("Second."), newTextReply("Back again."))
	f.runShell("git mc --mode review 'an old question' </dev/null")
	f.startGitMC()
	f.sendKeys("write it", enter)
	f.expectOutput("1 file changed")
	f.sendKeys("/land -m landed", enter, "/compact", enter)
	f.expectOutput("summarised")
	f.sendKeys("and another", enter)
	f.expectOutput("Second.", "1 file changed")
	f.sendKeys("/undo", enter, "/model", enter)
	f.expectOutput("Which model?", menuOpen)
	f.sendKeys(enter)
	f.expectOutput("Mini-claude")
	f.sendKeys("/resume", enter)
	f.expectOutput("an old question", menuOpen)
	f.sendKeys("2", enter)
	f.expectOutput("mode review", "An old answer.")
	f.sendKeys("and now?", enter)
	f.expectOutput("Back again.")
	if request := f.expectRequest(6, "an old question"); strings.Contains(request, "Written.") || f.hasFile("second.txt") || !f.hasFile("new.txt") {
		t.Errorf("unexpected files or conversation after /resume; request: %s", request)
	}
	f.quitSession()
}

func TestModeIsEnforcedAfterSwitch(t *testing.T) {
	f := newParallelPtyFixture(t, newTextReply("Noted."), writeFileCall, newTextReply("calc.py:2: subtracts"))
	f.startGitMC()
	f.sendKeys("remember the walrus", enter)
	f.expectOutput("Noted.")
	f.sendKeys("/mode", enter)
	f.expectOutput(menuOpen)
	f.sendKeys("r", enter)
	f.expectOutput("now in review mode")
	f.sendKeys("look", enter)
	f.expectOutput("calc.py:2")
	if request := f.expectRequest(2, "walrus"); strings.Contains(request, "write_file") || f.hasFile("new.txt") {
		t.Errorf("review mode offered or ran write_file; request: %s", request)
	}
	f.quitSession()
}

func TestApprovalInputControlsCommandExecution(t *testing.T) {
	for name, c := range map[string]struct {
		keys             []string
		shouldRun        bool
		expectedFeedback string
		config           string
	}{
		"once":          {keys: []string{enter}, shouldRun: true},
		"always":        {keys: []string{"2", enter}, shouldRun: true, config: "touch made"},
		"no":            {keys: []string{"n", enter}},
		"with a reason": {keys: []string{"4", enter, "use make", enter}, expectedFeedback: "use make"},
		"end of input":  {keys: []string{ctrlD}},
		"a sentence":    {keys: []string{"also fix the docs", enter, ctrlD}},
		"a paste":       {keys: []string{"\x1b[200~1\r\x1b[201~", ctrlD}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newParallelPtyFixture(t, touchCall, newTextReply("Finished."))
			f.runShell("git config mc.sandbox off")
			f.startProcess(exec.Command("sh", "-c", "echo piped | git-mc 'what now?'"))
			f.expectOutput("touch made", menuOpen)
			f.sendKeys(c.keys...)
			f.expectExit(0)
			f.expectRequest(2, c.expectedFeedback)
			if allowed := strings.TrimSpace(f.runShell("git config mc.allow || true")); f.hasFile("made") != c.shouldRun || strings.TrimSuffix(allowed, " ;") != c.config {
				t.Errorf("command ran = %v, mc.allow = %q; terminal output:\n%s", f.hasFile("made"), allowed, f.getRawOutput())
			}
		})
	}
}

func TestTypeAheadNeverApproves(t *testing.T) {
	for name, args := range map[string][]string{"in a task": {"what now?"}, "in the session": nil} {
		t.Run(name, func(t *testing.T) {
			f := newParallelPtyFixture(t, touchCall, newTextReply("Finished."))
			f.startGitMC(args...)
			if args == nil {
				f.sendKeys("what now?", enter)
			}
			f.sendKeys(enter, enter, "1", enter, "y", enter)
			f.expectOutput(menuOpen)
			f.sendKeys(ctrlC)
			f.expectOutput("interrupted")
			if f.hasFile("made") {
				t.Errorf("type-ahead approved the command; terminal output:\n%s", f.getRawOutput())
			}
			if args != nil {
				f.expectExit(130)
			}
		})
	}
}

func TestPromptsBypassOutputCapturingPty(t *testing.T) {
	f := newParallelPtyFixture(t, touchCall, newTextReply("Finished."))
	captureMaster, captureSlave, err := pty.Open()
	if err != nil {
		gittest.SkipOutsideCI(t, "cannot open a pty: "+err.Error())
	}
	defer captureMaster.Close()
	defer captureSlave.Close()
	cmd := exec.Command("sh", "-c", "git-mc 'what now?' </dev/null >&3 2>&3; exit")
	cmd.ExtraFiles = []*os.File{captureSlave}
	f.startProcess(cmd)
	f.expectOutput("touch made", menuOpen)
	f.sendKeys("n", enter)
	f.expectExit(0)
}

func TestSIGTERMRestoresTerminal(t *testing.T) {
	f := newParallelPtyFixture(t, touchCall)
	f.startGitMC()
	f.sendKeys("what now?", enter)
	f.expectOutput(menuOpen)
	if err := f.process.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	f.expectExit(130)
}

func TestDumbTerminalUsesPlainPrompts(t *testing.T) {
	f := newParallelPtyFixture(t, touchCall, newTextReply("Finished."))
	f.env = append(f.env, "TERM=dumb")
	f.startGitMC()
	f.sendKeys("what now?", enter)
	f.expectOutput("1. Yes, once")
	f.sendKeys(ctrlD)
	f.expectExit(0)
	if f.hasFile("made") || strings.Contains(f.getRawOutput(), escape) {
		t.Errorf("expected no command and no escape sequence; command ran = %v, output = %q", f.hasFile("made"), f.getRawOutput())
	}
}

func TestNoColorOutputEscapesControlSequences(t *testing.T) {
	reply := llmtest.Reply{Content: "**Look** \x1b]52;c;AAAA\x07\x1b[31m done", Reasoning: "private thoughts", ShouldRepeat: true}
	f := newParallelPtyFixture(t, reply)
	f.env = append(f.env, "NO_COLOR=1")
	f.startGitMC("hello there")
	f.expectExit(0)
	if strings.Contains(f.getRawOutput(), escape) || strings.Contains(f.getRawOutput(), "private") {
		t.Errorf("a task printed %q", f.getRawOutput())
	}
	f.startGitMC()
	f.sendKeys("hello", enter)
	f.expectOutput("thought for", "^[]52;c;AAAA^G^[[31m done")
	f.quitSession()
	if found := regexp.MustCompile(`\x1b\]|\x07|\x1b\[([1-689]|\d\d)[\d;]*m`).FindString(f.getRawOutput()); found != "" {
		t.Errorf("the session printed %q in %q", found, f.getRawOutput())
	}
}

func TestPromptIsRepaintedAfterResize(t *testing.T) {
	f := newParallelPtyFixture(t)
	f.startGitMC()
	f.sendKeys(strings.Repeat("日本", 10))
	f.expectOutput(strings.Repeat("日本", 10))
	if err := pty.Setsize(f.terminal, &pty.Winsize{Rows: 24, Cols: 23}); err != nil {
		t.Fatal(err)
	}
	f.expectOutput("> " + strings.Repeat("日本", 5) + "\r\n  " + strings.Repeat("日本", 5))
}

func TestGuidedModeNeverPrintsSolution(t *testing.T) {
	debug, leak := newTextReply(`{"language":"English","request":"debug"}`), llmtest.Reply{Content: "Write `return a + b`, see?", Reasoning: "it should be a + b"}
	f := newParallelPtyFixture(t,
		debug, leak, newTextReply(`{"question":"What does add(2, 3) give?"}`), leak, leak,
		debug, newTextReply(`{"question":"What is the value of b?"}`), debug, leak, leak,
		newTextReply(`{"remark":"You found the operator."}`), newTextReply("In auto now."))
	f.runShell(`git config mc.sandbox off; git config mc.check 'echo "got $((2-3))"; false'`)
	selectOption := func(keys ...string) { f.Helper(); f.expectOutput(menuOpen); f.sendKeys(keys...) }
	f.startGitMC("--mode", "guided")
	f.sendKeys("why is add wrong?", enter)
	f.expectOutput("check failed", "withheld", "The check fails.")
	for _, hint := range []string{"What does `add(2, 3)` give?", "singles out a line", "The idea to check"} {
		selectOption("get", enter)
		f.expectOutput(hint)
	}

	f.runShell(`printf 'def add(a, b):\n    return a * b\n' > calc.py`)
	selectOption(enter, "it subtracts", enter)
	f.expectOutput("check failed", "You changed", "What is the value of `b`?")
	f.expectRequest(7, "it subtracts", `+    return a * b`)
	selectOption("show", enter, "my notes.txt", enter)
	f.expectOutput("withheld")
	f.expectRequest(9, "the other file")
	selectOption("run", enter)
	f.expectOutput("check failed", "withheld")
	f.expectRequest(10, "got -1")
	selectOption("leave", enter)
	f.expectOutput("which mode?")
	selectOption(enter)
	f.expectOutput("You found the operator.", "now in auto mode")
	f.sendKeys("thanks", enter)
	f.expectOutput("In auto now.")
	f.expectRequest(12, "it subtracts", "write_file")
	f.quitSession()

	if allOutput := f.getRawOutput() + f.runShell("git mc log; git mc log --json"); strings.Contains(allOutput, "a + b") || strings.Contains(f.getRawOutput(), "4 of 3") {
		t.Errorf("the output contains the solution code, or a fourth hint was offered:\n%s", allOutput)
	}
}

// BenchmarkFirstKey measures the latency from process start until the prompt echoes a key.
func BenchmarkFirstKey(b *testing.B) {
	f := newPtyFixture(b)
	for b.Loop() {
		f.startGitMC()
		f.sendKeys("x")
		f.expectOutput("> x")
		b.StopTimer()
		f.sendKeys(ctrlC, ctrlD)
		f.expectExit(0)
		b.StartTimer()
	}
}
