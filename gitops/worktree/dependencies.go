package worktree

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"miniclaude/gitops"
)

// nodeCacheNames are the entries of node_modules that tools write. A checkout creates its own.
var nodeCacheNames = []string{".cache", ".vite", ".vite-temp", ".vitest", ".tmp"}

// linkDependencies links the ignored paths of source that an installation created, and sets c.Env.
func (c *Checkout) linkDependencies(ctx context.Context, source *gitops.Repo) error {
	listing, err := gitops.CaptureOutput(newHooklessCommand(ctx, source, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"))
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(c.Repo.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	var excludePatterns strings.Builder
	var virtualEnvironments []string
	for _, name := range gitops.SplitRecords(listing) {
		name = strings.TrimSuffix(name, "/")
		sourcePath := source.GetAbsolutePath(name)
		_, existsError := root.Lstat(name)
		if _, parentError := root.Stat(path.Dir(name)); existsError == nil || parentError != nil {
			continue
		}
		switch baseName := path.Base(name); {
		case baseName == "node_modules":
			err = c.linkNodeModules(source, name)
		case isExistingPath(filepath.Join(sourcePath, "pyvenv.cfg")):
			virtualEnvironments = append(virtualEnvironments, sourcePath)
			err = root.Symlink(sourcePath, name)
		case baseName == "vendor", baseName == "_version.py", path.Ext(name) == ".so", path.Ext(name) == ".pyd":
			err = root.Symlink(sourcePath, name)
		default:
			continue
		}
		if err != nil {
			return err
		}
		// A pattern with a trailing slash in .gitignore does not match a symlink.
		excludePatterns.WriteString("/" + globCharacterPattern.ReplaceAllString(name, `\$0`) + "\n")
	}
	// uv run would reinstall the project, pointing the source's environment at this checkout.
	c.Env = []string{"PYTHONDONTWRITEBYTECODE=1", "UV_NO_SYNC=1"}
	if importPaths := c.listPythonImportPaths(source, virtualEnvironments); len(importPaths) > 0 {
		c.Env = append(c.Env, "PYTHONPATH="+strings.Join(append(importPaths, filepath.SplitList(os.Getenv("PYTHONPATH"))...), string(filepath.ListSeparator)))
	}
	return c.WriteFiles(map[string][]byte{".git/info/exclude": []byte(excludePatterns.String() + "__pycache__/\n")})
}

var globCharacterPattern = regexp.MustCompile(`[\\*?\[ ]`)

// linkNodeModules creates the directory name with a link for each package. Links to the
// packages of a workspace resolve to the checkout, which one link to the whole directory would prevent.
func (c *Checkout) linkNodeModules(source *gitops.Repo, name string) error {
	entries, err := os.ReadDir(source.GetAbsolutePath(name))
	if err != nil {
		return err
	}
	if err := os.Mkdir(c.Repo.GetAbsolutePath(name), 0o755); err != nil {
		return err
	}
	for _, entry := range entries {
		entryName := path.Join(name, entry.Name())
		target := source.GetAbsolutePath(entryName)
		switch {
		case slices.Contains(nodeCacheNames, entry.Name()):
		case entry.IsDir() && (entry.Name() == ".bin" || strings.HasPrefix(entry.Name(), "@")):
			err = c.linkNodeModules(source, entryName)
		default:
			if resolved, err := filepath.EvalSymlinks(target); err == nil && entry.Type() == fs.ModeSymlink && !strings.Contains(strings.TrimPrefix(resolved, source.Root), "node_modules") {
				target = c.translatePath(source, resolved)
			}
			err = os.Symlink(target, c.Repo.GetAbsolutePath(entryName))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// translatePath returns the path in the checkout that corresponds to sourcePath, or sourcePath if it is outside source.
func (c *Checkout) translatePath(source *gitops.Repo, sourcePath string) string {
	if relativePath, err := filepath.Rel(source.Root, sourcePath); err == nil && filepath.IsLocal(relativePath) {
		return filepath.Join(c.Repo.Root, relativePath)
	}
	return sourcePath
}

// finderMappingPattern matches the package directories in the finder module that setuptools generates.
var finderMappingPattern = regexp.MustCompile(`'[^'.]+': '([^']+)'`)

// listPythonImportPaths returns the directories of the checkout that must precede editable installs of source in sys.path.
func (c *Checkout) listPythonImportPaths(source *gitops.Repo, virtualEnvironments []string) (importPaths []string) {
	addPath := func(sourcePath string) {
		if resolved, err := filepath.EvalSymlinks(sourcePath); err == nil && filepath.IsAbs(resolved) {
			if translated := c.translatePath(source, resolved); translated != resolved && !slices.Contains(importPaths, translated) {
				importPaths = append(importPaths, translated)
			}
		}
	}
	for _, directory := range virtualEnvironments {
		environment := os.DirFS(directory)
		for _, pattern := range []string{"lib/*/site-packages/*.pth", "lib/*/site-packages/__editable__*_finder.py", "Lib/site-packages/*.pth"} {
			names, _ := fs.Glob(environment, pattern) // the patterns are valid
			for _, name := range names {
				content, _ := fs.ReadFile(environment, name) // Python also skips an unreadable file
				for line := range strings.Lines(string(content)) {
					addPath(strings.TrimSpace(line))
					for _, match := range finderMappingPattern.FindAllStringSubmatch(line, -1) {
						addPath(filepath.Dir(match[1]))
					}
				}
			}
		}
	}
	// An environment outside the work tree is not inspected; these are the two conventional layouts.
	if slices.ContainsFunc([]string{"pyproject.toml", "setup.py", "setup.cfg"}, func(name string) bool { return isExistingPath(c.Repo.GetAbsolutePath(name)) }) {
		if !isExistingPath(c.Repo.GetAbsolutePath("src/__init__.py")) {
			addPath(source.GetAbsolutePath("src"))
		}
		addPath(source.Root)
	}
	return importPaths
}

func isExistingPath(absolutePath string) bool {
	_, err := os.Stat(absolutePath)
	return err == nil
}
