package session

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"miniclaude/gitops"
	"miniclaude/gitops/gittest"
)

var (
	sequenceCount = flag.Int("sequences", 12, "number of operation sequences in the property test")
	firstSeed     = flag.Int("seed", 1, "the seed of the first sequence or kill")
)

// repositoryVariant is the configuration of the repository in which a sequence or kill runs.
type repositoryVariant struct {
	objectFormat string
	hasFilter    bool // a clean filter drops each line that starts with "output"
	paddingCount int  // further unmodified files, newer than the others
}

func selectVariant(seed int) repositoryVariant {
	variant := repositoryVariant{objectFormat: "sha1", hasFilter: seed%4 == 1}
	if seed%3 == 0 {
		variant.objectFormat = "sha256"
	}
	if seed%100 == 5 {
		variant.paddingCount = 2100
	}
	return variant
}

// createRepository commits files. With a filter, each then has an output line that exists only on disk.
func (v repositoryVariant) createRepository(t *testing.T, files map[string]string) *repositoryFixture {
	f := wrapRepository(t, gittest.NewRepo(t, nil, "--object-format="+v.objectFormat))
	f.writeFile(".git/info/exclude", "*.log\n")
	if v.hasFilter {
		f.writeFile(".git/info/attributes", "* filter=strip\nzz/** -filter\n")
		f.runGit("config", "filter.strip.clean", "exec sed /^output/d")
	}
	for path, content := range files {
		if v.hasFilter {
			content += "output0\n"
		}
		f.writeFile(path, content)
	}
	for i := range v.paddingCount {
		f.writeFile(fmt.Sprint("zz/", i), "padding\n")
	}
	f.runGit("add", "--all")
	f.runGit("commit", "-qm", "Start")
	return f
}

// In the model a file is three words, each written once: u1 by the user, a2 by the agent, d3 by the user
// during a command. The fourth element is the output line, if any. The zero value is a missing file.
type modelFile [4]string

const wordCount, outputIndex = 3, 3

func (f modelFile) isMissing() bool { return f == modelFile{} }

func (f modelFile) formatContent() string {
	content := buildContent(f[0], f[1], f[2]) + "7\n8\n"
	if f[outputIndex] != "" {
		content += f[outputIndex] + "\n"
	}
	return content
}

type modelTree map[string]modelFile

func (p modelTree) hasWord(word string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p)), func(file modelFile) bool { return slices.Contains(file[:], word) })
}

// modelState is the user-visible state: work tree, index and HEAD.
type modelState struct {
	workTree, index modelTree
	head            gitops.Head
}

func (v modelState) isEqual(other modelState) bool {
	return maps.Equal(v.workTree, other.workTree) && maps.Equal(v.index, other.index) && v.head == other.head
}

// modelStep is the externally observable effect of a step.
type modelStep struct {
	before, after modelState
	paths         []string
}

var (
	modelPaths    = []string{"a b.txt", "-d", "dir/[e]*深.txt", "new", "made/new"}
	excludedPaths = []string{".env", "ignored.log"}
)

// privatePrefix starts each word of excludedPaths. No git object may contain it.
const privatePrefix = "confidential"

// operationSequence runs random operations against the real store, and checks each against the model.
type operationSequence struct {
	*repositoryFixture
	*rand.Rand
	variant            repositoryVariant
	current            modelState
	running            *Turn // it stays open while the user edits, stages and commits
	applied, undone    []modelStep
	expectedWords      map[string]bool // words that the user wrote and has not overwritten
	publishedWords     map[string]bool // words that the user committed, or agreed to land
	userCommitSubjects []string
	log                []string
	counter            int
	lastIndexFile      string
	lastIndex          modelTree
	countOperation     func(string)
}

