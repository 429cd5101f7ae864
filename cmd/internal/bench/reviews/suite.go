package reviews

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"miniclaude/agent/llm"
	"miniclaude/agent/verify"
	"miniclaude/gitops"
)

// Options select the changes of a Suite.
type Options struct {
	Set        string // of the built-in changes: "open", "frozen", or "" for both
	NameFilter string // substring of the names of the changes to run
	// Verifier, if set, has the repository whose history replaces the built-in changes. It must approve every command.
	Verifier *verify.Verifier
	Count    int // with Verifier, the number of bugs, and of clean changes
}

// RunOptions configure Suite.Run.
type RunOptions struct {
	// Directory stores the results and the model's replies, so that a later run resumes. "" stores nothing.
	Directory  string
	IsFresh    bool // discard what Directory has for this model
	MaxCount   int  // of the changes without stored results to run; negative for all
	NoBaseline bool
	OnResult   func(Result)
}

// A Suite is a list of changes in one repository.
type Suite struct {
	repo               *gitops.Repo
	verifier           *verify.Verifier // nil for the built-in changes
	changes            []change
	temporaryDirectory string
}

// OpenSuite selects the changes. The caller must call Close.
func OpenSuite(ctx context.Context, options Options) (s *Suite, err error) {
	s = &Suite{verifier: options.Verifier}
	if s.verifier != nil {
		s.repo = s.verifier.Repo
		s.changes, err = generateChanges(ctx, s.repo, options.Count)
	}
	for _, set := range []string{"open", "frozen"} {
		if s.verifier == nil && err == nil && (options.Set == "" || options.Set == set) {
			var changes []change
			changes, err = loadChanges(set)
			s.changes = append(s.changes, changes...)
		}
	}
	if err != nil {
		return nil, err
	}
	if s.changes = slices.DeleteFunc(s.changes, func(c change) bool { return !strings.Contains(c.name, options.NameFilter) }); len(s.changes) == 0 {
		return nil, fmt.Errorf("no change has %q in its name; see --list", options.NameFilter)
	}
	if s.temporaryDirectory, err = os.MkdirTemp("", "mc-bench-"); err == nil && s.verifier == nil {
		s.repo, err = createRepository(ctx, s.temporaryDirectory, s.changes)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close removes the temporary files.
func (s *Suite) Close() {
	if s.repo != nil {
		s.repo.Close()
	}
	_ = os.RemoveAll(s.temporaryDirectory)
}

// ListNames returns the names of the changes, in the order in which they run.
func (s *Suite) ListNames() (names []string) {
	for _, c := range s.changes {
		names = append(names, c.name)
	}
	return names
}

// Run reviews each change with every reviewer before the next, so that a partial run compares them on the same changes.
func (s *Suite) Run(ctx context.Context, model *llm.Model, options RunOptions) (Report, error) {
	report := Report{Model: model.Name}
	store := directoryStore(filepath.Join(cmp.Or(options.Directory, s.temporaryDirectory), fmt.Sprintf("review-%.6x", sha256.Sum256([]byte(model.Name+" "+model.Revision)))))
	if options.IsFresh {
		if err := os.RemoveAll(string(store)); err != nil {
			return report, err
		}
	}
	for _, c := range s.changes {
		mayRun, hasRun := options.MaxCount != 0, false
		for _, reviewer := range []string{ReviewerPipeline, ReviewerBaseline}[:2-convertBoolToInt(options.NoBaseline)] {
			var results []Result
			name := strings.NewReplacer("/", "-", " ", "-").Replace(c.name+" "+reviewer) + ".json"
			if data, err := os.ReadFile(filepath.Join(string(store), name)); (err != nil || json.Unmarshal(data, &results) != nil) && mayRun {
				if results, err = s.runReviewer(ctx, model, c, reviewer, store); err != nil {
					return report, err
				}
				data, _ = json.MarshalIndent(results, "", "  ")
				if err := store.writeFile(name, data); err != nil {
					return report, err
				}
				for _, result := range results {
					if hasRun = true; options.OnResult != nil {
						options.OnResult(result)
					}
				}
			}
			report.Results = append(report.Results, results...)
		}
		options.MaxCount -= convertBoolToInt(hasRun)
	}
	return report, nil
}

func (s *Suite) runReviewer(ctx context.Context, model *llm.Model, c change, reviewer string, store directoryStore) ([]Result, error) {
	if reviewer == ReviewerPipeline {
		return s.runPipeline(ctx, model, c, store)
	}
	startTime := time.Now()
	quotes, err := s.reviewWithBaseline(ctx, model, c)
	if isFatal(err) {
		return nil, err
	}
	return []Result{c.buildResult(reviewer, quotes, err, startTime)}, nil
}

// A directoryStore is the directory with one model's results. It also caches its replies, which keeps them out of the repository.
type directoryStore string

func (d directoryStore) writeFile(name string, data []byte) error {
	filePath := filepath.Join(string(d), name)
	return errors.Join(os.MkdirAll(filepath.Dir(filePath), 0o755), os.WriteFile(filePath, data, 0o644))
}

func getReplyFileName(key string) string {
	return fmt.Sprintf("replies/%.12x", sha256.Sum256([]byte(key)))
}

func (d directoryStore) ReadCache(key string) ([]byte, bool) {
	data, err := os.ReadFile(filepath.Join(string(d), getReplyFileName(key)))
	return data, err == nil
}

func (d directoryStore) WriteCache(key string, value []byte) error {
	return d.writeFile(getReplyFileName(key), value)
}
