package gitops

import (
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// detectUnmarkedEncoding returns the encoding of data that has no byte order mark: UTF-16 if
// most code units are ASCII characters in one byte order and none is a NUL, and otherwise UTF-8.
func detectUnmarkedEncoding(data []byte) encoding.Encoding {
	const minBytes = 16
	sample := data[:min(len(data), 8000)]
	if len(data) < minBytes || len(data)%2 != 0 || !IsBinary(sample) {
		return unicode.UTF8
	}
	var asciiCounts [2]int // by the offset of the character in its code unit
	for unit := range slices.Chunk(sample, 2) {
		if unit[0] == 0 && unit[1] == 0 {
			return unicode.UTF8
		}
		for offset, c := range unit {
			if unit[1-offset] == 0 && c >= '\t' && c < utf8.RuneSelf {
				asciiCounts[offset]++
			}
		}
	}
	switch minCount := len(sample) / 2 * 3 / 4; {
	case asciiCounts[0] >= minCount:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case asciiCounts[1] >= minCount:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return unicode.UTF8
}

// DecodeText decodes UTF-8 or UTF-16 data to UTF-8 with LF line endings and no byte order mark.
func DecodeText(data []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(detectUnmarkedEncoding(data).NewDecoder()), data) // invalid bytes are replaced, so it cannot fail
	return strings.ReplaceAll(string(decoded), "\r\n", "\n")
}

// IsBinary applies git's heuristic: a NUL in the first 8000 bytes of content.
func IsBinary[T string | []byte](content T) bool {
	return strings.Contains(string(content[:min(len(content), 8000)]), "\x00")
}
