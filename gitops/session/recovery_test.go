package session

import (
	"errors"
	"os"
	"strings"
	"testing"

	"miniclaude/gitops"
	"miniclaude/gitops/event"
	"miniclaude/gitops/gittest"
)

// interruptTurn simulates a kill after the call has run and before its step is stored.
func (f *repositoryFixture) interruptTurn(change Change, run func()) {
	turn := f.beginTurn()
	requireNoError(f.t, turn.RecordEvent(event.Event{Kind: event.KindPrompt, Text: "the prompt"}))
	defer func() { _ = recover(); f.UnlockWorkTree(); f.session = New(f.Repo) }()
	_, _ = turn.RunCheckpointed(change, func() { run(); panic("killed") })
}

func (f *repositoryFixture) formatEventKinds(s *Session) (kinds string) {
	events, err := s.LoadEvents()
	requireNoError(f.t, err)
	for _, entry := range events {
		kinds += string(entry.Kind) + " "
	}
	return kinds
}

func TestTheLogIsReadableWhileTheTurnRuns(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	other := gittest.OpenRepo(t, f.Root)
	readEventKinds := func() string {
		notices, err := RecoverJournal(other)
		requireNoError(t, err)
		assertEqual(t, len(notices), 0)
		s, err := FindLatest(other)
		requireNoError(t, err)
		return f.formatEventKinds(s)
	}
	expected := ""
	for _, text := range []string{"1", "2"} {
		turn := f.beginTurn()
		for _, kind := range []event.Kind{event.KindPrompt, event.KindTextDelta, event.KindToolCall} {
			requireNoError(t, turn.RecordEvent(event.Event{Kind: kind}))
		}
		assertEqual(t, readEventKinds(), expected+"prompt call ")
		_, err := turn.RunCheckpointed(newToolCall("a"), func() { f.writeFile("a", text) })
		requireNoError(t, err)
		requireNoError(t, turn.RecordEvent(event.Event{Kind: event.KindTurnEnd}))
		expected += "prompt call end "
		assertEqual(t, readEventKinds(), expected)
		requireNoError(t, turn.EndTurn())
		assertEqual(t, readEventKinds(), expected)
	}
}

func TestInterruptedCallIsRecoveredAsStep(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.writeFile("a", "only copy")
	start := f.describeState()
	f.interruptTurn(newToolCall("a", "x/new"), func() { f.writeFile("a", "half"); f.writeFile("x/"+gitops.TempFileName, "half") })
	f.runGit("gc", "-q", "--prune=now")
	assertEqual(t, f.formatEventKinds(f.findActiveSession()), "prompt step notice notice end ")
	f.undoSteps(Selection{})
	f.assertState(start)
}

func TestBranchSwitchEndsTurnAndPreservesUserChanges(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.writeFile("a", "only copy")
	outcome, err := f.tryStep(newToolCall(), func() { f.writeFile("a", "agent"); f.runGit("switch", "-q", "-c", "other") })
	assertErrorContains(t, err, "switched")
	f.runGit("gc", "-q", "--prune=now")
	_, blob, _ := strings.Cut(outcome.Notices[0], "git show ")
	assertEqual(t, f.runGit("show", blob), "only copy")

	turn := f.beginTurn()
	f.runGit("switch", "-q", "main")
	_, err = turn.RunCheckpointed(newToolCall("b"), func() { t.Error("the call ran") })
	assertErrorContains(t, err, "switched")
	requireNoError(t, turn.EndTurn())
}

func TestGitUsedDuringACommand(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.writeFile("b", "staged")
	f.runGit("add", "b")
	f.writeFile("b", "unstaged")
	f.assertUndoRedoRoundTrip(func() { f.runCommandStep(func() { f.runGit("reset", "-q", "--hard"); f.runGit("mv", "a", "moved") }) })

	outcome := f.runCommandStep(func() { f.writeFile("dir/c", "by user"); f.commitFiles("By user", "dir/c"); f.writeFile("a", "agent") })
	assertEqual(t, strings.Join(outcome.Paths, " "), "a")
	f.undoSteps(Selection{})
	assertEqual(t, f.runGit("log", "-1", "--format=%s")+f.readFile("dir/c")+f.readFile("a"), "By userby user"+defaultFiles["a"])
}

func TestBusyRepositoryRejectsChanges(t *testing.T) {
	t.Parallel()
	for expectedMessage, makeBusy := range map[string]func(*repositoryFixture){
		"index.lock":              func(f *repositoryFixture) { f.writeFile(".git/index.lock", "") },
		"a bisect is in progress": func(f *repositoryFixture) { f.runGit("bisect", "start") },
		"a rebase is in progress": func(f *repositoryFixture) {
			requireNoError(f.t, os.Mkdir(f.GetAbsolutePath(".git/rebase-merge"), 0o755))
		},
		"a cherry-pick is in progress": func(f *repositoryFixture) { f.runGit("update-ref", "CHERRY_PICK_HEAD", "HEAD") },
	} {
		t.Run(expectedMessage, func(t *testing.T) {
			t.Parallel()
			f := newRepositoryFixture(t, defaultFiles)
			f.runEditStep("a", "agent")
			makeBusy(f)
			f.assertRejected(expectedMessage, f.newUndoAction(Selection{}))
			f.assertRejected(expectedMessage, func() error { _, err := f.tryStep(newToolCall("b"), func() { f.writeFile("b", "ran") }); return err })
		})
	}
}

