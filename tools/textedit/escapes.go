package textedit

import (
	"strings"

	"miniclaude/lazyregexp"
)

// escapePattern matches control sequences, operating system commands and two-part escapes.
var escapePattern = lazyregexp.Compile(`\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(?:\a|\x1b\\)|[ -/]*[0-~])?`)

// StripEscapes removes terminal escape sequences, such as colours, from a program's output.
func StripEscapes(text string) string {
	if !strings.Contains(text, "\x1b") {
		return text
	}
	return escapePattern().ReplaceAllString(text, "")
}
