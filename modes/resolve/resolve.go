// Package resolve resolves the conflicts of a merge, rebase, cherry-pick, revert or stash pop: by rules on
// syntax trees where those suffice, and otherwise with a model. It changes no byte outside the conflict markers.
package resolve

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/gitops"
)

// Options configures ResolveConflicts. All functions are required.
type Options struct {
	Pathspecs []string // relative to the current directory; none selects every conflicted file
	// OpenModel is called once, and only if a conflict needs the model.
	OpenModel func(context.Context) (*llm.Model, error)
	// RunCheck runs the project's check in the work tree. It returns nil if there is none, or it is declined.
	RunCheck      func(context.Context) (*CheckResult, error)
	StartProgress func(label string) (stop func())
}

// CheckResult is the outcome of one run of the check.
type CheckResult struct {
	Output    string
	HasPassed bool // or it failed in the same way before the operation
}

// FileResult is the outcome for one conflicted path.
type FileResult struct {
	Path      string
	Conflicts []*Conflict
	Reason    string // why the whole file was left unchanged, if it was

	file     *File // nil if Reason is set
	unmerged gitops.UnmergedFile
	content  []byte     // the expected bytes in the work tree
	undo     *undoEntry // nil until the first write
}

// Report is the outcome of ResolveConflicts.
type Report struct {
	Files          []*FileResult
	Check          *CheckResult // nil if it did not run
	ModelError     error        // the failure that ended the requests, if any
	RemainingCount int          // the files that are still unmerged, including those outside Options.Pathspecs
	HasChanges     bool
}

// maxCheckCount bounds the runs of the check.
const maxCheckCount = 8

// resolver is the state of one run.
type resolver struct {
	Options
	Report
	repo *gitops.Repo
	log  *undoLog
}

// ResolveConflicts resolves what it can, and stages each file that has no conflict left unless the check
// fails. The operation stays in progress. If it returns an error, the Report describes the changes made so far.
func ResolveConflicts(ctx context.Context, repo *gitops.Repo, options Options) (Report, error) {
	if !repo.IsRepository() {
		return Report{}, fmt.Errorf("%s is not in a git repository: run this where a merge stopped on a conflict", repo.Root)
	}
	if err := repo.LockWorkTree(); err != nil {
		return Report{}, err
	}
	defer repo.UnlockWorkTree()
	r := &resolver{Options: options, repo: repo}
	for _, runStage := range []func(context.Context) error{r.loadFiles, r.applyRules, r.applyModel, r.selectByCheck, r.stageFiles} {
		if err := runStage(ctx); err != nil || ctx.Err() != nil {
			return r.Report, cmp.Or(ctx.Err(), err)
		}
	}
	return r.Report, nil
}

func (r *resolver) loadFiles(context.Context) error {
	selected, err := r.repo.ListUnmergedFiles()
	if r.RemainingCount = len(selected); err != nil {
		return err
	}
	if len(selected) == 0 {
		return errors.New("no file has a conflict: run this after a merge, rebase, cherry-pick, revert or stash pop stops on one")
	}
	if len(r.Pathspecs) > 0 {
		if selected, err = r.selectFiles(); err != nil {
			return err
		}
	}
	if r.log, err = loadUndoLog(r.repo); err != nil {
		return err
	}
	for _, unmerged := range selected {
		r.Files = append(r.Files, &FileResult{Path: unmerged.Path, unmerged: unmerged})
	}
	return r.repo.WaitForIndexUnlock()
}

// selectFiles returns the unmerged files that match r.Pathspecs, or an error if one of them matches none.
func (r *resolver) selectFiles() ([]gitops.UnmergedFile, error) {
	selected, err := r.repo.ListUnmergedFiles(r.Pathspecs...)
	if err != nil {
		return nil, err
	}
	for _, pathspec := range r.Pathspecs {
		if slices.ContainsFunc(selected, func(file gitops.UnmergedFile) bool { return file.Path == path.Join(r.repo.Prefix, pathspec) }) {
			continue
		}
		if matches, err := r.repo.ListUnmergedFiles(pathspec); len(matches) == 0 {
			return nil, cmp.Or(err, fmt.Errorf("%s has no conflict; git status lists the files that have one", pathspec))
		}
	}
	return selected, nil
}

func (r *resolver) applyRules(ctx context.Context) error {
	gitops.RunInParallel(r.Files, func(result *FileResult) {
		err := ctx.Err()
		if err == nil {
			result.file, result.content, err = loadFile(r.repo, result.unmerged)
		}
		if err != nil {
			result.Reason = err.Error()
			return
		}
		result.file.MergeWithoutModel()
		result.Conflicts = result.file.Conflicts
	})
	return r.writeFiles(r.Files...)
}

