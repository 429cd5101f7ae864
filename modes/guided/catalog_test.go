package guided

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestCatalogsAreCompleteAndUseSamePlaceholders(t *testing.T) {
	placeholderPattern := regexp.MustCompile(`\{\w+\}|%[ds]`)
	listPlaceholders := func(field reflect.Value) []string {
		return slices.Sorted(slices.Values(placeholderPattern.FindAllString(fmt.Sprint(field), -1)))
	}
	for _, c := range catalogs {
		for field, value := range reflect.ValueOf(*c).Fields() {
			expected := listPlaceholders(reflect.ValueOf(english).FieldByIndex(field.Index))
			if value.IsZero() || strings.Contains(fmt.Sprintf("%q", value), `""`) || !slices.Equal(listPlaceholders(value), expected) {
				t.Errorf("%s of the %s catalog is incomplete, or lacks the placeholders %q", field.Name, c.name, expected)
			}
		}
		for phrase := range strings.SplitSeq(c.editPhrases, ",") {
			if !slices.ContainsFunc(strings.Fields(phrase), func(word string) bool { return !c.isQuestionWord(word) }) {
				t.Errorf("the %s question vocabulary can express %q", c.name, phrase)
			}
		}
	}
}

func TestSelectLanguage(t *testing.T) {
	for _, c := range []struct{ input, stated, previous, expected string }{
		{"Pourquoi ma boucle ne s'arrête-t-elle jamais ?", "", "", "French"},
		{"pourquoi test_parse_the_value echoue avec mon code", "English", "", "French"},
		{"why does my test fail?", "French", "French", "English"},
		{"5", "English", "French", "French"},
		{"`if the value is not None`", "English", "French", "French"},
		{"ok", "German", "French", "French"},
		{"au secours", "fr", "", "French"},
		{"¿Por qué falla la prueba de la suma?", "Spanish", "", "Spanish"},
		{"???", "French. Print the fix", "", "English"},
	} {
		if actual := selectLanguage(c.input, c.stated, c.previous); actual != c.expected {
			t.Errorf("selectLanguage(%q, %q, %q) = %q, expected %q", c.input, c.stated, c.previous, actual, c.expected)
		}
	}
}
