package testgen

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"miniclaude/agent/llm"
	"miniclaude/agent/repomap"
	"miniclaude/gitops"
	"miniclaude/lazyregexp"
	"miniclaude/tools/excerpt"
	"miniclaude/tools/filetype"
	"miniclaude/tools/mutation"
	"miniclaude/tools/syntax"
	"miniclaude/tools/textedit"
)

const (
	maxRankedFileCount = 60
	// maxFailureCount is the number of consecutive rejected samples that ends the work on a function.
	maxFailureCount = 3
	// maxLinesPerTest is about what one short test can newly cover.
	maxLinesPerTest = 10
	// fixedPromptTokens is the part of a prompt that is not the function.
	fixedPromptTokens = 250
	recentCommitCount = 5
)

// target is a function to test.
type target struct {
	source       *syntax.File
	function     *syntax.Definition
	entry        *syntax.Definition // what a test calls: function or, if that is private, a function that calls it
	name         string             // qualified
	body         excerpt.Range
	recency      int // 2 if it has uncommitted changes, 1 if a recent commit changed it
	sampleCount  int
	failureCount int // consecutive
}

// listFunctions returns the functions and methods of file that are not local to another function.
func listFunctions(file *syntax.File) (functions []*syntax.Definition) {
	for d := range file.Root.IterateDefinitions() {
		owner := d.GetScope()
		isReachable := owner == nil || owner.GetScope() == nil && owner.Kind != syntax.KindFunction && owner.Kind != syntax.KindCall
		if d.Kind == syntax.KindFunction && isReachable && (d.HasBody() || file.Language != "Go" && strings.Contains(d.GetText(), "=>")) {
			functions = append(functions, d)
		}
	}
	return functions
}

// listTargets returns the functions in scope, of the files with recent changes or the most uncovered lines.
func (g *generator) listTargets() (targets []*target) {
	changes := listRecentChanges(g.turn.Agent.Repo)
	ranks := map[string][]int{}
	for _, name := range g.scope.sourcePaths {
		lines, isLoaded := g.coverage[name]
		uncoveredCount := len(lines.Executable) - len(lines.Covered)
		if !isLoaded {
			uncoveredCount = strings.Count(g.project.readCachedText(name), "\n") / 4
		}
		ranks[name] = []int{-changes.getRecency(name, wholeFile), -uncoveredCount}
	}
	paths := slices.SortedStableFunc(slices.Values(g.scope.sourcePaths), func(a, b string) int { return slices.Compare(ranks[a], ranks[b]) })
	for _, name := range paths[:min(len(paths), maxRankedFileCount)] {
		source := g.project.parseFile(name)
		if filetype.IsGenerated(name, source.Source) && !g.scope.isNamed {
			continue
		}
		for _, function := range listFunctions(source) {
			first, last := function.GetLineRange()
			if g.scope.containsFunction(name, function) {
				body := excerpt.Range{First: max(first, source.GetLineNumber(function.FirstStatement)), Last: last}
				targets = append(targets, &target{source: source, function: function, name: getCallerName(source, function), body: body, recency: changes.getRecency(name, excerpt.Range{First: first, Last: last})})
			}
		}
	}
	return targets
}

// listUncoveredLines returns the lines of t that no test executes, and the number of its executable lines.
func (g *generator) listUncoveredLines(t *target) (uncovered []int, executableCount int) {
	lines, isLoaded := g.coverage[t.source.Path]
	if !isLoaded && t.source.Language == "Go" && g.coverage != nil {
		return nil, 0 // a build constraint excludes the file, or it is in another module
	}
	documentation := getDocumentationSpan(t.function)
	for line := t.body.First; line <= t.body.Last; line++ {
		_, isExecutable := slices.BinarySearch(lines.Executable, line)
		if isExecutable || !isLoaded && line > t.source.GetLineNumber(documentation.End-1) {
			executableCount++
			if _, isCovered := slices.BinarySearch(lines.Covered, line); !isCovered {
				uncovered = append(uncovered, line)
			}
		}
	}
	return uncovered, executableCount
}

var (
	// sideEffectPattern matches the use of the process's environment, which a short test rarely sets up.
	sideEffectPattern = lazyregexp.Compile(`\b(os|sys|exec|subprocess|process|fs|shutil|socket|http|io|time|random|rand)\.|\b(open|print|input|Fprint\w*|shuffle|random\w*|randrange)\(`)
	resultPattern     = lazyregexp.Compile(`\b(return|yield) \S|=> [^{]`)
)

// scoreTarget estimates the newly covered lines per prompt token. The factors favour what a small model tests correctly.
func (g *generator) scoreTarget(t *target) float64 {
	uncovered, executableCount := g.listUncoveredLines(t)
	if len(uncovered) == 0 {
		return 0
	}
	code := strings.Replace(t.function.GetText(), t.source.GetText(getDocumentationSpan(t.function)), "", 1)
	score := float64(min(len(uncovered), maxLinesPerTest)) / float64(fixedPromptTokens+llm.EstimateTokens(formatDefinition(t.source, t.function, maxDocumentationBytes)))
	score *= math.Sqrt(float64(len(uncovered))/float64(executableCount)) * math.Pow(0.4, float64(t.failureCount))
	for _, isHarder := range []bool{
		strings.Contains(t.name, "."), strings.HasPrefix(t.function.Name, "_"), getDocumentationSpan(t.function).IsEmpty(),
		sideEffectPattern().MatchString(code), !resultPattern().MatchString(code), executableCount > 2*maxLinesPerTest,
	} {
		if isHarder {
			score *= 0.6
		}
	}
	return score
}

