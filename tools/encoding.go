package tools

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"miniclaude/gitops"
	"miniclaude/tools/textedit"
)

// textAttributes are the git attributes that determine the bytes of a file in the work tree. Each is "" if unset.
type textAttributes struct {
	lineEnding   string // eol
	encodingName string // working-tree-encoding
}

func (w *Workspace) readTextAttributes(relativePath string) (attributes textAttributes) {
	if !w.repo.IsRepository() {
		return attributes
	}
	output, _ := w.repo.RunGit("check-attr", "-z", "text", "eol", "working-tree-encoding", "--", relativePath) // on error, none is set
	fields := strings.Split(output, "\x00")                                                                    // path, attribute and value, for each attribute
	if len(fields) < 9 {
		return attributes
	}
	if fields[2] != "unset" { // git ignores eol for a binary file
		attributes.lineEnding = map[string]string{"lf": "\n", "crlf": "\r\n"}[fields[5]]
	}
	if name := fields[8]; name != "unspecified" && name != "unset" && name != "set" && !strings.EqualFold(strings.ReplaceAll(name, "-", ""), "utf8") {
		attributes.encodingName = name
	}
	return attributes
}

// findDeclaredEncoding returns the working-tree-encoding of a file whose data is not UTF-8 text, or nil.
func (w *Workspace) findDeclaredEncoding(relativePath string, data []byte) encoding.Encoding {
	if utf8.Valid(data) && !gitops.IsBinary(data) {
		return nil
	}
	return textedit.FindEncoding(w.readTextAttributes(relativePath).encodingName, data)
}

// convertToUTF8 returns the content, transcoded from its declared encoding if it has one.
func (f fileSnapshot) convertToUTF8() []byte {
	if f.encoding == nil {
		return f.data
	}
	decoded, _ := f.encoding.NewDecoder().Bytes(f.data) // encodeText detects a lossy result
	return decoded
}

// decodeText returns the content as the model sees it.
func (f fileSnapshot) decodeText() string {
	return textedit.DecodeText(f.convertToUTF8())
}

// encodeText returns text in the encoding and with the line endings of before. Where its
// content does not determine them, as for a new file, git's attributes do.
func (w *Workspace) encodeText(before fileSnapshot, text string) ([]byte, error) {
	original := before.convertToUTF8()
	data, err := textedit.EncodeLikeOriginal(before.path, original, text)
	if err != nil {
		return nil, err
	}
	hasLineEnding := bytes.Contains(original, []byte("\n"))
	isASCII := utf8.RuneCountInString(text) == len(text)
	if before.encoding == nil && hasLineEnding && isASCII {
		return data, nil // the common case, which needs no subprocess
	}
	attributes := w.readTextAttributes(before.path)
	if !hasLineEnding && attributes.lineEnding != "" {
		data = bytes.ReplaceAll(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), []byte("\n"), []byte(attributes.lineEnding))
	}
	if attributes.encodingName == "" {
		return data, nil
	}
	declared := textedit.FindEncoding(attributes.encodingName, before.data)
	if declared == nil {
		return nil, fmt.Errorf("%s has working-tree-encoding=%s, which is not supported; tell the user", before.path, attributes.encodingName)
	}
	if roundTrip, _ := declared.NewEncoder().Bytes(original); len(before.data) > 0 && !bytes.Equal(roundTrip, before.data) {
		return nil, fmt.Errorf("%s is not valid %s, its working-tree-encoding, and cannot be edited safely; tell the user", before.path, attributes.encodingName)
	}
	if data, err = declared.NewEncoder().Bytes(data); err != nil {
		return nil, fmt.Errorf("%s is encoded in %s, which lacks a character of the new text; use other characters", before.path, attributes.encodingName)
	}
	return data, nil
}
