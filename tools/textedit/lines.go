package textedit

import "strings"

// CountLines returns the number of lines in text, including an unterminated last line.
func CountLines(text string) int {
	count := strings.Count(text, "\n")
	if text != "" && !strings.HasSuffix(text, "\n") {
		count++
	}
	return count
}

// GetLineNumber returns the 1-based number of the line that contains offset.
func GetLineNumber(text string, offset int) int {
	return strings.Count(text[:offset], "\n") + 1
}

// FindLineStart returns the start offset of the line that contains offset.
func FindLineStart(text string, offset int) int {
	return strings.LastIndexByte(text[:offset], '\n') + 1
}

// SkipLines returns the offset after count lines, or len(text) if it has fewer.
func SkipLines(text string, count int) int {
	offset := 0
	for line := range strings.Lines(text) {
		if count <= 0 {
			break
		}
		offset += len(line)
		count--
	}
	return offset
}

// ExtractLines returns count lines from the 1-based firstLine, without the trailing newline.
func ExtractLines(text string, firstLine, count int) string {
	rest := text[SkipLines(text, firstLine-1):]
	return strings.TrimSuffix(rest[:SkipLines(rest, count)], "\n")
}
