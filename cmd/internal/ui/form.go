package ui

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/huh"
	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"
)

// form is a huh field rendered in the footer. The caller passes it the keys, because
// huh's event loop reads the terminal directly and, on a dumb terminal, selects the
// first option at EOF. Its methods require t.mu.
type form struct {
	t          *Terminal
	huh        *huh.Form
	help       string
	layoutSize tea.WindowSizeMsg
}

func (t *Terminal) newForm(field huh.Field, help string) *form {
	f := &form{t: t, help: help, huh: huh.NewForm(huh.NewGroup(field)).WithTheme(t.newTheme()).WithShowHelp(false)}
	f.huh.Init()
	return f
}

func (f *form) renderForm(width, height int) string {
	if size := (tea.WindowSizeMsg{Width: width - 1, Height: max(height-3, 2)}); size != f.layoutSize {
		f.layoutSize = size
		f.huh.WithWidth(size.Width)
		f.huh.Update(size)
	}
	var rows strings.Builder
	for row := range strings.Lines(strings.TrimRight(f.huh.View(), " \n")) {
		rows.WriteString(strings.TrimRight(row, " \n") + "\n")
	}
	return markStyles(rows.String()) + f.t.StyleDim(TruncateLine("  "+f.help, width-1))
}

// handleInputKey passes key to a text field and reports whether it submits the text.
func (f *form) handleInputKey(key tea.KeyMsg) (done bool) {
	if key.Type != tea.KeyEnter {
		f.huh.Update(key)
	}
	return key.Type == tea.KeyEnter
}

const menuHelp = "↑/↓ or a number · enter confirms · esc cancels"

// menu is a form that selects an option by arrow keys, number or prefix.
type menu struct {
	*form
	options       []string
	selectedIndex int
	typedText     string
}

func (t *Terminal) newMenu(options []string) *menu {
	m := &menu{}
	var items []huh.Option[int]
	for i, option := range options {
		m.options = append(m.options, resolveStyles(toSingleLine(option), false))
		items = append(items, huh.NewOption(m.formatLabel(i), i))
	}
	m.form = t.newForm(huh.NewSelect[int]().Options(items...).Value(&m.selectedIndex), menuHelp)
	return m
}

func (m *menu) formatLabel(i int) string { return fmt.Sprintf("%d. %s", i+1, m.options[i]) }

// handleMenuKey applies key and reports whether it confirms the selection. Enter
// after text that matches no option confirms nothing: that text was not meant for the menu.
func (m *menu) handleMenuKey(key tea.KeyMsg) (done bool) {
	switch name := key.String(); {
	case name == "enter":
		done, m.typedText = m.typedText == "" || m.findTypedOption() >= 0, ""
	case name == "backspace":
		m.typedText = ""
	case key.Type != tea.KeyRunes && key.Type != tea.KeySpace, m.typedText == "" && (name == "j" || name == "k"):
		m.typedText = ""
		m.huh.Update(key)
	default:
		if _, err := strconv.Atoi(m.typedText + name); err == nil && len(m.options) < 10 {
			m.typedText = "" // // a second digit replaces the first
		}
		m.typedText += name // // pasted text is bracketed, so it matches no option
		for range m.options {
			if matchIndex := m.findTypedOption(); matchIndex > m.selectedIndex {
				m.huh.Update(tea.KeyMsg{Type: tea.KeyDown})
			} else if matchIndex >= 0 && matchIndex < m.selectedIndex {
				m.huh.Update(tea.KeyMsg{Type: tea.KeyUp})
			}
		}
	}
	if m.help = menuHelp; m.typedText != "" && m.findTypedOption() < 0 {
		m.help = "no such option: " + m.typedText
	}
	return done
}

// findTypedOption returns the index of the option that m.typedText matches, or -1.
func (m *menu) findTypedOption() int {
	if n, err := strconv.Atoi(m.typedText); err == nil && 1 <= n && n <= len(m.options) {
		return n - 1
	}
	return slices.IndexFunc(m.options, func(option string) bool {
		return strings.HasPrefix(strings.ToLower(option), strings.ToLower(m.typedText))
	})
}

func (t *Terminal) newTheme() *huh.Theme {
	lipgloss.SetColorProfile(termenv.ANSI) // // huh uses the default renderer
	theme := huh.ThemeBase()
	plain := lipgloss.NewStyle()
	accent := plain
	if t.hasColor {
		accent = plain.Foreground(magenta)
	}
	theme.Focused.Base = plain.PaddingLeft(2)
	theme.Focused.SelectSelector = accent.SetString("> ")
	theme.Focused.SelectedOption = accent
	theme.Focused.TextInput = huh.TextInputStyles{Prompt: accent, Cursor: plain, CursorText: plain, Text: plain, Placeholder: plain}
	return theme
}
