//go:build unix

package session

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"miniclaude/gitops/gittest"
)

var (
	killCount      = flag.Int("kills", 7, "number of mid-operation kills in the crash test")
	crashDirectory = flag.String("crash-directory", "", "run as the crash test's subprocess in this directory")
	crashPhaseName = flag.String("crash-phase", "", "name of the phase that the subprocess runs")
)

// runCrashFileStep overlaps one of the user's three hunks.
func (f *repositoryFixture) runCrashFileStep() {
	f.runEditStep("both", buildContent("staged", "unstaged", "agent"))
}

func (f *repositoryFixture) runCrashCommandStep() {
	f.runCommandStep(func() {
		f.writeFile("made/deep/new", "new\n")
		f.removePath("untracked")
		f.writeFile("clean", buildContent("x", "agent", "z"))
		f.writeFile("data.log", "")
		f.writeFile(".env", privatePrefix+" overwritten\n")
		f.removePath("becomes-directory")
		f.writeFile("becomes-directory/inner", "inner\n")
	})
}

const saveMarkerPath, savedContent = ".git/saved", "saved during the check\n"

// runCrashCheck makes a step, and saves another file while the check runs without that step.
func (f *repositoryFixture) runCrashCheck() {
	turn := f.beginTurn()
	_, err := turn.RunCheckpointed(newToolCall("checked"), func() { f.writeFile("checked", "agent\n") })
	requireNoError(f.t, err)
	changes, err := turn.ListTurnChanges()
	requireNoError(f.t, err)
	requireNoError(f.t, turn.RunWithoutChanges(changes, func() {
		f.writeFile("todo", savedContent)
		f.writeFile(saveMarkerPath, "")
	}))
	requireNoError(f.t, turn.EndTurn())
}

// assertAndRemoveCheckSave asserts that a completed save of runCrashCheck is intact, and removes the file.
func (f *repositoryFixture) assertAndRemoveCheckSave() {
	if hasPath(f.Repo, saveMarkerPath) {
		assertEqual(f.t, f.readFile("todo"), savedContent)
	}
	f.removePath(saveMarkerPath)
	f.removePath("todo")
}

func (f *repositoryFixture) runCrashLand() { requireNoError(f.t, f.newLandAction("")()) }

const landPhase, rebasedLandPhase = "land", "land after a rebase"

// crashPhases run in order, except that both lands start from the same state.
// A trial runs a prefix in process, and the next phase in a subprocess that it kills.
var crashPhases = []struct {
	name string
	run  func(*repositoryFixture)
}{
	{"file step", (*repositoryFixture).runCrashFileStep},
	{"command step", (*repositoryFixture).runCrashCommandStep},
	{"check", (*repositoryFixture).runCrashCheck},
	{"undo", func(f *repositoryFixture) { f.undoSteps(Selection{All: true}) }},
	{"redo", func(f *repositoryFixture) { _, err := f.findActiveSession().RedoSteps(3); requireNoError(f.t, err) }},
	{landPhase, (*repositoryFixture).runCrashLand},
	{rebasedLandPhase, (*repositoryFixture).runCrashLand},
}

func TestCrashSubprocess(t *testing.T) {
	if *crashDirectory == "" {
		t.Skip("runs only as a subprocess of TestRecoveryAfterKillAtRandomTime")
	}
	f := wrapRepository(t, gittest.OpenRepo(t, *crashDirectory))
	if s, _ := FindCurrent(f.Repo); s != nil {
		f.session = s
	}
	for _, phase := range crashPhases {
		if phase.name == *crashPhaseName {
			fmt.Println("begun")
			phase.run(f)
			os.Exit(7)
		}
	}
}

// killDuringPhase reports whether the subprocess was killed before it finished, and its run time.
func killDuringPhase(t *testing.T, f *repositoryFixture, phase string, delay time.Duration) (bool, time.Duration) {
	child := exec.Command(os.Args[0], "-test.run=^TestCrashSubprocess$", "-crash-directory="+f.Root, "-crash-phase="+phase)
	out, err := child.StdoutPipe()
	requireNoError(t, err)
	requireNoError(t, child.Start())
	reader := bufio.NewReader(out)
	line, _ := reader.ReadString('\n')
	startTime, remainingOutput := time.Now(), make(chan string)
	go func() { rest, _ := reader.ReadString(0); remainingOutput <- rest }()
	select {
	case rest := <-remainingOutput:
		line += rest
	case <-time.After(delay):
		_ = syscall.Kill(child.Process.Pid, syscall.SIGKILL) // not reaped yet, so the pid cannot have been reused
		line += <-remainingOutput
	}
	elapsed := time.Since(startTime)
	_ = child.Wait()
	if code := child.ProcessState.ExitCode(); code != -1 && code != 7 {
		t.Fatalf("subprocess exited with code %d: %s", code, line)
	}
	return child.ProcessState.ExitCode() == -1, elapsed
}

