package testgen

import (
	"strings"
	"testing"
)

func TestBuildPrompt(t *testing.T) {
	longTest := "def test_long():\n" + strings.Repeat("    assert print('an unrelated test with a long set-up') is None\n", 4)
	project := newMemoryProject(t, map[string]string{
		"cart.py":       "RATE = 2\nUNUSED = 3\n\nclass Cart:\n    def __init__(self, price):\n        self.price = price\n\n    def get_total(self):\n        return self.price * RATE\n",
		"tax.py":        "def get_tax(price):\n    return price / 5\n",
		"test_order.py": "from cart import Cart\n\ndef make():\n    return Cart(1)\n\ndef test_helper():\n    assert make() != Cart(2)\n\ndef test_price():\n    assert Cart(1).price == 1\n",
		"lib/test_a.py": longTest,
		"lib/round.py":  "def round_up(n):\n    return n + 1\n",
	})
	for _, testCase := range []struct {
		path, symbol         string
		expected, unexpected []string
	}{
		{"cart.py", "get_total", []string{"RATE = 2", "def __init__", "from cart import Cart", "def test_price"}, []string{"UNUSED", "make()"}},
		{"tax.py", "get_tax", []string{"from tax import get_tax", "# Instruction.\ndef test_get_tax"}, []string{"test_long"}},
		{"lib/round.py", "round_up", []string{"# lib/test_round.py"}, []string{"test_long"}},
	} {
		file, err := project.FindTestFile(testCase.path)
		if err != nil {
			t.Fatal(err)
		}
		prompt := file.BuildPrompt(file.source.FindSymbol(testCase.symbol)[0], "Instruction.")
		for _, text := range testCase.expected {
			if !strings.Contains(prompt, text) {
				t.Errorf("the prompt lacks %q:\n%s", text, prompt)
			}
		}
		for _, text := range testCase.unexpected {
			if strings.Contains(prompt, text) {
				t.Errorf("the prompt has %q:\n%s", text, prompt)
			}
		}
	}
}
