package ui

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize/english"

	"miniclaude/gitops"
	"miniclaude/gitops/event"
)

const (
	maxDiffLines   = 60 // // per step; `git mc diff` prints the full diff
	maxOutputLines = 6  // // per command output or error
	maxCheckLines  = 60 // of a check that runs outside a turn
	maxListedPaths = 8
	maxLineColumns = 400 // columns
)

// bellDelay is the duration of a turn after which a prompt or its end rings the bell.
const bellDelay = 10 * time.Second

// View renders the events of turns as they arrive. It is not safe for concurrent use.
type View struct {
	t      *Terminal
	isJSON bool
	prefix string

	progress       *Progress
	markdown       markdownRenderer
	hasStreamed    bool // // part of the current reply has been rendered
	isMidLine      bool // // plain text was written without a trailing newline
	reasoningStart time.Time
	turnStart      time.Time // zero between turns
	stepCount      int
}

// NewView returns a View that renders text or, if isJSON is true, one JSON event per
// line. prefix is the working directory relative to the work tree root.
func (t *Terminal) NewView(isJSON bool, prefix string) *View {
	return &View{t: t, isJSON: isJSON, prefix: prefix, markdown: markdownRenderer{t: t}}
}

// RenderEvent renders e. The last event of a turn must be KindEnd, which stops the
// spinner. The caller reports the error of a failed turn.
func (v *View) RenderEvent(e event.Event) {
	if v.isJSON {
		if line, err := json.Marshal(e); err == nil {
			v.t.PrintResult(strings.ReplaceAll(string(line), "\x7f", `\u007f`))
		}
		return
	}
	if e.Kind == event.KindOutputDelta {
		v.progress.appendOutput(e.Text)
		return
	}
	v.t.updateUsage(e)
	if e.Kind == event.KindReasoningDelta {
		if v.reasoningStart.IsZero() && !v.hasStreamed {
			v.reasoningStart = time.Now()
			v.startProgress("thinking")
		}
		return
	}
	if e.Kind == event.KindRequestSent && v.progress.updateCounters(e.Text) {
		return
	}
	v.progress.Stop()
	v.progress = nil
	if !v.reasoningStart.IsZero() {
		v.t.PrintNotice(v.t.StyleDim("▸ thought for " + formatDuration(time.Since(v.reasoningStart))))
		v.reasoningStart = time.Time{}
	}
	if e.Kind == event.KindTextDelta || e.Kind == event.KindResponse && !v.hasStreamed {
		v.renderTextChunk(e.Text)
	}
	if e.Kind != event.KindTextDelta {
		v.flushText()
		v.renderNonTextEvent(e)
	}
}

func (v *View) renderNonTextEvent(e event.Event) {
	t := v.t
	switch e.Kind {
	case event.KindPrompt:
		v.stepCount, v.turnStart = 0, time.Now()
	case event.KindRequestSent:
		v.hasStreamed = false
		v.startProgress(cmp.Or(e.Text, "waiting for the model"))
	case event.KindResponse:
		v.hasStreamed = false
	case event.KindToolCall:
		name, target := getCallName(e), e.Text
		if strings.HasSuffix(name, "_file") {
			target = v.formatPath(target)
		}
		t.PrintNotice(v.truncateToWidth(t.StyleAccent("● ") + t.StyleBold(name) + " " + target))
		v.startProgress("running " + name)
	case event.KindToolResult:
		if e.Failed || getCallName(e) == "run_command" && !e.Private || getCallName(e) == "browser_open" {
			v.renderOutput(e.Text, e.Failed, maxOutputLines)
		}
	case event.KindStep:
		v.renderStep(e)
	case event.KindCheck:
		result := t.StyleSuccess("✓ ") + "check passed"
		if e.Failed {
			result = t.StyleError("✗ ") + "check failed"
		}
		t.PrintNotice(result + t.StyleDim(" in "+formatDuration(time.Duration(e.DurationMillis)*time.Millisecond)))
		if v.turnStart.IsZero() {
			v.renderOutput(e.Text, false, maxCheckLines)
		} else {
			v.renderOutput(e.Text, false, maxOutputLines)
		}
	case event.KindLoop:
		t.err.writeWrapped(t.StyleWarning("! ")+"loop: "+e.Text, "  ")
	case event.KindRepair:
		t.PrintNotice(t.StyleDim(v.truncateToWidth("↻ " + e.Text)))
	case event.KindCompact:
		t.PrintNotice(t.StyleDim("· the conversation so far was summarised to fit the context"))
	case event.KindNotice, event.KindUndo, event.KindRedo, event.KindLand:
		t.err.writeWrapped(t.StyleDim("· ")+e.Text, "  ")
	case event.KindTurnEnd:
		v.hasStreamed = false
		v.renderSummary(e)
		v.ringBellIfTurnIsLong()
		v.turnStart = time.Time{}
	}
}

func (v *View) ringBellIfTurnIsLong() {
	if !v.turnStart.IsZero() && time.Since(v.turnStart) > bellDelay {
		v.t.writeControlSequence("\a")
	}
}

func getCallName(e event.Event) string {
	if len(e.ToolCalls) == 0 {
		return ""
	}
	return e.ToolCalls[0].Name
}

func (v *View) startProgress(label string) {
	v.progress.Stop()
	v.progress = v.t.StartProgress(label)
}

