package editor

import (
	"strings"
	"unicode/utf8"

	tea "github.com/charmbracelet/bubbletea"
)

// Search is the state of an incremental search of the history.
type Search struct {
	Query     string
	HasFailed bool // no further entry contains Query

	matchIndex int    // in the history
	savedInput string // restored when the search is cancelled
}

// GetSearch returns the active search, or nil.
func (e *Editor) GetSearch() *Search { return e.search }

// HandleSearchKey starts a search on Ctrl-R, or applies key to the active one, and reports whether it
// consumed key. Any key that is not a search key ends the search and keeps the match as the input.
func (e *Editor) HandleSearchKey(key tea.KeyMsg) (isConsumed bool) {
	search := e.search
	switch {
	case search == nil && key.Type == tea.KeyCtrlR:
		e.search = &Search{matchIndex: len(e.history), savedInput: e.GetText()}
	case search == nil:
		return false
	case key.Type == tea.KeyCtrlR:
		e.findMatch(search.matchIndex - 1)
	case (key.Type == tea.KeyRunes || key.Type == tea.KeySpace) && !key.Alt:
		search.Query += string(key.Runes)
		e.findMatch(min(search.matchIndex, len(e.history)-1))
	case key.Type == tea.KeyBackspace || key.Type == tea.KeyCtrlH:
		_, size := utf8.DecodeLastRuneInString(search.Query)
		search.Query = search.Query[:len(search.Query)-size]
		e.findMatch(len(e.history) - 1)
	case key.Type == tea.KeyCtrlG || key.Type == tea.KeyCtrlC:
		e.SetText(search.savedInput)
		e.search = nil
	default:
		e.search = nil
		return key.Type == tea.KeyEsc
	}
	return true
}

// findMatch sets the input to the newest entry at or before startIndex that contains the query, ignoring case.
func (e *Editor) findMatch(startIndex int) {
	query := strings.ToLower(e.search.Query)
	for index := startIndex; index >= 0; index-- {
		if strings.Contains(strings.ToLower(e.history[index]), query) {
			e.search.matchIndex, e.search.HasFailed = index, false
			e.SetText(e.history[index])
			return
		}
	}
	e.search.HasFailed = true
}
