package ui

import (
	"os"

	"github.com/atotto/clipboard"
	"github.com/charmbracelet/x/ansi"
)

// CopyToClipboard copies sanitized text with a clipboard program. Over SSH, or if there is no such program,
// it sends OSC 52 and returns false, because the terminal does not report whether it supports that.
func (t *Terminal) CopyToClipboard(text string) (isConfirmed bool) {
	text = SanitizeText(text)
	if os.Getenv("SSH_TTY") == "" && clipboard.WriteAll(text) == nil {
		return true
	}
	t.writeControlSequence(ansi.SetSystemClipboard(text))
	return false
}
