// Package excerpt selects and formats the parts of a file that a model is shown. It does no I/O.
package excerpt

import (
	"fmt"
	"slices"
	"strings"

	"miniclaude/tools/syntax"
)

const (
	// maxGapBytes is the size of the largest gap between two ranges that is shown, since a header would cost as much.
	maxGapBytes = 32
	// headerBytes estimates the size of a part's header.
	headerBytes = 26
)

// Range is an inclusive range of 1-based line numbers.
type Range struct{ First, Last int }

// Contains reports whether other is inside the range.
func (r Range) Contains(other Range) bool { return r.First <= other.First && other.Last <= r.Last }

// OverlapsRange reports whether the ranges share a line.
func (r Range) OverlapsRange(other Range) bool { return r.First <= other.Last && other.First <= r.Last }

func (r Range) String() string {
	if r.First == r.Last {
		return fmt.Sprint(r.First)
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

// File is a text with a selection of its lines. The caller must call Close.
type File struct {
	Path, Text  string
	lineOffsets []int // the start of each line, then len(Text)
	parsed      *syntax.File
	selection   []Range // sorted and disjoint
}

// NewFile returns a File with an empty selection. text must have LF line endings.
func NewFile(path, text string) *File {
	f := &File{Path: path, Text: text, lineOffsets: []int{0}}
	for line := range strings.Lines(text) {
		f.lineOffsets = append(f.lineOffsets, f.lineOffsets[len(f.lineOffsets)-1]+len(line))
	}
	return f
}

// GetSyntax parses the file on the first call.
func (f *File) GetSyntax() *syntax.File {
	if f.parsed == nil {
		f.parsed = syntax.Parse(f.Path, f.Text)
	}
	return f.parsed
}

// IsParsed reports whether Parse has been called.
func (f *File) IsParsed() bool { return f.parsed != nil }

// Close frees the syntax tree.
func (f *File) Close() {
	if f.parsed != nil {
		f.parsed.Close()
	}
}

// CountLines returns the number of lines.
func (f *File) CountLines() int { return len(f.lineOffsets) - 1 }

// GetFullRange returns the range of all lines.
func (f *File) GetFullRange() Range { return Range{1, f.CountLines()} }

// GetText returns the lines of r, which must be inside the file.
func (f *File) GetText(r Range) string { return f.Text[f.lineOffsets[r.First-1]:f.lineOffsets[r.Last]] }

// TruncateRange returns the longest start of r that has at most maxBytes. It is empty if the first line is longer.
func (f *File) TruncateRange(r Range, maxBytes int) Range {
	end, _ := slices.BinarySearch(f.lineOffsets, f.lineOffsets[r.First-1]+max(maxBytes-headerBytes, 0)+1)
	return Range{r.First, min(r.Last, end-1)}
}

// ListSelection returns the selected ranges in order.
func (f *File) ListSelection() []Range { return f.selection }

// IsSelected reports whether every line of r is selected.
func (f *File) IsSelected(r Range) bool {
	return slices.ContainsFunc(f.selection, func(selected Range) bool { return selected.Contains(r) })
}

// SelectRanges adds ranges to the selection, unless that makes FormatSelection longer by more than maxBytes.
// It returns the growth in bytes. Lines outside the file are ignored.
func (f *File) SelectRanges(ranges []Range, maxBytes int) (addedBytes int, ok bool) {
	merged := f.mergeRanges(slices.Concat(f.selection, ranges))
	if addedBytes = f.measureRanges(merged) - f.measureRanges(f.selection); addedBytes > max(maxBytes, 0) {
		return 0, false
	}
	f.selection = merged
	return addedBytes, true
}

// CanSelectRanges reports whether SelectRanges would succeed.
func (f *File) CanSelectRanges(ranges []Range, maxBytes int) bool {
	trial := *f
	_, ok := trial.SelectRanges(ranges, maxBytes)
	return ok
}

func (f *File) mergeRanges(ranges []Range) (merged []Range) {
	slices.SortFunc(ranges, func(a, b Range) int { return a.First - b.First })
	for _, r := range ranges {
		r = Range{max(r.First, 1), min(r.Last, f.CountLines())}
		last := len(merged) - 1
		switch {
		case r.First > r.Last:
		case last >= 0 && f.lineOffsets[r.First-1]-f.lineOffsets[merged[last].Last] <= maxGapBytes:
			merged[last].Last = max(merged[last].Last, r.Last)
		default:
			merged = append(merged, r)
		}
	}
	return merged
}

func (f *File) measureRanges(ranges []Range) (byteCount int) {
	for _, r := range ranges {
		byteCount += headerBytes + len(f.GetText(r))
	}
	return byteCount
}

const headerFormat = "[lines %d-%d of %d]"

// FormatSelection returns the selected lines. Unless they are the whole file, each range
// follows a header with its line numbers; the lines have none, since models copy them.
func (f *File) FormatSelection() string {
	if f.IsSelected(f.GetFullRange()) {
		return f.Text
	}
	var out strings.Builder
	for _, r := range f.selection {
		fmt.Fprintf(&out, headerFormat+"\n%s", r.First, r.Last, f.CountLines(), f.GetText(r))
	}
	return out.String()
}

// SplitParts returns the runs of a file's lines in shown, the result of FormatSelection or a page of
// read_file. isWhole reports whether shown has no header or footer, and so is a whole file.
func SplitParts(shown string) (parts []string, isWhole bool) {
	start, offset := 0, 0
	for line := range strings.Lines(shown) {
		if offset += len(line); strings.HasPrefix(line, "[lines ") && strings.HasSuffix(strings.TrimSpace(line), "]") {
			parts, start = append(parts, shown[start:offset-len(line)]), offset
		}
	}
	return slices.DeleteFunc(append(parts, shown[start:]), func(part string) bool { return part == "" }), start == 0
}

// FindPart returns the lines at which part, one result of SplitParts, first occurs.
func (f *File) FindPart(part string) (r Range, ok bool) {
	part = strings.TrimSuffix(part, "\n")
	offset := strings.Index("\n"+f.Text+"\n", "\n"+part+"\n")
	if offset < 0 {
		return Range{}, false
	}
	first, _ := slices.BinarySearch(f.lineOffsets, offset+1)
	return Range{first, first + strings.Count(part, "\n")}, true
}
