package ui

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"unicode"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"miniclaude/cmd/internal/app"
	"miniclaude/gitops/event"
	"miniclaude/tools"
)

// newColorTerminal returns a Terminal with colour but no footer, and its output.
func newColorTerminal() (*Terminal, *strings.Builder) {
	screen := &strings.Builder{}
	t := New(screen, screen)
	t.out.isTTY, t.err.isTTY, t.hasColor, t.isDumb = true, true, true, true
	return t, screen
}

const controlSequences = "a\x1b]52;c;AAAA\x07b\x1b[8mc\x1b[31m\rd\u009b2Je\u202ef\x9bg\x7f"

func TestSanitizeTextEscapesControlCharacters(t *testing.T) {
	if actual, expected := SanitizeText(controlSequences+"\t日本\r\n"), `a^[]52;c;AAAA^Gb^[[8mc^[[31m^Md\u009b2Je\u202ef`+"\ufffdg^?\t日本\n"; actual != expected {
		t.Errorf("actual %q, expected %q", actual, expected)
	}
}

func TestOnlyMarkedStylesArePreserved(t *testing.T) {
	term, screen := newColorTerminal()
	term.PrintResult(term.StyleError("red") + "\x1b[31m")
	if actual, expected := screen.String(), "\x1b[31mred\x1b[0m^[[31m\n"; actual != expected {
		t.Errorf("actual %q, expected %q", actual, expected)
	}
}

func TestStylesAreStrippedPerStream(t *testing.T) {
	var pipe, screen strings.Builder
	term := New(&pipe, &screen)
	term.err.isTTY, term.hasColor, term.isDumb = true, true, true
	term.PrintResult(term.StyleBold("a"))
	term.PrintNotice(term.StyleBold("b"))
	if pipe.String() != "a\n" || screen.String() != "\x1b[1mb\x1b[0m\n" {
		t.Errorf("stdout = %q, stderr = %q; expected styles on stderr only", pipe.String(), screen.String())
	}
}

func TestEventOutputHasNoControlCharacters(t *testing.T) {
	kinds := []event.Kind{event.KindTextDelta, event.KindResponse, event.KindToolCall, event.KindToolResult, event.KindStep,
		event.KindCheck, event.KindLoop, event.KindRepair, event.KindNotice, event.KindTurnEnd}
	for _, asJSON := range []bool{false, true} {
		var out strings.Builder
		term := New(&out, &out)
		view := term.NewView(asJSON, "sub/")
		term.PrintHeader(app.Header{Model: controlSequences, Branch: controlSequences, Memory: controlSequences, Warnings: []string{controlSequences}})
		term.PrintResult(term.FormatTable([]string{controlSequences}, [][]string{{controlSequences}}))
		term.PrintError(errors.New(controlSequences))
		for _, kind := range kinds {
			view.RenderEvent(event.Event{Kind: kind, Text: controlSequences, Diff: controlSequences, Paths: []string{controlSequences}, Failed: true,
				ToolCalls: []event.ToolCall{{Name: controlSequences, Arguments: json.RawMessage("{}")}}})
		}
		if strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && unicode.IsControl(r) || isBidiControl(r) }) {
			t.Errorf("asJSON = %v: output contains a control character: %q", asJSON, out.String())
		}
	}
}

func TestJSONEventsRoundTrip(t *testing.T) {
	var out strings.Builder
	original := event.Event{Kind: event.KindTextDelta, Text: strings.ToValidUTF8(controlSequences, "") + "\r\n"}
	New(&out, nil).NewView(true, "").RenderEvent(original)
	var decoded event.Event
	if err := json.Unmarshal([]byte(out.String()), &decoded); err != nil || !reflect.DeepEqual(decoded, original) {
		t.Errorf("output %q does not decode to the event: %v", out.String(), err)
	}
}

func TestViewRendersTurnWithoutTerminal(t *testing.T) {
	var out, progress strings.Builder
	view := New(&out, &progress).NewView(false, "sub/")
	edit := []event.ToolCall{{Name: "edit_file"}}
	for _, e := range []event.Event{
		{Kind: event.KindRequestSent},
		{Kind: event.KindResponse},
		{Kind: event.KindToolCall, ToolCalls: edit, Text: "a.go"},
		{Kind: event.KindStep, Commit: "0123456789", Paths: []string{"a.go"}, Diff: "--- a/a.go\n+++ b/a.go\n@@ -1 +1 @@\n-x\r\n+y\r\n"},
		{Kind: event.KindToolResult, ToolCalls: edit, Text: "edited"},
		{Kind: event.KindRequestSent},
		{Kind: event.KindReasoningDelta, Text: "private thoughts"},
		{Kind: event.KindTextDelta, Text: "\n**Do"},
		{Kind: event.KindTextDelta, Text: "ne**"},
		{Kind: event.KindResponse, Text: "**Done**"},
		{Kind: event.KindTurnEnd, Paths: []string{"a.go"}, DurationMillis: 1500},
	} {
		view.RenderEvent(e)
	}
	if out.String() != "**Done**\n" {
		t.Errorf("stdout is %q", out.String())
	}
	for _, expected := range []string{"● edit_file ../a.go\n  @@ -1 +1 @@\n  -x\n  +y\n  ✓ committed 0123456 ../a.go\n▸ thought for",
		"1 file changed: ../a.go (1.5s)", "git mc undo --turn"} {
		if !strings.Contains(progress.String(), expected) {
			t.Errorf("%q is missing from:\n%s", expected, progress.String())
		}
	}
}

