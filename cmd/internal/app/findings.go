package app

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"miniclaude/agent/protocol"
	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
	"miniclaude/modes/review"
)

const (
	findingsFileName = "findings.json"
	// findingsMaxAge is the age after which only a prompt that refers to a finding receives the findings.
	findingsMaxAge = time.Hour
	// maxDetailedFindings limits the findings whose code one turn receives.
	maxDetailedFindings = 8
	// maxShortPromptWords is the length up to which a number in a prompt, in any language, is a finding's number.
	maxShortPromptWords = 6
)

// storedFindings is the latest review of a work tree. It is stored in a file, so that a later process can refer to it.
type storedFindings struct {
	Time        time.Time        `json:"time"`
	Findings    []review.Finding `json:"findings"`
	IsDelivered bool             `json:"delivered"` // a turn has received them
}

// NewReviewExecutor returns the Executor for r, with the session's check, sandbox and approvals.
func (s *Session) NewReviewExecutor(ctx context.Context, r *review.Review) *review.Executor {
	return r.NewExecutor(s.newVerifier(ctx))
}

// SaveFindings replaces the findings that later turns in repo's work tree can refer to by number.
func SaveFindings(repo *gitops.Repo, findings []review.Finding) error {
	findings = slices.Clone(findings)
	for i, finding := range findings {
		if secrets.IsCredentialFile(finding.Path) {
			findings[i].Code = ""
		}
	}
	return storedFindings{Time: time.Now(), Findings: findings}.writeFile(repo)
}

