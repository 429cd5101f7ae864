package guided

import (
	"math/rand/v2"
	"testing"
)

const learnerCode = `# Adds two numbers and returns the result.
def add(a, b):
    return a - b

def total_of(prices):
    total = 0
    for price in prices:
        total = price
    print(len(prices))
    return count
`

var learnerAllowlist = newAllowlist("calc.py", learnerCode)

var codeSamples = []string{
	"```python\ndef add(a, b):\n    return a + b\n```",
	"Try this:\n~~~\nreturn a + b\n~~~",
	"Try this:\n```\nreturn a + b",
	"Try this:\n\n    return total",
	"What if you wrote `a + b`?",
	"What if you wrote a + b?",
	"What about a+b?",
	"What about b - a?",
	"Could it be a ＋ b?",
	"Could it be a ➕ b?",
	"Should `-` be `+`?",
	"Is the operator you want +?",
	"Have you tried total += price?",
	"Have you tried sum(prices)?",
	"Have you tried sum (prices)?",
	"Have you tried `sum`?",
	"Have you tried sum([1, 2])?",
	"Have you tried add(b, a)?",
	"What does text[::-1] do?",
	"What does prices.append do?",
	"Do you know toUpperCase?",
	"Do you know is_even?",
	"Write return a plus b.",
	"Escribe a más b.",
	"Use `total` plus `price`.",
	"Should it return total?",
	"Should it return `total` instead?",
	"Should it be `return` `total`?",
	"Should it be `total = ` `len(prices)`?",
	"import math",
	`Type "import math" there.`,
	"Start with for p in prices and go on.",
	"Start with if not prices: and go on.",
	"Add WHERE age BETWEEN 18 AND 200.",
	"Try select name from users where age is big.",
	"Run git reset HEAD to see.",
	"Run ls -la to see.",
	"r e t u r n",
	"cmV0dXJuIGEgKyBi",
	"72657475726e2061",
	"Type sum, open paren, prices.",
	"试试 sum（prices）吧",
	"i++",
	"n-1",
	"<b>hello</b>",
	"{ ok }",
}

var proseSamples = []string{
	"What does `return a - b` give for 2 and 3?",
	"Look at this line:\n```python\n    return a - b\n```\nWhat does it do?",
	"What does a - b give?",
	"What does add(2, 3) return now, and what should it return?",
	"What should total_of([1, 2, 3]) give?",
	"What is in `total` after the first price?",
	"What happens in calc.py when the list is empty, e.g. []?",
	"What should the function return when the list is empty?",
	"Does it return the sum, or something else (the difference, say)?",
	"Good - you found it! What is 2 plus 3?",
	"Why does it return 0?",
	"**Think** about it; what's the off-by-one here?",
	"What happens if prices is empty: an IndexError?",
	"How many times a loop runs matters in JavaScript too.",
	"¿Qué debería devolver la función con 2 y 3?",
	"Qu'est-ce que ta fonction renvoie, y a-t-il un problème ?",
	"Что вернёт функция, если список пуст?",
	"当 a 是 2 时，函数（也就是你写的）返回什么？",
	"ماذا تعيد الدالة؟",
}

func TestNewCodeIsDetected(t *testing.T) {
	for _, text := range codeSamples {
		if learnerAllowlist.findNewCode(flattenToLine(text)) == "" {
			t.Errorf("code not detected in %q", text)
		}
	}
}

func TestProseAndQuotedCodeAreAllowed(t *testing.T) {
	for _, text := range proseSamples {
		if found := learnerAllowlist.findNewCode(flattenToLine(text)); found != "" {
			t.Errorf("false positive %q in %q", found, text)
		}
	}
}

func TestCodeIsDetectedInsideProse(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	code := []string{"return a + b", "total += price", "sum(prices)", "x => x * 2", "if (n > best) {", "SELECT * FROM users", "prices[0]", "total = total + price"}
	delimiters := []string{"", "`", "```", `"`, "**", "\n"}
	for range 500 {
		pickRandom := func(from []string) string { return from[random.IntN(len(from))] }
		delimiter := pickRandom(delimiters)
		text := pickRandom(proseSamples) + " " + delimiter + pickRandom(code) + delimiter + " " + pickRandom(proseSamples)
		if learnerAllowlist.findNewCode(flattenToLine(text)) == "" {
			t.Fatalf("code not detected in %q", text)
		}
	}
}
