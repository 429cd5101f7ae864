package ui

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"unicode"
)

// styleMarker replaces CSI in this package's style sequences until they are written.
// Its random number lets styled and untrusted text share a string: it never
// reaches the output, so untrusted text cannot forge it.
var styleMarker = "\x1b[" + strconv.FormatUint(rand.Uint64(), 10) + ";"

// SanitizeText escapes control characters other than newline and tab, and
// bidirectional controls, so that text cannot control or spoof the terminal. It
// escapes them rather than dropping them, so the user sees exactly what is being
// approved. Styles applied by a Terminal are preserved.
func SanitizeText(text string) string {
	var sanitized strings.Builder
	sanitized.Grow(len(text))
	for i, r := range text {
		switch {
		case r == '\n' || r == '\t' || r == '\x1b' && strings.HasPrefix(text[i:], styleMarker):
			sanitized.WriteRune(r)
		case r == '\r' && strings.HasPrefix(text[i:], "\r\n"):
		case r < ' ' || r == '\x7f':
			sanitized.WriteString("^" + string(r^0x40))
		case unicode.IsControl(r) || isBidiControl(r):
			fmt.Fprintf(&sanitized, `\u%04x`, r)
		default:
			sanitized.WriteRune(r)
		}
	}
	return sanitized.String()
}

// isBidiControl reports whether r is a bidirectional embedding, override or isolate.
func isBidiControl(r rune) bool {
	return '\u202a' <= r && r <= '\u202e' || '\u2066' <= r && r <= '\u2069'
}

// resolveStyles converts marked styles to ANSI sequences if keep is true, or strips them.
func resolveStyles(text string, keep bool) string {
	if keep {
		return strings.ReplaceAll(text, styleMarker, "\x1b[")
	}
	segments := strings.Split(text, styleMarker)
	for i := 1; i < len(segments); i++ {
		_, segments[i], _ = strings.Cut(segments[i], "m")
	}
	return strings.Join(segments, "")
}