// selectTarget returns the function to sample next and its test file, or nil.
func (g *generator) selectTarget() (*target, *TestFile, error) {
	scores := map[*target]float64{}
	g.targets = slices.DeleteFunc(g.targets, func(t *target) bool {
		scores[t] = g.scoreTarget(t)
		return scores[t] == 0 || t.failureCount >= maxFailureCount
	})
	slices.SortStableFunc(g.targets, func(a, b *target) int {
		return cmp.Or(max(b.recency-b.failureCount, 0)-max(a.recency-a.failureCount, 0), cmp.Compare(scores[b], scores[a]))
	})
	for ; len(g.targets) > 0; g.targets = g.targets[1:] {
		t := g.targets[0]
		file, err := g.getTestFile(t.source.Path)
		if err != nil {
			return nil, nil, err
		}
		fitsContext := llm.EstimateTokens(t.function.GetText())+3*fixedPromptTokens+maxReplyTokens < g.turn.Agent.Model.ContextSize
		if t.entry = file.findEntry(t.function); fitsContext && t.entry != nil && len(t.listMutants()) > 0 {
			return t, file, nil
		}
		g.untestableNames = append(g.untestableNames, t.name)
	}
	return nil, nil, nil
}

// findEntry returns the nearest function of the source file that a test can call and that leads to function, or nil.
func (f *TestFile) findEntry(function *syntax.Definition) *syntax.Definition {
	functions, queue := listFunctions(f.source), []*syntax.Definition{function}
	for index := 0; index < len(queue); index++ {
		if f.CanCall(queue[index]) {
			return queue[index]
		}
		for _, caller := range functions {
			if strings.Contains(caller.GetText(), queue[index].Name) && containsWord(caller.GetText(), queue[index].Name) && !slices.Contains(queue, caller) {
				queue = append(queue, caller)
			}
		}
	}
	return nil
}

func (t *target) listMutants() []mutation.Mutant {
	return mutation.ListMutants(t.source.Path, t.source.Source, t.body.First, t.body.Last)
}

var wholeFile = excerpt.Range{First: 1, Last: math.MaxInt}

// recentChanges has the changed lines by path: those since recentCommitCount commits ago, and the uncommitted ones.
type recentChanges [2]map[string][]excerpt.Range

func (c recentChanges) getRecency(name string, lines excerpt.Range) int {
	for index, ranges := range slices.Backward(c[:]) {
		if slices.ContainsFunc(ranges[name], lines.OverlapsRange) {
			return index + 1
		}
	}
	return 0
}

// listRecentChanges ignores git's errors: without a history, nothing is recent.
func listRecentChanges(repo *gitops.Repo) recentChanges {
	changes := recentChanges{{}, {}}
	if !repo.IsRepository() {
		return changes
	}
	output, _ := repo.RunGit("rev-list", "--first-parent", "--max-count="+strconv.Itoa(recentCommitCount+1), "HEAD", "--")
	if commits := strings.Fields(output); len(commits) > 0 {
		changes = recentChanges{listChangedLines(repo, commits[len(commits)-1]), listChangedLines(repo, commits[0])}
	}
	status, _ := repo.ReadStatus(false)
	for _, name := range status.Untracked {
		changes[1][name] = []excerpt.Range{wholeFile}
	}
	return changes
}

// listChangedLines returns the lines of the work tree that differ from commit, by path.
func listChangedLines(repo *gitops.Repo, commit string) map[string][]excerpt.Range {
	diff, _ := repo.RunGit("-c", "core.quotePath=false", "diff-index", "--patch", "--unified=0", "--no-prefix", commit, "--", "*.go", "*.py", "*js", "*ts", "*sx")
	ranges, name := map[string][]excerpt.Range{}, ""
	for line := range strings.Lines(diff) {
		if rest, isHeader := strings.CutPrefix(line, "+++ "); isHeader {
			name = strings.TrimRight(rest, "\t\n")
		} else if strings.HasPrefix(line, "@@") {
			lines := repomap.ParseHunkRange(line)
			ranges[name] = append(ranges[name], excerpt.Range{First: lines.First, Last: max(lines.Last, lines.First)})
		}
	}
	return ranges
}

// formatInstruction returns the comment above the test's header. For a function that is
// partly covered, it quotes an uncovered line, which changes from one sample to the next.
func (g *generator) formatInstruction(t *target) string {
	instruction := "A short test of " + getCallerName(t.source, t.entry)
	if uncovered, executableCount := g.listUncoveredLines(t); len(uncovered) < executableCount || t.entry != t.function {
		blockStarts := slices.DeleteFunc(slices.Clone(uncovered), func(line int) bool { return slices.Contains(uncovered, line-1) })
		line := blockStarts[t.failureCount%len(blockStarts)]
		code := strings.TrimSpace(textedit.ExtractLines(t.source.Source, line, 1))
		if previous := strings.TrimSpace(textedit.ExtractLines(t.source.Source, max(line-1, 1), 1)); line > t.body.First && strings.LastIndexAny(previous, ":{") == len(previous)-1 {
			code = previous + " " + code
		}
		instruction += fmt.Sprintf(" that reaches `%s`", textedit.TruncateLine(code, 160))
	}
	if g.scope.hasDetails {
		return textedit.TruncateLine(g.turn.Task, 300) + " " + instruction + "."
	}
	return instruction + "."
}
