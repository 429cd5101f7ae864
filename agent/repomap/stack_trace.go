package repomap

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"miniclaude/lazyregexp"
	"miniclaude/tools/filetype"
	"miniclaude/tools/textedit"
)

// maxLogLineBytes is the length from which a line of a log is truncated.
const maxLogLineBytes = 500

// A Frame is a source location in a stack trace or a compiler's message. Path is as printed, with forward slashes.
type Frame struct {
	Path string
	Line int
}

var (
	pythonFramePattern = lazyregexp.Compile(`File "([^"]+)", line (\d{1,9})`)
	// The optional module is that of Java 9; the package is the lower-case part of the class name.
	javaFramePattern = lazyregexp.Compile(`at (?:[^\s/]*/)*((?:[a-z_]\w*\.)*)\S*\(([\w$]+\.\w+):(\d{1,9})\)`)
	// path:12 in most tools, path(12,5) in tsc and MSVC, path:[12,5] in Maven.
	framePattern = lazyregexp.Compile(`((?:[^\s"'` + "`" + `():,;<>=|，。：（）]|\([\w.-]+\)/)+\.\w+)(?:\?[\w=&.]*)?(?::\[?|\()(\d{1,9})`)
	// Go; pytest's summary and section title; unittest; Rust.
	failingTestPattern = lazyregexp.Compile(`^\s*--- FAIL: ([^\s/]+)|^(?:FAILED|ERROR) (\S+\.py)::([\w:]+)|^_{3,} ([\w.]+)\S* _{3,}$|` +
		`^(?:FAIL|ERROR): (\w+) \(([\w.]+)\)|^---- (?:\w+::)*(\w+) stdout ----$`)
	escapeSequencePattern = lazyregexp.Compile("\x1b\\[[0-9;]*[A-Za-z]")
)

// cleanLogLine removes the colours and the line ending, and bounds the work on a line.
func cleanLogLine(line string) string {
	if line = line[:min(len(line), 4*maxLogLineBytes)]; strings.Contains(line, "\x1b") {
		line = escapeSequencePattern().ReplaceAllString(line, "")
	}
	return strings.TrimRight(line, "\r\n")
}

// hasLineNumber is a fast test for the text that any frame has.
func hasLineNumber(line string) bool {
	for index := 1; index < len(line); index++ {
		if '0' <= line[index] && line[index] <= '9' && strings.IndexByte(":([", line[index-1]) >= 0 {
			return strings.Contains(line[:index], ".") || hasLineNumber(line[index:])
		}
	}
	return strings.Contains(line, ", line ")
}

