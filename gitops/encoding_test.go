package gitops_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"miniclaude/gitops"
	"miniclaude/gitops/gittest"
)

func TestEncodingsMatchGitInEachObjectFormat(t *testing.T) {
	// The names cover every index padding length, and git's order of a directory among similar names.
	files := map[string]string{"a.b": "1", "a/b": "2", "a0": "3", "é 深/" + strings.Repeat("n", 200): "4"}
	for length := range 9 {
		files["p"+strings.Repeat("x", length)] = ""
	}
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			r := gittest.NewRepo(t, files, "--object-format="+format)
			index, err := r.ReadIndex(nil)
			requireNoError(t, err)
			entries := map[string]gitops.Entry{}
			for path, content := range files {
				assertEqual(t, index[path], gitops.IndexEntry{Entry: gitops.NewBlobEntry(r.ComputeBlobID([]byte(content)))})
				entries[path] = index[path].Entry
			}
			cleaned, err := r.ApplyCleanFilters(entries)
			requireNoError(t, err)
			assertEqual(t, maps.Equal(cleaned, entries), true)

			objects := r.NewObjectStore()
			tree, err := objects.EditTree(gitops.ID{}, entries)
			requireNoError(t, err)
			head, err := r.ReadHead()
			requireNoError(t, err)
			parent, err := objects.ReadCommit(head.Commit)
			requireNoError(t, err)
			assertEqual(t, tree, parent.Tree)
			assertEqual(t, objects.AddCommit(*parent), head.Commit)

			id, err := objects.CreateCommit(tree, "Subject\n\ntree in the body", head.Commit)
			requireNoError(t, err)
			requireNoError(t, objects.Flush())
			requireNoError(t, r.UpdateRefs("test", gitops.RefUpdate{Name: "refs/heads/new", New: id}))
			gittest.RunGit(t, r, "fsck", "--strict")
			commit, err := r.NewObjectStore().ReadCommit(id)
			requireNoError(t, err)
			assertEqual(t, commit.Message, "Subject\n\ntree in the body\n")
			assertEqual(t, slices.Equal(commit.Parents, []gitops.ID{head.Commit}), true)
			changes, err := objects.DiffTrees(gitops.ID{}, id)
			requireNoError(t, err)
			assertEqual(t, len(changes), len(files))
			assertEqual(t, changes[0].From, gitops.Entry{})
			requireNoError(t, r.UpdateRefs("test", gitops.RefUpdate{Name: "refs/heads/new", Old: id}))
		})
	}
}
