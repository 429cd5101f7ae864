package repomap

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"miniclaude/gitops"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

const (
	// largeIndexBytes is the git index size, about 10,000 files, from which untracked
	// files are skipped: listing them would cost more than the rest of the ranking.
	largeIndexBytes   = 1 << 20
	recentCommitCount = "20"
	gitLogTimeout     = 40 * time.Millisecond
	maxTopFiles       = 8
	maxInferredFiles  = 3
	maxSymbolsPerFile = 8
)

// rankFiles ranks the repository's files by the terms of instruction.
func (s *selector) rankFiles(ctx context.Context, instruction string, recencyScores map[string]float64) {
	named := s.selection.NamedFiles
	s.ranker = &ranker{repo: s.repo, reader: s.reader, index: s.index, terms: extractTerms(instruction, named), namedFiles: named, recencyScores: recencyScores}
	s.rankedFiles = s.ranker.rankPaths(ctx, s.paths)
	for _, f := range s.rankedFiles {
		if f.relevance > 0 && len(s.selection.TopFiles) < maxTopFiles && !slices.Contains(named, f.path) {
			s.selection.TopFiles = append(s.selection.TopFiles, f.path)
		}
	}
}

// attachLexicalMatches attaches, within maxBytes, the small files that match the task's terms and, if
// the task names no file, those that they use. Of a larger file it can attach the definitions that match.
func (s *selector) attachLexicalMatches(maxBytes int, allowsDefinitions bool) {
	paths := slices.Clone(s.selection.TopFiles[:min(len(s.selection.TopFiles), maxInferredFiles)])
	if len(paths) > 0 && filetype.IsCode(paths[0]) { // then a manifest or document is only an incidental match
		paths = slices.DeleteFunc(paths, func(filePath string) bool { return !filetype.IsCode(filePath) })
	}
	matchCount := len(paths)
	for _, f := range s.rankedFiles {
		if len(s.selection.NamedFiles) == 0 && maxBytes > 0 && slices.Contains(paths[:matchCount], f.path) {
			paths = append(paths, s.ranker.findDependencies(f, s.rankedFiles)...)
		}
	}
	paths = removeDuplicates(paths)
	for position, filePath := range paths[:min(len(paths), maxInferredFiles+1)] {
		file := s.openFile(filePath)
		if file == nil || file.Text == "" || isMemoryFile(filePath) {
			continue
		}
		addedBytes, ok := s.attachWholeFile(file, maxBytes)
		if maxBytes -= addedBytes; ok || position > 0 || !allowsDefinitions || len(s.selection.NamedFiles) > 0 {
			continue
		}
		for _, t := range s.listMatchingFunctions(file) {
			addedBytes, _ := s.attachDefinition(t, maxBytes)
			maxBytes -= addedBytes
		}
	}
}

// listMatchingFunctions returns the few functions of file whose names have the rarest of the task's terms.
func (s *selector) listMatchingFunctions(file *sourceFile) (targets []target) {
	scoreName := func(name string) (score float64) {
		for i, t := range s.ranker.terms {
			score += s.ranker.termWeights[i] * scoreSubstring(strings.ToLower(name), t.text)
		}
		return score
	}
	if len(file.Text) > maxSignatureParseBytes || !slices.ContainsFunc(s.index.namesByPath[file.Path], func(name string) bool { return scoreName(name) > 0 }) {
		return nil
	}
	for d := range file.GetSyntax().Root.IterateDefinitions() {
		if d.Kind == syntax.KindFunction && scoreName(d.Name) > 0 {
			targets = append(targets, target{file, d})
		}
	}
	slices.SortStableFunc(targets, func(a, b target) int { return cmp.Compare(scoreName(b.Name), scoreName(a.Name)) })
	return targets[:min(len(targets), maxInferredFiles)]
}

// hasLargeIndex reports whether a git command that visits every file would delay the first request.
func hasLargeIndex(r *gitops.Repo) bool {
	index, err := os.Stat(filepath.Join(r.GitDir, "index"))
	return err == nil && r.IsRepository() && index.Size() >= largeIndexBytes
}

func listFiles(ctx context.Context, r *gitops.Repo) ([]string, error) {
	if !hasLargeIndex(r) {
		return r.ListFiles()
	}
	out, err := gitops.CaptureOutput(r.NewCommand(ctx, "ls-files", "-z", "--deduplicate"))
	return gitops.SplitRecords(out), err
}

// scoreRecentFiles scores the files of the latest commits, up to 1 for the newest.
// The result is optional, so it uses whatever git has printed by gitLogTimeout.
func scoreRecentFiles(ctx context.Context, r *gitops.Repo) map[string]float64 {
	if !r.IsRepository() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, gitLogTimeout)
	defer cancel()
	out, _ := gitops.CaptureOutput(r.NewCommand(ctx, "-c", "log.showRoot=false", "log", "-n", recentCommitCount, "--format=", "--name-only",
		"--no-renames", "--no-show-signature", "-z", "HEAD", "--"))
	names, recent := gitops.SplitRecords(out), map[string]float64{}
	for i, name := range slices.Backward(names[:min(len(names), 200)]) {
		recent[name] = 20 / float64(20+i)
	}
	return recent
}

// renderMap writes one line per file within maxBytes, then counts the remaining files by top-level directory.
func renderMap(files []*rankedFile, paths []string, maxBytes int) string {
	var out strings.Builder
	listed := map[string]bool{}
	for _, f := range files {
		line := f.path
		if len(f.symbols) > 0 {
			line += ": " + strings.Join(f.symbols[:min(len(f.symbols), maxSymbolsPerFile)], ", ")
		}
		if out.Len()+len(line) >= maxBytes*17/20 {
			break
		}
		out.WriteString(line + "\n")
		listed[f.path] = true
	}
	remainingCounts := map[string]int{}
	for _, name := range paths {
		if slash := strings.IndexByte(name, '/'); slash > 0 && !listed[name] {
			remainingCounts[name[:slash]]++
		}
	}
	separator := "more files in: "
	for _, directory := range slices.SortedFunc(maps.Keys(remainingCounts), func(a, b string) int {
		return cmp.Or(remainingCounts[b]-remainingCounts[a], strings.Compare(a, b))
	}) {
		entry := fmt.Sprintf("%s%s/ (%d)", separator, directory, remainingCounts[directory])
		if isPrintable(directory) && out.Len()+len(entry) <= maxBytes {
			out.WriteString(entry)
			separator = ", "
		}
	}
	return strings.TrimSuffix(out.String(), "\n")
}

// isPrintable rejects control characters, with which a file name could inject lines into the prompt.
func isPrintable(name string) bool { return !strings.ContainsFunc(name, unicode.IsControl) }

func getFileStem(name string) string {
	name = path.Base(name)
	return strings.TrimSuffix(name, path.Ext(name))
}
