package llm

import (
	"strings"
	"unicode"
)

// maxScannedBytes is the length of the suffix in which repetition is detected.
const maxScannedBytes = 64 << 10

// repetitionBuffer accumulates text and records its length at the last repetition check.
type repetitionBuffer struct {
	strings.Builder
	checkedLength int
}

// detectRepetition reports whether the text ends in a loop. The interval between
// checks grows with the text, so the total cost is linear in its length.
func (b *repetitionBuffer) detectRepetition() bool {
	if b.Len()-b.checkedLength < max(64, min(b.Len(), maxScannedBytes)/16) {
		return false
	}
	b.checkedLength = b.Len()
	text := b.String()
	// File content, in a call or an open code block, can be repetitive data, so it must repeat for longer than prose.
	isFileContent := strings.Count(text, "```")%2 == 1 || strings.Contains(text, `"content":`) || strings.Contains(text, `"new_text":`) ||
		strings.Contains(text, `"command":`) || strings.Contains(text, "<parameter")
	minWordBytes, minDataBytes, minNumberedBytes := 1000, 4<<10, 3000
	if isFileContent {
		minWordBytes, minDataBytes, minNumberedBytes = 4<<10, 16<<10, 12<<10
	}
	suffix := text[max(len(text)-maxScannedBytes, 0):]
	if unit, length := findRepeatingSuffix(suffix); length >= minDataBytes || length >= minWordBytes && hasMostlyLetters(unit) {
		return true
	}
	unit, length := findRepeatingSuffix(maskNumbers(suffix))
	return length >= minNumberedBytes && hasMostlyLetters(unit)
}

// findRepeatingSuffix returns the length of the longest suffix of text that repeats one unit
// at least 5 times, or 3 times for a unit of 1,000 bytes or more. It runs in linear time.
func findRepeatingSuffix(text string) (unit string, length int) {
	// borders is the Knuth-Morris-Pratt failure function of the reversed text.
	borders, last := make([]int32, len(text)), len(text)-1
	for i := 1; i < len(text); i++ {
		border := int(borders[i-1])
		for border > 0 && text[last-i] != text[last-border] {
			border = int(borders[border-1])
		}
		if text[last-i] == text[last-border] {
			border++
		}
		borders[i] = int32(border)
		if period := i + 1 - border; i+1 >= 5*period || period >= 1000 && i+1 >= 3*period {
			unit, length = text[len(text)-period:], i+1
		}
	}
	return unit, length
}

// maskNumbers replaces each run of digits with one "0", so that items that differ only in a counter are equal.
func maskNumbers(text string) string {
	masked := make([]byte, 0, len(text))
	for i := range len(text) {
		switch {
		case text[i] < '0' || text[i] > '9':
			masked = append(masked, text[i])
		case len(masked) == 0 || masked[len(masked)-1] != '0':
			masked = append(masked, '0')
		}
	}
	return string(masked)
}

// hasMostlyLetters distinguishes words from numeric data and padding.
func hasMostlyLetters(text string) bool {
	letterBytes := 0
	for _, character := range text {
		if unicode.IsLetter(character) {
			letterBytes += len(string(character))
		}
	}
	return 2*letterBytes >= len(text)
}