const sampleMarkdown = "## Plan\r\nUse **bold `code`** and *this*, not 2 * 3 * 4, a**b or snake_case_names.\n" +
	"- 日本語 and a line that is long enough to need a second row on an eighty column screen\n" +
	"```go\n\tif x := \"**not bold**\"; x != `y` { // a comment that is long enough to pass the eightieth column\n```\nSee [docs](https://example.com)."

func renderChunks(chunks ...string) string {
	term, screen := newColorTerminal()
	m := markdownRenderer{t: term}
	for _, chunk := range chunks {
		m.writeChunk(chunk)
	}
	m.flushPending()
	return screen.String()
}

func TestMarkdownWrapsAndHighlights(t *testing.T) {
	actual := renderChunks(sampleMarkdown)
	expected := "## Plan\nUse bold code and this, not 2 * 3 * 4, a**b or snake_case_names.\n" +
		"• 日本語 and a line that is long enough to need a second row on an eighty column\n  screen\n" +
		"```go\n\tif x := \"**not bold**\"; x != `y` { // a comment that is long enough to pass the eightieth column\n```\nSee docs (https://example.com).\n"
	if ansi.Strip(actual) != expected {
		t.Errorf("actual:\n%s\nexpected:\n%s", ansi.Strip(actual), expected)
	}
	for _, styled := range []string{"\x1b[35mif\x1b[0m", "\x1b[32m\"**not bold**\"", "\x1b[2m// a comment", "\x1b[1mPlan"} {
		if !strings.Contains(actual, styled) {
			t.Errorf("%q is missing from %q", styled, actual)
		}
	}
}

func TestMarkdownIsIndependentOfChunkBoundaries(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 50 {
		var chunks []string
		for rest := []rune(sampleMarkdown); len(rest) > 0; {
			n := min(len(rest), 1+random.IntN(8))
			chunks, rest = append(chunks, string(rest[:n])), rest[n:]
		}
		if renderChunks(chunks...) != renderChunks(sampleMarkdown) {
			t.Fatalf("output differs from unchunked output for chunks %q", chunks)
		}
	}
}

func FuzzMarkdown(f *testing.F) {
	f.Add(sampleMarkdown)
	f.Add(controlSequences)
	f.Add("```python\n\"\"\"doc\n\"\"\" # x\n```\n~~~diff\n+a\n~~~")
	f.Fuzz(func(t *testing.T, text string) {
		actual := renderChunks(text)
		for _, styleCode := range []string{"0", "1", "2", "3", "31", "32", "35", "36"} {
			actual = strings.ReplaceAll(actual, "\x1b["+styleCode+"m", "")
		}
		if SanitizeText(actual) != actual || strings.Contains(actual, "\x1b") {
			t.Errorf("input %q rendered unsanitized output %q", text, actual)
		}
	})
}

func TestStyleDiffDistinguishesHeadersFromChangedLines(t *testing.T) {
	term, _ := newColorTerminal()
	actual := resolveStyles(term.StyleDiff("--- a\n@@ @@\n--- x\n+y"), true)
	if expected := "\x1b[1m--- a\x1b[0m\n\x1b[36m@@ @@\x1b[0m\n\x1b[31m--- x\x1b[0m\n\x1b[32m+y\x1b[0m"; actual != expected {
		t.Errorf("actual %q, expected %q", actual, expected)
	}
}

func TestTableAlignsWideAndStyledCells(t *testing.T) {
	term, _ := newColorTerminal()
	actual := resolveStyles(term.FormatTable([]string{"A", "B"}, [][]string{{"日本", "1"}, {term.StyleSuccess("x"), "a\nb"}}), false)
	if expected := "A     B\n日本  1\nx     a b"; actual != expected {
		t.Errorf("actual %q, expected %q", actual, expected)
	}
}

func TestFormatBarClampsFraction(t *testing.T) {
	for fraction, expected := range map[float64]string{-1: "░░░░", 0.01: "█░░░", 0.5: "██░░", 7: "████", math.NaN(): "░░░░"} {
		if actual := FormatBar(fraction, 4); actual != expected {
			t.Errorf("fraction %v: actual %s, expected %s", fraction, actual, expected)
		}
	}
}

func TestApprovalIsDeniedWithoutTerminal(t *testing.T) {
	term := New(nil, nil)
	if _, err := term.PromptSelect("?", "", []string{"yes"}); !errors.Is(err, ErrNoTerminal) || term.PromptApproval(tools.ApprovalRequest{}).IsApproved {
		t.Errorf("err = %v; expected ErrNoTerminal and a denied approval", err)
	}
}

func TestMenuConfirmsOnlyMatchingInput(t *testing.T) {
	const noSelection = -1
	for typed, expected := range map[string]int{"": 0, "2": 1, "23": 2, "y": 0, "n": 2, "No": 2, "j": 1, "9": noSelection,
		"nope": noSelection, "use version 1": noSelection, "/quit": noSelection} {
		m := New(nil, nil).newMenu([]string{"Yes, once", "Yes, always", "No"})
		m.renderForm(80, 24)
		for _, r := range typed {
			m.handleMenuKey(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}})
		}
		actual := noSelection
		if m.handleMenuKey(tea.KeyMsg{Type: tea.KeyEnter}) {
			actual = m.selectedIndex
		}
		if actual != expected {
			t.Errorf("input %q selected index %d, expected %d", typed, actual, expected)
		}
	}
}
