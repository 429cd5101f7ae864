package secrets

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode"

	"miniclaude/lazyregexp"
)

const (
	windowBytes       = 16       // a line that shares this many consecutive bytes with a source is masked
	minLineBytes      = 6        // so is a line of at least this length that a source contains
	smallSourceBytes  = 64 << 10 // a larger source is sampled at every eighth offset, and searched for whole lines only
	windowFilterShift = 44       // leaves a 20-bit hash
)

var getCredentialValuePattern = lazyregexp.Compile(`(?i)(?:pass|pwd|secret|token|key|auth)\w*["']?[ \t]*[:=][ \t]*["']?([^\s"',]{6,})`)

// OverlapMask masks the lines of a text that quote private sources, such as ignored files.
type OverlapMask struct {
	lines    []string
	isMasked []bool

	linesByWindow  map[[windowBytes]byte][]int
	windowFilter   []uint64         // a bit for the hash of each key of linesByWindow
	linesByContent map[string][]int // by the line, and by what follows a prefix such as grep's "file:12:"
}

// NewOverlapMask indexes text.
func NewOverlapMask(text string) *OverlapMask {
	m := &OverlapMask{lines: strings.Split(text, "\n"), linesByWindow: map[[windowBytes]byte][]int{},
		windowFilter: make([]uint64, 1<<(64-windowFilterShift)/64), linesByContent: map[string][]int{}}
	m.isMasked = make([]bool, len(m.lines))
	for index, line := range m.lines {
		line = strings.TrimSpace(line)
		for data := []byte(line); len(data) >= windowBytes; data = data[1:] {
			if window := [windowBytes]byte(data); isDistinctive(data[:windowBytes]) {
				hash := hashWindow(data)
				m.linesByWindow[window] = append(m.linesByWindow[window], index)
				m.windowFilter[hash/64] |= 1 << (hash % 64)
			}
		}
		for range 3 {
			if len(line) >= minLineBytes && isDistinctive([]byte(line)) {
				m.linesByContent[line] = append(m.linesByContent[line], index)
			}
			line = strings.TrimSpace(line[strings.IndexAny(line, ":\t")+1:])
		}
	}
	return m
}

// isDistinctive reports whether text has four or more letters or digits, unlike indentation or a ruler.
func isDistinctive(text []byte) bool {
	count := 0
	for _, c := range text {
		if c >= 0x80 || unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c)) {
			count++
		}
	}
	return count >= 4
}

func hashWindow(data []byte) uint64 {
	return (binary.LittleEndian.Uint64(data)*0x9e3779b97f4a7c15 ^ binary.LittleEndian.Uint64(data[8:])*0xc2b2ae3d27d4eb4f) >> windowFilterShift
}

// AddSource masks the lines that quote source.
func (m *OverlapMask) AddSource(source []byte) {
	if len(m.linesByContent) == 0 {
		return
	}
	stride := 8
	if len(source) <= smallSourceBytes {
		stride = 1
		m.maskShortValues(source)
	}
	for offset := 0; offset+windowBytes <= len(source); offset += stride {
		if hash := hashWindow(source[offset:]); m.windowFilter[hash/64]&(1<<(hash%64)) != 0 {
			window := [windowBytes]byte(source[offset:])
			m.maskLines(m.linesByWindow[window])
			delete(m.linesByWindow, window)
		}
	}
	for line := range bytes.Lines(source) {
		if len(line) < 2*windowBytes {
			m.maskLines(m.linesByContent[string(bytes.TrimSpace(line))])
		}
	}
}

// maskShortValues masks the short lines that occur in source, and the lines that contain a value that source assigns to a password or key.
func (m *OverlapMask) maskShortValues(source []byte) {
	for content, indexes := range m.linesByContent {
		if len(content) < windowBytes && bytes.Contains(source, []byte(content)) {
			m.maskLines(indexes)
		}
	}
	const maxSettingsBytes = 8 << 10 // the pattern is slow, and settings files are small
	if len(source) > maxSettingsBytes {
		return
	}
	for _, match := range getCredentialValuePattern().FindAllSubmatch(source, -1) {
		for index, line := range m.lines {
			m.isMasked[index] = m.isMasked[index] || strings.Contains(line, string(match[1]))
		}
	}
}

func (m *OverlapMask) maskLines(indexes []int) {
	for _, index := range indexes {
		m.isMasked[index] = true
	}
}

// SplitText returns the text with each run of masked lines replaced by a placeholder, and the lines that were replaced.
func (m *OverlapMask) SplitText() (public, private string) {
	var publicLines, privateLines []string
	for index, line := range m.lines {
		if !m.isMasked[index] {
			publicLines = append(publicLines, line)
			continue
		}
		if privateLines = append(privateLines, line); index == 0 || !m.isMasked[index-1] {
			publicLines = append(publicLines, maskPlaceholder)
		}
	}
	return strings.Join(publicLines, "\n"), strings.Join(privateLines, "\n")
}