func TestConcurrentTurnFailsWithErrBusy(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	turn := f.beginTurn()
	_, err := New(gittest.OpenRepo(t, f.Root)).BeginTurn("second", "tiny", "auto")
	assertEqual(t, errors.Is(err, gitops.ErrWorkTreeLocked), true)
	requireNoError(t, turn.EndTurn())
	wrapRepository(t, gittest.OpenRepo(t, f.Root)).runEditStep("a", "now it works")
}

// Each blocking file is created while the call runs, and makes the step fail at a different point.
func TestRecoveryStoresFailedStep(t *testing.T) {
	t.Parallel()
	for _, blockingFile := range []string{".git/index.lock", ".git/refs/notes/miniclaude.lock", ".git/HEAD.lock", ".git/miniclaude/new/full"} {
		t.Run(blockingFile, func(t *testing.T) {
			t.Parallel()
			f := newRepositoryFixture(t, defaultFiles)
			f.writeFile("a", "only copy")
			start := f.describeState()
			_, err := f.tryStep(newToolCall("a"), func() { f.writeFile("a", "agent"); f.writeFile(blockingFile, "") })
			assertErrorContains(t, err, "nothing is lost")
			f.removePath(strings.TrimSuffix(blockingFile, "/full"))
			f.undoSteps(Selection{})
			f.assertState(start)
		})
	}
}

func TestRecoveryCompletesPartialRefUpdate(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.writeFile("a", "only copy")
	start := f.describeState()
	// Git fails to write this reflog, as on a full disk, after it has moved the session's ref.
	_, err := f.tryStep(newToolCall("a"), func() { f.writeFile("a", "agent"); f.writeFile(".git/logs/refs/heads/mc/fix-the-parser/x", "") })
	assertErrorContains(t, err, "nothing is lost")
	f.removePath(".git/logs/refs/heads/mc")
	f.undoSteps(Selection{})
	f.assertState(start)
}

func TestEditBetweenPlanAndCommitIsRetained(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	f.writeFile("a", "only copy")
	f.runEditStep("a", "agent")
	s := f.findActiveSession()
	p, err := s.beginTransaction().newPlan([]string{"a"})
	requireNoError(t, err)
	step, err := s.loadStep(s.Top)
	requireNoError(t, err)
	requireNoError(t, errors.Join(p.planFileChange("a", step.Files[0].After, step.Files[0].Before), p.finalizePlan()))
	f.writeFile("a", "typed in between")
	requireNoError(t, p.commitTransaction("undo"))
	assertEqual(t, f.readFile("a"), "typed in between")
	_, blob, _ := strings.Cut(p.notices[0], "git show ")
	assertEqual(t, f.runGit("show", blob), "only copy")
}

func TestUnreadableSessionDoesNotBlockOthers(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	for id, state := range map[string]string{"0000000a": `{"format":2,"id":["new"]}`, "0000000b": `{"format":`, "0000000c": `{"format":1,"id":"0000000c","kept":[{"path":"../x"}]}`} {
		objects := f.NewObjectStore()
		tree, err := objects.EditTree(gitops.ID{}, map[string]gitops.Entry{stateName: gitops.NewBlobEntry(objects.AddBlob([]byte(state)))})
		requireNoError(t, errors.Join(err, objects.Flush()))
		f.runGit("update-ref", sessionRefs+id, tree.String())
	}
	f.writeFile(".git/miniclaude/"+updateFile, "garbage")
	f.assertUndoRedoRoundTrip(func() { f.runEditStep("a", "agent") })
	assertContains(t, f.session.Notices[0], "its journal is in")

	for id, expectedMessage := range map[string]string{"0000000a": "format 2", "0000000b": "damaged", "0000000c": "not a path in the work tree"} {
		_, err := RemoveSession(f.Repo, id, false)
		assertErrorContains(t, err, "session "+id)
		assertErrorContains(t, err, expectedMessage)
		_, err = RemoveSession(f.Repo, id, true)
		requireNoError(t, err)
	}
}

func TestRemoveRejectsSessionWithOnlyCopy(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	other := f.addWorkTree("other")
	other.runEditStep("b", "another session")
	f.writeFile("a", "only copy")
	f.runEditStep("a", "agent")
	_, err := RemoveSession(f.Repo, f.session.ID[:6], false)
	assertErrorContains(t, err, "only copy of your work in a")
	f.undoSteps(Selection{})
	_, err = RemoveSession(f.Repo, f.session.ID, false)
	requireNoError(t, err)
	assertEqual(t, strings.Fields(f.runGit("notes", "--ref=miniclaude", "list"))[1], other.session.Tip.String())
	assertEqual(t, len(strings.Fields(f.runGit("notes", "--ref=miniclaude", "list"))), 2)
	f.runGit("gc", "-q", "--prune=now")
	assertNotContains(t, f.dumpAllObjects(), `"session": "`+f.session.ID)
}

func TestFilesRejectedByGitDoNotBlockLaterSteps(t *testing.T) {
	t.Parallel()
	skipUnlessUnix(t)
	f := newRepositoryFixture(t, defaultFiles)
	outcome := f.runCommandStep(func() { f.writeFile("x/.GIT/a", "a"); f.writeFile("git~1", "b"); f.writeFile("b", "agent") })
	assertEqual(t, strings.Join(outcome.Paths, " "), "b")

	f.writeFile("a", "only copy")
	f.runGit("config", "filter.broken.required", "true")
	_, err := f.tryStep(newToolCall("a"), func() { f.writeFile("a", "agent"); f.writeFile(".git/info/attributes", "a filter=broken\n") })
	assertErrorContains(t, err, "nothing is lost")
	assertEqual(t, f.runGit("show", f.findActiveSession().PreservedFiles[0].Blob.String()), "only copy")
	f.runEditStep("b", "the next step")
}
