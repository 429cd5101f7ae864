package tools

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"miniclaude/gitops"
	"miniclaude/tools/sandbox"
)

// protectedPaths are the paths through which git could run a program outside the sandbox. Any of them may be in the work tree.
type protectedPaths struct {
	configFiles []string
	all         []string // configFiles, the hooks, and the symlink targets of both
	sourceState string   // readSourceState when they were listed
}

// getHookAndConfigPaths returns protectedPaths.all. It lists them again if the user has changed the config or the hooks since the last call.
func (w *Workspace) getHookAndConfigPaths() []string {
	if !w.repo.IsRepository() {
		return nil
	}
	if w.protectedPaths.all == nil || w.readSourceState() != w.protectedPaths.sourceState {
		w.protectedPaths = w.findProtectedPaths()
		w.protectedPaths.sourceState = w.readSourceState()
	}
	return w.protectedPaths.all
}

// readSourceState returns what the protected paths depend on: the config files' content, the symlinks, and HEAD, for includeIf "onbranch".
func (w *Workspace) readSourceState() string {
	var state strings.Builder
	for _, name := range append([]string{filepath.Join(w.repo.GitDir, "config.worktree")}, w.protectedPaths.configFiles...) {
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
			content, _ := os.ReadFile(name) // git cannot read it either
			state.Write(content)
		}
		state.WriteByte(0)
	}
	if strings.Contains(state.String(), "onbranch:") {
		head, _ := w.repo.ReadHead() // git then matches no branch
		state.WriteString(head.Branch)
	}
	for _, name := range w.protectedPaths.all {
		state.WriteString(resolveMissingPath(name) + "\x00" + strings.Join(listSymlinks(name), "\x00"))
	}
	return state.String()
}

// listSymlinks returns the paths of the symlinks in directory, or nil if it is not a readable directory.
func listSymlinks(directory string) (paths []string) {
	entries, _ := os.ReadDir(directory)
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink != 0 {
			paths = append(paths, filepath.Join(directory, entry.Name()))
		}
	}
	return paths
}

func (w *Workspace) findProtectedPaths() protectedPaths {
	var paths []string
	if hooks, err := w.repo.GetHooksDirectory(); err == nil {
		if filepath.Base(hooks) == "_" {
			hooks = filepath.Dir(hooks) // husky's stubs run the scripts in the parent directory
		}
		paths = append(paths, hooks)
		if configured, err := w.repo.RunGit("rev-parse", "--git-path", "hooks"); err == nil { // with its symlinks unresolved
			paths = append(paths, w.GetAbsolutePath(configured))
		}
		paths = append(paths, listSymlinks(hooks)...)
	}
	configFiles := w.findConfigPaths()
	paths = append(paths, configFiles...)
	for _, absolutePath := range paths {
		if resolved := resolveMissingPath(absolutePath); resolved != absolutePath {
			paths = append(paths, resolved)
		}
	}
	return protectedPaths{configFiles: configFiles, all: paths}
}

// findConfigPaths lists the files that git reads as config, or would read if they existed or their includeIf condition held.
func (w *Workspace) findConfigPaths() (paths []string) {
	addPath := func(name string) {
		if name = w.GetAbsolutePath(name); name != os.DevNull && !slices.Contains(paths, name) {
			paths = append(paths, name)
		}
	}
	origins, _ := w.repo.RunGit("config", "-z", "--list", "--show-origin", "--name-only")
	for field := range strings.SplitSeq(origins, "\x00") {
		if origin, isFile := strings.CutPrefix(field, "file:"); isFile {
			addPath(origin)
		}
	}
	if global := os.Getenv("GIT_CONFIG_GLOBAL"); global != "" {
		addPath(global)
	} else if home, err := os.UserHomeDir(); err == nil {
		addPath(filepath.Join(home, ".gitconfig"))
		addPath(filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git", "config"))
	}
	activeCount := len(paths)
	for _, target := range w.listIncludeTargets() {
		addPath(target)
	}
	const maxConfigFileCount = 100                                       // symlinks can give one file endless names
	for i := activeCount; i < min(len(paths), maxConfigFileCount); i++ { // git has not read these, so their includes are not listed yet
		for _, target := range w.listIncludeTargets("--file", paths[i]) {
			addPath(target)
		}
	}
	return paths
}

// listIncludeTargets returns the absolute paths of the include and includeIf directives in the config that sourceArgs select.
func (w *Workspace) listIncludeTargets(sourceArgs ...string) (targets []string) {
	args := slices.Concat([]string{"config"}, sourceArgs, []string{"-z", "--show-origin", "--type=path", "--get-regexp", `^include(if\..*)?\.path$`})
	out, _ := w.repo.RunGit(args...) // it fails if there is no directive
	for record := range slices.Chunk(gitops.SplitRecords(out), 2) {
		_, target, _ := strings.Cut(record[len(record)-1], "\n")
		if target == "" {
			continue
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(resolveMissingPath(filepath.Dir(w.GetAbsolutePath(strings.TrimPrefix(record[0], "file:")))), target)
		}
		targets = append(targets, target)
	}
	return targets
}

// resolveMissingPath is filepath.EvalSymlinks for a path that may not exist. It follows dangling symlinks too.
func resolveMissingPath(absolutePath string) string {
	const maxSymlinkCount = 40
	suffix := ""
	for linkCount := 0; linkCount < maxSymlinkCount && absolutePath != filepath.Dir(absolutePath); {
		if resolved, err := filepath.EvalSymlinks(absolutePath); err == nil {
			return filepath.Join(resolved, suffix)
		}
		target, err := os.Readlink(absolutePath)
		if err != nil {
			absolutePath, suffix = filepath.Dir(absolutePath), filepath.Join(filepath.Base(absolutePath), suffix)
			continue
		}
		if !filepath.IsAbs(target) {
			parent, _ := filepath.EvalSymlinks(filepath.Dir(absolutePath)) // it exists, since Readlink succeeded
			target = filepath.Join(parent, target)
		}
		absolutePath, linkCount = target, linkCount+1
	}
	return filepath.Join(absolutePath, suffix)
}

// reserveMissingPaths creates, empty, each missing config file and hooks directory that policy would let a command create,
// because the sandbox can protect only a path that exists. The returned function removes those that are still empty.
func (w *Workspace) reserveMissingPaths(policy sandbox.Policy) (removePlaceholders func()) {
	isMissing := func(absolutePath string) bool { _, err := os.Lstat(absolutePath); return os.IsNotExist(err) }
	var created []string
	for _, protectedPath := range w.getHookAndConfigPaths() {
		target := resolveMissingPath(protectedPath)
		if !isMissing(target) || !policy.AllowsCreating(target) {
			continue
		}
		for missing := target; isMissing(missing); missing = filepath.Dir(missing) {
			created = append(created, missing)
		}
		// If these calls fail, a command cannot create the path either.
		if !slices.Contains(w.protectedPaths.configFiles, protectedPath) {
			_ = os.MkdirAll(target, 0o777)
			continue
		}
		_ = os.MkdirAll(filepath.Dir(target), 0o777)
		if file, err := os.OpenFile(target, os.O_CREATE|os.O_EXCL, 0o666); err == nil {
			file.Close()
		}
	}
	slices.Sort(created)
	return func() {
		for _, placeholder := range slices.Backward(created) {
			if info, err := os.Lstat(placeholder); err == nil && (info.IsDir() || info.Size() == 0) {
				os.Remove(placeholder)
			}
		}
	}
}
