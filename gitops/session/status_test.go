package session

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"
)

func TestUpdatedIndexListingEqualsIndex(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, map[string]string{"a": buildContent("a", "b", "c"), "dir/b": "b", "z": "z"})
	f.writeFile("a", buildContent("staged", "b", "c"))
	f.runGit("add", "a")
	turn := f.beginTurn()
	for _, run := range []func(){
		func() { f.writeFile("dir.new", ""); f.writeFile("new/c", "c") },
		func() { f.removePath("dir"); f.writeFile("a", buildContent("staged", "b", "agent")) },
	} {
		_, err := turn.RunCheckpointed(newToolCall(), func() { time.Sleep(20 * time.Millisecond) }) // the index becomes older than the scan
		requireNoError(t, err)
		_, err = turn.RunCheckpointed(newToolCall(), run)
		requireNoError(t, err)
		actual := turn.lastScan.index
		assertEqual(t, actual.isCurrent(f.Repo), true)
		expected, err := loadIndexListing(f.Repo, nil, f.session.Tip, 0)
		requireNoError(t, err)
		slices.Sort(actual.stagedPaths)
		assertEqual(t, fmt.Sprint(actual.files, actual.stagedPaths, actual.namesByDirectory), fmt.Sprint(expected.files, expected.stagedPaths, expected.namesByDirectory))
	}
	requireNoError(t, turn.EndTurn())
}

func TestVerbatimPathsExcludeConvertedAndModifiedFiles(t *testing.T) {
	t.Parallel()
	f := newEncryptedFixture(t)
	for _, name := range []string{"crlf", "modified", "plain"} {
		f.writeFile(name, map[bool]string{true: "text\r\n", false: "text\n"}[name == "crlf"])
	}
	for _, name := range []string{".gitattributes", "public", "a.secret", "b.secret", "crlf", "modified", "plain"} {
		requireNoError(t, os.Chtimes(f.GetAbsolutePath(name), time.Unix(1e9, 0), time.Unix(1e9, 0)))
	}
	f.runGit("-c", "core.autocrlf=input", "add", ".") // the conversion no longer applies afterwards
	f.writeFile("modified", "edit\n")
	files, err := f.ListIndex(nil)
	requireNoError(t, err)
	var sizes []int64
	for _, file := range files {
		sizes = append(sizes, statPath(f.GetAbsolutePath(file.Path)).size)
	}
	isVerbatim, err := f.ListVerbatimPaths(files, sizes)
	requireNoError(t, err)
	assertEqual(t, fmt.Sprint(isVerbatim), "map[.gitattributes:true plain:true public:true]")
}
