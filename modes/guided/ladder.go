package guided

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The levels of the hint ladder. There is no level for the fix.
const (
	levelSymptom = iota
	levelFunction
	levelLine
	levelConcept
)

// MaxHints is the number of hints for one suspect.
const MaxHints = levelConcept

// formatMessage expands the placeholders of a catalog message. extraPairs are more placeholders, each followed by its value.
func (t *tutor) formatMessage(message string, extraPairs ...string) string {
	pairs := extraPairs
	if e := t.state.Evidence; e != nil {
		pairs = append(pairs, "{test}", formatInlineCode(e.Test), "{assertion}", formatInlineCode(e.Assertion),
			"{expected}", formatInlineCode(e.Expected), "{actual}", formatInlineCode(e.Actual))
	}
	if s := t.suspect; s != nil {
		pairs = append(pairs, "{function}", formatInlineCode(s.Name), "{location}", formatInlineCode(fmt.Sprintf("%s:%d", s.Path, s.FirstLine)))
	}
	return strings.NewReplacer(pairs...).Replace(message)
}

// addRemark appends a catalog message to the reply.
func (t *tutor) addRemark(message string, extraPairs ...string) {
	t.remarks = append(t.remarks, t.formatMessage(message, extraPairs...))
}

// describeSymptom reports the test result.
func (t *tutor) describeSymptom() {
	e, c := t.state.Evidence, t.catalog
	switch {
	case !e.HasFailure:
		t.addRemark(c.testsPass)
	case e.Test == "":
		t.addRemark(c.checkFails)
	default:
		t.addRemark(c.testFails)
	}
	if e.Assertion != "" {
		t.addRemark(c.assertion)
	}
	if e.Expected != "" {
		t.addRemark(c.expectedAndActual)
	} else if e.Actual != "" {
		t.addRemark(c.actualOnly)
	}
}

// compareEvidence reports how the new test result differs from previous, and
// keeps the ladder's position only if the same test fails and its suspect is still ranked.
func (t *tutor) compareEvidence(previous *Evidence) {
	current, c := t.state.Evidence, t.catalog
	switch {
	case current == nil:
		if previous != nil {
			t.addRemark(c.notRerun)
			t.state.SuspectIndex = 0
		}
		return
	case !previous.isFailure():
		if t.describeSymptom(); !current.HasFailure {
			return
		}
	case !current.HasFailure:
		t.addRemark(c.nowPasses)
		t.isSolved, t.fixedQuestion = true, c.passedQuestion
	case current.Test != previous.Test || current.Assertion != previous.Assertion || current.Expected != previous.Expected:
		t.addRemark(c.otherFailure)
		t.describeSymptom()
	default:
		if current.Test == "" {
			t.describeSymptom()
		} else if current.Actual == previous.Actual {
			t.addRemark(c.sameFailure)
		} else {
			t.addRemark(c.newActual, "{previous}", formatInlineCode(previous.Actual))
		}
		if t.state.SuspectIndex < len(previous.Suspects) {
			suspect := previous.Suspects[t.state.SuspectIndex]
			if index := slices.IndexFunc(current.Suspects, func(s Suspect) bool { return s.Path == suspect.Path && s.Name == suspect.Name }); index >= 0 {
				t.state.SuspectIndex = index
				return
			}
		}
	}
	t.state.Level, t.state.SuspectIndex = levelSymptom, 0
}

// hasRanking reports whether the suspects come from a failing test.
func (t *tutor) hasRanking() bool {
	return t.state.Evidence.isFailure() && len(t.state.Evidence.Suspects) > 0
}

// moveOnLadder applies the learner's request, loads the current suspect and adds the hint of a new position.
func (t *tutor) moveOnLadder(request requestKind) {
	s := &t.state
	var suspects []Suspect
	if t.hasRanking() {
		suspects = s.Evidence.Suspects
	} else {
		suspects = listUnrankedSuspects(t.Repo, t.Material.Files, t.formatLearnerText())
	}
	isMoving, isExhausted := request == requestHint || request == requestNext, false
	switch {
	case !isMoving:
	case s.Level == levelSymptom || request == requestHint && s.Level < levelConcept:
		s.Level++
	case s.SuspectIndex+1 < len(suspects):
		s.Level, s.SuspectIndex = levelFunction, s.SuspectIndex+1
	default:
		isExhausted = true
	}
	if len(suspects) > 0 {
		s.SuspectIndex = min(s.SuspectIndex, len(suspects)-1)
		t.suspect = loadSuspectCode(t.Repo, suspects[s.SuspectIndex])
	}
	s.HasNext = s.Level > levelSymptom && s.SuspectIndex+1 < len(suspects)
	if isExhausted {
		t.addRemark(t.catalog.noMoreSuspects)
	} else if isMoving {
		t.describeHint()
	}
}

