// Conflicts replays the merge commits of repositories, and compares the
// resolutions of modes/resolve with those that the authors committed.
//
//	go run ./cmd/internal/devbench/conflicts [flags] REPOSITORY...
package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"miniclaude/gitops"
	"miniclaude/modes/resolve"
	"miniclaude/tools/filetype"
)

var (
	cacheDirectory = flag.String("cache", "", "keep conflicts and replies in `DIRECTORY`")
	endpoint       = flag.String("endpoint", "", "use the server at `URL`; without it, only the merges without a model are measured")
	modelName      = flag.String("model", "", "use the model `NAME` instead of the server's first")
	timeLimit      = flag.Duration("time-limit", 0, "stop the requests after `DURATION`; with -cache, the next run continues")
	sampleSize     = flag.Int("sample", 100, "give `N` conflicts to the model")
	maxBytes       = flag.Int("max-bytes", 300, "sample only conflicts of at most `N` bytes: three versions and four lines of context")
	isFaithfulOnly = flag.Bool("faithful", false, "skip files in which the author also changed or discarded lines that git had merged")
	isVerbose      = flag.Bool("v", false, "print each resolution that differs from the committed one")
)

// sample is a conflict whose committed resolution is known.
type sample struct {
	source   *conflictedFile
	file     *resolve.File
	conflict *resolve.Conflict
	expected []string
	key      string // a hash of the three versions
}

func main() {
	flag.Parse()
	if err := runReplay(context.Background(), flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "conflicts:", err)
		os.Exit(1)
	}
}

func runReplay(ctx context.Context, repositories []string) error {
	if len(repositories) == 0 {
		return errors.New("pass the path of at least one repository; -h lists the flags")
	}
	samples, err := loadSamples(repositories)
	if err != nil {
		return err
	}
	if *endpoint != "" {
		return compareMethods(ctx, selectSamples(samples))
	}
	scores := scoreTable{}
	for _, s := range samples {
		if resolution := s.conflict.Resolution; resolution != nil {
			scores.recordResult(s, resolution.Lines, resolution.Method, "total")
		}
	}
	scores.printRows()
	return nil
}

// loadSamples returns the distinct conflicts of repositories, after the merges without a model.
func loadSamples(repositories []string) (samples []sample, err error) {
	isSeen, unknownCount, unreadCount := map[string]bool{}, 0, 0
	for _, path := range repositories {
		if path, err = filepath.Abs(path); err != nil {
			return nil, err
		}
		sources, err := loadCached("conflicts "+path, func() ([]conflictedFile, error) { return extractConflicts(path) })
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for _, source := range sources {
			file, err := resolve.ParseFile(source.Path, source.Markers, source.Stages)
			if err != nil {
				continue // binary or too large
			}
			file.MergeWithoutModel()
			committed := slices.Collect(strings.Lines(gitops.DecodeText(source.Committed)))
			if last := len(committed) - 1; last >= 0 {
				committed[last] = strings.TrimSuffix(committed[last], "\n") + "\n"
			}
			if *isFaithfulOnly && !keepsMergedLines(file, committed) {
				continue
			}
			for _, c := range file.Conflicts {
				key := computeHash(fmt.Sprintf("%q", c.Versions))
				if c.IsEdited() {
					unreadCount++
				} else if isSeen[key] {
					continue
				} else if expected, isKnown := findCommittedLines(file, c, committed); isKnown {
					samples = append(samples, sample{&source, file, c, expected, key})
				} else {
					unknownCount++
				}
				isSeen[key] = true
			}
		}
	}
	fmt.Printf("%d distinct conflicts; excluded: %d whose context the author changed too, %d whose markers were not read\n", len(samples), unknownCount, unreadCount)
	return samples, nil
}

// selectSamples returns small conflicts in the order of their hashes, at most two of a merge, and none of a lock file.
func selectSamples(samples []sample) (selected []sample) {
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.key, b.key) })
	samples = slices.DeleteFunc(samples, func(s sample) bool {
		before, after := s.file.GetContext(s.conflict, plainContextLines)
		return filetype.IsLockFile(s.file.Path) || len(strings.Join(slices.Concat(before, s.conflict.Base, s.conflict.Ours, s.conflict.Theirs, after), "")) > *maxBytes
	})
	countByMerge := map[string]int{}
	for _, s := range samples {
		if countByMerge[s.source.Merge]++; countByMerge[s.source.Merge] <= 2 && len(selected) < *sampleSize {
			selected = append(selected, s)
		}
	}
	fmt.Printf("sampled %d of the %d conflicts within %d bytes\n", len(selected), len(samples), *maxBytes)
	return selected
}

func computeHash(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// loadCached returns the value stored under key in the cache directory, or computes and stores it.
func loadCached[T any](key string, compute func() (T, error)) (value T, err error) {
	if *cacheDirectory == "" {
		return compute()
	}
	path := filepath.Join(*cacheDirectory, computeHash(key)+".json")
	if data, err := os.ReadFile(path); err == nil && json.Unmarshal(data, &value) == nil {
		return value, nil
	}
	if value, err = compute(); err != nil {
		return value, err
	}
	data, err := json.Marshal(value)
	return value, cmp.Or(err, os.MkdirAll(*cacheDirectory, 0o777), os.WriteFile(path, data, 0o666))
}
