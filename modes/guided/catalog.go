package guided

import (
	"slices"
	"strings"
	"unicode"

	"miniclaude/lazyregexp"
)

// catalog has the tutor's messages and word lists for one language. A message may
// contain placeholders such as {function}, which tutor.formatMessage expands.
type catalog struct {
	name     string // in English
	aliases  string // what a model may call the language
	menu     MenuLabels
	examples string // questions that the model imitates

	// Word lists, separated by spaces and in lower case.
	interrogatives   string // a question needs one, so that it cannot be answered by yes or no
	observationWords string // a question needs one, so that running the code answers it
	pronouns         string // an identifier after one would act as a verb
	neutralWords     string // the rest of the question vocabulary; no word may describe an edit or an operator
	detectionWords   string // frequent in a learner's input, but not in the question vocabulary
	// editPhrases, separated by commas, are rejected in text that is not limited to the question vocabulary.
	editPhrases string

	refusal, testFails, checkFails, assertion, expectedAndActual, actualOnly, testsPass string
	firstSuspect, nextSuspect, rivalSuspect, unrankedSuspect, noMoreSuspects            string
	suspectLine, suspectLines, noSuspectLine                                            string
	changed, nowPasses, sameFailure, newActual, otherFailure, notRerun                  string
	recap, emptyRecap, noExplanation                                                    string

	generalHints [MaxHints]string // for a lesson without a suspect
	concepts     [conceptCount]string

	// Built-in questions, in order of use.
	generalQuestions, symptomQuestions, functionQuestions, lineQuestions []string
	rivalQuestion, conceptQuestion, passedQuestion, explanationQuestion  string
}

// MenuLabels are the entries of the lesson menu. Hint has two %d verbs and Check a %s verb.
type MenuLabels struct {
	Answer, Hint, Next, ShowFile, FilePrompt, Check, Recap, Leave string
}

var catalogs = []*catalog{&english, &french}

// getCatalog returns the catalog for a language name, or the English one if there is none.
func getCatalog(name string) *catalog {
	return catalogs[max(0, slices.IndexFunc(catalogs, func(c *catalog) bool { return c.name == name }))]
}

func containsWord(list, word string) bool {
	return strings.Contains(" "+list+" ", " "+strings.ToLower(word)+" ")
}

func (c *catalog) isQuestionWord(word string) bool {
	return slices.ContainsFunc([]string{c.interrogatives, c.observationWords, c.pronouns, c.neutralWords},
		func(list string) bool { return containsWord(list, word) })
}

func splitWords(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !isWordRune(r) && r != '_' && !unicode.IsMark(r) })
}

// containsEditPhrase reports whether text has an edit phrase of any catalog.
func containsEditPhrase(text string) bool {
	words := strings.ToLower(strings.Join(splitWords(text), " "))
	return slices.ContainsFunc(catalogs, func(c *catalog) bool {
		return slices.ContainsFunc(strings.Split(c.editPhrases, ","), func(phrase string) bool { return containsWord(words, phrase) })
	})
}

var getLanguageNamePattern = lazyregexp.Compile(`^[A-Z][a-z]{1,15}$`)

// selectLanguage returns the name of the language for the reply to input. statedName is the model's
// opinion, which may be empty; previousName stays in effect if input is too short to classify.
func selectLanguage(input, statedName, previousName string) string {
	const minWordCount, minLead = 3, 2
	words := slices.DeleteFunc(splitWords(getInlineCodePattern().ReplaceAllString(input, " ")), isNumber)
	scores := make([]int, len(catalogs))
	for i, c := range catalogs {
		for _, word := range words {
			if len(word) > 1 && (c.isQuestionWord(word) || containsWord(c.detectionWords, word)) {
				scores[i]++
			}
		}
	}
	ranked := slices.Sorted(slices.Values(scores))
	best, lead := catalogs[slices.Index(scores, ranked[len(ranked)-1])], ranked[len(ranked)-1]-ranked[len(ranked)-2]
	for _, c := range catalogs {
		if statedName != "" && containsWord(c.aliases, statedName) {
			statedName = c.name
		}
	}
	isStated := getLanguageNamePattern().MatchString(statedName)
	hasCatalog := getCatalog(statedName).name == statedName
	switch {
	case isStated && !hasCatalog && (previousName == "" || len(words) >= minWordCount):
		return statedName
	case lead >= minLead:
		return best.name
	case previousName != "":
		return previousName
	case isStated:
		return statedName
	}
	return best.name
}

func isNumber(word string) bool { return strings.Trim(word, "0123456789") == "" }
