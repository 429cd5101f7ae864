package repotasks

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"

	"miniclaude/agent/verify"
	"miniclaude/gitops"
	"miniclaude/tools/filetype"
	"miniclaude/tools/mutation"
	"miniclaude/tools/syntax"
)

const (
	operatorsPerOtherMutant    = 3
	minBodyLines, maxBodyLines = 3, 30
	minLostLines               = 3
	// recentCommitCount is the size of the groups in which commits are ordered by size. Old commits rarely pass with today's dependencies.
	recentCommitCount = 40
	// commitSizeStep is the difference in changed lines below which the seed orders commits.
	commitSizeStep = 10
)

// candidate runs the tests that validate a possible task. It returns nil if the task is invalid.
// The task's Name is only a suffix, and its Kind is not set.
type candidate func(context.Context) (*Task, error)

// listCandidates returns the candidates of kind, in an order that depends only on the identity and the baseline.
func (s *Suite) listCandidates(ctx context.Context, kind Kind) ([]candidate, error) {
	random := rand.New(rand.NewPCG(s.Identity.Seed, uint64(slices.Index(Kinds, kind))))
	if kind == KindCommit {
		return s.listCommitCandidates(ctx, random)
	}
	listing, err := s.repo.RunGit("ls-tree", "-r", "-z", "--name-only", s.Identity.Commit.String())
	if err != nil {
		return nil, err
	}
	paths := slices.DeleteFunc(gitops.SplitRecords(listing), func(name string) bool { return !strings.HasPrefix(name, s.Identity.Prefix) })
	if kind == KindTests {
		return s.listTestFileCandidates(shuffleItems(random, paths)), nil
	}
	functions, err := s.listCoveredFunctions(paths)
	if kind == KindBody {
		return s.listBodyCandidates(shuffleItems(random, functions)), err
	}
	return s.listMutationCandidates(random, functions), err
}

