package session

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"miniclaude/gitops/gittest"
)

func (f *repositoryFixture) cloneRepository(options ...string) *repositoryFixture {
	dir := f.t.TempDir()
	f.runGit("config", "uploadpack.allowFilter", "true")
	out, err := exec.Command("git", append([]string{"clone", "-q", "-c", "user.name=Test", "-c", "user.email=test@example.com", "file://" + f.Root, dir}, options...)...).CombinedOutput()
	if err != nil {
		f.t.Fatalf("%v: %s", err, out)
	}
	return wrapRepository(f.t, gittest.OpenRepo(f.t, dir))
}

func (f *repositoryFixture) addWorkTree(branch string) *repositoryFixture {
	dir := filepath.Join(f.t.TempDir(), branch)
	f.runGit("worktree", "add", "-q", "-b", branch, dir, "main")
	return wrapRepository(f.t, gittest.OpenRepo(f.t, dir))
}

func (f *repositoryFixture) commitAttributes(attributes string) *repositoryFixture {
	f.writeFile(".gitattributes", attributes)
	f.runGit("add", "--renormalize", ".")
	f.runGit("add", ".")
	f.runGit("commit", "-qm", "Filter")
	return f
}

func TestUndoRedoAndLandAcrossRepositoryConfigurations(t *testing.T) {
	t.Parallel()
	skipUnlessUnix(t)
	for name, prepare := range map[string]func(*repositoryFixture) *repositoryFixture{
		"from a subdirectory": func(f *repositoryFixture) *repositoryFixture {
			return wrapRepository(f.t, gittest.OpenRepo(f.t, f.GetAbsolutePath("dir")))
		},
		"linked work tree": func(f *repositoryFixture) *repositoryFixture { return f.addWorkTree("linked") },
		"detached":         func(f *repositoryFixture) *repositoryFixture { f.runGit("switch", "-q", "--detach"); return f },
		"unborn":           func(f *repositoryFixture) *repositoryFixture { f.runGit("update-ref", "-d", "HEAD"); return f },
		"branch named mc":  func(f *repositoryFixture) *repositoryFixture { f.runGit("branch", "-m", "mc"); return f },
		"blocked name":     func(f *repositoryFixture) *repositoryFixture { f.runGit("branch", "mc/fix-the-parser/x"); return f },
		"split index": func(f *repositoryFixture) *repositoryFixture {
			f.runGit("config", "core.splitIndex", "true")
			f.runGit("update-index", "--split-index")
			return f
		},
		"many files": func(f *repositoryFixture) *repositoryFixture {
			f.runGit("config", "feature.manyFiles", "true")
			return f
		},
		"sparse": func(f *repositoryFixture) *repositoryFixture {
			f.runGit("sparse-checkout", "set", "--sparse-index", "other")
			return f
		},
		"shallow": func(f *repositoryFixture) *repositoryFixture {
			f.runEditStep("old", "x")
			requireNoError(f.t, f.newLandAction("")())
			return f.cloneRepository("--depth=1")
		},
		"partial": func(f *repositoryFixture) *repositoryFixture {
			return f.cloneRepository("--filter=blob:none", "--sparse")
		},
		"autocrlf": func(f *repositoryFixture) *repositoryFixture {
			return f.cloneRepository("-c", "core.autocrlf=true", "-c", "core.safecrlf=true")
		},
		"no user.name": func(f *repositoryFixture) *repositoryFixture {
			f.runGit("config", "--remove-section", "user")
			f.runGit("config", "user.useConfigOnly", "true")
			return f
		},
		"submodule": func(f *repositoryFixture) *repositoryFixture {
			requireNoError(f.t, os.Rename(f.cloneRepository().Root, f.GetAbsolutePath("sub")))
			f.commitFiles("Add a submodule", "sub")
			f.writeFile("sub/a", "dirty")
			return f
		},
		"filter": func(f *repositoryFixture) *repositoryFixture {
			f.runGit("config", "filter.up.clean", "tr a-y b-z")
			f.runGit("config", "filter.up.smudge", "tr b-z a-y")
			return f.commitAttributes("b filter=up\n")
		},
		"LFS": func(f *repositoryFixture) *repositoryFixture {
			gittest.RequireTool(f.t, "git-lfs")
			f.runGit("lfs", "install", "--local")
			return f.commitAttributes("b filter=lfs\nnew filter=lfs\n")
		},
		"reftable": func(f *repositoryFixture) *repositoryFixture {
			if _, err := f.RunGit("refs", "migrate", "--ref-format=reftable"); err != nil {
				f.t.Skip("this git cannot migrate to reftable")
			}
			f.Close()
			return f
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := prepare(newRepositoryFixture(t, defaultFiles))
			f.writeFile("a", buildContent("mine", "y", "z"))
			f.assertUndoRedoRoundTrip(func() {
				f.runEditStep("a", buildContent("mine", "y", "agent"))
				f.runEditStep("dir/c", "outside a sparse checkout\n")
				f.runCommandStep(func() { f.writeFile("b", "changed\n"); f.writeFile("new", "new\n") })
			})

			_, err := f.findActiveSession().RedoSteps(3)
			requireNoError(t, err)
			branch := map[string]string{"detached": "new-branch"}[name]
			requireNoError(t, f.newLandAction(branch)())
			assertEqual(t, f.readFile("a")+f.readFile("b"), buildContent("mine", "y", "agent")+"changed\n")
			assertEqual(t, f.runGit("log", "-1", "--format=%s"), "Landed")
			if status := f.runGit("status", "--porcelain", "--ignore-submodules"); name == "unborn" {
				assertEqual(t, status, "A  .gitignore")
			} else {
				assertEqual(t, status, " M a")
			}
			f.runGit("fsck", "--strict", "--no-dangling")
		})
	}
}

