package gitops

import (
	"runtime"
	"sync"
)

// RunInParallel calls process for each item on up to 8 goroutines; more do not speed up file reads.
func RunInParallel[T any](items []T, process func(T)) {
	var group sync.WaitGroup
	workerCount := min(runtime.GOMAXPROCS(0), 8)
	for workerIndex := range workerCount {
		group.Go(func() {
			for i := workerIndex; i < len(items); i += workerCount {
				process(items[i])
			}
		})
	}
	group.Wait()
}
