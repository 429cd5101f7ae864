//go:build unix

// Faults seeds one mutant at a time in copies of repositories, and measures how agent/faultloc ranks it.
//
//	go run ./cmd/internal/devbench/faults [flags] REPOSITORY[=CHECK]...
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"miniclaude/agent/faultloc"
	"miniclaude/agent/verify"
	"miniclaude/gitops"
	"miniclaude/gitops/worktree"
	"miniclaude/tools"
	"miniclaude/tools/mutation"
	"miniclaude/tools/sandbox"
	"miniclaude/tools/syntax"
)

var (
	faultCount = flag.Int("count", 50, "measure `N` faults in each repository")
	seed       = flag.Uint64("seed", 1, "draw the mutants with the seed `N`")
)

// fault is a mutant in a function.
type fault struct {
	mutation.Mutant
	path, source      string
	functionFirstLine int
}

// measurement has 1-based ranks, which are 0 if the fault is not listed, and times as multiples of the failed check's.
type measurement struct {
	functionRank, lineRank int
	wallRatio, cpuRatio    float64
}

func main() {
	sandbox.RunIfSupervisor()
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := measureRepositories(ctx, flag.Args())
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "faults:", err)
		os.Exit(1)
	}
}

func measureRepositories(ctx context.Context, arguments []string) error {
	if len(arguments) == 0 {
		return errors.New("pass the path of at least one repository; -h lists the flags")
	}
	var all []measurement
	for _, argument := range arguments {
		directory, command, _ := strings.Cut(argument, "=")
		measurements, err := measureRepository(ctx, directory, command)
		if err != nil {
			return fmt.Errorf("%s: %w", directory, err)
		}
		printSummary(filepath.Base(directory), measurements)
		all = append(all, measurements...)
	}
	printSummary("all", all)
	return nil
}

func measureRepository(ctx context.Context, directory, command string) (measurements []measurement, err error) {
	source, err := gitops.Open(directory)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	checkout, err := worktree.Create(ctx, source, worktree.Options{Revision: "HEAD"})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, checkout.Remove()) }()
	check := &verify.Check{Command: command}
	check.Command = check.ResolveCommand(source)
	verifier := verify.Verifier{Check: check, Repo: source, Workspace: tools.NewWorkspace(source, tools.Options{Sandbox: true}),
		RequestApproval: func(tools.ApprovalRequest) tools.Approval { return tools.Approval{} }}
	runner, err := verifier.NewTestRunner(ctx)
	if err != nil {
		return nil, err
	}
	runner = runner.ForCheckout(checkout)
	original, err := runner.RunTests(ctx, verify.RunOptions{HasCoverage: true})
	if err != nil {
		return nil, err
	}
	if original.Failed || original.Coverage == nil {
		return nil, fmt.Errorf("%s must pass and have coverage:\n%s", check.Command, original.FormatResult())
	}
	discardedCounts := map[string]int{}
	for _, f := range listFaults(checkout.Repo, original.Coverage) {
		if len(measurements) == *faultCount {
			break
		}
		m, discardReason, err := measureFault(ctx, verifier, checkout, f, 30*time.Second+2*original.Duration)
		if err != nil {
			return nil, err
		}
		if discardedCounts[discardReason]++; discardReason == "" {
			measurements = append(measurements, m)
			fmt.Printf("%s:%d\tfunction %d\tline %d\twall %.1f\tcpu %.1f\t%.80q\n", f.path, f.Line, m.functionRank, m.lineRank, m.wallRatio, m.cpuRatio, f.String())
		}
	}
	delete(discardedCounts, "")
	fmt.Println("discarded:", discardedCounts)
	return measurements, nil
}