func shuffleItems[T any](random *rand.Rand, items []T) []T {
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

// readFiles returns paths as they are in commit. It omits symlinks and submodules.
func (s *Suite) readFiles(commit gitops.ID, paths ...string) (fileSet, error) {
	objects, files := s.repo.NewObjectStore(), fileSet{}
	tree, err := objects.ResolveTree(commit)
	if err != nil {
		return nil, err
	}
	for _, name := range paths {
		entry, err := objects.FindFile(tree, name)
		if err == nil && (entry.IsFile() || !entry.IsPresent()) {
			files[name], err = objects.ReadBlob(entry.ID)
		}
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// sourceFunction is a function with a body, outside any other function.
type sourceFunction struct {
	*syntax.Definition
	file    *syntax.File
	mutants []mutation.Mutant // on lines that the tests execute
}

// listCoveredFunctions returns the functions in paths that have a mutant on a covered line. Without coverage, every line counts.
func (s *Suite) listCoveredFunctions(paths []string) (functions []sourceFunction, err error) {
	coveredLines := s.cache.Baseline.CoveredLines
	files, err := s.readFiles(s.Identity.Commit, slices.DeleteFunc(paths, func(name string) bool {
		return !isSourcePath(name) || !syntax.HasGrammar(name) || len(coveredLines) > 0 && len(coveredLines[name]) == 0
	})...)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		source := string(files[name])
		if filetype.IsGenerated(name, source) {
			continue
		}
		mutants := slices.DeleteFunc(mutation.ListMutants(name, source, 1, 0), func(mutant mutation.Mutant) bool {
			_, isCovered := slices.BinarySearch(coveredLines[name], mutant.Line)
			return len(coveredLines) > 0 && !isCovered
		})
		file := syntax.Parse(name, source)
		previousEnd := 0
		for definition := range file.Root.IterateDefinitions() {
			if definition.Kind != syntax.KindFunction || definition.Start < previousEnd {
				continue
			}
			previousEnd = definition.End
			function := sourceFunction{Definition: definition, file: file}
			for _, mutant := range mutants {
				if definition.Body.Contains(mutant.Start) {
					function.mutants = append(function.mutants, mutant)
				}
			}
			if len(function.mutants) > 0 {
				functions = append(functions, function)
			}
		}
		file.Close()
	}
	return functions, err
}

// newTask returns the task in which the file of f has the content changedSource.
func (f sourceFunction) newTask(revision gitops.ID, changedSource string) *Task {
	name := f.file.Path
	return &Task{Revision: revision, Path: name, Language: f.file.Language, Files: fileSet{name: []byte(changedSource)}, Solution: fileSet{name: []byte(f.file.Source)}}
}

// listMutationCandidates returns one mutant of each line before any second one. It omits removed statements and
// replaced return values, which do not resemble a programmer's mistake.
func (s *Suite) listMutationCandidates(random *rand.Rand, functions []sourceFunction) (candidates []candidate) {
	var operators, others, repeats []candidate
	for _, function := range functions {
		isUsedLine := map[int]bool{}
		for _, mutant := range shuffleItems(random, function.mutants) {
			if mutant.Kind == mutation.KindStatement || mutant.Kind == mutation.KindReturn {
				continue
			}
			validate := func(ctx context.Context) (*Task, error) { return s.validateMutant(ctx, function, mutant) }
			switch {
			case isUsedLine[mutant.Line]:
				repeats = append(repeats, validate)
			case mutant.Kind == mutation.KindOperator:
				operators = append(operators, validate)
			default:
				others = append(others, validate)
			}
			isUsedLine[mutant.Line] = true
		}
	}
	shuffleItems(random, others)
	for group := range slices.Chunk(shuffleItems(random, operators), operatorsPerOtherMutant) {
		otherCount := min(1, len(others))
		candidates, others = append(append(candidates, group...), others[:otherCount]...), others[otherCount:]
	}
	return slices.Concat(candidates, others, shuffleItems(random, repeats))
}

func (s *Suite) validateMutant(ctx context.Context, function sourceFunction, mutant mutation.Mutant) (*Task, error) {
	source := mutant.Apply(function.file.Source)
	task := function.newTask(s.Identity.Commit, source)
	task.MutatedLine, task.TestCount = strings.TrimSpace(strings.Split(source, "\n")[mutant.Line-1]), s.cache.Baseline.TestCount
	task.Description = fmt.Sprintf("%s:%d, in %s: %q became %q", task.Path, mutant.Line, function.GetQualifiedName(), mutant.Original, mutant.Replacement)
	return s.validateRepair(ctx, task, fixInstruction, repairRules{})
}

func (s *Suite) listBodyCandidates(functions []sourceFunction) (candidates []candidate) {
	for _, function := range functions {
		source, lineCount := function.removeBody()
		if lineCount < minBodyLines || lineCount > maxBodyLines {
			continue
		}
		candidates = append(candidates, func(ctx context.Context) (*Task, error) {
			name := function.file.Path
			task := function.newTask(s.Identity.Commit, removeUnusedImports(name, function.file.Source, source))
			task.Description = fmt.Sprintf("%s: the %d lines of %s are removed", name, lineCount, function.GetQualifiedName())
			task.TestCount = s.cache.Baseline.TestCount
			instruction := fmt.Sprintf("Implement %s in %s so that the tests pass. Do not change the tests.", function.GetQualifiedName(), name)
			return s.validateRepair(ctx, task, instruction, repairRules{requiresHiddenTests: true})
		})
	}
	return candidates
}

// stubStatements has the body of an unimplemented function, by language.
var stubStatements = map[string]string{
	"Go":         `panic("not implemented")`,
	"Python":     `raise NotImplementedError`,
	"JavaScript": `throw new Error("not implemented");`,
	"TypeScript": `throw new Error("not implemented");`,
	"Java":       `throw new UnsupportedOperationException();`,
	"Rust":       `todo!()`,
	"C":          `abort();`,
}

// removeBody returns the source with a stub for the body of f, keeping a docstring, and the number of removed lines.
func (f sourceFunction) removeBody() (source string, lineCount int) {
	stub, source := stubStatements[f.file.Language], f.file.Source
	if stub == "" || f.Body.IsEmpty() {
		return "", 0
	}
	start := f.Body.Start
	if f.file.Language == "Python" {
		file := syntax.Parse(f.file.Path, source)
		defer file.Close()
		tokens := file.ListTokens(syntax.Span{Start: f.FirstStatement, End: f.Body.End})
		if len(tokens) > 1 && tokens[0].Kind == syntax.TokenString && file.StartsLine(tokens[1].Start) {
			start = tokens[0].End
		}
	}
	body := source[start:f.Body.End]
	start += len(body) - len(strings.TrimLeft(body, " \t\r\n"))
	body = strings.TrimSpace(body)
	if !f.file.StartsLine(start) {
		return "", 0
	}
	return source[:start] + stub + source[start+len(body):], strings.Count(body, "\n") + 1
}

func (s *Suite) listCommitCandidates(ctx context.Context, random *rand.Rand) (candidates []candidate, err error) {
	commits, err := ListSmallCommits(ctx, s.repo)
	commits = slices.DeleteFunc(commits, func(commit Commit) bool {
		return slices.ContainsFunc(commit.SourcePaths, func(name string) bool { return !strings.HasPrefix(name, s.Identity.Prefix) })
	})
	for group := range slices.Chunk(commits, recentCommitCount) {
		slices.SortStableFunc(shuffleItems(random, group), func(a, b Commit) int {
			return cmp.Compare(a.SourceLineCount/commitSizeStep, b.SourceLineCount/commitSizeStep)
		})
		for _, commit := range group {
			candidates = append(candidates, func(ctx context.Context) (*Task, error) { return s.validateCommit(ctx, commit) })
		}
	}
	return candidates, err
}

func (s *Suite) validateCommit(ctx context.Context, commit Commit) (*Task, error) {
	tests, testsErr := s.readFiles(commit.ID, commit.TestPaths...)
	solution, solutionErr := s.readFiles(commit.ID, commit.SourcePaths...)
	parentSources, parentErr := s.readFiles(commit.Parent, commit.SourcePaths...)
	if err := cmp.Or(testsErr, solutionErr, parentErr); err != nil || haveSameTokens(solution, parentSources) {
		return nil, err
	}
	task := &Task{
		Name: "-" + commit.ID.FormatShort(), Language: filetype.DetectLanguage(commit.SourcePaths[0]), Revision: commit.Parent, Files: tests, Solution: solution,
		Description: fmt.Sprintf("%s (%d lines of %s)", commit.Subject, commit.SourceLineCount, strings.Join(commit.SourcePaths, ", ")),
	}
	return s.validateRepair(ctx, task, fixInstruction, repairRules{allowsBuildErrors: true, verifiesSolution: true})
}

// listTestFileCandidates returns no candidates if the test framework has no coverage.
func (s *Suite) listTestFileCandidates(paths []string) (candidates []candidate) {
	for _, name := range paths {
		if len(s.cache.Baseline.CoveredLines) > 0 && filetype.IsTest(name) && !filetype.IsFixture(name) && syntax.HasGrammar(name) && !strings.HasPrefix(path.Base(name), "__") {
			candidates = append(candidates, func(ctx context.Context) (*Task, error) { return s.validateTestRemoval(ctx, name) })
		}
	}
	return candidates
}

// validateTestRemoval returns the task for the module that loses the most coverage without the file testPath.
func (s *Suite) validateTestRemoval(ctx context.Context, testPath string) (*Task, error) {
	task := &Task{Revision: s.Identity.Commit, Files: fileSet{testPath: nil}}
	run, err := s.runTests(ctx, task.Revision, task.Files, verify.RunOptions{HasCoverage: true, Timeout: s.getGradingTimeout()})
	if err != nil || run.Failed {
		return nil, err
	}
	coveredLines := s.cache.Baseline.CoveredLines
	for _, name := range slices.Sorted(maps.Keys(coveredLines)) {
		coveredCount := len(run.Coverage[name].Covered)
		if lostCount := len(coveredLines[name]) - coveredCount; lostCount > task.LostLineCount && isSourcePath(name) {
			task.Path, task.CoveredLineCount, task.LostLineCount = name, coveredCount, lostCount
		}
	}
	if task.LostLineCount < minLostLines {
		return nil, nil
	}
	task.Language, task.TestCount, task.Prompt = filetype.DetectLanguage(task.Path), run.CountExecutedTests(), "add tests for "+task.Path
	task.Description = fmt.Sprintf("%s is removed, which alone covered %d lines of %s", testPath, task.LostLineCount, task.Path)
	return task, nil
}
