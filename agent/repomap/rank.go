package repomap

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"path"
	"slices"
	"strings"

	"miniclaude/gitops"
	"miniclaude/tools/filetype"
	"miniclaude/tools/syntax"
)

// These bound the work, so that a large repository costs little more than a small one.
const (
	maxScannedFiles  = 300
	maxFileBytes     = 64 << 10
	maxOutlinedFiles = 30
)

// A rankedFile is a candidate for the repository map.
type rankedFile struct {
	path string
	// priorScore is independent of the task: it favours source, recent, nearby and imported files.
	priorScore float64
	// relevance is the score from the task's terms.
	relevance     float64
	isUnreadable  bool
	termCounts    []int    // occurrences of each term in the text
	imports       []string // the words of its import lines
	declaredNames []string
	symbols       []string // symbols that it defines, those matching a term first
}

type ranker struct {
	repo          *gitops.Repo
	reader        *Reader
	index         *nameIndex
	terms         []term
	termWeights   []float64 // per term; rare terms weigh more
	namedFiles    []string
	recencyScores map[string]float64
}

// rankPaths narrows the candidates in three passes of increasing cost per file: all
// paths, the text of the top maxScannedFiles, the outlines of the top maxOutlinedFiles.
func (r *ranker) rankPaths(ctx context.Context, paths []string) []*rankedFile {
	files := r.selectByPath(paths)
	gitops.RunInParallel(files, r.scanFile)
	if len(paths) > maxScannedFiles {
		files = append(files, r.grepIdentifiers(ctx, files)...)
	}
	files = slices.DeleteFunc(files, func(f *rankedFile) bool { return f.isUnreadable })
	r.computeScores(files)
	sortFiles(files)
	gitops.RunInParallel(files[:min(len(files), maxOutlinedFiles)], r.outlineFile)
	sortFiles(files)
	return files
}

func (r *ranker) selectByPath(paths []string) []*rankedFile {
	var files []*rankedFile
	for _, name := range r.namedFiles {
		files = append(files, &rankedFile{path: name, priorScore: 1000})
	}
	minScore := math.Inf(-1)
	keepTopFiles := func() {
		if sortFiles(files); len(files) > maxScannedFiles {
			files = files[:maxScannedFiles]
			minScore = files[maxScannedFiles-1].getScore()
		}
	}
	var directory *rankedFile // paths are sorted, so each directory is scored about once
	for _, name := range paths {
		if dir, _ := path.Split(name); directory == nil || directory.path != dir {
			directory = &rankedFile{path: dir, priorScore: r.getDirectoryPrior(dir), relevance: r.countTermMatches(dir)}
		}
		priorScore, relevance := directory.priorScore+r.getFilePrior(name), directory.relevance+2*r.countTermMatches(name[len(directory.path):])
		if priorScore+relevance > minScore && isPrintable(name) && !slices.Contains(r.namedFiles, name) {
			if files = append(files, &rankedFile{path: name, priorScore: priorScore, relevance: relevance}); len(files) == 4*maxScannedFiles {
				keepTopFiles()
			}
		}
	}
	keepTopFiles()
	return files
}

func (r *ranker) getDirectoryPrior(directory string) float64 {
	score := -0.1 * float64(strings.Count(directory, "/"))
	if r.repo.Prefix != "" && strings.HasPrefix(directory, r.repo.Prefix) {
		score += 2
	}
	if filetype.IsVendored(directory) || filetype.IsFixture(directory) {
		score -= 4
	}
	return score
}

func (r *ranker) getFilePrior(name string) float64 {
	if filetype.IsCode(name) {
		return r.recencyScores[name] + 1
	}
	return r.recencyScores[name]
}

// countTermMatches returns the number of terms that occur in part, a segment of a path.
func (r *ranker) countTermMatches(part string) (count float64) {
	part = strings.ToLower(part)
	for _, t := range r.terms {
		count += scoreSubstring(part, t.text)
	}
	return count
}

func scoreSubstring(text, word string) float64 {
	if strings.Contains(text, word) {
		return 1
	}
	return 0
}

func (r *ranker) scanFile(f *rankedFile) {
	limit := maxFileBytes
	if filetype.IsCode(f.path) {
		limit = syntax.MaxFileSize
	}
	data, _, err := r.reader.ReadPrefix(f.path, limit)
	f.isUnreadable, f.termCounts = err != nil, make([]int, len(r.terms))
	if bytes.IndexByte(data, 0) >= 0 {
		f.priorScore--
		return
	}
	if filetype.IsCode(f.path) {
		f.declaredNames = r.index.addFile(f.path, data)
	}
	data = data[:min(len(data), 4*maxFileBytes)]
	for i, c := range data { // lower-case in place: this loop dominates the ranking time
		if 'A' <= c && c <= 'Z' {
			data[i] = c + 'a' - 'A'
		}
	}
	for i, t := range r.terms {
		f.termCounts[i] = bytes.Count(data, []byte(t.text))
	}
	if filetype.IsCode(f.path) {
		f.imports = extractImportWords(string(data[:min(len(data), 2048)]))
	}
}

