package textedit

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"

	"miniclaude/gitops"
	"miniclaude/lazyregexp"
)

const byteOrderMark = "\uFEFF"

// undecodablePattern matches runs of U+FFFD and of invalid bytes, which regexp decodes as that rune.
var undecodablePattern = lazyregexp.Compile(`\x{FFFD}+`)

// DecodeText returns data as the model sees it: valid UTF-8 with LF line endings and the same line count.
func DecodeText(data []byte) string {
	return strings.ToValidUTF8(gitops.DecodeText(data), "\uFFFD") // after a BOM, gitops does not replace invalid bytes
}

// EncodeLikeOriginal returns the bytes that decode to text and differ minimally from original:
// its encoding, BOM, line endings and undecodable bytes are preserved. path is used only in errors.
func EncodeLikeOriginal(path string, original []byte, text string) ([]byte, error) {
	for mark, order := range map[string]unicode.Endianness{"\xff\xfe": unicode.LittleEndian, "\xfe\xff": unicode.BigEndian} {
		if !bytes.HasPrefix(original, []byte(mark)) {
			continue
		}
		utf16 := unicode.UTF16(order, unicode.ExpectBOM)
		utf8Data, _ := utf16.NewDecoder().Bytes(original) // the round trip detects any failure
		if roundTrip, _ := utf16.NewEncoder().Bytes(utf8Data); !bytes.Equal(roundTrip, original) {
			return nil, fmt.Errorf("%s is invalid UTF-16 and cannot be edited safely; tell the user", path)
		}
		utf8Data, err := EncodeLikeOriginal(path, utf8Data, text)
		if err != nil {
			return nil, err
		}
		return utf16.NewEncoder().Bytes(utf8Data)
	}

	raw, hasBOM := strings.CutPrefix(string(original), byteOrderMark)
	oldText := DecodeText(original)
	result := make([]byte, 0, len(text)+len(text)/8)
	if hasBOM {
		result, text = append(result, byteOrderMark...), strings.TrimPrefix(text, byteOrderMark)
	}
	// The lines before and after the change are copied from original by line number.
	head, tail := measureCommonLines(oldText, text)
	start := SkipLines(raw, strings.Count(oldText[:head], "\n"))
	end := SkipLines(raw, CountLines(oldText[:len(oldText)-tail]))
	middle, ok := encodeLines(raw[start:end], oldText[head:len(oldText)-tail], text[head:len(text)-tail], detectLineEnding(raw, start))
	if !utf8.ValidString(raw) && (!ok || hasNewNonASCII(oldText, text) || changesAmbiguousLine(raw, oldText, text)) {
		return nil, fmt.Errorf("%s is not UTF-8, and this change would mix encodings or damage the characters shown as \uFFFD; change only ASCII text, "+
			"or have the user declare its encoding in .gitattributes, such as working-tree-encoding=ISO-8859-1", path)
	}
	return append(append(append(result, raw[:start]...), middle...), raw[end:]...), nil
}

// FindEncoding returns the encoding that git's working-tree-encoding attribute names, or nil if it is unsupported.
// For UTF-16, the BOM of data determines the byte order.
func FindEncoding(name string, data []byte) encoding.Encoding {
	switch name = strings.ToUpper(name); {
	case name == "UTF-16BE-BOM" || name == "UTF-16" && bytes.HasPrefix(data, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case name == "UTF-16LE-BOM" || name == "UTF-16":
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	}
	// iconv also has spellings such as CP1252 and SHIFT-JIS.
	for _, spelling := range []string{name, strings.Replace(name, "CP", "windows-", 1), strings.ReplaceAll(name, "-", "_"), strings.Replace(name, "LATIN-", "latin", 1)} {
		if found, err := ianaindex.IANA.Encoding(spelling); err == nil {
			return found
		}
	}
	return nil
}

// hasNewNonASCII reports whether text has a non-ASCII character that oldText lacks.
func hasNewNonASCII(oldText, text string) bool {
	oldRunes := map[rune]bool{}
	for _, r := range oldText {
		if r >= utf8.RuneSelf {
			oldRunes[r] = true
		}
	}
	return strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf && !oldRunes[r] })
}

