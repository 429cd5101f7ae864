package resolve

import (
	"bytes"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"miniclaude/gitops"
)

const byteOrderMark = "\uFEFF"

// decodeContent converts UTF-16 to UTF-8 and returns other text byte for byte, with the encoding
// that reverses the conversion. A byte order mark is kept. The encoding is nil if content is binary.
func decodeContent(content []byte) (string, encoding.Encoding) {
	if !gitops.IsBinary(content) {
		return string(content), encoding.Nop
	}
	// With working-tree-encoding, git may write UTF-16 without a byte order mark; a marker then shows the byte order.
	for _, format := range []struct {
		order        unicode.Endianness
		mark, marker string
	}{{unicode.LittleEndian, "\xff\xfe", "<\x00 \x00"}, {unicode.BigEndian, "\xfe\xff", "\x00<\x00 "}} {
		if !bytes.HasPrefix(content, []byte(format.mark)) && bytes.Index(content, []byte(format.marker))%2 != 0 {
			continue
		}
		utf16 := unicode.UTF16(format.order, unicode.IgnoreBOM)
		decoded, _ := utf16.NewDecoder().Bytes(content) // the round trip detects any failure
		if encoded, _ := utf16.NewEncoder().Bytes(decoded); bytes.Equal(encoded, content) && !gitops.IsBinary(decoded) {
			return string(decoded), utf16
		}
	}
	return "", nil
}

// normalizeLines returns lines without byte order marks, each terminated by LF.
func normalizeLines(lines []string) []string {
	normalized := make([]string, len(lines))
	for i, line := range lines {
		normalized[i] = strings.TrimPrefix(line, byteOrderMark)
		if !strings.HasSuffix(line, "\n") || strings.HasSuffix(line, "\r\n") {
			normalized[i] = trimLineEnding(normalized[i]) + "\n"
		}
	}
	return normalized
}

func trimLineEnding(line string) string {
	return strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
}

// textFormat contains the properties of a file that normalizeLines removes.
type textFormat struct{ hasBOM, hasCRLF, lacksFinalNewline bool }

func detectFormat(text string) textFormat {
	firstLine, _, _ := strings.Cut(text, "\n")
	return textFormat{strings.HasPrefix(text, byteOrderMark), strings.HasSuffix(firstLine, "\r"), text != "" && !strings.HasSuffix(text, "\n")}
}

// mergeFormats is the three-way merge of each property.
func mergeFormats(base, ours, theirs textFormat) (merged textFormat) {
	merged.hasBOM, _ = gitops.MergeValue(base.hasBOM, ours.hasBOM, theirs.hasBOM)
	merged.hasCRLF, _ = gitops.MergeValue(base.hasCRLF, ours.hasCRLF, theirs.hasCRLF)
	merged.lacksFinalNewline, _ = gitops.MergeValue(base.lacksFinalNewline, ours.lacksFinalNewline, theirs.lacksFinalNewline)
	return merged
}
