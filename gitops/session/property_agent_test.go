package session

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"miniclaude/gitops"
)

// This file has the store's operations in the property test, each with the result that the model predicts.

func (q *operationSequence) runAgentStep(isCommand bool) {
	paths := []string{q.pickRandomPath()}
	change := newToolCall(paths...)
	if isCommand {
		paths, change = append(paths, q.pickRandomPath()), newToolCall()
	}
	q.logOperation(change.Call.Name, paths...)
	if q.running == nil {
		q.running = q.beginTurn()
	}
	outcome, err := q.running.RunCheckpointed(change, func() {
		for _, path := range paths {
			q.mutateFile(path, "a")
		}
		if isCommand && q.IntN(3) == 0 {
			q.logOperation("user edit during a command")
			q.mutateFile(q.pickRandomPath(), "d")
		}
		if isCommand && q.IntN(3) == 0 {
			q.mutateExcludedFile()
		}
	})
	requireNoError(q.t, err)
	step := modelStep{before: q.reloadState(), after: q.current}
	for _, path := range slices.Concat(modelPaths, excludedPaths) {
		isChanged := step.before.workTree[path] != q.current.workTree[path]
		if isChanged {
			step.paths = append(step.paths, path)
		}
		if isChanged && slices.Contains(modelPaths, path) {
			q.assertOnlyOverlapIsCommitted(step, path)
		} else {
			assertEqual(q.t, q.current.index[path], step.before.index[path])
		}
	}
	slices.Sort(step.paths)
	assertEqual(q.t, fmt.Sprint(slices.Sorted(slices.Values(outcome.Paths))), fmt.Sprint(step.paths))
	if len(step.paths) > 0 {
		q.applied, q.undone = append(q.applied, step), nil
	}
}

// mutateExcludedFile changes an excluded file during a command. It deletes none if the command has
// created a file: the store would leave that file uncommitted, as a possible copy.
func (q *operationSequence) mutateExcludedFile() {
	path := excludedPaths[q.IntN(len(excludedPaths))]
	q.logOperation("change to an excluded file", path)
	if slices.ContainsFunc(modelPaths, func(name string) bool { return q.current.workTree[name].isMissing() && hasPath(q.Repo, name) }) {
		q.writeNewWord(path, "a")
	} else {
		q.mutateFile(path, "a")
	}
}

// assertOnlyOverlapIsCommitted asserts the content of path in the step's commit, its parent and the index.
func (q *operationSequence) assertOnlyOverlapIsCommitted(step modelStep, path string) {
	base, from, to := q.readCommittedFile(step.before.head.Commit.String(), path), step.before.workTree[path], step.after.workTree[path]
	from[outputIndex], to[outputIndex] = "", ""
	parent, committed, staged := from, to, to
	if !base.isMissing() && !from.isMissing() && !to.isMissing() {
		parent, committed, staged = base, base, step.before.index[path]
		for i := range wordCount {
			if from[i] != to[i] {
				parent[i], committed[i], staged[i] = from[i], to[i], to[i]
			}
		}
		if step.before.index[path].isMissing() || parent != base && parent == from {
			staged = committed
		}
		if parent != base && parent != from {
			q.countOperation("partial overlap")
		}
	}
	assertEqual(q.t, q.readCommittedFile("HEAD^", path), parent)
	assertEqual(q.t, q.readCommittedFile("HEAD", path), committed)
	assertEqual(q.t, q.current.index[path], staged)
}

// mergeModelTrees models undo and redo as a per-word three-way merge that keeps later user edits.
// An excluded file is not merged: it stays as it is if it has changed since.
func mergeModelTrees(current, from, to modelTree, paths []string) (ok bool) {
	for _, path := range paths {
		merged, ok := gitops.MergeValue(from[path], current[path], to[path])
		if ok = ok || slices.Contains(excludedPaths, path); !ok && (from[path].isMissing() || current[path].isMissing() || to[path].isMissing()) {
			return false
		}
		for i := 0; !ok && i < len(merged); i++ {
			var clean bool
			if merged[i], clean = gitops.MergeValue(from[path][i], current[path][i], to[path][i]); !clean {
				return false
			}
		}
		if current[path] = merged; merged.isMissing() {
			delete(current, path)
		}
	}
	return true
}