func extractImportWords(head string) []string {
	var words []string
	for line := range strings.Lines(head) {
		first, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch {
		case first == "import", first == "from", first == "use", first == "#include", strings.Contains(line, "require"):
			words = append(words, strings.FieldsFunc(rest, isWordSeparator)...)
		case strings.HasPrefix(line, "\t\"") && rest == "": // in a Go import block
			words = append(words, path.Base(strings.Trim(first, `"`)))
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// grepIdentifiers returns the files that contain the task's identifiers and are not in scanned.
func (r *ranker) grepIdentifiers(ctx context.Context, scanned []*rankedFile) []*rankedFile {
	var identifiers []string
	for _, t := range r.terms {
		if t.identifier != "" {
			identifiers = append(identifiers, t.identifier)
		}
	}
	var files []*rankedFile
	for _, name := range r.index.grepNames(ctx, identifiers) {
		if len(files) < maxScannedFiles && isPrintable(name) && !slices.ContainsFunc(scanned, func(f *rankedFile) bool { return f.path == name }) {
			files = append(files, &rankedFile{path: name, priorScore: r.getDirectoryPrior(name) + r.getFilePrior(name)})
		}
	}
	gitops.RunInParallel(files, r.scanFile)
	return files
}

// computeScores weights terms by inverse document frequency, and scores files by their terms and importers.
func (r *ranker) computeScores(files []*rankedFile) {
	for i, t := range r.terms {
		documentFrequency := 1.0
		for _, f := range files {
			documentFrequency += float64(min(f.termCounts[i], 1))
		}
		weight := math.Log(1 + float64(len(files))/documentFrequency)
		if t.identifier != "" {
			weight *= 3
		}
		r.termWeights = append(r.termWeights, weight)
	}
	importers := map[string]float64{}
	for _, f := range files {
		for _, word := range f.imports {
			importers[word]++
			if slices.Contains(r.namedFiles, f.path) {
				importers[word] += 10
			}
		}
	}
	for _, f := range files {
		directory, name := path.Split(strings.ToLower(f.path))
		f.priorScore += 0.3 * math.Log1p(importers[getFileStem(name)]+importers[path.Base(directory)])
		f.relevance = 0
		for i, t := range r.terms {
			termFrequency := float64(f.termCounts[i]) / float64(f.termCounts[i]+2)
			f.relevance += r.termWeights[i] * (scoreSubstring(directory, t.text) + 2*scoreSubstring(name, t.text) + 2*termFrequency)
		}
		f.relevance *= getFileTypeWeight(f.path)
	}
}

// getFileTypeWeight discounts vendored files, fixtures, tests and non-code files.
func getFileTypeWeight(name string) float64 {
	switch {
	case filetype.IsVendored(name), filetype.IsFixture(name):
		return 0.2
	case filetype.IsTest(name), !filetype.IsCode(name):
		return 0.5
	}
	return 1
}

func (r *ranker) outlineFile(f *rankedFile) {
	var matching, others []string
	matchScores := make([]float64, len(r.terms))
	for _, name := range removeDuplicates(slices.Clone(f.declaredNames)) {
		lower, list := strings.ToLower(name), &others
		for i, t := range r.terms {
			if lower == t.text {
				matchScores[i], list = 4, &matching
			} else if strings.Contains(lower, t.text) {
				matchScores[i], list = max(matchScores[i], 1), &matching
			}
		}
		if list == &matching || !strings.HasPrefix(lower, "_") {
			*list = append(*list, name)
		}
	}
	f.symbols = append(matching, others...)
	for i, match := range matchScores {
		f.relevance += r.termWeights[i] * match * getFileTypeWeight(f.path)
	}
}

// findDependencies returns the outlined files, in caller's language, that define a symbol that caller calls or accesses as a member.
func (r *ranker) findDependencies(caller *rankedFile, files []*rankedFile) (dependencies []string) {
	data, _, _ := r.reader.ReadPrefix(caller.path, maxFileBytes) // scanFile has validated it; a file deleted since has no references
	references := map[string]bool{}
	for phrase := range strings.FieldsFuncSeq(string(data), func(char rune) bool { return isWordSeparator(char) && char != '.' && char != '(' }) {
		for call := range strings.SplitAfterSeq(phrase, "(") {
			if dot := strings.LastIndexByte(call, '.'); dot >= 0 || strings.HasSuffix(call, "(") {
				references[strings.TrimSuffix(call[dot+1:], "(")] = true
			}
		}
	}
	for _, name := range caller.symbols {
		delete(references, name)
	}
	for _, f := range files {
		if slices.ContainsFunc(f.symbols, func(name string) bool { return references[name] }) && filetype.DetectLanguage(f.path) == filetype.DetectLanguage(caller.path) && !filetype.IsTest(f.path) {
			dependencies = append(dependencies, f.path)
		}
	}
	return dependencies
}

func (f *rankedFile) getScore() float64 { return f.priorScore + f.relevance }

func sortFiles(files []*rankedFile) {
	slices.SortFunc(files, func(a, b *rankedFile) int {
		if order := cmp.Compare(b.getScore(), a.getScore()); order != 0 {
			return order
		}
		return strings.Compare(a.path, b.path)
	})
}
