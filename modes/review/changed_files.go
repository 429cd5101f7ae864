package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"miniclaude/gitops"
	"miniclaude/tools/filetype"
)

const maxCommits = 1000 // maximum number of commit messages to read

// listChangedFiles returns the target's changed files with their changed lines.
func (r *Review) listChangedFiles(ctx context.Context) ([]*changedFile, error) {
	if err := r.checkPaths(ctx); err != nil {
		return nil, err
	}
	patch, err := r.runDiff(ctx, r.target.base, "--patch", "--unified=0", "--full-index", "--find-renames", "--irreversible-delete",
		"--ignore-cr-at-eol", "--no-ext-diff", "--no-textconv", "--no-color", "--ignore-submodules=dirty", "--submodule=short")
	if err != nil {
		return nil, err
	}
	files, err := parsePatch(patch)
	if err != nil {
		return nil, err
	}
	if r.target.mergedParent != "" {
		// Skip files identical to the merged parent: they are already committed.
		names, err := r.runDiff(ctx, r.target.mergedParent, "--name-only", "-z")
		if err != nil {
			return nil, err
		}
		differs := map[string]bool{}
		for _, name := range gitops.SplitRecords(names) {
			differs[name] = true
		}
		files = slices.DeleteFunc(files, func(f *changedFile) bool { return !differs[f.path] })
	}
	if r.target.isWorkTree() {
		names, err := r.runGit(ctx, "", append([]string{"ls-files", "-z", "--others", "--exclude-standard", "--"}, r.target.Paths...)...)
		if err != nil {
			return nil, err
		}
		for _, name := range gitops.SplitRecords(names) {
			files = append(files, &changedFile{path: name, needsDiff: true})
		}
	}
	return files, r.readAttributes(ctx, files)
}

// runDiff uses plumbing commands, which ignore the user's diff settings and,
// unlike git diff, never refresh the index.
func (r *Review) runDiff(ctx context.Context, base string, options ...string) (string, error) {
	args := []string{"-c", "core.quotePath=true", "-c", "diff.renameLimit=1000", "-c", "core.bigFileThreshold=" + strconv.Itoa(maxReadBytes)}
	switch {
	case r.target.staged:
		args = slices.Concat(args, []string{"diff-index", "--cached", "--ita-invisible-in-index"}, options, []string{base})
	case r.target.isWorkTree():
		args = slices.Concat(args, []string{"diff-index"}, options, []string{base})
	default:
		args = slices.Concat(args, []string{"diff-tree", "-r"}, options, []string{base, r.target.tip})
	}
	return r.runGit(ctx, "", slices.Concat(args, []string{"--"}, r.target.Paths)...)
}

// checkPaths returns ErrNoSuchPath for a misspelt path, which would otherwise appear unchanged.
func (r *Review) checkPaths(ctx context.Context) error {
	const maxCheckedPaths = 20 // each path costs a subprocess, and longer lists come from scripts
	for _, path := range r.target.Paths[:min(len(r.target.Paths), maxCheckedPaths)] {
		isKnown := func(tree string) bool {
			_, err := r.runGit(ctx, "", "ls-files", "--cached", "--others", "--error-unmatch", "--with-tree="+tree, "--", path)
			return err == nil
		}
		if !strings.HasPrefix(path, ":") && !isKnown(r.target.base) && !isKnown(cmp.Or(r.target.tip, r.repo.GetEmptyTreeID().String())) {
			return fmt.Errorf("%q: %w", path, ErrNoSuchPath)
		}
	}
	return nil
}

// readAttributes sets each file's flags from .gitattributes.
func (r *Review) readAttributes(ctx context.Context, files []*changedFile) error {
	var names strings.Builder
	for _, f := range files {
		names.WriteString(f.path + "\x00")
	}
	attributes := []string{filetype.AllowAttribute, "linguist-generated", "linguist-vendored", "diff"}
	out, err := r.runGit(ctx, names.String(), append([]string{"check-attr", "-z", "--stdin"}, attributes...)...)
	if err != nil {
		return err
	}
	fields := strings.Split(out, "\x00") // path, attribute, value
	if len(fields) < 3*len(attributes)*len(files) {
		return errors.New("cannot parse the output of git check-attr")
	}
	for i, f := range files {
		getValue := func(n int) string { return fields[3*(i*len(attributes)+n)+2] }
		isSet := func(n int) bool { return getValue(n) == "set" || getValue(n) == "true" }
		f.allowed, f.generated, f.vendored = isSet(0), isSet(1) || getValue(3) == "unset", isSet(2)
	}
	return nil
}

// getNewSize returns the size of the new version. regular is false for a symlink or submodule.
func (r *Review) getNewSize(f *changedFile) (size int64, regular bool, err error) {
	if r.target.isWorkTree() {
		info, err := os.Lstat(r.repo.GetAbsolutePath(f.path))
		if err != nil {
			return 0, false, err
		}
		return info.Size(), info.Mode().IsRegular(), nil
	}
	if !strings.HasPrefix(f.mode, "100") {
		return 0, false, nil
	}
	size, err = r.repo.GetObjectSize(f.newID)
	return size, true, err
}

// getOldSize returns 0 for a new file, and on an error, which the later read reports.
func (r *Review) getOldSize(f *changedFile) (size int64) {
	if f.oldID != "" {
		size, _ = r.repo.GetObjectSize(f.oldID)
	}
	return size
}

// readNewContent returns the new version of f.
func (r *Review) readNewContent(f *changedFile) ([]byte, error) {
	if r.target.isWorkTree() {
		return os.ReadFile(r.repo.GetAbsolutePath(f.path))
	}
	return r.repo.ReadBlob(f.newID)
}

// readCommitMessages maps each path to the messages of the commits that changed
// it, newest first.
func (r *Review) readCommitMessages(ctx context.Context) (map[string][]string, error) {
	if r.target.tip == "" {
		return nil, nil
	}
	args := []string{"log", "--root", "--no-show-signature", "--encoding=UTF-8", "--no-renames", "--name-only", "-z",
		"--format=%x00%B", "--max-count=" + strconv.Itoa(maxCommits), r.target.tip}
	if r.target.base != r.repo.GetEmptyTreeID().String() {
		args = append(args, "^"+r.target.base)
	}
	out, err := r.runGit(ctx, "", append(args, "--")...)
	byPath := map[string][]string{}
	message := ""
	fields := strings.Split(out, "\x00")
	for i := 0; i+1 < len(fields); i++ {
		if fields[i] == "" {
			i++
			message = strings.TrimSpace(fields[i])
		} else if !strings.HasPrefix(message, "miniclaude: ") { // checkpoint subjects do not describe intent
			path := strings.TrimPrefix(fields[i], "\n")
			byPath[path] = append(byPath[path], message)
		}
	}
	return byPath, err
}

func (r *Review) runGit(ctx context.Context, input string, args ...string) (string, error) {
	cmd := r.repo.NewCommand(ctx, args...)
	cmd.Stdin = strings.NewReader(input)
	out, err := gitops.CaptureOutput(cmd)
	return out, cmp.Or(ctx.Err(), err)
}
