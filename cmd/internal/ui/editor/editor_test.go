package editor

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/rivo/uniseg"
)

func pressKeys(e *Editor, keys ...tea.KeyType) {
	for _, key := range keys {
		e.HandleKey(tea.KeyMsg{Type: key})
	}
}

func typeText(e *Editor, text string) {
	e.HandleKey(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(text)})
}

func returnUnchanged(s string) string { return s }

func TestKeyBindingsEditBuffer(t *testing.T) {
	for name, c := range map[string]struct {
		text     string
		keys     []tea.KeyType
		expected string // | is the cursor
	}{
		"a paste keeps its tabs":       {"a\r\n\tb\rc", nil, "a\n\tb\nc|"},
		"backspace deletes a grapheme": {"a👩‍👩‍👧e\u0301", []tea.KeyType{tea.KeyBackspace, tea.KeyBackspace}, "a|"},
		"backspace joins lines":        {"a\n", []tea.KeyType{tea.KeyBackspace}, "a|"},
		"kill and yank a word":         {"one two", []tea.KeyType{tea.KeyCtrlW, tea.KeyCtrlA, tea.KeyCtrlY}, "two|one "},
		"kill to the line's end":       {"a b\nc", []tea.KeyType{tea.KeyUp, tea.KeyCtrlK}, "a|\nc"},
		"up keeps the column":          {"日本語\nabcd", []tea.KeyType{tea.KeyUp}, "日本|語\nabcd"},
		"left by words":                {"a/bé c", []tea.KeyType{tea.KeyCtrlLeft, tea.KeyCtrlLeft}, "a/|bé c"},
	} {
		var e Editor
		typeText(&e, c.text)
		pressKeys(&e, c.keys...)
		if actual := e.before + "|" + e.after; actual != c.expected {
			t.Errorf("%s: actual %q, expected %q", name, actual, c.expected)
		}
	}
}

func TestHistoryNavigationPreservesDraft(t *testing.T) {
	var e Editor
	typeText(&e, "second")
	e.SubmitText()
	e.LoadHistory([]string{"first"})
	typeText(&e, "draft")
	if pressKeys(&e, tea.KeyUp, tea.KeyUp, tea.KeyUp); e.GetText() != "first" {
		t.Errorf("text = %q, expected the oldest history entry", e.GetText())
	}
	if pressKeys(&e, tea.KeyDown, tea.KeyDown, tea.KeyDown); e.GetText() != "draft" {
		t.Errorf("text = %q, expected the draft", e.GetText())
	}
}

func TestRandomKeysRenderBoundedRowsWithCursor(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	keys := []tea.KeyType{tea.KeyLeft, tea.KeyRight, tea.KeyUp, tea.KeyDown, tea.KeyBackspace, tea.KeyDelete, tea.KeyCtrlW,
		tea.KeyCtrlU, tea.KeyCtrlK, tea.KeyCtrlY, tea.KeyCtrlA, tea.KeyCtrlE, tea.KeyCtrlJ, tea.KeyCtrlLeft, tea.KeyCtrlRight}
	texts := []string{"word ", "日本語", "\t", "é", "🙂"}
	var e Editor
	e.LoadHistory([]string{"an old\nentry"})
	for range 1000 {
		if random.IntN(2) == 0 {
			typeText(&e, texts[random.IntN(len(texts))])
		} else {
			pressKeys(&e, keys[random.IntN(len(keys))])
		}
		rows := e.RenderRows(9, 4, returnUnchanged, func(cell string) string { return "\u200b" + cell })
		tooWide := slices.ContainsFunc(rows, func(row string) bool { return uniseg.StringWidth(row) > 9 })
		if !utf8.ValidString(e.before) || len(rows) > 4 || tooWide || strings.Count(strings.Join(rows, ""), "\u200b") != 1 {
			t.Fatalf("buffer %q|%q rendered invalid rows %q", e.before, e.after, rows)
		}
	}
}