func TestLargeConvertedFileIsRestored(t *testing.T) {
	t.Parallel()
	skipUnlessUnix(t)
	f := newRepositoryFixture(t, map[string]string{"a": "a\n"})
	f.writeFile("large", strings.Repeat("line\r\n", 3<<20))
	requireNoError(t, os.Chmod(f.GetAbsolutePath("large"), 0o600))
	f.commitAttributes("large eol=crlf\n")
	f.assertUndoRedoRoundTrip(func() { f.runCommandStep(func() { f.removePath("large") }) })
}

func TestTwoAgentsInLinkedWorkTrees(t *testing.T) {
	t.Parallel()
	first := newRepositoryFixture(t, defaultFiles)
	fixtures := []*repositoryFixture{first, first.addWorkTree("second")}
	var agents sync.WaitGroup
	for _, f := range fixtures {
		agents.Go(func() {
			for i := range 6 {
				f.runEditStep("a", fmt.Sprint(f.Root, i))
			}
		})
	}
	agents.Wait()
	assertEqual(t, strings.Count(first.runGit("notes", "--ref=miniclaude", "list"), "\n")+1, 12)
	for _, f := range fixtures {
		assertEqual(t, f.findActiveSession().ID, f.session.ID)
		f.undoSteps(Selection{All: true})
		assertEqual(t, f.readFile("a"), defaultFiles["a"])
	}
	assertEqual(t, first.runGit("branch", "--format=%(refname:short)"), "main\nsecond")
}

func TestNonRepositoryDirectoryReportsDiffAndStoresNothing(t *testing.T) {
	t.Parallel()
	f := wrapRepository(t, gittest.OpenRepo(t, t.TempDir()))
	if f.IsRepository() {
		t.Skip("the temporary directory is inside a repository")
	}
	assertContains(t, f.runEditStep("a", "new\n").Diff, "+new")
	entries, err := os.ReadDir(f.Root)
	requireNoError(t, err)
	assertEqual(t, len(entries), 1)
}
