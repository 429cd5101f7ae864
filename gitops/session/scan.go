package session

import (
	"errors"
	"io"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"miniclaude/gitops"
)

// coverage is what undo does for the files in a part of the work tree.
type coverage int

const (
	coverageCommitted coverage = iota // changes are committed
	coverageBackedUp                  // excluded from commits; undo restores a backup
	coverageNested                    // a submodule or nested repository; changes are only reported
	coverageGenerated                 // dependencies, build output and caches; changes are only reported
)

// maxScannedEntries limits the directory entries listed around a command, by coverage. Shallow directories come first.
var maxScannedEntries = [...]int{coverageCommitted: 1 << 30, coverageBackedUp: 10000, coverageNested: 20000, coverageGenerated: 2000}

// isGeneratedName reports whether an ignored file or directory called name is conventionally recreated by a tool.
func isGeneratedName(name string, isDirectory bool) bool {
	if !isDirectory {
		return name == ".DS_Store" || slices.Contains([]string{".o", ".a", ".so", ".dylib", ".class", ".pyc", ".tsbuildinfo", ".eslintcache", ".coverage"}, path.Ext(name))
	}
	switch name {
	case "node_modules", "bower_components", "vendor", "venv", ".venv", "site-packages", "Pods", ".yarn", ".pnpm-store", ".terraform",
		"build", "_build", ".build", "dist", "target", "obj", "DerivedData", "CMakeFiles", ".next", ".nuxt", ".svelte-kit", ".gradle",
		"__pycache__", ".cache", ".tox", ".nox", ".turbo", ".hypothesis", ".nyc_output", "htmlcov":
		return true
	}
	return strings.HasSuffix(name, ".egg-info") || strings.HasPrefix(name, "cmake-build-") ||
		strings.HasPrefix(name, ".") && (strings.HasSuffix(name, "_cache") || strings.HasSuffix(name, "-cache"))
}

// scanEntry is a file or directory at the time of a scan.
type scanEntry struct {
	path     string
	metadata fileMetadata
	coverage coverage
	root     string   // the outermost directory that has this coverage, or path
	names    []string // the entries of a directory
	isListed bool     // names is complete

	subdirectories []string // the elements of names that are directories
	hasRepository  bool     // names contains .git

	trackedNames, untrackedNames []string // the last argument and result of listUntrackedNames
}

// newChild returns the entry for name in the directory e. excluded maps the roots of the paths excluded from commits to their coverage.
func (e scanEntry) newChild(name string, isDirectory bool, excluded map[string]coverage) scanEntry {
	child := scanEntry{path: path.Join(e.path, name), coverage: e.coverage, root: e.root}
	if e.coverage == coverageCommitted {
		child.coverage = excluded[child.path]
	} else if e.coverage == coverageBackedUp && e.hasRepository {
		child.coverage = coverageNested
	}
	if child.coverage != coverageCommitted && isGeneratedName(name, isDirectory) {
		child.coverage = coverageGenerated
	}
	if child.coverage != e.coverage {
		child.root = child.path
	}
	return child
}

// listEntries sets e.names, unless the directory is unreadable or has more than maxCount entries.
func (e *scanEntry) listEntries(r *gitops.Repo, maxCount int) {
	e.metadata, e.names, e.subdirectories, e.trackedNames, e.isListed = statPath(r.GetAbsolutePath(e.path)), nil, nil, nil, false
	if !e.metadata.mode.IsDir() || maxCount <= 0 {
		return
	}
	directory, err := os.Open(r.GetAbsolutePath(e.path))
	if err != nil {
		return
	}
	defer directory.Close()
	entries, err := directory.ReadDir(maxCount + 1)
	if err != nil && !errors.Is(err, io.EOF) || len(entries) > maxCount {
		return
	}
	e.names, e.isListed = make([]string, len(entries)), true
	for i, entry := range entries {
		if e.names[i] = entry.Name(); runtime.GOOS == "darwin" {
			e.names[i] = norm.NFC.String(entry.Name()) // as git reports it there
		}
		if entry.IsDir() {
			e.subdirectories = append(e.subdirectories, e.names[i])
		}
	}
	e.hasRepository = slices.Contains(e.names, ".git")
}