// assertMatchesModel asserts that an undo or redo fails or succeeds as the model predicts, with the same state.
func (q *operationSequence) assertMatchesModel(operation string, steps []modelStep, act func() (Result, error)) (done bool) {
	expected, possible := modelState{maps.Clone(q.current.workTree), maps.Clone(q.current.index), q.current.head}, true
	for _, step := range steps {
		possible = possible && expected.head.Commit == step.before.head.Commit &&
			mergeModelTrees(expected.workTree, step.before.workTree, step.after.workTree, step.paths) &&
			mergeModelTrees(expected.index, step.before.index, step.after.index, step.paths)
		expected.head = step.after.head
	}
	if !possible {
		expected, operation = q.current, operation+" rejected"
	}
	q.logOperation(operation, fmt.Sprint(len(steps)))
	q.endTurn()
	_, err := act()
	if q.reloadState(); (err == nil) != possible || !q.current.isEqual(expected) {
		q.t.Fatalf("%s: error %v\nactual   %v\nexpected %v", operation, err, q.current, expected)
	}
	return possible
}

func (q *operationSequence) undoRandomSteps() { q.undoAndCheckSteps(min(len(q.applied), 1+q.IntN(2))) }

func (q *operationSequence) undoAndCheckSteps(count int) {
	if count == 0 {
		return
	}
	rest := q.applied[:len(q.applied)-count]
	var taken, reversed []modelStep
	for _, step := range slices.Backward(q.applied[len(rest):]) {
		taken, reversed = append(taken, step), append(reversed, modelStep{step.after, step.before, step.paths})
	}
	if q.assertMatchesModel("undo", reversed, func() (Result, error) { return q.session.UndoSteps(Selection{Count: count}) }) {
		q.applied, q.undone = rest, append(q.undone, taken...)
	}
}

func (q *operationSequence) redoStep() {
	last := len(q.undone) - 1
	if last >= 0 && q.assertMatchesModel("redo", q.undone[last:], func() (Result, error) { return q.session.RedoSteps(1) }) {
		q.applied, q.undone = append(q.applied, q.undone[last]), q.undone[:last]
	}
}

func (q *operationSequence) landAllSteps() {
	if len(q.applied) == 0 {
		return
	}
	q.endTurn()
	var advance gitops.RefUpdate
	if q.IntN(4) == 0 {
		advance = q.advanceMainInPlace()
	}
	landing, landed, err := landSession(q.session, "")
	if err != nil {
		q.logOperation("land rejected")
		assertErrorContains(q.t, err, "overlaps")
		if before := q.reloadState(); !before.isEqual(q.current) {
			q.t.Fatalf("a rejected land changed the state: %v", q.current)
		}
		if advance.Name != "" { // the model's undo returns to an unchanged main
			requireNoError(q.t, q.UpdateRefs("test", gitops.RefUpdate{Name: advance.Name, Old: advance.New, New: advance.Old}))
		}
		return
	}
	q.logOperation("land")
	before := q.reloadState()
	if !maps.Equal(before.workTree, q.current.workTree) || q.current.head.Branch != "main" {
		q.t.Fatalf("after land: %v", q.current)
	}
	assertNotContains(q.t, q.runGit("log", "--format=%s"), "miniclaude")
	for _, path := range modelPaths {
		q.assertAgentWordsLanded(before.head.Commit, path)
		for _, commit := range landed.Commits {
			for _, word := range q.readCommittedFile(commit.String(), path) {
				q.publishedWords[word] = q.publishedWords[word] || slices.Contains(landing.OverlappingPaths, path)
				if strings.HasPrefix(word, "u") && !q.publishedWords[word] {
					q.t.Fatalf("the uncommitted word %s in %s was landed but not listed in OverlappingPaths", word, path)
				}
			}
		}
		if !slices.ContainsFunc(q.applied, func(s modelStep) bool { return slices.Contains(s.paths, path) }) {
			assertEqual(q.t, q.current.index[path], before.index[path])
		}
	}
	q.applied, q.undone = nil, nil
}

// assertAgentWordsLanded asserts that main has each word of path that a step wrote and that is still in tip.
func (q *operationSequence) assertAgentWordsLanded(tip gitops.ID, path string) {
	landed := q.readCommittedFile("main", path)
	for i, word := range q.readCommittedFile(tip.String(), path) {
		isFromStep := slices.ContainsFunc(q.applied, func(s modelStep) bool { return s.after.workTree[path][i] == word && s.before.workTree[path][i] != word })
		if isFromStep && strings.HasPrefix(word, "a") {
			assertEqual(q.t, landed[i], word)
		}
	}
}
