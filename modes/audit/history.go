package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"miniclaude/gitops"
	"miniclaude/tools/filetype"
)

const (
	maxCommits = 1000
	// Larger commits are imports or reformatting, and do not count towards hotspots.
	maxFilesPerCommit = 50
	maxListed         = 20
)

// History summarizes the most recent commits, excluding merges.
type History struct {
	Commits   int        `json:"commits"` // number of commits read
	Limit     int        `json:"limit"`
	Shallow   bool       `json:"shallow"`
	From      string     `json:"from"`
	To        string     `json:"to"`
	Authors   []Author   `json:"authors"`
	Hotspots  []Activity `json:"hotspots"` // source files, without tests and examples
	Owners    []Activity `json:"owners"`   // top-level directories
	CoChanges []CoChange `json:"change_together"`
}

// An Author is a commit author, with .mailmap applied to Name.
type Author struct {
	Name    string `json:"name"`
	Commits int    `json:"commits"`
}

// Activity counts the commits to a file or directory. Owner is the author with the most.
type Activity struct {
	Path    string `json:"path"`
	Commits int    `json:"commits"`
	Authors int    `json:"authors"`
	Owner   Author `json:"owner"`
}

// A CoChange is a pair of source files. Together counts commits that changed both; Either, at least one.
type CoChange struct {
	Paths    [2]string `json:"paths"`
	Together int       `json:"together"`
	Either   int       `json:"either"`
}

type commit struct {
	author, date string
	paths        []string // with later renames applied
}

func readLog(ctx context.Context, repo *gitops.Repo) ([]commit, error) {
	if !repo.IsRepository() {
		return nil, errors.New("this directory is not a git repository")
	}
	// Follow only exact renames, which can be detected without reading blobs.
	out, err := gitops.CaptureOutput(repo.NewCommand(ctx, "log", "-z", "-n", strconv.Itoa(maxCommits), "--no-merges", "--root", "-M100%",
		"--name-status", "--format=@%as %aN", "--encoding=UTF-8", "--no-show-signature", "--no-color", "--ignore-missing", "HEAD", "--"))
	if err != nil {
		return nil, err
	} else if out == "" {
		return nil, errors.New("there is no commit yet")
	}
	var commits []commit
	latestNames := map[string]string{}
	for fields := gitops.SplitRecords(out); len(fields) > 0; {
		status, length := strings.TrimPrefix(fields[0], "\n"), 2
		if date, author, _ := strings.Cut(status, " "); strings.HasPrefix(date, "@") {
			commits, fields = append(commits, commit{author: author, date: date[1:]}), fields[1:]
			continue
		} else if strings.HasPrefix(status, "R") {
			length = 3
		}
		if len(fields) < length || len(commits) == 0 {
			return nil, errors.New("cannot parse the output of git log")
		}
		name := cmp.Or(latestNames[fields[length-1]], fields[length-1])
		if length == 3 {
			latestNames[fields[1]] = name
		}
		last := &commits[len(commits)-1]
		last.paths, fields = append(last.paths, name), fields[length:]
	}
	return commits, nil
}

// commitCounts counts commits by path, then by author.
type commitCounts map[string]map[string]int

func (l commitCounts) addCommit(name, author string) {
	if l[name] == nil {
		l[name] = map[string]int{}
	}
	l[name][author]++
}

func (l commitCounts) getActivity(name string) Activity {
	a := Activity{Path: name, Authors: len(l[name]), Owner: rankAuthors(l[name])[0]}
	for _, commits := range l[name] {
		a.Commits += commits
	}
	return a
}

func (l commitCounts) listMostActive(minCommits int) []Activity {
	all := []Activity{}
	for name := range l {
		if a := l.getActivity(name); a.Commits >= minCommits {
			all = append(all, a)
		}
	}
	slices.SortFunc(all, func(a, b Activity) int { return cmp.Or(b.Commits-a.Commits, strings.Compare(a.Path, b.Path)) })
	return all[:min(len(all), maxListed)]
}

func rankAuthors(commits map[string]int) []Author {
	var authors []Author
	for name, count := range commits {
		authors = append(authors, Author{name, count})
	}
	slices.SortFunc(authors, func(a, b Author) int { return cmp.Or(b.Commits-a.Commits, strings.Compare(a.Name, b.Name)) })
	return authors
}

func (f *Facts) summarizeHistory(commits []commit) *History {
	h := &History{Commits: len(commits), Limit: maxCommits, From: commits[0].date, CoChanges: []CoChange{}}
	authors, pairs := map[string]int{}, map[[2]string]int{}
	sources, directories := commitCounts{}, commitCounts{}
	for _, c := range commits {
		h.From, h.To = min(h.From, c.date), max(h.To, c.date)
		authors[c.author]++
		touched := map[string]bool{}
		var code []string
		for _, name := range c.paths {
			if file := f.findFile(name); file != nil {
				touched[getTopLevelDirectory(name)] = true
				if len(c.paths) <= maxFilesPerCommit && file.isFirstParty() && filetype.IsCode(name) && isProductionCode(name) {
					code = append(code, name)
				}
			}
		}
		for directory := range touched {
			directories.addCommit(directory, c.author)
		}
		slices.Sort(code)
		code = slices.Compact(code)
		for i, name := range code {
			sources.addCommit(name, c.author)
			for _, other := range code[:i] {
				pairs[[2]string{other, name}]++
			}
		}
	}
	for pair, together := range pairs {
		if together < 3 {
			continue
		}
		if either := sources.getActivity(pair[0]).Commits + sources.getActivity(pair[1]).Commits - together; 3*together >= either {
			h.CoChanges = append(h.CoChanges, CoChange{pair, together, either})
		}
	}
	slices.SortFunc(h.CoChanges, func(a, b CoChange) int { return cmp.Or(b.Together-a.Together, slices.Compare(a.Paths[:], b.Paths[:])) })
	h.CoChanges = h.CoChanges[:min(len(h.CoChanges), maxListed)]
	h.Authors, h.Hotspots, h.Owners = rankAuthors(authors), sources.listMostActive(2), directories.listMostActive(1)
	return h
}

// findFile returns the work tree file with the given path, or nil.
func (f *Facts) findFile(name string) *scannedFile {
	if index, ok := slices.BinarySearchFunc(f.files, name, func(f *scannedFile, name string) int { return strings.Compare(f.path, name) }); ok {
		return f.files[index]
	}
	return nil
}
