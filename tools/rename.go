package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"miniclaude/gitops"
	"miniclaude/gitops/subprocess"
	"miniclaude/tools/refactor"
	"miniclaude/tools/textedit"
)

// maxRenameBytes limits the total size of the sources that a rename loads.
const maxRenameBytes = 200 << 20

type renameArguments struct {
	Path, Name string
	NewName    string `json:"new_name"`
}

func (w *Workspace) planRename(ctx context.Context, arguments renameArguments) (Action, error) {
	defining, err := w.resolveAndLoadFile(arguments.Path)
	if err != nil {
		return Action{}, err
	}
	if !defining.exists {
		return Action{}, w.newNotFoundError(defining.path)
	}
	if err := w.checkEditable(arguments.Path, defining); err != nil {
		return Action{}, err
	}
	sources, err := w.loadRenameSources(defining)
	if err != nil {
		return Action{}, err
	}
	renamed, err := refactor.RenameSymbol(refactor.RenameRequest{
		Path: defining.path, Name: arguments.Name, NewName: arguments.NewName, Sources: sources, FindGoPackage: w.newGoPackageFinder(ctx, sources),
	})
	if err != nil {
		return w.rejectEdit(defining.path, fmt.Errorf("nothing was renamed: %w", err))
	}
	var updates []fileUpdate
	paths := slices.Sorted(maps.Keys(renamed.Sources))
	for _, relativePath := range paths {
		before, err := w.loadFile(relativePath)
		if err != nil || before.decodeText() != sources[relativePath] {
			return Action{}, newStaleFileError(relativePath)
		}
		update, err := w.newFileUpdate(before, renamed.Sources[relativePath])
		if err != nil {
			return Action{}, err
		}
		updates = append(updates, update)
	}
	summary := fmt.Sprintf("renamed %s to %s: %s in %s", arguments.Name, arguments.NewName,
		english.Plural(renamed.OccurrenceCount, "occurrence", ""), textedit.TruncateLine(strings.Join(paths, ", "), 2*textedit.MaxLineBytes))
	action, err := w.planUpdates(updates, "", summary)
	if action.Target = defining.path; err != nil || renamed.NewPath == "" {
		return action, err
	}
	return w.appendMove(ctx, action, moveArguments{defining.path, renamed.NewPath})
}

// appendMove returns an Action that runs action and then moves one of its files.
func (w *Workspace) appendMove(ctx context.Context, action Action, arguments moveArguments) (Action, error) {
	move, err := w.planMove(ctx, arguments)
	if err != nil {
		return Action{}, err
	}
	runUpdates := action.Run
	action.Paths, action.ApprovalRequest = append(action.Paths, arguments.To), cmp.Or(action.ApprovalRequest, move.ApprovalRequest)
	action.Run = func(ctx context.Context) Result {
		result := runUpdates(ctx)
		if !result.Failed {
			moved := move.Run(ctx)
			result.Text, result.Failed = result.Text+"; "+moved.Text, moved.Failed
		}
		return result
	}
	return action, nil
}

// loadRenameSources returns the decoded text of the files that a rename in defining depends on, by path.
func (w *Workspace) loadRenameSources(defining fileSnapshot) (map[string]string, error) {
	paths, err := w.repo.ListFiles()
	if err != nil {
		return nil, err
	}
	sources, totalBytes := map[string]string{defining.path: defining.decodeText()}, 0
	for _, relativePath := range paths {
		if !refactor.IsRenameInput(defining.path, relativePath) || isCredentialPath(relativePath, relativePath) {
			continue
		}
		if info, err := os.Lstat(w.GetAbsolutePath(relativePath)); err != nil || !info.Mode().IsRegular() {
			continue // deleted, or a symlink, whose target is listed itself
		}
		f, err := w.loadFile(relativePath)
		if err != nil {
			return nil, fmt.Errorf("nothing was renamed: %w", err)
		}
		if totalBytes += len(f.data); totalBytes > maxRenameBytes {
			return nil, fmt.Errorf("nothing was renamed: the sources are over the limit of %d MB; use search and edit_file", maxRenameBytes>>20)
		}
		sources[relativePath] = f.decodeText()
	}
	return sources, nil
}

// newGoPackageFinder returns the function that locates a dependency of the go.mod files in sources:
// in the standard library, a vendor directory or the module cache. It downloads nothing.
func (w *Workspace) newGoPackageFinder(ctx context.Context, sources map[string]string) func(importPath string) string {
	listRoots := sync.OnceValue(func() (roots [][2]string) { // pairs of an import path prefix and its directory
		cmd := exec.Command("go", "env", "GOROOT", "GOMODCACHE")
		cmd.Dir, cmd.Env = os.TempDir(), append(gitops.GetSubprocessEnv(), "GOTOOLCHAIN=local")
		output, err := subprocess.Run(ctx, cmd, w.options.CommandTimeout)
		if err != nil {
			return nil // the rename then rejects what depends on other packages
		}
		goRoot, moduleCache, _ := strings.Cut(strings.TrimSpace(output), "\n")
		roots = [][2]string{{"", filepath.Join(goRoot, "src")}}
		for _, manifestPath := range slices.Sorted(maps.Keys(sources)) {
			if path.Base(manifestPath) != "go.mod" {
				continue
			}
			roots = append(roots, [2]string{"", w.GetAbsolutePath(path.Join(path.Dir(manifestPath), "vendor"))})
			manifest, err := modfile.ParseLax(manifestPath, []byte(sources[manifestPath]), nil)
			if err != nil {
				continue
			}
			for _, required := range manifest.Require {
				escapedPath, pathErr := module.EscapePath(required.Mod.Path)
				if escapedVersion, err := module.EscapeVersion(required.Mod.Version); errors.Join(pathErr, err) == nil {
					roots = append(roots, [2]string{required.Mod.Path + "/", filepath.Join(moduleCache, escapedPath+"@"+escapedVersion)})
				}
			}
		}
		return append(roots, [2]string{"", filepath.Join(goRoot, "src", "vendor")})
	})
	return func(importPath string) string {
		for _, root := range listRoots() {
			if suffix, hasPrefix := strings.CutPrefix(importPath+"/", root[0]); hasPrefix && filepath.IsLocal(importPath) && w.isExistingPath(filepath.Join(root[1], suffix)) {
				return filepath.Join(root[1], suffix)
			}
		}
		return ""
	}
}
