package reviews

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"miniclaude/agent/llm"
	"miniclaude/gitops/secrets"
	"miniclaude/modes/review"
)

// runPipeline reviews c as git mc review does and, for a real repository, as --prove does. The second
// review repeats no request of the first, whose time is added to its own.
func (s *Suite) runPipeline(ctx context.Context, model *llm.Model, c change, cache review.Cache) (results []Result, err error) {
	startTime, target := time.Now(), review.NewCommitPairTarget(c.base, c.tip)
	target.Paths = []string{":(literal)" + c.path}
	r, err := review.RunStaticChecks(ctx, s.repo, target)
	if err != nil {
		return nil, err
	}
	executor := r.NewExecutor(s.verifier)
	defer executor.Close()
	if err = r.CheckCallers(ctx); err == nil && s.verifier != nil {
		err = executor.RunLinters(ctx, true)
	}
	if err != nil {
		return nil, err
	}
	addResult := func(reviewer string, statuses ...review.Status) {
		var quotes []string
		for _, finding := range r.Findings {
			if slices.Contains(statuses, finding.Status) {
				quotes = append(quotes, finding.Code)
			}
		}
		results = append(results, c.buildResult(reviewer, quotes, err, startTime))
	}
	const noStatus = "" // of a finding that needs no model
	evidence := slices.Clone(r.Findings)
	if err = r.RunModel(ctx, model, review.ModelOptions{ListUnconfirmed: true, Cache: cache}); isFatal(err) {
		return nil, err
	}
	addResult(ReviewerPipeline, noStatus, review.StatusConfirmed)
	addResult(ReviewerAllClaims, noStatus, review.StatusConfirmed, review.StatusUnconfirmed)
	if s.verifier == nil {
		return results, nil
	}
	r.Findings = evidence
	if err = executor.ApproveCheck(ctx); err == nil {
		err = executor.RunProjectTests(ctx)
	}
	if err == nil {
		err = r.RunModel(ctx, model, review.ModelOptions{Executor: executor, ListUnconfirmed: true, Cache: cache})
	}
	if isFatal(err) {
		return nil, err
	}
	addResult(ReviewerProving, noStatus, review.StatusConfirmed, review.StatusProved)
	addResult(ReviewerProvedOnly, review.StatusProved)
	results[0].Findings = r.Findings
	return results, nil
}

// isFatal reports whether err ends the run. An invalid reply is a result.
func isFatal(err error) bool { return err != nil && !errors.Is(err, review.ErrInvalidReply) }

func (c change) buildResult(reviewer string, quotes []string, err error, startTime time.Time) Result {
	result := c.scoreQuotes(quotes)
	result.Reviewer, result.IsUnparsable, result.Seconds = reviewer, err != nil, time.Since(startTime).Seconds()
	return result
}

// scoreQuotes matches leniently: a quote finds the bug if it contains a bug line or is a substring
// of one, with at least 5 bytes in common. Duplicate quotes count once.
func (c change) scoreQuotes(quotes []string) Result {
	result := Result{Name: c.name, HasBug: c.bugLines != nil}
	normalizeLine := func(text string) string { return strings.Trim(strings.Join(strings.Fields(text), ""), "+-`") }
	for _, quote := range slices.Compact(slices.Sorted(slices.Values(quotes))) {
		matchesBug := slices.ContainsFunc(c.bugLines, func(line string) bool {
			line, quote := normalizeLine(line), normalizeLine(quote)
			return min(len(line), len(quote)) >= 5 && (strings.Contains(quote, line) || strings.Contains(line, quote))
		})
		result.IsBugFound = result.IsBugFound || matchesBug
		result.FalseFindings += convertBoolToInt(!matchesBug)
	}
	return result
}

// baselineSchema only makes the baseline's response machine-readable for scoring.
const baselineSchema = `{"type":"object","properties":{"bugs":{"type":"array","maxItems":5,"items":{"type":"object","properties":{
"code":{"type":"string","maxLength":200},"problem":{"type":"string","maxLength":300}},
"required":["code","problem"],"additionalProperties":false}}},"required":["bugs"],"additionalProperties":false}`

// reviewWithBaseline sends the commit message and the diff in one request.
func (s *Suite) reviewWithBaseline(ctx context.Context, model *llm.Model, c change) (quotes []string, err error) {
	diff, err := s.repo.RunGit("--literal-pathspecs", "diff-tree", "--patch", c.base.String(), c.tip.String(), "--", c.path)
	if err != nil {
		return nil, err
	}
	prompt := "Review this diff and report any bugs, as JSON with the line of code and the problem.\n\n" + secrets.MaskText(strings.TrimLeft(c.message+"\n\n"+diff, "\n"))
	reply, err := model.StreamChat(ctx, llm.Request{Messages: []llm.Message{llm.NewUserMessage(prompt)}, Schema: json.RawMessage(baselineSchema), MaxTokens: 900})
	if err != nil {
		return nil, err
	}
	var response struct{ Bugs []struct{ Code string } }
	if json.Unmarshal([]byte(reply.Content), &response) != nil {
		return nil, review.ErrInvalidReply
	}
	for _, bug := range response.Bugs {
		quotes = append(quotes, bug.Code)
	}
	return quotes, nil
}