// changesAmbiguousLine reports whether text has fewer copies, but at least one, of a line to which
// different bytes of raw decode. Which of them the edit removed is then unknown.
func changesAmbiguousLine(raw, oldText, text string) bool {
	rawLines := strings.Split(strings.ReplaceAll(raw, "\r\n", "\n"), "\n")
	firstRawLines, isAmbiguous, oldCounts, newCounts := map[string]string{}, map[string]bool{}, map[string]int{}, map[string]int{}
	for index, line := range strings.Split(oldText, "\n") {
		if oldCounts[line]++; oldCounts[line] == 1 {
			firstRawLines[line] = rawLines[index]
		} else if firstRawLines[line] != rawLines[index] {
			isAmbiguous[line] = true
		}
	}
	for line := range strings.SplitSeq(text, "\n") {
		newCounts[line]++
	}
	for line := range isAmbiguous {
		if 0 < newCounts[line] && newCounts[line] < oldCounts[line] {
			return true
		}
	}
	return false
}

// measureCommonLines returns the byte lengths of the common prefix and suffix of a and b, in whole lines.
func measureCommonLines(a, b string) (head, tail int) {
	for head < min(len(a), len(b)) && a[head] == b[head] {
		head++
	}
	head = FindLineStart(a, head)
	a, b = a[head:], b[head:]
	for tail < min(len(a), len(b)) && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	isAtLineStart := func(text string) bool { return tail == len(text) || text[len(text)-1-tail] == '\n' }
	for tail > 0 && (!isAtLineStart(a) || !isAtLineStart(b)) {
		tail--
	}
	return head, tail
}

// detectLineEnding returns the line ending of the line at offset, or of the previous line if it has none.
func detectLineEnding(raw string, offset int) string {
	prefix := raw[:offset+strings.IndexByte(raw[offset:], '\n')+1]
	if strings.HasSuffix(prefix, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// encodeLines encodes text like raw, which decodes to oldText. An unchanged line keeps its bytes;
// in changed lines, undecodable bytes are restored in order. It returns false if their counts differ.
func encodeLines(raw, oldText, text, lineEnding string) (string, bool) {
	isValidUTF8 := utf8.ValidString(raw)
	if isValidUTF8 && raw == oldText && lineEnding == "\n" {
		return text, true
	}
	rawLines, oldLines, lines := slices.Collect(strings.Lines(raw)), slices.Collect(strings.Lines(oldText)), slices.Collect(strings.Lines(text))
	indexesByLine := map[string][]int{}
	for i, line := range oldLines {
		indexesByLine[line] = append(indexesByLine[line], i)
	}
	var changedIndexes []int
	for i, line := range lines {
		if indexes := indexesByLine[line]; len(indexes) > 0 {
			lines[i], rawLines[indexes[0]], indexesByLine[line] = rawLines[indexes[0]], "", indexes[1:]
		} else {
			lines[i], changedIndexes = strings.Replace(line, "\n", lineEnding, 1), append(changedIndexes, i)
		}
	}
	if isValidUTF8 {
		return strings.Join(lines, ""), true
	}
	undecodableRuns, usedCount := undecodablePattern().FindAllString(strings.Join(rawLines, "\n"), -1), 0
	for _, i := range changedIndexes {
		lines[i] = undecodablePattern().ReplaceAllStringFunc(lines[i], func(mark string) string {
			if usedCount++; usedCount > len(undecodableRuns) {
				return mark
			}
			return undecodableRuns[usedCount-1]
		})
	}
	return strings.Join(lines, ""), usedCount == 0 || usedCount == len(undecodableRuns)
}
