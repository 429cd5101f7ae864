package session

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"miniclaude/gitops"
)

// This file has the user's operations in the property test.

// upstreamPath is the file that new commits on main change.
const upstreamPath = "upstream"

// dropOverwrittenWords removes the words that the user has overwritten since before from expectedWords.
func (q *operationSequence) dropOverwrittenWords(before modelState) {
	for word := range q.expectedWords {
		if (before.workTree.hasWord(word) || before.index.hasWord(word)) && !q.current.workTree.hasWord(word) && !q.current.index.hasWord(word) {
			delete(q.expectedWords, word)
		}
	}
}

// changeWorkTreeAsUser calls change, which affects neither the index nor HEAD.
func (q *operationSequence) changeWorkTreeAsUser(change func()) {
	before := q.current
	change()
	q.current.workTree = q.readWorkTree()
	q.dropOverwrittenWords(before)
}

func (q *operationSequence) editAsUser() {
	path := q.pickRandomPath()
	if q.IntN(10) == 0 {
		path = excludedPaths[q.IntN(len(excludedPaths))]
	}
	q.logOperation("user edit", path)
	q.changeWorkTreeAsUser(func() { q.mutateFile(path, "u") })
}

func (q *operationSequence) stageAsUser() {
	path := q.pickRandomPath()
	q.logOperation("stage", path)
	q.runGit("update-index", "--add", "--remove", "--", path)
	q.dropOverwrittenWords(q.reloadState())
	if q.IntN(2) == 0 { // makes the staged version the only copy of a word
		q.logOperation("user edit", path)
		q.changeWorkTreeAsUser(func() { q.mutateFile(path, "u") })
	}
}

func (q *operationSequence) commitAsUser() {
	subject := fmt.Sprint("user ", len(q.userCommitSubjects))
	q.logOperation("user commit")
	for path, staged := range q.current.index {
		committed := q.readCommittedFile("HEAD", path)
		for i, word := range staged {
			q.publishedWords[word] = q.publishedWords[word] || word != committed[i]
		}
	}
	q.runGit("commit", "-q", "--allow-empty", "-m", subject)
	q.userCommitSubjects = append(q.userCommitSubjects, subject)
	q.reloadState()
}

// advanceMainInPlace adds a commit to main, which is not checked out, and returns the ref update.
func (q *operationSequence) advanceMainInPlace() gitops.RefUpdate {
	q.counter++
	update := gitops.RefUpdate{Name: gitops.BranchRefPrefix + "main", Old: getBranchTip(q.Repo, "main")}
	objects := q.NewObjectStore()
	tree, err := objects.ResolveTree(update.Old)
	requireNoError(q.t, err)
	edits := map[string]gitops.Entry{upstreamPath: gitops.NewBlobEntry(objects.AddBlob(fmt.Appendln(nil, q.counter)))}
	_, update.New, err = commitEdits(objects, tree, edits, "Move on", update.Old)
	requireNoError(q.t, err)
	requireNoError(q.t, objects.Flush())
	requireNoError(q.t, q.UpdateRefs("test", update))
	return update
}

// rebaseAsUser runs git rebase onto a new commit. It restores the uncommitted state exactly, as git stash cannot under a filter.
func (q *operationSequence) rebaseAsUser() {
	if len(q.applied) == 0 {
		return
	}
	q.logOperation("rebase")
	q.endTurn()
	q.advanceMainInPlace()
	index := q.readFile(".git/index")
	removeModelFiles := func() {
		for _, path := range modelPaths {
			q.removePath(path)
		}
	}
	removeModelFiles()
	q.runGit("reset", "-q", "--hard")
	q.runGit("rebase", "-q", "main")
	removeModelFiles()
	for path, file := range q.current.workTree {
		q.writeFile(path, file.formatContent())
	}
	requireNoError(q.t, os.WriteFile(q.GetAbsolutePath(".git/index"), []byte(index), 0o666))
	q.runGit("add", upstreamPath)
	q.reloadState()
}

// saveDuringCheck saves a file while the check runs without the turn's changes.
func (q *operationSequence) saveDuringCheck() {
	if q.running == nil {
		return
	}
	path, before := q.pickRandomPath(), q.current
	q.logOperation("save during a check", path)
	changes, err := q.running.ListTurnChanges()
	requireNoError(q.t, err)
	var saved modelFile
	err = q.running.RunWithoutChanges(changes, func() {
		q.current.workTree = q.readWorkTree()
		q.changeWorkTreeAsUser(func() { q.writeNewWord(path, "u") })
		saved = q.current.workTree[path]
	})
	if slices.ContainsFunc(changes, func(change TurnChange) bool { return string(change.Path) == path && !change.IsGenerated }) {
		assertErrorContains(q.t, err, path)
	} else {
		requireNoError(q.t, err)
	}
	expected := modelState{maps.Clone(before.workTree), before.index, before.head}
	expected.workTree[path] = saved
	if q.reloadState(); !q.current.isEqual(expected) {
		q.t.Fatalf("after a check:\nactual   %v\nexpected %v", q.current, expected)
	}
}
