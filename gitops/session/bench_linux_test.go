package session

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"miniclaude/gitops/event"
)

// readCPUTime returns the user and system time of this process and its finished children.
func readCPUTime() (total time.Duration) {
	for _, target := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(target, &usage) // it fails only for an invalid target
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

// BenchmarkCommand alternates a command step with git status, on 50,000 tracked files, 30,000 in node_modules and 20 ignored ones.
func BenchmarkCommand(b *testing.B) {
	f := newBenchmarkFixture(b, 50000)
	f.writeFile(".git/info/exclude", "node_modules/\n*.sqlite\n")
	for i := range 30000 {
		f.writeFile(fmt.Sprintf("node_modules/package%d/file%d.js", i/20, i), "")
	}
	for i := range 20 {
		f.writeFile(fmt.Sprintf("data%d.sqlite", i), strings.Repeat(fmt.Sprintln("row", i), 10000))
	}
	turn := f.beginTurn()
	runCommand := func(run func()) time.Duration {
		startTime := time.Now()
		_, err := turn.RunCheckpointed(newToolCall(), run)
		requireNoError(b, err)
		requireNoError(b, turn.RecordEvent(event.Event{Kind: event.KindToolResult, Text: "the command's output"}))
		return time.Since(startTime)
	}
	firstCPU := readCPUTime()
	firstTime := runCommand(func() {})
	firstCPU = readCPUTime() - firstCPU
	for name, writesFile := range map[string]bool{"unchanged": false, "new-file": true} {
		b.Run(name, func(b *testing.B) {
			var commandTime, statusTime time.Duration
			startCPU, statusCPU := readCPUTime(), time.Duration(0)
			for n := 0; b.Loop(); n++ {
				commandTime += runCommand(func() {
					if writesFile {
						f.writeFile(fmt.Sprint("note", n), "")
					}
				})
				startTime, cpuTime := time.Now(), readCPUTime()
				f.runGit("status")
				statusTime, statusCPU = statusTime+time.Since(startTime), statusCPU+readCPUTime()-cpuTime
			}
			b.ReportMetric(float64(commandTime)/float64(statusTime), "x-status")
			b.ReportMetric(float64(readCPUTime()-startCPU-statusCPU)/float64(statusCPU), "x-status-cpu")
			b.ReportMetric(float64(statusCPU.Milliseconds())/float64(b.N), "status-cpu-ms")
			b.ReportMetric(float64(firstTime.Milliseconds()), "first-ms")
			b.ReportMetric(float64(firstCPU.Milliseconds()), "first-cpu-ms")
		})
	}
	requireNoError(b, turn.EndTurn())
}