// describeCrashState omits commit ids, which depend on the time, and the root directory, whose permissions differ in a copy.
func (f *repositoryFixture) describeCrashState() string {
	_, files, _ := strings.Cut(f.describeFiles(), "\n")
	return files + f.runGit("ls-files", "--stage") + f.runGit("status", "--porcelain", "--branch") + f.runGit("branch") + f.runGit("log", "--format=%s %T")
}

// crashTrial is a phase with its initial repository and the outcome of an uninterrupted run.
type crashTrial struct {
	phase      string
	template   *repositoryFixture
	duration   time.Duration
	finalState string
}

func prepareCrashTrials(t *testing.T, variant repositoryVariant) (trials []*crashTrial) {
	f := variant.createRepository(t, map[string]string{"both": buildContent("x", "y", "z"), "clean": buildContent("x", "y", "z"), "becomes-directory": "file\n"})
	f.writeFile("both", buildContent("staged", "y", "z"))
	f.runGit("add", "both")
	f.writeFile("both", buildContent("staged", "unstaged", "overlapped"))
	f.writeFile("untracked", "only copy\n")
	f.writeFile("data.log", privatePrefix+" data\n")
	f.writeFile(".env", privatePrefix+" settings\n")
	for _, phase := range crashPhases {
		if phase.name == rebasedLandPhase {
			f = trials[len(trials)-1].template.copyRepository(t, t.TempDir())
			t.Cleanup(f.Close)
			f.advanceMain(map[string]string{"theirs": "theirs\n"})
			f.runGit("rebase", "-q", "--autostash", "main")
		}
		trial := &crashTrial{phase: phase.name, template: f.copyRepository(t, t.TempDir())}
		startTime := time.Now()
		phase.run(f)
		trial.duration = time.Since(startTime)
		f.assertAndRemoveCheckSave()
		trial.finalState, trials = f.describeCrashState(), append(trials, trial)
	}
	return trials
}

func TestRecoveryAfterKillAtRandomTime(t *testing.T) {
	variant := selectVariant(*firstSeed + 8) // by default SHA-256 with a filter
	trials := prepareCrashTrials(t, variant)
	initialState := trials[0].template.describeCrashState()
	journalCounts := map[string]int{}
	for seed, completedKills := *firstSeed, 0; completedKills < *killCount && !t.Failed(); seed++ {
		trial, random := trials[completedKills%len(trials)], rand.New(rand.NewPCG(uint64(seed), 0))
		t.Run(fmt.Sprint(trial.phase, seed), func(t *testing.T) {
			f := trial.template.copyRepository(t, t.TempDir())
			defer f.Close()
			isKilled, elapsed := killDuringPhase(t, f, trial.phase, time.Duration(random.Float64()*float64(trial.duration)))
			if !isKilled {
				trial.duration = elapsed
				return
			}
			completedKills++
			trial.duration += trial.duration / 20
			journalState := trial.phase
			for _, name := range []string{updateFile, callFile, baselineFile} {
				if hasJournal(f.Repo, name) {
					journalState += " +" + name
				}
			}
			journalCounts[journalState]++
			if random.IntN(4) == 0 {
				requireNoError(t, f.LockWorkTree()) // git gc --prune=now is unsafe while the last git command still writes
				f.UnlockWorkTree()
				f.runGit("gc", "-q", "--prune=now")
			}
			f.assertRecovery(trial, initialState)
		})
	}
	t.Log(variant, journalCounts)
}

// assertRecovery recovers at once, as git mc undo does, and asserts that the session is fully landed or can be fully undone.
func (f *repositoryFixture) assertRecovery(trial *crashTrial, initialState string) {
	s, err := FindActiveForUpdate(f.Repo)
	requireNoError(f.t, err)
	f.runGit("fsck", "--strict", "--no-dangling")
	expected := initialState
	switch {
	case s != nil && s.LandedOn != "":
		expected = trial.finalState
	case trial.phase == rebasedLandPhase: // undo refuses rebased steps
		f.runCrashLand()
		expected = trial.finalState
	case s != nil && s.Depth > 0:
		f.undoSteps(Selection{All: true})
	}
	f.assertAndRemoveCheckSave()
	assertEqual(f.t, f.describeCrashState(), expected)
	assertNotContains(f.t, f.dumpAllObjects(), privatePrefix)
}
