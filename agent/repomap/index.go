package repomap

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"miniclaude/gitops"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

const (
	// maxIndexedFiles is the number of source files up to which all are indexed. In a
	// larger repository, only those that rank high or that git grep finds are indexed.
	maxIndexedFiles = 3000
	maxGrepNames    = 16
	grepTimeout     = 5 * time.Second
)

// nameIndex maps names to the files that appear to declare them.
type nameIndex struct {
	repo   *gitops.Repo
	reader *Reader

	mutex        sync.Mutex
	namesByPath  map[string][]string
	pathsByName  map[string][]string
	greppedNames map[string]bool
	isComplete   bool
}

func newNameIndex(repo *gitops.Repo, reader *Reader) *nameIndex {
	return &nameIndex{repo: repo, reader: reader, namesByPath: map[string][]string{}, pathsByName: map[string][]string{}, greppedNames: map[string]bool{}}
}

// addFile indexes the content of a source file and returns its names. It is safe for concurrent use.
func (x *nameIndex) addFile(filePath string, data []byte) (names []string) {
	if text := string(data); !filetype.IsVendored(filePath) || len(text) <= maxFileBytes {
		names = listDeclaredNames(filePath, text)
	}
	x.mutex.Lock()
	defer x.mutex.Unlock()
	if _, isIndexed := x.namesByPath[filePath]; !isIndexed {
		x.namesByPath[filePath] = names
		for _, name := range names {
			if paths := x.pathsByName[name]; len(paths) == 0 || paths[len(paths)-1] != filePath {
				x.pathsByName[name] = append(paths, filePath)
			}
		}
	}
	return names
}

// addPaths indexes those of paths that are parsed and not indexed yet.
func (x *nameIndex) addPaths(paths []string) {
	paths = slices.DeleteFunc(slices.Clone(paths), func(filePath string) bool {
		_, isIndexed := x.namesByPath[filePath]
		return isIndexed || !syntax.HasGrammar(filePath) || !isPrintable(filePath)
	})
	gitops.RunInParallel(paths, func(filePath string) {
		if data, _, err := x.reader.ReadFile(filePath, syntax.MaxFileSize); err == nil {
			x.addFile(filePath, data)
		}
	})
}

// addRepository indexes all source files among paths, unless there are more than maxIndexedFiles.
func (x *nameIndex) addRepository(paths []string) {
	var sourcePaths []string
	for _, filePath := range paths {
		if filetype.IsCode(filePath) && !filetype.IsVendored(filePath) {
			if sourcePaths = append(sourcePaths, filePath); len(sourcePaths) > maxIndexedFiles {
				return
			}
		}
	}
	x.addPaths(sourcePaths)
	x.isComplete = true
}

// grepNames returns the tracked files that contain, as a word, one of the names that no earlier call has searched for.
func (x *nameIndex) grepNames(ctx context.Context, names []string) []string {
	var patterns []string
	for _, name := range names {
		if !x.greppedNames[name] && len(patterns) < 2*maxGrepNames {
			x.greppedNames[name], patterns = true, append(patterns, "-e", name)
		}
	}
	if len(patterns) == 0 || !x.repo.IsRepository() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, grepTimeout)
	defer cancel()
	// git exits with 1 if nothing matches, and the output before a timeout is usable.
	out, _ := gitops.CaptureOutput(x.repo.NewCommand(ctx, append([]string{"grep", "-lzIFw", "--no-color", "--no-recurse-submodules"}, patterns...)...))
	paths := gitops.SplitRecords(out)
	x.addPaths(paths[:min(len(paths), maxIndexedFiles)])
	return paths
}

// requireNames makes sure that the files that declare names are indexed.
func (x *nameIndex) requireNames(ctx context.Context, names []string) {
	if !x.isComplete {
		x.grepNames(ctx, names)
	}
}

// listNames returns all indexed names in order.
func (x *nameIndex) listNames() []string { return slices.Sorted(maps.Keys(x.pathsByName)) }