// treeScan lists the directories of the work tree, and the files in it that are excluded from commits.
type treeScan struct {
	directories, files []scanEntry
}

// scanTree scans breadth-first from the entries in level, within maxScannedEntries. It reuses the directories in listings.
func scanTree(r *gitops.Repo, level []scanEntry, excluded map[string]coverage, listings map[string]*scanEntry) (scan treeScan) {
	remaining := maxScannedEntries
	parentsOfExcluded := map[string]bool{}
	for name := range excluded {
		parentsOfExcluded[path.Dir(name)] = true
	}
	for len(level) > 0 {
		var unlimited []*scanEntry
		for i := range level {
			if directory := &level[i]; directory.coverage == coverageCommitted && listings[directory.path] != nil {
				*directory = *listings[directory.path]
			} else if directory.coverage == coverageCommitted {
				unlimited = append(unlimited, directory)
			} else {
				directory.listEntries(r, remaining[directory.coverage])
				if remaining[directory.coverage] -= len(directory.names); !directory.isListed && directory.metadata.mode.IsDir() {
					remaining[directory.coverage]-- // otherwise a remainder that fits no directory would be tried on all of them
				}
			}
		}
		gitops.RunInParallel(unlimited, func(directory *scanEntry) { directory.listEntries(r, remaining[coverageCommitted]) })
		var nextLevel []scanEntry
		for _, directory := range level {
			if directory.metadata.isFile() {
				scan.files = append(scan.files, directory)
				continue
			}
			scan.directories = append(scan.directories, directory)
			isSubdirectory := map[string]bool{}
			for _, name := range directory.subdirectories {
				if isSubdirectory[name] = true; !strings.EqualFold(name, ".git") {
					nextLevel = append(nextLevel, directory.newChild(name, true, excluded))
				}
			}
			if directory.coverage == coverageCommitted && !parentsOfExcluded[directory.path] {
				continue
			}
			for _, name := range directory.names {
				if child := directory.newChild(name, false, excluded); child.coverage != coverageCommitted && !isSubdirectory[name] && !strings.EqualFold(name, ".git") {
					scan.files = append(scan.files, child)
				}
			}
		}
		level = nextLevel
	}
	for i, metadata := range statPaths(r, listEntryPaths(scan.files)) {
		scan.files[i].metadata = metadata
	}
	scan.files = slices.DeleteFunc(scan.files, func(file scanEntry) bool { return !file.metadata.isFile() })
	return scan
}

func listEntryPaths(entries []scanEntry) []string {
	paths := make([]string, len(entries))
	for i, entry := range entries {
		paths[i] = entry.path
	}
	return paths
}

// formatReportedPath returns the path under which a change to e is reported. A generated directory is reported as a whole.
func (e scanEntry) formatReportedPath() string {
	switch {
	case e.coverage == coverageGenerated && e.root != e.path:
		return e.root + "/"
	case e.metadata.mode.IsDir():
		return e.path + "/"
	}
	return e.path
}

// classifyStatus returns the roots of the untracked paths in status that are excluded from commits, with their coverage.
func classifyStatus(status gitops.Status, isExcludedFile func(string) bool) map[string]coverage {
	excluded := map[string]coverage{}
	for _, name := range status.Ignored {
		excluded[strings.TrimSuffix(name, "/")] = coverageBackedUp
	}
	for _, name := range status.Untracked {
		if directory, isRepository := strings.CutSuffix(name, "/"); isRepository {
			excluded[directory] = coverageNested
		} else if isExcludedFile(name) {
			excluded[name] = coverageBackedUp
		}
	}
	return excluded
}
