package session

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"miniclaude/gitops"
	"miniclaude/gitops/event"
	"miniclaude/gitops/secrets"
)

const token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"

func TestExcludedFilesAreUndoneButNeverStored(t *testing.T) {
	t.Parallel()
	excluded := map[string]string{"x.log": "", ".env": "", ".a.swp": "", "a~": "", "notes": token, "huge": strings.Repeat("x", gitops.MaxStoredFileSize)}
	runForToolAndCommand(t, "changed", func(f *repositoryFixture, change func(func(), ...string) CheckpointResult) {
		paths := []string{"a", ".gitignore"}
		for name, text := range excluded {
			f.writeFile(name, "private before "+text)
			paths = append(paths, name)
		}
		outcome := change(func() {
			for _, name := range paths {
				f.writeFile(name, map[bool]string{true: "public", false: "private after"}[name == "a" || name == ".gitignore"])
			}
		}, paths...)
		assertEqual(f.t, len(outcome.Paths), len(paths))
		assertEqual(f.t, f.runGit("show", "--name-only", "--format="), ".gitignore\na")
		f.undoSteps(Selection{})
		for name, text := range excluded {
			assertEqual(f.t, f.readFile(name) == "private before "+text, true)
		}
		assertNotContains(f.t, f.dumpAllObjects(), "private")
		assertNotContains(f.t, f.runGit("status", "--porcelain"), "A ")
	})
	for name, text := range map[string]string{"build/only-copy": "", ".env": "", "notes": token} {
		runForToolAndCommand(t, "moved "+name, func(f *repositoryFixture, change func(func(), ...string) CheckpointResult) {
			f.writeFile(name, "private "+text)
			outcome := change(func() {
				requireNoError(f.t, os.Rename(f.GetAbsolutePath(name), f.GetAbsolutePath("moved")))
				f.writeFile("a", "agent")
			}, name, "moved", "a")
			f.undoSteps(Selection{})
			restoredPath := name
			if len(outcome.UncoveredPaths) > 0 { // a command moved a file out of a build directory
				assertEqual(f.t, strings.Join(outcome.UncoveredPaths, " "), "build/ moved")
				restoredPath = "moved"
			}
			assertEqual(f.t, f.readFile(restoredPath), "private "+text)
			assertNotContains(f.t, f.dumpAllObjects(), "private")
		})
	}
}

func TestNestedRepositoryIsExcluded(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	requireNoError(t, os.Rename(f.cloneRepository().Root, f.GetAbsolutePath("nested")))
	assertEqual(t, f.runCommandStep(func() { f.removePath("nested/.git") }).Commit, "")
}

func TestSecretIsCommittedOnlyWithApproval(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	outcome := f.runCommandStep(func() { f.writeFile("new", token); f.writeFile("b", token); f.writeFile("a", "fine") })
	assertEqual(t, f.runGit("show", "--name-only", "--format="), "a")
	assertContains(t, outcome.Notices[0], "secret into history: b, new")
	assertNotContains(t, f.dumpAllObjects(), token)

	// b now has uncommitted changes with a secret: no commit may contain them, and undo must restore them.
	before := f.describeState()
	f.runCommandStep(func() { f.writeFile("b", "overwritten") })
	assertNotContains(t, f.dumpAllObjects(), token)
	f.undoSteps(Selection{})
	f.assertState(before)

	approved := newToolCall("dir/c")
	approved.KeepSecrets = true
	outcome, err := f.tryStep(approved, func() { f.writeFile("dir/c", token) })
	requireNoError(t, err)
	assertNotContains(t, outcome.Diff, token)
	assertEqual(t, f.runGit("show", "HEAD:dir/c"), token)
	assertEqual(t, len(f.runCommandStep(func() { f.writeFile("moved", token); f.removePath("dir") }).Paths), 2) // the secret is already committed
}

func TestStoredSessionContainsNoSecret(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, defaultFiles)
	const password = "q7Zt" + "9xW2mK4p8Lr3vB6n"
	arguments, _ := json.Marshal(map[string]string{"content": "x\n" + token + "\n", "password": password, "path": "a"})
	call := event.ToolCall{Name: "run_command", Arguments: arguments}
	turn, err := f.session.BeginTurn(token+" is my key", "tiny", "auto")
	requireNoError(t, err)
	requireNoError(t, turn.RecordEvent(event.Event{Kind: event.KindResponse, Text: token, Context: token, Reasoning: token, Diff: token, ToolCalls: []event.ToolCall{call}}))
	requireNoError(t, turn.RecordEvent(event.Event{Kind: event.KindToolResult, Text: "private bytes", Private: true}))
	_, err = turn.RunCheckpointed(Change{Call: call, Target: "curl -H 'Authorization: token " + token, Reason: token}, func() { f.writeFile("a", "agent") })
	requireNoError(t, err)
	requireNoError(t, turn.EndTurn())

	everything := strings.ToLower(f.dumpAllObjects() + f.runGit("branch"))
	for _, secret := range []string{token[4:14], password, "private bytes"} {
		assertNotContains(t, everything, strings.ToLower(secret))
	}
	events, err := f.findActiveSession().LoadEvents()
	requireNoError(t, err)
	var stored map[string]string
	requireNoError(t, json.Unmarshal(events[0].ToolCalls[0].Arguments, &stored))
	assertEqual(t, stored["path"], "a")
	assertEqual(t, secrets.HasMask(stored["content"]), true)
}

func FuzzMaskJSON(f *testing.F) {
	f.Add(`{"a": [1e999, "\u0067` + token[1:] + `"], "` + token + `": null}`)
	f.Add(`{"b":"<&>\n", "c" : "d"}`)
	f.Fuzz(func(t *testing.T, value string) {
		masked := string(maskJSON(json.RawMessage(value)))
		if !json.Valid([]byte(masked)) || json.Valid([]byte(value)) && masked != value && !secrets.HasMask(masked) {
			t.Fatalf("maskJSON(%q) = %q, expected valid JSON that is unchanged or masked", value, masked)
		}
	})
}

func TestUserEditsToTrackedCredentialFileAreNotCommitted(t *testing.T) {
	t.Parallel()
	f := newRepositoryFixture(t, map[string]string{".env": "PASSWORD=\n"})
	f.writeFile(".env", "PASSWORD=swordfish\n")
	f.assertUndoRedoRoundTrip(func() {
		f.runEditStep(".env", "PASSWORD=swordfish\nDEBUG=1\n")
		assertNotContains(t, f.dumpAllObjects(), "swordfish")
	})
}