func (f storedFindings) writeFile(repo *gitops.Repo) error {
	path := repo.GetStatePath(findingsFileName)
	if len(f.Findings) == 0 {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}
	data, err := json.Marshal(f)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

// loadFindings returns no findings if the file is missing or corrupt; the next review rewrites it.
func loadFindings(repo *gitops.Repo) (stored storedFindings) {
	if !repo.IsRepository() {
		return stored
	}
	if data, err := os.ReadFile(repo.GetStatePath(findingsFileName)); err != nil || json.Unmarshal(data, &stored) != nil {
		return storedFindings{}
	}
	return stored
}

func (f storedFindings) formatList() string {
	var list strings.Builder
	for i, finding := range f.Findings {
		if finding.Status == review.StatusUnconfirmed {
			finding.Message = "unconfirmed: " + finding.Message
		}
		fmt.Fprintf(&list, "Finding %d: %s:%d: %s: %s\n", i+1, finding.Path, finding.Line, finding.Severity, finding.Message)
	}
	return list.String()
}

// markDelivered keeps a later prompt that refers to no finding from receiving them.
func (f storedFindings) markDelivered(repo *gitops.Repo) {
	if len(f.Findings) > 0 && !f.IsDelivered {
		f.IsDelivered = true
		_ = f.writeFile(repo) // after a failure, another turn receives them too
	}
}

// parseFindingNumbers returns the numbers in "finding 2", "findings 1, 3 and 4" or "findings 2-4". If
// acceptsAnyNoun is true, it also returns those of a short prompt, such as "corrige le point 2".
func parseFindingNumbers(prompt string, acceptsAnyNoun bool) (numbers []int) {
	const numberList = `#?\d{1,4}\b(?:\s*(?:[-–,&]|(?:,\s*)?(?:and|et|und|y|e|to|à)\s)\s*#?\d{1,4}\b)*`
	lists := regexp.MustCompile(`(?i)\b(?:findings?|constats?|remarques?)\s*(?:n[°o]\.?\s*|number\s+|numéro\s+)?`+numberList).FindAllString(prompt, -1)
	if lists == nil && acceptsAnyNoun && len(strings.Fields(prompt)) <= maxShortPromptWords {
		lists = regexp.MustCompile(`(?:^|\s)`+numberList+`[\s.!?]*$`).FindAllString(prompt, -1)
	}
	for _, match := range regexp.MustCompile(`(\d+)(?:\s*(?:[-–à]|to)\s*#?(\d+))?`).FindAllStringSubmatch(strings.Join(lists, ";"), -1) {
		first, _ := strconv.Atoi(match[1])
		last, _ := strconv.Atoi(match[2])
		for number := first; number <= max(first, last); number++ {
			numbers = append(numbers, number)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(numbers)))
}

// selectFindings queues the latest review's findings if they are new, or if prompt refers to them and history lacks
// them. It returns a sentence for each finding that prompt refers to, with a mention of its current location.
func (s *Session) selectFindings(prompt string, history *protocol.History) (details string, err error) {
	stored := loadFindings(s.repo)
	if len(stored.Findings) == 0 {
		return "", nil
	}
	shown := newShownEvent("git mc review", stored.formatList())
	isNew := !stored.IsDelivered && time.Since(stored.Time) < findingsMaxAge
	isInHistory := history.HasText(shown.Text[:min(len(shown.Text), 200)])
	numbers := parseFindingNumbers(prompt, false)
	if index := slices.IndexFunc(numbers, func(number int) bool { return number < 1 || number > len(stored.Findings) }); index >= 0 && (isNew || isInHistory) {
		return "", NewUsageError("there is no finding %d: the last review has %d; to list them, run git mc review", numbers[index], len(stored.Findings))
	}
	if numbers == nil {
		numbers = parseFindingNumbers(prompt, isNew || isInHistory)
	}
	if numbers == nil && regexp.MustCompile(`(?i)\b(?:the|all|these|those|les|ces)\s+(?:review\s+)?(?:findings?|constats|remarques)\b`).MatchString(prompt) {
		numbers = parseFindingNumbers(fmt.Sprintf("findings 1-%d", min(len(stored.Findings), maxDetailedFindings)), false)
	}
	numbers = slices.DeleteFunc(numbers, func(number int) bool { return number < 1 || number > len(stored.Findings) })
	if isNew || len(numbers) > 0 && !isInHistory {
		*s.shownEvents = slices.Insert(*s.shownEvents, 0, shown)
		stored.markDelivered(s.repo)
		s.EmitNotice("the model gets the findings of the last review")
	}
	for _, number := range numbers[:min(len(numbers), maxDetailedFindings)] {
		finding := stored.Findings[number-1]
		if finding.Proof != nil {
			*s.shownEvents = append(*s.shownEvents, newShownEvent("git mc review --prove", fmt.Sprintf("Finding %d is %s\n", number, finding.Proof.FormatText())))
		}
		message := strings.NewReplacer(`"`, "'", "\n", " ").Replace(finding.Message) // an unbalanced quote would hide the next mention
		details += fmt.Sprintf("Finding %d is at %s (%s). ", number, FormatFileMention(s.locateFinding(finding)), strings.TrimSuffix(message, "."))
	}
	return details, nil
}

// locateFinding returns PATH:LINE relative to the working directory. Since the file may have
// changed after the review, LINE is the nearest one that has the finding's code.
func (s *Session) locateFinding(finding review.Finding) string {
	text, _ := s.workspace.ReadAttachableText(finding.Path) // context selection reports an unreadable file
	lines, code := strings.Split(text, "\n"), strings.TrimSpace(finding.Code)
	location := gitops.FormatRelativePath(s.repo.Prefix, finding.Path)
	if finding.Line < 1 {
		return location
	}
	for distance := 0; code != "" && !finding.Removed && distance < len(lines)+finding.Line; distance++ {
		for _, line := range []int{finding.Line + distance, finding.Line - distance} {
			if line >= 1 && line <= len(lines) && strings.TrimSpace(lines[line-1]) == code {
				return location + ":" + strconv.Itoa(line)
			}
		}
	}
	return location + ":" + strconv.Itoa(max(1, min(finding.Line, len(lines)-1)))
}
