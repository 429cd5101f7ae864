package gitops_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"miniclaude/gitops"
	"miniclaude/gitops/gittest"
	"miniclaude/gitops/worktree"
)

func assertEqual[T comparable](t *testing.T, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("actual %#v, expected %#v", actual, expected)
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOpenDiscoversRepository(t *testing.T) {
	r := gittest.NewRepo(t, map[string]string{"a/b/c": ""})
	assertEqual(t, gittest.OpenRepo(t, r.GetAbsolutePath("a/b")).Prefix, "a/b/")
	_, err := gitops.Open(r.GitDir)
	assertEqual(t, strings.Contains(fmt.Sprint(err), "run this in a work tree"), true)

	t.Setenv("GIT_DIR", "../.git")
	t.Setenv("GIT_WORK_TREE", "..")
	assertEqual(t, gittest.RunGit(t, gittest.OpenRepo(t, r.GetAbsolutePath("a")), "ls-files"), "a/b/c")
}

func TestListFilesAppliesIgnoreRulesWithAndWithoutRepository(t *testing.T) {
	r := gittest.NewRepo(t, map[string]string{".gitignore": "*.log\n", "a.go": "", "x.log": ""})
	gittest.WriteFile(t, r, "new/b.go", "")
	for _, r := range []*gitops.Repo{r, {Root: r.Root}} {
		files, err := r.ListFiles()
		requireNoError(t, err)
		assertEqual(t, strings.Join(files, " "), ".gitignore a.go new/b.go")
		files, _ = r.ListFiles("new")
		assertEqual(t, strings.Join(files, " "), "new/b.go")
	}
}

func TestExclusionReasonForIgnoredAndSensitiveFiles(t *testing.T) {
	r := gittest.NewRepo(t, map[string]string{".gitignore": "*.log\n", "kept.log": "", "tracked/.env": ""})
	gittest.RunGit(t, r, "add", "-f", "kept.log")
	for path, isExcluded := range map[string]bool{"new": false, "x.log": true, "k*.log": true, "kept.log": false, ".env": true, "tracked/.env": false, "a~": true, ":(x)": false} {
		reason, err := r.GetExclusionReason(path)
		requireNoError(t, err)
		assertEqual(t, fmt.Sprint(path, reason != ""), fmt.Sprint(path, isExcluded))
	}
}

func TestReadBlobSucceedsAfterFailedLookup(t *testing.T) {
	r := gittest.NewRepo(t, map[string]string{"dir/a": "a", "empty": ""})
	for _, spec := range []string{"HEAD:missing", "HEAD:two\nlines\n", "HEAD:dir", "", "a\x00b"} {
		if _, err := r.ReadBlob(spec); err == nil {
			t.Errorf("ReadBlob(%q) succeeded, expected an error", spec)
		}
		data, err := r.ReadBlob("HEAD:dir/a")
		requireNoError(t, err)
		assertEqual(t, string(data), "a")
	}
	empty, _ := r.ReadBlob("HEAD:empty")
	assertEqual(t, empty != nil, true)
}

func startCountingServer(t *testing.T) (url string, requests *atomic.Int32) {
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusNotFound)
	}))
	t.Cleanup(server.Close)
	t.Setenv("no_proxy", "*")
	t.Setenv("NO_PROXY", "*")
	return server.URL, requests
}

func TestPartialCloneSendsNoRequests(t *testing.T) {
	url, requests := startCountingServer(t)
	origin := gittest.NewRepo(t, map[string]string{"dir/a": "a"})
	gittest.RunGit(t, origin, "config", "uploadpack.allowFilter", "true")
	dir := t.TempDir()
	requireNoError(t, exec.Command("git", "clone", "-q", "--filter=blob:none", "--no-checkout", "file://"+origin.Root, dir).Run())
	r := gittest.OpenRepo(t, dir)
	gittest.RunGit(t, r, "remote", "set-url", "origin", url)

	_, err := r.ReadBlob("HEAD:dir/a")
	assertEqual(t, err != nil, true)
	_, err = worktree.Create(t.Context(), r, worktree.Options{Revision: "HEAD"})
	assertEqual(t, err != nil, true)
	lazyFetchCommand := r.NewCommand(context.Background(), "show", "HEAD:dir/a")
	lazyFetchCommand.Env = append(lazyFetchCommand.Env, "GIT_NO_LAZY_FETCH=0")
	assertEqual(t, lazyFetchCommand.Run() != nil, true)
	assertEqual(t, requests.Load(), 0)

	_ = exec.Command("git", "-C", dir, "show", "HEAD:dir/a").Run() // control: git fetches by default
	assertEqual(t, requests.Load() > 0, true)
}