func TestRandomOperationsLoseNoUserChanges(t *testing.T) {
	t.Parallel()
	var mutex sync.Mutex
	operationCounts, templates := map[string]int{}, map[repositoryVariant]*repositoryFixture{}
	countOperation := func(name string) { mutex.Lock(); defer mutex.Unlock(); operationCounts[name]++ }
	t.Cleanup(func() { t.Log(operationCounts) })
	for seed := *firstSeed; seed < *firstSeed+*sequenceCount; seed++ {
		variant := selectVariant(seed)
		if templates[variant] == nil {
			content := modelFile{"x", "y", "z"}.formatContent()
			templates[variant] = variant.createRepository(t, map[string]string{modelPaths[0]: content, modelPaths[1]: content, modelPaths[2]: content})
		}
		template := templates[variant]
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			q := &operationSequence{repositoryFixture: template.copyRepository(t, t.TempDir()), Rand: rand.New(rand.NewPCG(uint64(seed), 0)), variant: variant,
				expectedWords: map[string]bool{}, publishedWords: map[string]bool{}, countOperation: countOperation}
			defer q.Close()
			defer func() {
				if t.Failed() {
					t.Log(variant, "\n", strings.Join(q.log, "\n"))
				}
			}()
			q.runOperations()
		})
	}
}

func (q *operationSequence) runOperations() {
	for _, path := range excludedPaths {
		q.writeNewWord(path, "u")
	}
	if q.variant.hasFilter {
		q.runGit("update-index", "--refresh") // the copy changed the stat data
	}
	q.reloadState()
	turn := func() { q.runAgentStep(q.IntN(3) == 0) }
	operations := []func(){turn, turn, turn, turn, turn, q.editAsUser, q.editAsUser, q.editAsUser, q.editAsUser, q.stageAsUser, q.stageAsUser,
		q.commitAsUser, q.rebaseAsUser, q.saveDuringCheck, q.undoRandomSteps, q.undoRandomSteps, q.undoRandomSteps, q.redoStep, q.redoStep, q.landAllSteps}
	for range q.IntN(5) {
		[]func(){q.editAsUser, q.editAsUser, q.stageAsUser}[q.IntN(3)]()
	}
	turn()
	for range 3 + q.IntN(8) {
		operations[q.IntN(len(operations))]()
		if q.IntN(60) == 0 {
			q.logOperation("gc")
			q.runGit("gc", "-q", "--prune=now")
		}
	}
	q.endTurn()
	if q.IntN(4) == 0 {
		q.landAllSteps()
	}
	q.assertUserWordsRetained() // before the final undo, when the most content exists only in the store
	q.undoAndCheckSteps(len(q.applied))
}

func (q *operationSequence) endTurn() {
	if q.running != nil {
		requireNoError(q.t, q.running.EndTurn())
		q.running = nil
	}
}

func (q *operationSequence) logOperation(operation string, details ...string) {
	q.countOperation(operation)
	q.log = append(q.log, fmt.Sprint(operation, details, " from ", q.current))
}

// parseModelFile fails unless the model file accounts for every byte of data.
func (q *operationSequence) parseModelFile(data []byte) (file modelFile) {
	if lines := strings.Split(string(data), "\n"); len(lines) > 11 {
		file = modelFile{lines[0], lines[4], lines[8], lines[11]}
	}
	assertEqual(q.t, string(data), file.formatContent())
	return file
}

func (q *operationSequence) readWorkTreeFile(path string) modelFile {
	if data, err := os.ReadFile(q.GetAbsolutePath(path)); err == nil {
		return q.parseModelFile(data)
	}
	return modelFile{}
}

func (q *operationSequence) readCommittedFile(revision, path string) modelFile {
	if data, err := q.ReadBlob(revision + ":" + path); err == nil {
		return q.parseModelFile(data)
	}
	return modelFile{}
}

func (q *operationSequence) readWorkTree() modelTree {
	workTree := modelTree{}
	for _, path := range slices.Concat(modelPaths, excludedPaths) {
		if file := q.readWorkTreeFile(path); !file.isMissing() {
			workTree[path] = file
		}
	}
	return workTree
}

