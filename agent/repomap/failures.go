package repomap

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"miniclaude/tools/excerpt"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

const (
	maxFrames     = 40
	maxTestFrames = 6
	// maxFailingTests are searched for callees; the first maxAttachedTests are attached.
	maxFailingTests  = 12
	maxAttachedTests = 2
	// maxTestBytes is the size of the largest test that is attached whole: a table of cases can have thousands of lines.
	maxTestBytes = 2400
)

// A locatedFrame is a frame in a file of the work tree.
type locatedFrame struct {
	file *sourceFile
	line int
}

func isProductFrame(frame locatedFrame) bool { return !filetype.IsTest(frame.file.Path) }

// locateFrames returns the task's frames that are in the work tree, those outside tests first.
func (s *selector) locateFrames(ctx context.Context) []locatedFrame {
	var testNames []string
	for _, test := range s.failingTests {
		testNames = append(testNames, symbolMention{symbol: test.symbol}.getName())
	}
	s.index.requireNames(ctx, testNames)
	var productFrames, testFrames []locatedFrame
	pathsByPrinted := map[string][]string{}
	for _, frame := range ParseFrames(s.Task) {
		paths, isResolved := pathsByPrinted[frame.Path]
		if !isResolved && len(pathsByPrinted) < maxPathSearches && len(productFrames) <= maxFrames {
			paths = s.resolveFramePath(frame.Path)
			pathsByPrinted[frame.Path] = paths
		}
		for _, filePath := range paths {
			located := locatedFrame{s.openFile(filePath), frame.Line}
			switch {
			case located.file == nil || frame.Line > located.file.CountLines() || strings.Contains(s.Task, fmt.Sprintf("%s:%d-", frame.Path, frame.Line)):
			case isProductFrame(located):
				productFrames = append(productFrames, located)
			default:
				testFrames = append(testFrames, located)
			}
		}
	}
	if productFrames = removeDuplicates(productFrames); len(productFrames) > maxFrames {
		s.truncations = append(s.truncations, fmt.Sprintf("the trace (first %d frames)", maxFrames))
	}
	return append(productFrames[:min(len(productFrames), maxFrames)], testFrames[:min(len(testFrames), maxTestFrames)]...)
}

// attachFrames attaches the lines around every frame, and then as many whole definitions as fit.
func (s *selector) attachFrames(frames []locatedFrame) {
	for _, frame := range frames {
		if _, ok := s.attachRanges(frame.file, frame.file.ListWindowRanges(frame.line), s.remainingBytes); !ok {
			if _, ok = s.attachRanges(frame.file, []excerpt.Range{{First: frame.line, Last: frame.line}}, s.remainingBytes); !ok && !frame.file.isRejected {
				s.truncations = append(s.truncations, fmt.Sprintf("%s:%d (omitted)", frame.file.Path, frame.line))
			}
		}
	}
	remainingBytes, testCount := maxFrameBytes, 0
	for position, frame := range frames {
		t := target{frame.file, frame.file.FindDefinitionAt(frame.line)}
		if isProductFrame(frame) {
			s.addDefiningFile(frame.file)
		}
		if t.Definition == nil || frame.file.isRejected {
			continue
		}
		if !isProductFrame(frame) {
			if testCount++; testCount <= maxAttachedTests {
				s.attachDefinition(t, min(maxTestBytes, s.remainingBytes/3))
			}
			continue
		}
		s.primaryTargets = append(s.primaryTargets, t)
		if position == 0 {
			remainingBytes += t.getSize()
			s.selection.FailingFunctions = map[string]string{frame.file.Path: t.GetQualifiedName()}
		}
		addedBytes, ok := s.attachDefinition(t, remainingBytes)
		if remainingBytes -= addedBytes; !ok {
			s.truncations = append(s.truncations, fmt.Sprintf("%s in %s (around line %d)", t.Name, frame.file.Path, frame.line))
		}
	}
}

// attachFailingTests attaches the first failing tests, and the functions that the failing tests most likely exercise.
func (s *selector) attachFailingTests(ctx context.Context, frames []locatedFrame) {
	var tests []target
	for _, frame := range frames {
		// A test that no line of the log names is known by its frame, as in JavaScript and Java.
		if d := frame.file.FindDefinitionAt(frame.line); d != nil && !isProductFrame(frame) {
			tests = append(tests, target{frame.file, d})
		}
	}
	for _, test := range s.failingTests[:min(len(s.failingTests), maxFailingTests)] {
		tests = append(tests, s.findTest(test)...)
	}
	tests = removeDuplicates(tests)
	for _, test := range tests[:min(len(tests), maxAttachedTests)] {
		if _, ok := s.attachDefinition(test, min(maxTestBytes, s.remainingBytes/3)); !ok {
			s.attachRanges(test.file, append(test.file.ListScopeRanges(test.Definition), test.file.GetHeaderRange(test.Definition)), maxTestBytes)
		}
	}
	if len(tests) > 0 {
		s.attachCallees(ctx, tests[:min(len(tests), maxFailingTests)], frames)
	}
}

// findTest returns the definition of test, or nothing.
func (s *selector) findTest(test failingTest) []target {
	paths := slices.Sorted(slices.Values(s.index.pathsByName[symbolMention{symbol: test.symbol}.getName()]))
	if test.path != "" {
		paths = s.resolveFramePath(test.path)
	}
	for _, filePath := range s.keepLikeliestPaths(paths) {
		if file := s.openFile(filePath); file != nil {
			if definitions := file.FindDefinitions(test.symbol); len(definitions) > 0 && definitions[0].Kind == syntax.KindFunction {
				return []target{{file, definitions[0]}}
			}
		}
	}
	return nil
}
