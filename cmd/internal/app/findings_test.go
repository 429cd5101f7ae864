package app

import (
	"slices"
	"testing"
)

func TestParseFindingNumbers(t *testing.T) {
	for prompt, expected := range map[string][]int{
		"fix finding 2":                                   {2},
		"Fix findings 1, 3 and 4 in 10 minutes":           {1, 3, 4},
		"fix findings #2-4":                               {2, 3, 4},
		"corrige les constats 1 et 3":                     {1, 3},
		"corrige le point 2.":                             {2},
		"behebe 1 und 2":                                  {1, 2},
		"add 2 tests":                                     nil,
		"upgrade to utf8":                                 nil,
		"change the number of retries in the client to 3": nil,
	} {
		if actual := parseFindingNumbers(prompt, true); !slices.Equal(actual, expected) {
			t.Errorf("parseFindingNumbers(%q) = %v, expected %v", prompt, actual, expected)
		}
	}
}
