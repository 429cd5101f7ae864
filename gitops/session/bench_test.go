package session

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"miniclaude/gitops/event"
)

func newBenchmarkFixture(b *testing.B, fileCount int) *repositoryFixture {
	files := map[string]string{}
	for i := range fileCount {
		files[fmt.Sprintf("dir%d/file%d", i/100, i)] = fmt.Sprintln("file", i)
	}
	f := newRepositoryFixture(b, files)
	f.runGit("gc", "-q")
	time.Sleep(time.Second) // git rehashes racily clean files until they are older than the index
	f.runGit("status")
	return f
}

// runFileStep performs all the store operations of one file tool call.
func (f *repositoryFixture) runFileStep(turn *Turn, n int) {
	const path = "dir0/file0"
	_, err := f.GetExclusionReason(path)
	requireNoError(f.t, err)
	requireNoError(f.t, turn.RecordEvent(event.Event{Kind: event.KindToolCall}))
	_, err = turn.RunCheckpointed(newToolCall(path), func() { f.writeFile(path, fmt.Sprintln("step", n)) })
	requireNoError(f.t, err)
	requireNoError(f.t, turn.RecordEvent(event.Event{Kind: event.KindToolResult}))
}

// BenchmarkStep alternates a step with git add and git commit, so that both run under the same load.
func BenchmarkStep(b *testing.B) {
	for _, count := range []int{200, 50000} {
		b.Run(fmt.Sprint(count, "files"), func(b *testing.B) {
			f := newBenchmarkFixture(b, count)
			turn := f.beginTurn()
			var stepTime, gitTime time.Duration
			for n := 0; b.Loop(); n++ {
				startTime := time.Now()
				f.runFileStep(turn, n)
				stepTime += time.Since(startTime)

				b.StopTimer()
				f.writeFile("dir1/file100", fmt.Sprintln("by user", n))
				startTime = time.Now()
				f.runGit("add", "dir1/file100")
				f.runGit("commit", "-qm", "By user")
				gitTime += time.Since(startTime)
				f.runFileStep(turn, -n) // a step after a user commit starts one more git process
				b.StartTimer()
			}
			b.ReportMetric(float64(stepTime)/float64(gitTime), "x-git")
			requireNoError(b, turn.EndTurn())
		})
	}
}

// BenchmarkLongSession alternates between a short and a long session, and counts the bytes that a step adds.
func BenchmarkLongSession(b *testing.B) {
	fixtures, turns := [2]*repositoryFixture{}, [2]*Turn{}
	var bytes, elapsed [2]int64
	size := func(f *repositoryFixture) (total int64) {
		requireNoError(b, filepath.Walk(filepath.Join(f.GitDir, "objects"), func(_ string, info fs.FileInfo, err error) error {
			if err == nil && !info.IsDir() {
				total += info.Size()
			}
			return err
		}))
		return total
	}
	for i, steps := range []int{10, 1000} {
		fixtures[i] = newBenchmarkFixture(b, 200)
		turns[i] = fixtures[i].beginTurn()
		for n := range steps {
			fixtures[i].runFileStep(turns[i], -n-1)
		}
		bytes[i] = size(fixtures[i])
	}
	for n := 0; b.Loop(); n++ {
		for i, f := range fixtures {
			startTime := time.Now()
			f.runFileStep(turns[i], n)
			elapsed[i] += time.Since(startTime).Microseconds()
		}
	}
	for i, name := range []string{"10", "1000"} {
		b.ReportMetric(float64(elapsed[i])/1000/float64(b.N), "ms@"+name)
		b.ReportMetric(float64(size(fixtures[i])-bytes[i])/float64(b.N), "bytes@"+name)
		requireNoError(b, turns[i].EndTurn())
	}
}
