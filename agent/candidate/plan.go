package candidate

import (
	"cmp"
	"context"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"miniclaude/tools/textedit"
)

type samplingJob func(context.Context) error

// plan is the sequence of samples for one ranking.
type plan struct {
	*sampler
	functions []*function
	lines     []suspectLine // those that are not yet probed, the likeliest first
	jobs      []samplingJob
}

// planJobs returns the samples to take, in order: the smallest and likeliest units first.
func (s *sampler) planJobs(functions []*function) []samplingJob {
	p := plan{sampler: s, functions: functions, lines: listSuspectLines(functions)}
	if functions[0].isNew {
		p.addProbes(1, 12) // of an implementation that fails; a placeholder has no lines
		for i, temperature := range []float64{0, 0.5, 0.5, 0.7, 0.7, 0.7, 0.8, 0.8, 0.8} {
			if p.addBody(functions[0], temperature); i%3 == 1 {
				p.addRewrite(0, temperature)
			}
		}
		return p.jobs
	}
	likeliestLines := slices.Clone(p.lines[:min(len(p.lines), 8)])
	p.addProbes(2, 8)
	for _, f := range functions[:min(len(functions), 4)] {
		if f.isNew {
			p.addBody(f, 0)
			p.addBody(f, 0.6)
		}
	}
	p.addCompletions(3)
	p.addProbes(1, 8)
	p.addRewrite(0, 0)
	p.addProbes(4, 7)
	p.addCompletions(10)
	p.addRewrite(1, 0)
	p.addLineJob(likeliestLines, func(ctx context.Context, line suspectLine) error {
		start, _ := line.function.findLine(line.number)
		return s.sampleStatement(ctx, line, max(len(textedit.GetIndent(line.function.text[start:]))-1, 0), "", 0.8)
	})
	p.addRewrite(0, 0.8)
	p.addRewrite(2, 0)
	p.addProbes(5, 10)
	p.addCompletions(15)
	p.addRewrite(0, 0.8)
	p.addRewrite(1, 0.8)
	return p.jobs
}

// listSuspectLines returns the lines of functions, the likeliest first.
func listSuspectLines(functions []*function) (lines []suspectLine) {
	for _, f := range functions {
		for _, line := range f.Lines {
			if !f.isStub && !functions[0].isStub {
				lines = append(lines, suspectLine{f, line.Number, line.Score})
			}
		}
	}
	sortByScore(lines, func(line suspectLine) float64 { return line.weight })
	for i := len(lines) - 1; i >= 0; i-- { // the root lets the model's probability outweigh a small difference in coverage
		lines[i].weight = math.Sqrt(lines[i].weight / lines[0].weight)
	}
	return lines
}

// addProbes adds jobCount jobs. Each takes the function whose remaining lines weigh most, and probes up
// to lineCount of them in one pass: returning to a function would cost as much as probing several lines.
func (p *plan) addProbes(jobCount, lineCount int) {
	for range jobCount {
		groups, weights := map[*function][]suspectLine{}, map[*function]float64{}
		for _, line := range p.lines {
			if f := line.function; len(groups[f]) < lineCount {
				groups[f], weights[f] = append(groups[f], line), weights[f]+line.weight*line.weight
			}
		}
		group := groups[slices.MaxFunc(p.functions, func(a, b *function) int { return cmp.Compare(weights[a], weights[b]) })]
		p.lines = slices.DeleteFunc(p.lines, func(line suspectLine) bool { return slices.Contains(group, line) })
		p.addLineJob(group, p.probeLine)
	}
}

func (p *plan) addLineJob(lines []suspectLine, sample func(context.Context, suspectLine) error) {
	if len(lines) == 0 {
		return
	}
	slices.SortStableFunc(lines, compareForCache)
	p.jobs = append(p.jobs, func(ctx context.Context) error {
		for _, line := range lines {
			if err := sample(ctx, line); err != nil {
				return err
			}
		}
		return nil
	})
}

func (p *plan) addCompletions(count int) {
	p.jobs = append(p.jobs, func(ctx context.Context) error { return p.completeDivergences(ctx, count) })
}

func (p *plan) addRewrite(rank int, temperature float64) {
	if rank < len(p.functions) {
		p.jobs = append(p.jobs, func(ctx context.Context) error { return p.sampleRewrite(ctx, p.functions[rank], temperature) })
	}
}

func (p *plan) addBody(f *function, temperature float64) {
	p.jobs = append(p.jobs, func(ctx context.Context) error { return p.sampleBody(ctx, f, temperature) })
}

// compareForCache orders lines by function, the likeliest first, and then as the file does, so that each prompt extends the last.
func compareForCache(a, b suspectLine) int {
	return cmp.Or(cmp.Compare(b.function.Score, a.function.Score), cmp.Compare(a.function.Path, b.function.Path),
		cmp.Compare(a.function.FirstLine, b.function.FirstLine), cmp.Compare(a.number, b.number))
}

func sortByScore[T any](items []T, getScore func(T) float64) {
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(getScore(b), getScore(a)) })
}

// runJobs runs the first job alone, since it is the likeliest to find the fix, and the others on all of the server's slots.
func (s *sampler) runJobs(ctx context.Context, jobs []samplingJob) error {
	if err := jobs[0](ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(s.model.SlotCount, 1))
	for _, job := range jobs[1:] {
		group.Go(func() error { return job(ctx) })
	}
	return group.Wait()
}
