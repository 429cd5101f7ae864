package repomap

import (
	"context"
	"slices"
	"strings"

	"miniclaude/gitops"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

// FailureTrace is the code that failures point to without running it. Paths are relative to the work tree root.
type FailureTrace struct {
	// Frames has, for each log, its frames outside tests and dependencies, the innermost first.
	Frames [][]Frame
	// Callees are the functions that the tests may reach through calls by name.
	Callees []Callee
}

// Callee is a function with a weight of about 1 if every test calls it, and a third of that for each further call.
type Callee struct {
	Path      string
	FirstLine int
	Weight    float64
}

// TraceFailures resolves the frames in logs, and follows calls from the tests that are defined at testLines.
func TraceFailures(ctx context.Context, repo *gitops.Repo, logs []string, testLines []Frame) (trace FailureTrace, err error) {
	s, err := newSelector(ctx, repo, Request{})
	if err != nil {
		return trace, err
	}
	defer s.closeFiles()
	s.index.addRepository(s.paths)
	var allFrames []locatedFrame
	for _, s.Task = range logs {
		var frames []Frame
		for _, frame := range s.locateFrames(ctx) {
			if allFrames = append(allFrames, frame); isProductFrame(frame) {
				frames = append(frames, Frame{frame.file.Path, frame.line})
			}
		}
		trace.Frames = append(trace.Frames, frames)
	}
	var tests []target
	for _, location := range removeDuplicates(slices.Clone(testLines)) {
		if file := s.openFile(location.Path); file != nil && file.FindDefinitionAt(location.Line) != nil {
			tests = append(tests, target{file, file.FindDefinitionAt(location.Line)})
		}
	}
	search := s.startCalleeSearch(ctx, tests, allFrames)
	var visited []target
	for len(visited) < maxVisitedCallees && len(search.pending) > 0 {
		next := search.popCallee()
		if visited = append(visited, next); filetype.IsTest(next.file.Path) {
			search.addCallees(next, search.weights[next])
		} else {
			search.addCallees(next, search.weights[next]/3)
		}
	}
	for _, t := range append(visited, search.pending...) {
		if firstLine, _ := t.GetLineRange(); t.Kind == syntax.KindFunction && !filetype.IsTest(t.file.Path) {
			trace.Callees = append(trace.Callees, Callee{t.file.Path, firstLine, search.weights[t]})
		}
	}
	return trace, ctx.Err()
}

// ListStems returns the lower-case stems of the words in text, with identifiers split into words.
func ListStems(text string) (stems []string) {
	for word := range strings.FieldsFuncSeq(text, isWordSeparator) {
		for _, part := range splitIdentifier(word) {
			stems = append(stems, stemWord(part))
		}
	}
	return stems
}
