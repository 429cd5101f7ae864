package repomap

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"miniclaude/lazyregexp"
)

// maxAmbiguousPaths is the number of files that are used for a frame that matches several equally well.
const maxAmbiguousPaths = 3

var dependencyPathPattern = lazyregexp.Compile(`/(?:site|dist)-packages/|node_modules/|/lib/python[\d.]*/|/Lib/|/pkg/mod/|/(?:go|golang|go[\d.-]+|libexec)/src/[\w]+/|` +
	`^(?:runtime|testing|reflect|sync|net/http)/\w+\.go$|/rustc/|/\.cargo/|/\.rustup/|^/usr/(?:local/)?include/|sysdeps/|(?:^|at (?:java\.base/)?)(?:java|javax|jdk|sun|org[./]junit)[./]`)

// isForeignPath reports whether text has the path of a standard library or of an installed dependency.
func isForeignPath(text string) bool { return dependencyPathPattern().MatchString(text) }

// resolveFramePath returns the work tree files that printedPath may denote. A path from
// another machine or build directory matches the files that share its longest suffix.
func (s *selector) resolveFramePath(printedPath string) []string {
	if path.IsAbs(printedPath) {
		resolved, err := filepath.EvalSymlinks(printedPath)
		if relative, _ := filepath.Rel(s.reader.root, resolved); err == nil && filepath.IsLocal(relative) {
			printedPath = filepath.ToSlash(relative)
			return slices.DeleteFunc([]string{printedPath}, isForeignPath)
		}
	} else if strings.Contains(printedPath, "/") && !isForeignPath(printedPath) {
		for _, candidate := range []string{path.Join(s.repo.Prefix, printedPath), printedPath} {
			if s.isReadableFile(candidate) {
				return []string{candidate}
			}
		}
	}
	var matches []string
	bestCount, printedSegments := 0, strings.Split(strings.TrimLeft(printedPath, "./"), "/")
	for _, candidate := range s.listPathsByBaseName(path.Base(printedPath)) {
		segments := strings.Split(candidate, "/")
		count := countCommonSuffix(printedSegments, segments)
		isSuffix := count == len(segments) || count == len(printedSegments)
		if count < bestCount || count < 2 && !isSuffix || isForeignPath(printedPath) && !strings.HasSuffix("/"+candidate, "/"+printedPath) {
			continue
		}
		if count > bestCount {
			bestCount, matches = count, nil
		}
		matches = append(matches, candidate)
	}
	if len(matches) == 0 && !isForeignPath(printedPath) && s.isReadableFile(path.Join(s.repo.Prefix, printedPath)) {
		return []string{path.Join(s.repo.Prefix, printedPath)} // an untracked file of a large repository
	}
	return s.keepLikeliestPaths(matches)
}

func countCommonSuffix(a, b []string) (count int) {
	for count < min(len(a), len(b)) && a[len(a)-1-count] == b[len(b)-1-count] {
		count++
	}
	return count
}

// keepLikeliestPaths chooses among files of one name: first those that declare a failing
// test, then those in a package that the log names, then those in the current directory.
func (s *selector) keepLikeliestPaths(paths []string) []string {
	if len(paths) < 2 {
		return paths
	}
	scores := map[string]int{}
	for _, candidate := range paths {
		directory, _ := path.Split(candidate)
		if slices.ContainsFunc(s.failingTests, func(test failingTest) bool { return slices.Contains(s.index.pathsByName[test.symbol], candidate) }) {
			scores[candidate] += 4
		}
		if suffix := "/" + path.Dir(candidate); strings.Contains(s.Task, suffix+"\t") || strings.Contains(s.Task, suffix+"\n") {
			scores[candidate] += 2
		}
		if directory == s.repo.Prefix && directory != "" {
			scores[candidate]++
		}
	}
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Or(scores[b]-scores[a], len(a)-len(b)) })
	bestScore := scores[paths[0]]
	paths = slices.DeleteFunc(paths, func(candidate string) bool { return scores[candidate] < bestScore })
	return paths[:min(len(paths), maxAmbiguousPaths)]
}

func (s *selector) listPathsByBaseName(baseName string) []string {
	paths, isCached := s.pathsByBaseName[baseName]
	if !isCached {
		for _, candidate := range s.paths {
			if directory, ok := strings.CutSuffix(candidate, baseName); ok && (directory == "" || strings.HasSuffix(directory, "/")) && isPrintable(candidate) {
				paths = append(paths, candidate)
			}
		}
		s.pathsByBaseName[baseName] = paths
	}
	return paths
}

func (s *selector) isReadableFile(filePath string) bool {
	_, _, err := s.reader.ReadPrefix(filePath, 0)
	return err == nil && isPrintable(filePath)
}
