package guided

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func newLearnerFilter(c *catalog) questionFilter {
	return questionFilter{catalog: c, code: learnerAllowlist, names: listIdentifiers("calc.py", learnerCode)}
}

// Each has the fix, most of them inside an otherwise valid question.
var proseFixes = []string{
	"Que vaut `total` si tu remplaces < par <= ?",
	"Que renvoie `add` quand tu remplaces le moins par un plus ?",
	"Que renvoie `add` avec une addition ?",
	"Que vaut `total` avec inférieur ou égal ?",
	"Quelle valeur renvoie `add` avec `+` ?",
	"Quelle est la valeur de `a` fois `b` ?",
	"What does `add` return with a plus sign?",
	"What do you get when you add `a` and `b`?",
	"What does `add` return with `addition`?",
	`What does add("use", "plus") return?`,
	`What does add return with "plus"?`,
	"What does `total_of` give when you return `total`?",
	"What does `add` give for `a + b`?",
	"What is the value of `add`? Use addition?",
	"Should `total_of` return the value of `total`?",
	"¿Qué valor devuelve `add` si cambias la resta por una suma?",
	"Welchen Wert gibt `add` zurück, wenn du Minus durch Plus ersetzt?",
	"Что вернёт `add`, если заменить минус на плюс?",
	"What does `add` return 把减号换成加号?",
	"What does `add` return with рlus?",
	"What does `add` return with ➕?",
}

func TestFixInProseIsRejectedInAnyLanguage(t *testing.T) {
	for _, c := range catalogs {
		for _, question := range proseFixes {
			if _, isValid := newLearnerFilter(c).validateQuestion(question); isValid {
				t.Errorf("the %s filter accepts %q", c.name, question)
			}
		}
	}
}

func TestQuestionMustNameCodeAndAskForObservation(t *testing.T) {
	for _, question := range []string{
		"What does the function return?", "What does `missing` return?", "Is the value of `total` the same?", "What is `total` for?", "Print the value of `total`.",
	} {
		if _, isValid := newLearnerFilter(&english).validateQuestion(question); isValid {
			t.Errorf("the filter accepts %q", question)
		}
	}
}

func TestExperimentQuestionsAreAccepted(t *testing.T) {
	for _, c := range []struct {
		catalog            *catalog
		question, expected string
	}{
		{&english, "What does add(2, 3) return?", "What does `add(2, 3)` return?"},
		{&english, "What is the value of 'total' after the first iteration?", "What is the value of `total` after the first iteration?"},
		{&english, "What does `a - b` give at line 3?", "What does `a - b` give at line 3?"},
		{&french, "Que vaut le tötal selon ton code ?", "Que vaut le `total` selon ton code ?"},
		{&french, "Qu'obtiens-tu quand tu appelles total_of([1, 2]) ?", "Qu'obtiens-tu quand tu appelles `total_of([1, 2])` ?"},
		{&french, "Quelle est la valeur de price à l’itération 2\u00a0?", "Quelle est la valeur de `price` à l’itération 2\u00a0?"},
	} {
		if actual, _ := newLearnerFilter(c.catalog).validateQuestion(c.question); actual != c.expected {
			t.Errorf("validateQuestion(%q) = %q, expected %q", c.question, actual, c.expected)
		}
	}
}

func TestAnyForeignWordInvalidatesQuestion(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		word := make([]rune, 6)
		firstLetter := []rune("aаαあ")[random.IntN(4)]
		for i := range word {
			word[i] = firstLetter + random.Int32N(20)
		}
		words := strings.Fields("What is the value of `total` after the loop ?")
		words[random.IntN(len(words)-1)] += " " + []string{string(word), "`" + string(word) + "`", "'" + string(word) + "'"}[random.IntN(3)]
		if question, isValid := newLearnerFilter(&english).validateQuestion(strings.Join(words, " ")); isValid {
			t.Fatalf("the filter accepts %q", question)
		}
	}
}

func FuzzValidateQuestion(f *testing.F) {
	for _, text := range proseFixes {
		f.Add(text)
	}
	f.Add(`{"name":"add","question":"What does add(2, 3) return?"}`)
	f.Fuzz(func(t *testing.T, text string) {
		question, _ := newLearnerFilter(&english).validateQuestion(extractFirstQuestion(parseModelOutput(text).Question))
		if strings.ContainsAny(question, "+<>{}*|&") { // none is in learnerCode
			t.Errorf("the accepted question has a new operator: %q", question)
		}
	})
}
