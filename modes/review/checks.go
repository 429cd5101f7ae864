package review

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

const maxReadBytes = 100 << 20

// checkFile runs the static checks on f and loads the text of its changed lines.
// skipReason is non-empty if the model should skip f. Lock files and generated
// files are still scanned for secrets and conflict markers.
func (r *Review) checkFile(f *changedFile) (skipReason string, err error) {
	switch {
	case f.unmerged:
		return "", errors.New("the file is unmerged")
	case f.deleted:
		return "deleted", nil
	case f.allowed:
		return filetype.AllowAttribute, nil
	case f.changes == nil && !f.needsDiff:
		return "no changed lines", nil
	}
	size, regular, err := r.getNewSize(f)
	if err != nil || !regular {
		return "link or submodule", err
	}
	if size > filetype.LargeFileBytes && r.getOldSize(f) <= filetype.LargeFileBytes {
		r.addFinding(f, RuleHugeFile, Medium, 1, fmt.Sprintf("this file of %.1f MB will stay in every clone; ignore it or use Git LFS", float64(size)/(1<<20)))
	}
	if size > maxReadBytes {
		return "", fmt.Errorf("the file exceeds %d MB", maxReadBytes>>20)
	}
	before, after, err := r.readVersions(f)
	if err != nil || gitops.IsBinary(after) {
		return "binary", err
	}
	matches := secrets.FindMatches(after)
	f.lines = splitMaskedLines(after, matches)
	if err := f.loadChangedLines(before, after); err != nil || f.changes == nil {
		return "no changed lines", err
	}
	r.checkSecrets(f, after, matches)
	conflicted := r.checkConflicts(f)
	if skipReason = getSkipReason(f, after); skipReason == "" && !conflicted {
		r.checkSyntax(f, before, after)
		f.before, f.after = before, after
	}
	return skipReason, nil
}

// readVersions returns the old and new text of f. A binary old version is returned as "".
func (r *Review) readVersions(f *changedFile) (before, after string, err error) {
	data, err := r.readNewContent(f)
	if after = gitops.DecodeText(data); err != nil || gitops.IsBinary(after) {
		return "", after, err
	}
	if f.oldID != "" && r.getOldSize(f) <= maxReadBytes {
		data, err = r.repo.ReadBlob(f.oldID)
		if before = gitops.DecodeText(data); gitops.IsBinary(before) {
			before = ""
		}
	}
	return before, after, err
}

// loadChangedLines sets the text of f.changes. It recomputes the diff if git produced
// none, or diffed different content, as happens with a clean filter.
func (f *changedFile) loadChangedLines(before, after string) error {
	oldLines := splitMaskedLines(before, secrets.FindMatches(before))
	isOutOfRange := func(r diffLine) bool { return r.oldLine > len(oldLines) || r.sign == '+' && r.line > len(f.lines) }
	if f.needsDiff || slices.ContainsFunc(f.changes, isOutOfRange) {
		patched, err := parsePatch(gitops.FormatDiff("file", []byte(before), []byte(after)))
		if f.changes = nil; err != nil || len(patched) == 0 {
			return err
		}
		if f.changes = patched[0].changes; slices.ContainsFunc(f.changes, isOutOfRange) {
			return errors.New("the diff does not match the file content")
		}
	}
	for i, change := range f.changes {
		if change.sign == '-' {
			f.changes[i].text = oldLines[change.oldLine-1]
		} else {
			f.changes[i].text = f.lines[change.line-1]
		}
	}
	return nil
}

// splitMaskedLines masks matches like secrets.Mask, but preserves line numbers.
func splitMaskedLines(text string, matches []secrets.Match) []string {
	if text == "" {
		return nil
	}
	var masked strings.Builder
	end := 0
	for _, match := range matches {
		newlineCount := strings.Count(text[match.Start:match.End], "\n")
		masked.WriteString(text[end:match.Start] + strings.Repeat("[masked]\n", newlineCount) + "[masked]")
		end = match.End
	}
	return strings.Split(strings.TrimSuffix(masked.String()+text[end:], "\n"), "\n")
}

func (r *Review) checkSecrets(f *changedFile, text string, matches []secrets.Match) {
	changes, reported := f.changes, 0
	for _, match := range matches {
		last := match.Line + strings.Count(text[match.Start:match.End], "\n")
		for len(changes) > 0 && (changes[0].sign != '+' || changes[0].line < match.Line) {
			changes = changes[1:]
		}
		if len(changes) > 0 && changes[0].line <= last && match.Line != reported && !strings.Contains(f.lines[match.Line-1], filetype.AllowMarker) {
			r.addFinding(f, RuleSecret, High, match.Line, fmt.Sprintf("a secret (%s) that anyone with the history can use; remove and rotate it", match.Kind))
			reported = match.Line
		}
	}
}

// checkConflicts reports each conflict once. A line of equals signs is not
// treated as a marker, because it also underlines headings.
func (r *Review) checkConflicts(f *changedFile) (found bool) {
	inConflict := false
	for _, change := range f.changes {
		marker, _, _ := strings.Cut(change.text, " ")
		if change.sign != '+' || marker != "<<<<<<<" && marker != ">>>>>>>" {
			continue
		}
		if (marker == "<<<<<<<" || !inConflict) && !strings.Contains(change.text, filetype.AllowMarker) {
			r.addFinding(f, RuleConflict, High, change.line, "a conflict marker was left in; finish resolving the conflict")
			found = true
		}
		inConflict = marker == "<<<<<<<"
	}
	return found
}

func (r *Review) checkSyntax(f *changedFile, before, after string) {
	if filetype.IsFixture(f.path) {
		return // fixtures are often invalid on purpose
	}
	if syntaxError := syntax.FindNewError(f.path, before, after); syntaxError != nil {
		r.addFinding(f, RuleSyntax, High, syntaxError.Line, "this file does not parse: "+secrets.MaskText(syntaxError.Message))
	}
}

func (r *Review) addFinding(f *changedFile, rule Rule, severity Severity, line int, message string) {
	finding := Finding{Path: f.path, Line: max(1, min(line, len(f.lines))), Severity: severity, Message: message, Rule: rule}
	if len(f.lines) > 0 {
		finding.Code = formatExcerpt(f.lines[finding.Line-1])
	}
	r.Findings = append(r.Findings, finding)
}

// formatExcerpt trims line and truncates it to maxExcerptBytes.
func formatExcerpt(line string) string {
	const maxExcerptBytes = 200
	if line = strings.TrimSpace(line); len(line) > maxExcerptBytes {
		return strings.ToValidUTF8(line[:maxExcerptBytes], "") + "…"
	}
	return line
}

func getSkipReason(f *changedFile, text string) string {
	switch {
	case filetype.IsLockFile(f.path):
		return "lock file"
	case f.vendored || filetype.IsVendored(f.path):
		return "vendored"
	case f.generated || filetype.IsGenerated(f.path, text):
		return "generated"
	case secrets.IsCredentialFile(f.path):
		return "credentials"
	case len(text) > filetype.LargeFileBytes:
		return "huge"
	}
	return ""
}
