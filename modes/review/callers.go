package review

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
	"miniclaude/tools/filetype"
	"miniclaude/tools/refactor"
	"miniclaude/tools/syntax"
)

// ErrCallersUnchecked reports that the search for the callers of a changed definition was cancelled.
var ErrCallersUnchecked = errors.New("a definition changed, and there was no time to check its callers")

// CheckCallers adds a finding for each reference, in any file, that a deleted definition or a changed signature invalidates.
// It returns as soon as ctx is done, and then adds none. The error includes ErrCallersUnchecked if it had found such a change.
func (r *Review) CheckCallers(ctx context.Context) error {
	// A parse or a type check cannot be interrupted, so the search runs on a copy, which can be abandoned.
	search, done := *r, make(chan error, 1)
	search.Findings = slices.Clone(r.Findings)
	var hasChanges atomic.Bool
	go func() {
		changes := search.listInterfaceChanges(ctx)
		hasChanges.Store(changes != nil)
		done <- search.addCallerFindings(ctx, changes)
	}()
	select {
	case <-ctx.Done():
	case err := <-done:
		if ctx.Err() == nil {
			r.Findings = search.Findings
			return err
		}
	}
	if hasChanges.Load() {
		return fmt.Errorf("%w: %w", ErrCallersUnchecked, ctx.Err())
	}
	return ctx.Err()
}

func (r *Review) addCallerFindings(ctx context.Context, changes []refactor.InterfaceChange) error {
	if changes == nil {
		return nil
	}
	allPaths, err := r.listNewPaths(ctx)
	if err != nil {
		return err
	}
	var names []string
	definingPaths, sources := map[string]bool{}, map[string]string{}
	for _, change := range changes {
		names, definingPaths[change.Path] = append(names, change.Name), true
	}
	mentioningPaths, err := r.listMentioningPaths(ctx, names)
	if err != nil {
		return err
	}
	for _, filePath := range allPaths {
		sources[filePath] = ""
	}
	for _, definingPath := range slices.Sorted(maps.Keys(definingPaths)) {
		for _, filePath := range refactor.SelectCallerInputs(definingPath, allPaths, mentioningPaths) {
			if sources[filePath] == "" && ctx.Err() == nil {
				sources[filePath] = r.readNewText(filePath)
			}
		}
	}
	callers, err := refactor.FindBrokenCallers(ctx, changes, sources)
	if err != nil {
		return err
	}
	for _, caller := range callers {
		r.addSourceFinding(sources[caller.Path], Finding{Path: caller.Path, Line: caller.Line, Severity: High, Message: caller.Message, Rule: RuleCaller})
	}
	return nil
}

func (r *Review) listInterfaceChanges(ctx context.Context) (changes []refactor.InterfaceChange) {
	compareVersions := func(filePath, before, after string) {
		if before == "" || !syntax.HasGrammar(filePath) || filetype.IsFixture(filePath) || filetype.IsVendored(filePath) || ctx.Err() != nil {
			return
		}
		afterFile := syntax.Parse(filePath, after)
		defer afterFile.Close()
		beforeFile := afterFile.Reparse(before)
		defer beforeFile.Close()
		changes = append(changes, refactor.ListInterfaceChanges(beforeFile, afterFile)...)
	}
	for _, f := range r.files {
		if f.path == f.oldPath {
			compareVersions(f.path, f.before, f.after)
		}
	}
	for _, f := range r.removedFiles {
		if syntax.HasGrammar(f.oldPath) && !f.allowed {
			// An untracked file may have replaced the removed one.
			compareVersions(f.oldPath, r.readBlobText(r.target.base+":"+f.oldPath), r.readNewText(f.oldPath))
		}
	}
	return changes
}

// listNewPaths returns the paths of all files in the new version.
func (r *Review) listNewPaths(ctx context.Context) ([]string, error) {
	args := []string{"ls-tree", "-r", "-z", "--name-only", r.target.tip}
	if r.target.tip == "" {
		args = []string{"ls-files", "-z", "--cached"}
	}
	if r.target.isWorkTree() {
		args = append(args, "--others", "--exclude-standard")
	}
	out, err := r.runGit(ctx, "", args...)
	return slices.DeleteFunc(gitops.SplitRecords(out), func(filePath string) bool {
		return r.target.isWorkTree() && slices.ContainsFunc(r.removedFiles, func(f *changedFile) bool { return f.oldPath == filePath }) && r.readNewText(filePath) == ""
	}), err
}

// listMentioningPaths returns the source files of the new version that contain one of names as a word.
func (r *Review) listMentioningPaths(ctx context.Context, names []string) (paths []string, err error) {
	version := r.target.tip
	if r.target.staged {
		version = "--cached"
	} else if r.target.isWorkTree() {
		version = "--untracked"
	}
	out, err := r.runGit(ctx, strings.Join(names, "\n")+"\n", "grep", "--no-color", "--no-recurse-submodules", "--no-textconv", "-I", "-l", "-z", "-w", "-F", "-f", "-", version, "--")
	if gitops.HasExitCode(err, 1) {
		return nil, nil
	}
	for _, record := range gitops.SplitRecords(out) {
		if filePath := strings.TrimPrefix(record, r.target.tip+":"); syntax.HasGrammar(filePath) {
			paths = append(paths, filePath)
		}
	}
	return paths, err
}

// readNewText returns the new version of any file, or "" if it is missing or too large to parse.
func (r *Review) readNewText(filePath string) string {
	switch {
	case r.target.staged:
		return r.readBlobText(":0:" + filePath)
	case r.target.tip != "":
		return r.readBlobText(r.target.tip + ":" + filePath)
	}
	if info, err := os.Lstat(r.repo.GetAbsolutePath(filePath)); err != nil || !info.Mode().IsRegular() || info.Size() > syntax.MaxFileSize {
		return ""
	}
	data, _ := os.ReadFile(r.repo.GetAbsolutePath(filePath))
	return gitops.DecodeText(data)
}

func (r *Review) readBlobText(spec string) string {
	if size, err := r.repo.GetObjectSize(spec); err != nil || size > syntax.MaxFileSize {
		return ""
	}
	data, _ := r.repo.ReadBlob(spec)
	return gitops.DecodeText(data)
}

// addSourceFinding adds finding with its line of source, the text of its file. It omits one in a file
// that is not reviewed, on a line with the allow marker, or on a line that already has a finding.
func (r *Review) addSourceFinding(source string, finding Finding) {
	lines := splitMaskedLines(source, secrets.FindMatches(source))
	if finding.Line < 1 || finding.Line > len(lines) || filetype.IsFixture(finding.Path) || getSkipReason(&changedFile{path: finding.Path}, source) != "" {
		return
	}
	isAllowed := strings.Contains(lines[finding.Line-1], filetype.AllowMarker) || slices.Contains(r.Skipped, Omission{Path: finding.Path, Reason: filetype.AllowAttribute})
	if !isAllowed && !slices.ContainsFunc(r.Findings, finding.isDuplicateOf) {
		finding.Code, finding.Message = formatExcerpt(lines[finding.Line-1]), secrets.MaskText(finding.Message)
		r.Findings = append(r.Findings, finding)
	}
}
