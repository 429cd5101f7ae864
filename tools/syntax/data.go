package syntax

import (
	"encoding/json"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// findDataError returns the syntax error of a JSON, notebook or TOML file, or nil.
func (f *File) findDataError() *Error {
	switch {
	case f.Language == "JSON" || filepath.Ext(f.Path) == ".ipynb":
		return f.findJSONError()
	case f.Language == "TOML":
		return f.findTOMLError()
	}
	return nil
}

// findJSONError accepts JSON Lines and JSON with comments, which are often named .json too.
func (f *File) findJSONError() *Error {
	source := strings.TrimPrefix(f.Source, byteOrderMark)
	decoder := json.NewDecoder(strings.NewReader(source))
	var err error
	for err == nil {
		err = decoder.Decode(new(json.RawMessage))
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	offset := len(source)
	if syntaxError, isSyntax := errors.AsType[*json.SyntaxError](err); isSyntax {
		offset = int(syntaxError.Offset) - 1
	}
	if strings.HasPrefix(source[offset:], "/") || allowsJSONComments(f.Path) {
		script := Parse("data.js", "("+source+"\n)")
		defer script.Close()
		if found := script.findFirstError(0); found != nil {
			found.Line = min(found.Line, len(f.lineOffsets))
			return found
		}
		return nil
	}
	return new(f.newError(offset+len(f.Source)-len(source), err.Error()))
}

// allowsJSONComments reports whether the program that reads path accepts comments and trailing commas.
func allowsJSONComments(path string) bool {
	markers := []string{"tsconfig", "jsconfig", ".vscode/", "devcontainer", ".eslintrc", ".babelrc", ".zed/"}
	return slices.ContainsFunc(markers, func(marker string) bool { return strings.Contains(filepath.ToSlash(path), marker) })
}

func (f *File) findTOMLError() *Error {
	err := toml.Unmarshal([]byte(strings.TrimPrefix(f.Source, byteOrderMark)), new(map[string]any))
	if err == nil {
		return nil
	}
	line := 1
	if decodeError, isDecode := errors.AsType[*toml.DecodeError](err); isDecode {
		line, _ = decodeError.Position()
	}
	return new(f.newError(f.lineOffsets[min(line, len(f.lineOffsets))-1], strings.TrimPrefix(err.Error(), "toml: ")))
}