func TestLFSSendsNoRequests(t *testing.T) {
	url, requests := startCountingServer(t)
	r := gittest.NewRepo(t, nil)
	if _, err := r.RunGit("lfs", "install", "--local"); err != nil {
		gittest.SkipOutsideCI(t, "git lfs install failed: "+err.Error())
	}
	gittest.RunGit(t, r, "remote", "add", "origin", url)
	gittest.WriteFile(t, r, ".lfsconfig", "[lfs]\nurl = "+url+"\n")
	gittest.WriteFile(t, r, ".gitattributes", "big filter=lfs\n")
	gittest.WriteFile(t, r, "big", "content")
	gittest.RunGit(t, r, "add", ".")
	gittest.RunGit(t, r, "commit", "-qm", "Start")
	requireNoError(t, os.RemoveAll(filepath.Join(r.GitDir, "lfs")))
	checkout, err := worktree.Create(t.Context(), r, worktree.Options{Revision: "HEAD"})
	requireNoError(t, err)
	requireNoError(t, checkout.Remove())
	assertEqual(t, requests.Load(), 0)
}

func TestEditTreeMatchesGitWriteTree(t *testing.T) {
	r := gittest.NewRepo(t, nil)
	random, names := rand.New(rand.NewPCG(1, 0)), []string{"a", "a.b", "a-", "b"}
	var tree gitops.ID
	for i := range 25 {
		objects := r.NewObjectStore()
		path := names[random.IntN(4)]
		for range random.IntN(3) {
			path += "/" + names[random.IntN(4)]
		}
		entry := gitops.NewBlobEntry(objects.AddBlob(fmt.Append(nil, i)))
		if existing, _ := objects.FindFile(tree, path); existing.IsPresent() {
			entry = gitops.Entry{}
		}
		var err error
		tree, err = objects.EditTree(tree, map[string]gitops.Entry{path: entry})
		requireNoError(t, errors.Join(err, objects.Flush(), r.UpdateIndex(map[string]gitops.IndexEntry{path: {Entry: entry}})))
		assertEqual(t, tree.String(), gittest.RunGit(t, r, "write-tree"))
	}
}

func TestFormatDiffIsAcceptedByGitApply(t *testing.T) {
	r := gittest.NewRepo(t, nil)
	random := rand.New(rand.NewPCG(2, 0))
	for range 40 {
		var before, after string
		for line := range 1 + random.IntN(25) {
			if random.IntN(8) > 0 {
				before += fmt.Sprintln(line % 7)
			}
			if random.IntN(8) > 0 {
				after += fmt.Sprintln(line % 7)
			}
		}
		after += []string{"", "no newline"}[random.IntN(2)]
		gittest.WriteFile(t, r, "f", before)
		apply := r.NewCommand(context.Background(), "apply", "--allow-empty")
		apply.Stdin = strings.NewReader(gitops.FormatDiff("f", []byte(before), []byte(after)))
		_, err := gitops.CaptureOutput(apply)
		requireNoError(t, err)
		assertEqual(t, gittest.ReadFile(t, r, "f"), after)
	}
}

func TestCacheSupportsConcurrentWritersAndSurvivesGC(t *testing.T) {
	r := gittest.NewRepo(t, nil)
	var writers sync.WaitGroup
	keys := []string{"a", "b", "../c", ""}
	for _, key := range keys {
		writers.Go(func() { assertEqual(t, r.WriteCache(key, []byte(key+"!")), nil) })
	}
	writers.Wait()
	gittest.RunGit(t, r, "gc", "-q", "--prune=now")
	for _, key := range keys {
		value, _ := r.ReadCache(key)
		assertEqual(t, string(value), key+"!")
	}
	_, found := r.ReadCache("other")
	assertEqual(t, found, false)
}

func TestConfigReadsMultipleValuesAndSubsections(t *testing.T) {
	r := gittest.NewRepo(t, nil)
	requireNoError(t, errors.Join(r.AddConfig("mc.allow", "-a"), r.AddConfig("mc.allow", "b\nc"), r.SetConfig("mc-server.My.One.Command", "x")))
	config, err := gitops.LoadConfig(r.Root)
	requireNoError(t, err)
	assertEqual(t, strings.Join(config.GetAllValues("MC.Allow"), "|"), "-a|b\nc")
	assertEqual(t, config.GetValue("mc-server.My.One.command"), "x")
	assertEqual(t, config.GetValue("mc-server.my.one.command"), "")
	assertEqual(t, strings.Join(config.ListSubsections("mc-server"), "|"), "My.One")
}

func TestSubprocessEnvOmitsSecretsAndRepositoryVariables(t *testing.T) {
	filteredEntries := []string{"MC_API_KEY=k", "GIT_INDEX_FILE=x", "DEPLOY_TOKEN=t", "OTHER=AKIA" + "Q3EGA7BCDEFGHIJK"}
	for _, entry := range append(filteredEntries, "TOKENIZERS_PARALLELISM=false") {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
		assertEqual(t, slices.Contains(gitops.GetSubprocessEnv(), entry), !slices.Contains(filteredEntries, entry))
	}
	assertEqual(t, slices.Contains((&gitops.Repo{}).NewCommand(context.Background()).Env, filteredEntries[0]), false)
}

func TestDecodeTextNormalizesEncodingAndLineEndings(t *testing.T) {
	for _, encoded := range []string{"é\n", "\xef\xbb\xbfé\r\n", "\xff\xfe\xe9\x00\r\x00\n\x00"} {
		assertEqual(t, gitops.DecodeText([]byte(encoded)), "é\n")
	}
}