// applyModel writes after each conflict, so that an interruption loses no answer.
func (r *resolver) applyModel(ctx context.Context) error {
	var model *llm.Model
	for _, result := range r.Files {
		var history *History
		for _, c := range result.Conflicts {
			if c.Resolution != nil || c.IsEdited() {
				continue
			}
			if c.Reason = result.file.findReasonNotToSend(); c.Reason != "" {
				continue
			}
			if model == nil && r.ModelError == nil {
				model, r.ModelError = r.OpenModel(ctx)
			}
			if r.ModelError == nil {
				if history == nil {
					history = new(readOperationHistory(r.repo, result.Path))
				}
				stop := r.StartProgress(fmt.Sprintf("resolving %s:%d", gitops.FormatRelativePath(r.repo.Prefix, result.Path), c.Line))
				r.ModelError = result.file.ResolveWithModel(ctx, model.StreamChat, model.ContextSize, c, *history)
				stop()
			}
			if r.ModelError != nil {
				c.Reason = "needs the model"
			} else if err := r.writeFiles(result); err != nil {
				return err
			}
		}
		if result.file != nil && result.file.isBinaryToGit && !result.IsResolved() {
			result.Reason, result.Conflicts = "binary to git, and not all its conflicts can be resolved: set working-tree-encoding in .gitattributes to get markers", nil
		}
	}
	return nil
}

// IsResolved reports whether the file has no conflict left.
func (f *FileResult) IsResolved() bool { return f.file != nil && f.file.countUnresolved() == 0 }

// selectByCheck runs the check if no conflict is left. While it fails, one of the
// model's resolutions at a time is replaced by an alternative; if none passes, all are kept.
func (r *resolver) selectByCheck(ctx context.Context) (err error) {
	if len(r.Files) < r.RemainingCount || slices.ContainsFunc(r.Files, func(result *FileResult) bool { return !result.IsResolved() }) {
		return nil
	}
	if r.Check, err = r.RunCheck(ctx); err != nil || r.Check == nil || r.Check.HasPassed {
		return err
	}
	type trial struct {
		result      *FileResult
		conflict    *Conflict
		alternative Resolution
		priority    int
	}
	var trials []trial
	for _, result := range r.Files {
		for _, c := range result.Conflicts {
			for rank, alternative := range c.alternatives {
				if !strings.Contains(r.Check.Output, path.Base(result.Path)) {
					rank += maxCheckCount
				}
				trials = append(trials, trial{result, c, alternative, rank})
			}
		}
	}
	slices.SortStableFunc(trials, func(a, b trial) int { return a.priority - b.priority })
	trials = slices.DeleteFunc(trials, func(t trial) bool { return t.result.file.validateResolution(t.conflict, t.alternative) != nil })
	for _, t := range trials[:min(len(trials), maxCheckCount-1)] {
		preferred := t.conflict.Resolution
		t.alternative.Method += ", selected by the check"
		t.conflict.Resolution = &t.alternative
		if err := r.writeFiles(t.result); err != nil {
			return err
		}
		check, err := r.RunCheck(ctx)
		if err == nil && check != nil && check.HasPassed {
			r.Check = check
			return nil
		}
		t.conflict.Resolution = preferred
		if err := cmp.Or(err, r.writeFiles(t.result)); err != nil || check == nil {
			return err
		}
	}
	return nil
}

func (r *resolver) stageFiles(context.Context) error {
	if r.Check != nil && !r.Check.HasPassed {
		return nil
	}
	resolved := slices.DeleteFunc(slices.Clone(r.Files), func(result *FileResult) bool { return !result.IsResolved() })
	var paths []string
	for _, result := range resolved {
		if err := r.checkUnchanged(result); err != nil {
			return err
		}
		paths = append(paths, result.Path)
	}
	r.RemainingCount -= len(paths)
	return r.repo.StageFiles(paths)
}

func (r *resolver) checkUnchanged(result *FileResult) error {
	if content, err := readRegularFile(r.repo, result.Path); err != nil || !bytes.Equal(content, result.content) {
		return fmt.Errorf("%s changed while it was being resolved, and was left as it is: run git mc resolve again", gitops.FormatRelativePath(r.repo.Prefix, result.Path))
	}
	return nil
}

// writeFiles saves the undo log, then writes the present resolutions of results to the work tree.
func (r *resolver) writeFiles(results ...*FileResult) error {
	contents := map[*FileResult][]byte{}
	for _, result := range results {
		if result.file == nil || result.file.isBinaryToGit && !result.IsResolved() {
			continue
		}
		content := result.file.RenderContent()
		if bytes.Equal(content, result.content) && !result.IsResolved() {
			continue
		}
		if !r.HasChanges {
			r.log.Runs, r.HasChanges = append(r.log.Runs, nil), true
		}
		if run := &r.log.Runs[len(r.log.Runs)-1]; result.undo == nil {
			result.undo = &undoEntry{Path: result.Path, Stages: result.unmerged.FormatRecords(), Original: result.content}
			*run = append(*run, result.undo)
		}
		result.undo.Hashes, contents[result] = append(result.undo.Hashes, sha256.Sum256(content)), content
	}
	if len(contents) == 0 {
		return nil
	}
	if err := r.log.saveToDisk(r.repo); err != nil {
		return fmt.Errorf("cannot save the undo record: %w", err)
	}
	for _, result := range results {
		if content, isChanged := contents[result]; isChanged {
			if err := r.checkUnchanged(result); err != nil {
				return err
			}
			if err := replaceWorkTreeFile(r.repo, result.Path, content); err != nil {
				return err
			}
			result.content = content
		}
	}
	return nil
}
