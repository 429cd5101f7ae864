package textedit

import "strings"

// MaxLineBytes is the length limit of a line that is quoted in a tool result.
const MaxLineBytes = 200

// TruncateMiddle shortens text to about limit bytes. It keeps the first third and,
// since failures are printed last, the last two thirds.
func TruncateMiddle(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	const marker = "\n[... middle left out ...]\n"
	keptBytes := max(limit-len(marker), 0)
	head, tail := text[:keptBytes/3], text[len(text)-(keptBytes-keptBytes/3):]
	if end := strings.LastIndexByte(head, '\n'); end > len(head)/2 {
		head = head[:end]
	}
	if start := strings.IndexByte(tail, '\n'); start >= 0 && start < len(tail)/2 {
		tail = tail[start+1:]
	}
	return strings.ToValidUTF8(head, "") + marker + strings.ToValidUTF8(tail, "")
}

// TruncateLine shortens line to its first limit bytes and appends "...".
func TruncateLine(line string, limit int) string {
	if len(line) <= limit {
		return line
	}
	return strings.ToValidUTF8(line[:limit], "") + "..."
}
