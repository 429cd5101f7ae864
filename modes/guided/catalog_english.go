package guided

var english = catalog{
	name: "English", aliases: "english en anglais",
	menu: MenuLabels{
		Answer: "Answer in my own words", Hint: "Get a hint (%d of %d)", Next: "Try the next suspect",
		ShowFile: "Show another file", FilePrompt: "Which file?", Check: "Run the check: %s",
		Recap: "Finish with a recap", Leave: "Leave for another mode",
	},
	examples: "What is the value of `count` after the loop?\nWhat does `parse` return when the list is empty?",

	interrogatives: "what which how",
	observationWords: "value values return returns returned result results output print prints printed run runs running " +
		"contain contains give gives get receive receives produce produces see type length many happens evaluate evaluates hold holds",
	pronouns: "you we i",
	neutralWords: "according processing processed a an the this that these those its it s your their each every of in into on at for from to with by and " +
		"is are was were be being been does do did has have when while during before after just now then there here where " +
		"first last second next current currently final initial actual actually expected expect same given empty inside within end start " +
		"function method variable variables argument arguments parameter parameters input inputs call calls called calling pass passed " +
		"test tests failing fails line code loop iteration iterations times condition expression branch case assertion statement " +
		"list array string strings object dictionary map key keys element elements item items character characters number index " +
		"class constructor instance attribute field property flag option text match " +
		"error exception message raised thrown executed executes execution reached taken takes assigned stored point time",
	detectionWords: "why my me not can should wrong help please bug fix hint don doesn isn if but or changed think give",
	editPhrases:    "replace,replacing,instead of,rather than,swap,change it,change the,change your,should be,or equal,you forgot",

	refusal:           "The fix is yours to write.",
	testFails:         "{test} fails.",
	checkFails:        "The check fails.",
	assertion:         "The assertion is {assertion}.",
	expectedAndActual: "It expects {expected} and gets {actual}.",
	actualOnly:        "It reports {actual}.",
	testsPass:         "No test fails, so the tests do not locate the problem.",

	firstSuspect:    "The tests point first at {function}, in {location}. That is a lead, not a proof.",
	nextSuspect:     "The next suspect is {function}, in {location}. That is a lead, not a proof.",
	rivalSuspect:    "The fault could also be in {rival}.",
	unrankedSuspect: "No failing test points at a function. One place to start is {function}, in {location}.",
	noMoreSuspects:  "There is no other suspect. The fault may also be in a caller, or in the test.",
	suspectLine:     "If the fault is in {function}, this line ranks highest:",
	suspectLines:    "If the fault is in {function}, start with these lines; they rank about equally:",
	noSuspectLine:   "No test singles out a line of {function}, so follow it one line at a time.",

	changed:      "You changed {changes}.",
	nowPasses:    "The tests pass now.",
	sameFailure:  "{test} still fails in the same way.",
	newActual:    "{test} still fails, but now gets {actual}; before, it got {previous}.",
	otherFailure: "The failure is a different one now.",
	notRerun:     "The tests were not run again.",

	recap:         "In your own words:",
	emptyRecap:    "You have not answered a question yet.",
	noExplanation: "A small experiment is the surest way to find out.",

	generalHints: [MaxHints]string{
		"Put into one sentence what the code should do, then what it does now.",
		"Read the lines that produce the result, and say what each of them does.",
		"Take the smallest input that goes wrong, and write down every value after each line.",
	},
	concepts: [conceptCount]string{
		conceptState:      "The idea to check is state: a variable holds only what was last stored in it, so the order of statements matters.",
		conceptBoundary:   "The idea to check is the boundary: a comparison splits values into two groups, and mistakes gather where the groups meet.",
		conceptCondition:  "The idea to check is the truth table: list the cases of a condition, and the branch that each case takes.",
		conceptArithmetic: "The idea to check is the calculation: work it out by hand for a small input, and compare each intermediate value.",
		conceptIndex:      "The idea to check is indexing: which elements are selected, above all the first and the last.",
		conceptContract:   "The idea to check is the contract: what a function promises to its caller, and what it really hands back.",
	},

	generalQuestions: []string{
		"Take one small input: what result do you expect, and what does your code give when you run it?",
		"Print the values along the way for that input: which one first differs from what you expect?",
		"Run the smallest input that still goes wrong: what do you get?",
	},
	symptomQuestions: []string{
		"Run {test} alone: which call produces the wrong result, and with which arguments?",
		"Shrink the input of {test} and run it again: what is the smallest one that still goes wrong?",
	},
	functionQuestions: []string{
		"Print what {function} receives and what it produces in the case that goes wrong: which value is not what you expect?",
		"Call {function} yourself with the smallest input that you can: what do you expect, and what do you get?",
		"Print a marker in each branch of {function}: which ones run in the case that goes wrong?",
	},
	lineQuestions: []string{
		"Print {name} at line {line} in the case that goes wrong: what is its value, and what did you expect?",
		"Print {name} at line {line} in a case that works: how does its value differ?",
	},
	rivalQuestion:       "Print what {function} and {rival} receive and produce in the case that goes wrong: which value is the first to be wrong?",
	conceptQuestion:     "Predict {name} at line {line} for two inputs, one that works and one that fails, then print it: which prediction is wrong?",
	passedQuestion:      "Run the case that used to fail: which value is different now, and why?",
	explanationQuestion: "Write a three-line example of it and run it: what do you predict, and what do you get?",
}