// listFaults returns, in random order, one random mutant of each covered line that is in a function.
func listFaults(repo *gitops.Repo, coverage verify.Coverage) (faults []fault) {
	random := rand.New(rand.NewPCG(*seed, 0))
	for _, filePath := range slices.Sorted(maps.Keys(coverage)) {
		content, _ := os.ReadFile(repo.GetAbsolutePath(filePath)) // an unreadable file has no mutants
		file, mutantsByLine := syntax.Parse(filePath, string(content)), map[int][]mutation.Mutant{}
		for _, mutant := range mutation.ListMutants(filePath, file.Source, 1, 0) {
			mutantsByLine[mutant.Line] = append(mutantsByLine[mutant.Line], mutant)
		}
		for _, line := range coverage[filePath].Covered {
			enclosing, mutants := file.FindEnclosing(line), mutantsByLine[line]
			if index := slices.IndexFunc(enclosing, func(d *syntax.Definition) bool { return d.Kind == syntax.KindFunction }); index >= 0 && len(mutants) > 0 {
				firstLine, _ := enclosing[index].GetLineRange()
				faults = append(faults, fault{mutants[random.IntN(len(mutants))], filePath, file.Source, firstLine})
			}
		}
		file.Close()
	}
	random.Shuffle(len(faults), func(a, b int) { faults[a], faults[b] = faults[b], faults[a] })
	return faults
}

// measureFault amends the checkout's only commit with f, so that history does not reveal it.
func measureFault(ctx context.Context, verifier verify.Verifier, checkout *worktree.Checkout, f fault, timeout time.Duration) (m measurement, discardReason string, err error) {
	if err := checkout.WriteFiles(map[string][]byte{f.path: []byte(f.Apply(f.source))}); err != nil {
		return m, "", err
	}
	defer func() { err = errors.Join(err, checkout.WriteFiles(map[string][]byte{f.path: []byte(f.source)})) }()
	if _, err := checkout.Repo.RunGit("-c", "user.name=faults", "-c", "user.email=faults@example.com", "-c", "core.hooksPath="+os.DevNull,
		"commit", "--amend", "--all", "--no-edit", "--no-gpg-sign"); err != nil {
		return m, "", err
	}
	runner, err := verifier.NewTestRunner(ctx) // a new one, with no cache
	if err != nil {
		return m, "", err
	}
	runner = runner.ForCheckout(checkout)
	cpuBeforeCheck := getCPUTime()
	run, err := runner.RunTests(ctx, verify.RunOptions{Timeout: timeout})
	switch {
	case err != nil:
		return m, "", err
	case !run.Failed:
		return m, "survived", nil
	case run.HasTimedOut:
		return m, "timed out", nil
	case strings.Contains(run.Output, "[build failed]"):
		return m, "did not build", nil
	}
	cpuAfterCheck, startTime := getCPUTime(), time.Now()
	result, err := faultloc.Localize(ctx, runner, faultloc.Request{Run: run})
	if err != nil {
		return m, "", err
	}
	m.wallRatio = time.Since(startTime).Seconds() / run.Duration.Seconds()
	m.cpuRatio = (getCPUTime() - cpuAfterCheck).Seconds() / (cpuAfterCheck - cpuBeforeCheck).Seconds()
	m.functionRank = 1 + slices.IndexFunc(result.Suspects, func(s faultloc.Suspect) bool { return s.Path == f.path && s.FirstLine == f.functionFirstLine })
	m.lineRank = 1 + slices.IndexFunc(result.ListLines(), func(line faultloc.Line) bool { return line.Path == f.path && line.Number == f.Line })
	return m, "", nil
}

// getCPUTime returns the user and system time of this process and of its finished descendants.
func getCPUTime() (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage) // it fails only for an invalid argument
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

func printSummary(name string, measurements []measurement) {
	if len(measurements) == 0 {
		return
	}
	var functionRanks, lineRanks []int
	var wallRatios, cpuRatios []float64
	for _, m := range measurements {
		functionRanks, lineRanks = append(functionRanks, m.functionRank), append(lineRanks, m.lineRank)
		wallRatios, cpuRatios = append(wallRatios, m.wallRatio), append(cpuRatios, m.cpuRatio)
	}
	countWithin := func(ranks []int, limit int) int {
		return len(slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool { return rank == 0 || rank > limit }))
	}
	getMedian := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	fmt.Printf("== %s: %d faults; function in top 1, 3, 5: %d, %d, %d; line in top 1, 5, 10: %d, %d, %d; median time: %.1f wall, %.1f CPU\n", name, len(measurements),
		countWithin(functionRanks, 1), countWithin(functionRanks, 3), countWithin(functionRanks, 5),
		countWithin(lineRanks, 1), countWithin(lineRanks, 5), countWithin(lineRanks, 10), getMedian(wallRatios), getMedian(cpuRatios))
}