func (t *tutor) describeHint() {
	c, level := t.catalog, t.state.Level
	switch {
	case t.suspect == nil:
		t.addRemark(c.generalHints[level-1])
	case level == levelFunction && !t.hasRanking():
		t.addRemark(c.unrankedSuspect)
	case level == levelFunction:
		if t.state.SuspectIndex == 0 {
			t.addRemark(c.firstSuspect)
		} else {
			t.addRemark(c.nextSuspect)
		}
		if rival := t.findRival(); rival != "" {
			t.addRemark(c.rivalSuspect, "{rival}", formatInlineCode(rival))
			t.fixedQuestion = t.formatMessage(c.rivalQuestion, "{rival}", formatInlineCode(rival))
		}
	case level == levelLine && len(t.suspect.focusLines) == 0:
		t.addRemark(c.noSuspectLine)
	case level == levelLine:
		message, listing := c.suspectLine, "\n"
		if len(t.suspect.focusLines) > 1 {
			message = c.suspectLines
		}
		for _, line := range t.suspect.focusLines {
			listing += fmt.Sprintf("\n- L%d: %s", line.number, formatInlineCode(formatValue(line.text)))
		}
		t.addRemark(message+"{listing}", "{listing}", listing)
	default:
		lineConcept := conceptState
		for _, line := range t.listDiscussedLines() {
			lineConcept = max(lineConcept, line.concept)
		}
		t.addRemark(c.concepts[lineConcept])
	}
}

// findRival returns the name of the next suspect if the ranking cannot separate it from the current
// one: it has about the same score, or the current one calls it, so that the same tests run both.
func (t *tutor) findRival() string {
	if !t.state.HasNext {
		return ""
	}
	next := t.state.Evidence.Suspects[t.state.SuspectIndex+1]
	isCalled := slices.ContainsFunc(t.suspect.lines, func(line sourceLine) bool { return strings.Contains(line.text, next.getShortName()+"(") })
	if t.suspect.IsTied || isCalled {
		return next.Name
	}
	return ""
}

// listDiscussedLines returns the lines of the suspect that the current level is about.
func (t *tutor) listDiscussedLines() []sourceLine {
	if t.state.Level >= levelLine && len(t.suspect.focusLines) > 0 {
		return t.suspect.focusLines
	}
	return t.suspect.lines
}

// buildQuestion returns the built-in question for the current level that was asked least
// often. From the line level, it is about preferredName if a discussed line has that identifier.
func (t *tutor) buildQuestion(preferredName string) string {
	c, level := t.catalog, t.state.Level
	messages, name, number := c.generalQuestions, "", 0
	switch {
	case t.fixedQuestion != "":
		return t.fixedQuestion
	case level == levelSymptom && t.state.Evidence.isFailure():
		if t.state.Evidence.Test != "" {
			messages = c.symptomQuestions
		}
	case t.suspect != nil && t.suspect.isVariable:
		messages, name, number = c.lineQuestions, t.suspect.getShortName(), t.suspect.LastLine+1
	case t.suspect != nil:
		messages = c.functionQuestions
		lines := slices.DeleteFunc(slices.Clone(t.suspect.focusLines), func(line sourceLine) bool { return len(line.names) == 0 })
		if level < levelLine || len(lines) == 0 {
			break
		}
		line := lines[max(0, slices.IndexFunc(lines, func(line sourceLine) bool { return slices.Contains(line.names, preferredName) }))]
		messages, name, number = c.lineQuestions, line.names[max(0, slices.Index(line.names, preferredName))], line.number
		if level == levelConcept {
			messages = slices.Concat([]string{c.conceptQuestion}, messages)
		}
	}
	var questions []string
	for _, message := range messages {
		questions = append(questions, t.formatMessage(message, "{name}", formatInlineCode(name), "{line}", strconv.Itoa(number)))
	}
	return slices.MinFunc(questions, func(a, b string) int {
		return cmp.Compare(t.state.history.countAsked(a), t.state.history.countAsked(b))
	})
}
