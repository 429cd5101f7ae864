package syntax

import (
	"errors"
	"fmt"
	"go/scanner"
	"slices"
	"strings"
)

// Error is a syntax error.
type Error struct {
	Line    int
	Message string
	Source  string // the line, without its indentation
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

func (f *File) newError(offset int, message string) Error {
	offset = min(offset, max(len(f.Source)-1, 0))
	line, _, _ := strings.Cut(f.Source[f.GetLineStart(offset):], "\n")
	return Error{f.GetLineNumber(offset), message, strings.TrimSpace(line)}
}

// FindError returns the first syntax error of a source, JSON, notebook or TOML
// file. It returns nil if there is none, or if the format is not parsed.
func FindError(path, source string) *Error { return FindNewError(path, "", source) }

// FindNewError returns the first syntax error of after that before does not have, or nil.
func FindNewError(path, before, after string) *Error {
	afterFile := parseFile(path, after, nil)
	defer afterFile.Close()
	if len(afterFile.ListErrors()) == 0 {
		return nil
	}
	beforeFile := parseFile(path, before, nil)
	defer beforeFile.Close()
	return afterFile.FindErrorNotIn(beforeFile)
}

// FindErrorInEdit returns the first syntax error that an edited version of the
// file adds, or nil. It parses only what changed.
func (f *File) FindErrorInEdit(source string) *Error {
	edited := parseFile(f.Path, source, f)
	defer edited.Close()
	return edited.FindErrorNotIn(f)
}

// FindErrorNotIn returns the first syntax error of f that an earlier version does not have, or nil.
func (f *File) FindErrorNotIn(before *File) *Error {
	newErrors := f.ListErrors()
	if len(newErrors) == 0 {
		return nil
	}
	oldErrors := before.ListErrors()
	if len(oldErrors) > 0 && before.findDataError() != nil { // those parsers stop at the first error, so an old one can hide others
		return nil
	}
	for index, candidate := range newErrors {
		isOnEditedLine := len(oldErrors) == len(newErrors) && oldErrors[index].Line == candidate.Line && oldErrors[index].Message == candidate.Message
		if !isOnEditedLine && !slices.ContainsFunc(oldErrors, func(old Error) bool { return old.Source == candidate.Source }) {
			return &candidate
		}
	}
	return nil
}

// maxErrorCount bounds the errors of a file that is not in the language of its name.
const maxErrorCount = 200

// ListErrors returns the syntax errors in source order. Empty and binary files have none.
func (f *File) ListErrors() []Error {
	if len(f.Source) > MaxFileSize || strings.Contains(f.Source, "\x00") || strings.TrimSpace(strings.TrimPrefix(f.Source, byteOrderMark)) == "" {
		return nil
	}
	if err := f.findDataError(); err != nil {
		return []Error{*err}
	}
	return f.listParserErrors()
}

func (f *File) listParserErrors() (found []Error) {
	if goErrors, isList := errors.AsType[scanner.ErrorList](f.goError); isList {
		for _, err := range goErrors {
			found = append(found, f.newError(err.Pos.Offset, err.Msg))
		}
	}
	f.rootNode.VisitDescendants(func(node *Node) bool {
		switch {
		case !node.inner.HasError() || len(found) >= maxErrorCount:
			return false
		case f.Language == "TypeScript" && hasVarianceAnnotation(node):
			return false
		case node.inner.IsMissing():
			found = append(found, f.newError(max(node.Start-1, 0), fmt.Sprintf("missing %q", node.Kind)))
		case node.inner.IsError():
			found = append(found, f.describeErrorNode(node))
			return false
		}
		return true
	})
	switch {
	case f.Language == "Python" && found == nil:
		return f.listIndentationErrors()
	case f.Language == "C" && found != nil:
		return f.dropMacroErrors(found)
	}
	return found
}

// describeErrorNode locates the error at the first child that the parser could not make part of a statement.
func (f *File) describeErrorNode(node *Node) Error {
	offset := node.Start
	for _, child := range node.GetChildren() {
		if offset = child.Start; !child.inner.IsNamed() || child.inner.HasError() {
			break
		}
	}
	text, _, _ := strings.Cut(f.Source[offset:max(node.End, offset)], "\n")
	return f.newError(offset, fmt.Sprintf("invalid syntax at %.40q", strings.TrimSpace(text)))
}