// readIndex starts git only if the bytes of the index file have changed since the last call.
func (q *operationSequence) readIndex() modelTree {
	content, err := os.ReadFile(q.GetIndexPath())
	requireNoError(q.t, err)
	if string(content) != q.lastIndexFile {
		q.lastIndexFile, q.lastIndex = string(content), modelTree{}
		for _, record := range gitops.SplitRecords(q.runGit("ls-files", "--stage", "-z", "--", ":!zz", ":!"+upstreamPath)) {
			metadata, path, _ := strings.Cut(record, "\t")
			data, err := q.ReadBlob(strings.Fields(metadata)[1])
			requireNoError(q.t, err)
			q.lastIndex[path] = q.parseModelFile(data)
		}
	}
	return maps.Clone(q.lastIndex)
}

// reloadState reloads q.current from the repository and returns the previous state.
func (q *operationSequence) reloadState() (before modelState) {
	before, q.current = q.current, modelState{workTree: q.readWorkTree(), index: q.readIndex()}
	head, err := os.ReadFile(filepath.Join(q.GitDir, "HEAD"))
	requireNoError(q.t, err)
	q.current.head.Branch = strings.TrimSpace(strings.TrimPrefix(string(head), "ref: refs/heads/"))
	q.current.head.Commit, err = q.ResolveRevision("HEAD")
	requireNoError(q.t, err)
	return before
}

func (q *operationSequence) pickRandomPath() string {
	return modelPaths[q.IntN(1+q.IntN(len(modelPaths)))]
}

// mutateFile changes one word of a file, or deletes the file with probability 1/8.
func (q *operationSequence) mutateFile(path, author string) {
	if hasPath(q.Repo, path) && q.IntN(8) == 0 {
		q.removePath(path)
	} else {
		q.writeNewWord(path, author)
	}
}

// writeNewWord replaces one word of a file. The agent also replaces the output line.
func (q *operationSequence) writeNewWord(path, author string) {
	file := q.readWorkTreeFile(path)
	if file.isMissing() {
		file = modelFile{"x", "y", "z"}
	}
	q.counter++
	word := fmt.Sprint(author, q.counter)
	if slices.Contains(excludedPaths, path) {
		word = privatePrefix + word
	} else if q.variant.hasFilter && author == "a" {
		file[outputIndex] = fmt.Sprint("output", q.counter)
	}
	file[q.IntN(wordCount)] = word
	q.writeFile(path, file.formatContent())
	if author != "a" {
		q.expectedWords[word] = true
	}
}

// assertUserWordsRetained asserts that each expected word is on disk, in the index, in a reachable blob or in a backup.
func (q *operationSequence) assertUserWordsRetained() {
	assertNotContains(q.t, q.dumpAllObjects(), privatePrefix)
	var retained strings.Builder
	for line := range strings.Lines(q.runGit("rev-list", "--all", "--objects", "--filter=object:type=blob", "--no-object-names")) {
		if data, err := q.ReadBlob(strings.TrimSpace(line)); err == nil {
			retained.WriteString("\n" + string(data))
		}
	}
	preservedDirectories, err := filepath.Glob(q.GetStatePath("preserved-*"))
	requireNoError(q.t, err)
	for _, directory := range append(preservedDirectories, q.GetStatePath("backups")) {
		requireNoError(q.t, filepath.WalkDir(directory, func(path string, _ fs.DirEntry, _ error) error {
			data, _ := os.ReadFile(path) // a directory has no content
			retained.WriteString("\n" + string(data))
			return nil
		}))
	}
	for word := range q.expectedWords {
		if !q.current.workTree.hasWord(word) && !q.current.index.hasWord(word) && !strings.Contains(retained.String(), "\n"+word+"\n") {
			q.t.Fatalf("the user's word %s is lost", word)
		}
	}
	if len(q.userCommitSubjects) > 0 {
		assertEqual(q.t, q.runGit("log", "--reverse", "--format=%s", "--grep=^user"), strings.Join(q.userCommitSubjects, "\n"))
	}
}