// renderTextChunk renders the next chunk of the response: as Markdown on a terminal
// with a footer, otherwise as plain text.
func (v *View) renderTextChunk(chunk string) {
	if !v.hasStreamed {
		chunk = strings.TrimLeft(chunk, "\r\n")
	}
	if chunk == "" {
		return
	}
	v.hasStreamed = true
	v.t.mu.Lock()
	isLive := v.t.isFooterEnabled() && v.t.out.isTTY
	v.t.mu.Unlock()
	if isLive {
		v.markdown.writeChunk(chunk)
		return
	}
	v.isMidLine = !strings.HasSuffix(chunk, "\n")
	_, _ = io.WriteString(v.t.out, SanitizeText(strings.TrimSuffix(chunk, "\r")))
}

func (v *View) flushText() {
	v.markdown.flushPending()
	if v.isMidLine {
		v.t.PrintResult("")
		v.isMidLine = false
	}
}

// renderOutput prints the first line and about the last maxLines lines of a tool's output.
func (v *View) renderOutput(text string, failed bool, maxLines int) {
	text = strings.TrimSpace(ansi.Strip(text))
	if text == "" {
		return
	}
	lines := strings.Split(text, "\n")
	if extra := len(lines) - maxLines; extra > 1 {
		lines = append([]string{lines[0], "… " + english.Plural(extra, "more line", "")}, lines[extra+1:]...)
	}
	for i, line := range lines {
		if line = strings.TrimRight(line, "\r"); failed && i == 0 {
			v.t.err.writeWrapped("  "+v.t.StyleError("✗ ")+TruncateLine(line, maxLineColumns), "    ")
		} else {
			v.t.PrintNotice(v.t.StyleDim(v.truncateToWidth("    " + line)))
		}
	}
}

func (v *View) renderStep(e event.Event) {
	v.stepCount++
	t := v.t
	var visibleLines []string
	omittedCount, inHunk := 0, false
	for line := range strings.Lines(e.Diff) {
		inHunk = strings.HasPrefix(line, "@@") || inHunk && !strings.HasPrefix(line, "diff ")
		word, _, _ := strings.Cut(line, " ")
		switch {
		case !inHunk && (word == "index" || word == "---" || word == "+++" || word == "diff" && len(e.Paths) == 1):
		case len(visibleLines) < maxDiffLines:
			visibleLines = append(visibleLines, ansi.Truncate(SanitizeText(strings.TrimRight(line, "\r\n")), maxLineColumns, "…"))
		default:
			omittedCount++
		}
	}
	if len(visibleLines) > 0 {
		t.PrintNotice(indentLines(t.StyleDiff(strings.Join(visibleLines, "\n")), "  "))
	}
	if omittedCount > 0 {
		t.PrintNotice(t.StyleDim("  … " + english.Plural(omittedCount, "more line", "") + " in " + t.FormatCommand("diff")))
	}
	t.err.writeWrapped("  "+t.StyleSuccess("✓ ")+t.StyleDim("committed "+e.Commit[:min(7, len(e.Commit))]+" ")+v.formatPathList(e.Paths), "    ")
}

func (v *View) renderSummary(e event.Event) {
	t := v.t
	changed := "no files changed"
	if len(e.Paths) > 0 {
		changed = t.StyleBold(english.Plural(len(e.Paths), "file", "")+" changed") + ": " + v.formatPathList(e.Paths)
	} else if t.IsInSession() || e.Mode == "guided" {
		return
	} else if len(e.UncoveredPaths) > 0 {
		changed = "changed without undo: " + v.formatPathList(e.UncoveredPaths)
	} else if len(e.UnscannedPaths) > 0 {
		changed = "no change seen; too large to check: " + v.formatPathList(e.UnscannedPaths)
	}
	switch {
	case e.Verification == event.Verified:
		changed += "; " + t.StyleSuccess(string(e.Verification))
	case e.Verification == event.VerificationFailed:
		changed += "; " + t.StyleError(string(e.Verification))
	case e.Verification == event.Unverified && len(e.Paths) > 0:
		changed += "; " + t.StyleWarning(string(e.Verification))
	}
	timing := formatDuration(time.Duration(e.DurationMillis) * time.Millisecond)
	if e.Usage.TokensPerSecond > 0 {
		timing += fmt.Sprintf(", %.0f tokens/s", e.Usage.TokensPerSecond)
	}
	t.err.writeWrapped("\n"+changed+t.StyleDim(" ("+timing+")"), "  ")
	if v.stepCount > 0 && len(e.Paths) > 0 {
		t.PrintNotice(t.joinFields(t.StyleDim("undo the step: ")+t.FormatCommand("undo"), t.StyleDim("the turn: ")+t.FormatCommand("undo --turn"),
			t.StyleDim("keep it: ")+t.FormatCommand("land")))
	}
}

func (v *View) formatPathList(paths []string) string {
	var names []string
	for _, path := range paths[:min(len(paths), maxListedPaths)] {
		names = append(names, toSingleLine(v.formatPath(path)))
	}
	if len(paths) > maxListedPaths {
		names = append(names, fmt.Sprintf("and %d more", len(paths)-maxListedPaths))
	}
	return strings.Join(names, ", ")
}

// formatPath converts path from relative to the work tree root to relative to the working directory.
func (v *View) formatPath(path string) string {
	if from, to, moved := strings.Cut(path, " -> "); moved {
		return v.formatPath(from) + " -> " + v.formatPath(to)
	}
	return gitops.FormatRelativePath(v.prefix, path)
}

// truncateToWidth converts text to one line of at most the terminal width, or maxLineColumns.
func (v *View) truncateToWidth(text string) string {
	if v.t.err.isTTY {
		return TruncateLine(text, v.t.GetWidth())
	}
	return TruncateLine(text, maxLineColumns)
}

func formatDuration(d time.Duration) string {
	if d < 10*time.Second {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}