func parseLineFrames(line string) (frames []Frame) {
	if !hasLineNumber(line) {
		return nil
	}
	addFrame := func(filePath, digits string) {
		if unescaped, err := url.PathUnescape(filePath); err == nil && strings.Contains(line, "://") {
			filePath = unescaped
		}
		if number, _ := strconv.Atoi(digits); number > 0 && filetype.DetectLanguage(filePath) != "" {
			frames = append(frames, Frame{path.Clean(strings.ReplaceAll(strings.TrimLeft(filePath, "@"), `\`, "/")), number})
		}
	}
	if match := pythonFramePattern().FindStringSubmatch(line); match != nil {
		addFrame(match[1], match[2])
	} else if match := javaFramePattern().FindStringSubmatch(line); match != nil {
		addFrame(strings.ReplaceAll(match[1], ".", "/")+match[2], match[3])
	} else {
		for _, match := range framePattern().FindAllStringSubmatch(line, -1) {
			if strings.HasPrefix(match[1], "[") && !strings.Contains(match[1], "]") {
				match[1] = match[1][1:]
			}
			if !strings.Contains(line, "node:"+match[1]) {
				addFrame(match[1], match[2])
			}
		}
	}
	return frames
}

// ParseFrames returns the distinct source locations in log, the innermost frame of a trace first.
func ParseFrames(log string) []Frame {
	var frames, pythonFrames []Frame
	for line := range strings.Lines(log) {
		for _, frame := range parseLineFrames(cleanLogLine(line)) {
			if path.Ext(frame.Path) == ".py" {
				pythonFrames = append(pythonFrames, frame)
			} else {
				frames = append(frames, frame)
			}
		}
	}
	slices.Reverse(pythonFrames) // Python prints the innermost frame last
	return removeDuplicates(append(frames, pythonFrames...))
}

func removeDuplicates[T comparable](items []T) []T {
	isSeen := map[T]bool{}
	return slices.DeleteFunc(items, func(item T) bool {
		wasSeen := isSeen[item]
		isSeen[item] = true
		return wasSeen
	})
}

// A failingTest is a test that a log reports. path is empty if the log does not give it.
type failingTest struct{ path, symbol string }

func parseFailingTest(line string) (test failingTest, ok bool) {
	if trimmed := strings.TrimSpace(line); trimmed == "" || strings.IndexByte("-_FE", trimmed[0]) < 0 {
		return failingTest{}, false
	}
	match := failingTestPattern().FindStringSubmatch(line)
	if match == nil {
		return failingTest{}, false
	}
	if match[5] != "" { // unittest gives module.Class, and since 3.11 also the method
		class := strings.TrimSuffix(match[6], "."+match[5])
		match[5] = class[strings.LastIndexByte(class, '.')+1:] + "." + match[5]
	}
	return failingTest{match[2], strings.ReplaceAll(cmp.Or(match[1], match[3], match[4], match[5], match[7]), "::", ".")}, true
}

func parseFailingTests(log string) (tests []failingTest) {
	for line := range strings.Lines(log) {
		if test, ok := parseFailingTest(cleanLogLine(line)); ok {
			tests = append(tests, test)
		}
	}
	return removeDuplicates(tests)
}

// isLogLine reports whether line has a frame or reports a failing test.
func isLogLine(line string) bool {
	line = cleanLogLine(line)
	_, isTest := parseFailingTest(line)
	return isTest || len(parseLineFrames(line)) > 0
}

// extractInstruction returns the user's own words: all of task if no log follows its first line,
// and otherwise the paragraph before the log and a single line after it.
func extractInstruction(task string) string {
	lines := slices.Collect(strings.Lines(task))
	if len(lines) < 2 || !slices.ContainsFunc(lines[1:], isLogLine) {
		return task[:min(len(task), maxTaskBytes)]
	}
	end := 1 + slices.IndexFunc(lines[1:], func(line string) bool { return strings.TrimSpace(line) == "" || isLogLine(line) })
	instruction := strings.Join(lines[:end], "")
	if last := len(lines) - 1; last > end && strings.TrimSpace(lines[last-1]) == "" {
		instruction += lines[last]
	}
	return instruction[:min(len(instruction), maxTaskBytes)]
}

// ShortenLog shortens a text that has frames or failing tests to about maxBytes. It keeps the first
// paragraph, the lines with those, their neighbours, and the end. It returns any other text unchanged.
func ShortenLog(text string, maxBytes int) string {
	if len(text) <= maxBytes*11/10 { // the result can exceed maxBytes by its markers, and must not be shortened again
		return text
	}
	lines := strings.Split(text, "\n")
	var logIndexes, foreignIndexes []int
	isSeen := map[string]bool{}
	for index, line := range lines {
		if index == 0 || isSeen[line] || !isLogLine(line) {
			continue
		}
		if isSeen[line] = true; isForeignPath(line) {
			foreignIndexes = append(foreignIndexes, index)
		} else {
			logIndexes = append(logIndexes, index)
		}
	}
	if len(logIndexes)+len(foreignIndexes) == 0 {
		return text
	}
	const markerBytes = 24
	isKept, usedBytes := make([]bool, len(lines)), 0
	keepLine := func(index, percent int) bool {
		if index < 0 || index >= len(lines) || isKept[index] {
			return true
		}
		line := textedit.TruncateLine(lines[index], maxLogLineBytes)
		if index == 0 { // usually the user's request
			line = textedit.TruncateMiddle(lines[0], maxBytes/3)
		}
		size := len(line) + 1
		if index == 0 || !isKept[index-1] && (index+1 == len(lines) || !isKept[index+1]) {
			size += markerBytes
		}
		if usedBytes+size > maxBytes*percent/100 {
			return false
		}
		lines[index], isKept[index], usedBytes = line, true, usedBytes+size
		return true
	}
	for index := 0; index < len(lines) && lines[index] != "" && index < 10; index++ {
		keepLine(index, 40)
	}
	for position := range logIndexes { // from both ends, since tools print the cause first or last
		keepLine(logIndexes[position], 65)
		keepLine(logIndexes[len(logIndexes)-1-position], 65)
	}
	for _, distance := range []int{0, 1, -1, 2, -2, 3, -3, -4, -5} {
		for _, index := range slices.Concat(logIndexes, foreignIndexes[:min(len(foreignIndexes), 1)]) {
			keepLine(index+distance, 85)
		}
	}
	for index := len(lines) - 1; index >= 0 && keepLine(index, 100); {
		index--
	}
	return joinKeptLines(lines, isKept)
}

func joinKeptLines(lines []string, isKept []bool) string {
	var kept []string
	for index := 0; index < len(lines); index++ {
		start := index
		for !isKept[start] && index+1 < len(lines) && !isKept[index+1] {
			index++
		}
		if isKept[start] {
			kept = append(kept, lines[start])
		} else {
			kept = append(kept, fmt.Sprintf("[%d lines omitted]", index-start+1))
		}
	}
	return strings.Join(kept, "\n")
}
