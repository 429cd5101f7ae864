package review

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A diagnostic is one message of a linter, with a path relative to the root.
type diagnostic struct {
	path, message  string
	line           int
	isCompileError bool
}

// parseDiagnostics parses lines of the form "path:1:2: message" or "path(1,2): message".
func (j lintJob) parseDiagnostics(output string) (diagnostics []diagnostic) {
	linePattern := regexp.MustCompile(`^(?:vet: )?([^\s:][^:]*\.\w+)(?::(\d{1,9})(?::\d+)?|\((\d{1,9}),\d+\)): (.+)`)
	compileErrorPattern := regexp.MustCompile(j.compileError)
	for line := range strings.Lines(output) {
		if match := linePattern.FindStringSubmatch(strings.TrimRight(line, "\r\n")); match != nil {
			number, _ := strconv.Atoi(match[2] + match[3])
			d := diagnostic{path.Join(j.directory, match[1]), strings.TrimPrefix(match[4], "warning: "), number, compileErrorPattern.MatchString(line)}
			if len(diagnostics) == 0 || diagnostics[len(diagnostics)-1] != d {
				diagnostics = append(diagnostics, d)
			}
		}
	}
	return diagnostics
}

// selectNewDiagnostics returns the diagnostics of the new version that have no counterpart in the old one: the same
// message in the same file, which may be renamed, or else on the same code in another file.
func (r *Review) selectNewDiagnostics(oldDiagnostics, newDiagnostics []diagnostic) (selected []diagnostic) {
	// Messages cite other lines and measured lengths.
	numberPattern := regexp.MustCompile(`\b\d+\b`)
	newPaths := map[string]string{}
	for _, f := range r.removedFiles {
		newPaths[f.oldPath] = f.path
	}
	linesByFile := map[string][]string{}
	getCodeKey := func(d diagnostic, s side) string {
		key := strconv.Itoa(int(s)) + d.path
		if linesByFile[key] == nil && s == oldSide {
			linesByFile[key] = strings.Split(r.readBlobText(r.target.base+":"+d.path), "\n")
		} else if linesByFile[key] == nil {
			linesByFile[key] = strings.Split(r.readNewText(d.path), "\n")
		}
		return stripWhitespace(linesByFile[key][min(max(d.line, 1), len(linesByFile[key]))-1])
	}
	getPathKey := func(d diagnostic, s side) string {
		if s == oldSide {
			return cmp.Or(newPaths[d.path], d.path)
		}
		return d.path
	}
	getExactKey := func(d diagnostic, s side) string { return getPathKey(d, s) + "\n" + getCodeKey(d, s) }
	wasCompiling := !slices.ContainsFunc(oldDiagnostics, func(d diagnostic) bool { return d.isCompileError })
	remaining := [2][]diagnostic{slices.Clone(oldDiagnostics), slices.Clone(newDiagnostics)}
	for _, getKey := range []func(diagnostic, side) string{getExactKey, getPathKey, getCodeKey} {
		var counts [2]map[string]int
		buildKey := func(d diagnostic, s side) string {
			return getKey(d, s) + "\n" + numberPattern.ReplaceAllString(d.message, "")
		}
		for s := range remaining {
			counts[s] = map[string]int{}
			for _, d := range remaining[s] {
				counts[s][buildKey(d, side(s))]++
			}
		}
		for s := range remaining {
			remaining[s] = slices.DeleteFunc(remaining[s], func(d diagnostic) bool {
				key := buildKey(d, side(s))
				counts[1-s][key]--
				return counts[1-s][key] >= 0
			})
		}
	}
	// A compile error in the old version may have hidden the diagnostics of unchanged lines.
	return slices.DeleteFunc(remaining[newSide], func(d diagnostic) bool { return !wasCompiling && !r.isAddedLine(d.path, d.line) })
}

func (r *Review) isAddedLine(filePath string, line int) bool {
	f := r.findFile(filePath)
	return f != nil && slices.ContainsFunc(f.changes, func(change diffLine) bool { return change.sign == '+' && change.line == line })
}
