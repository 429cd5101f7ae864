package verify

import (
	"cmp"
	"encoding/xml"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/ianaindex"
)

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

type junitSuite struct {
	XMLName xml.Name
	Suites  []junitSuite `xml:"testsuite"`
	Cases   []struct {
		Class    string         `xml:"classname,attr"`
		Name     string         `xml:"name,attr"`
		Failures []junitProblem `xml:"failure"`
		Errors   []junitProblem `xml:"error"`
		Skipped  []junitProblem `xml:"skipped"`
	} `xml:"testcase"`
}

// parseJUnit returns the tests of a JUnit XML document, or none if reader has anything else.
func parseJUnit(reader io.Reader) []TestResult {
	decoder := xml.NewDecoder(reader)
	decoder.CharsetReader = func(name string, input io.Reader) (io.Reader, error) {
		if encoding, err := ianaindex.IANA.Encoding(name); err == nil && encoding != nil {
			return encoding.NewDecoder().Reader(input), nil
		}
		return input, nil
	}
	var root junitSuite
	if decoder.Decode(&root) != nil || !strings.HasPrefix(root.XMLName.Local, "testsuite") {
		return nil
	}
	return root.listTests()
}

func (s junitSuite) listTests() (tests []TestResult) {
	for _, c := range s.Cases {
		test := TestResult{Suite: c.Class, Name: strings.TrimSuffix(c.Name, "()")}
		if len(c.Skipped) > 0 {
			test.Outcome = Skipped
		}
		for _, problem := range slices.Concat(c.Failures, c.Errors) {
			test.Outcome = Failed
			test.Output += cmp.Or(strings.TrimSpace(problem.Text), problem.Message) + "\n"
			// pytest's collection errors have no class, and Surefire's set-up errors no name.
			if test.IsSuiteError = len(c.Errors) > 0 && (c.Class == "" || c.Name == "" || c.Name == "initializationError"); !test.IsSuiteError {
				test.message += problem.Message
			}
		}
		tests = append(tests, test)
	}
	for _, suite := range s.Suites {
		tests = append(tests, suite.listTests()...)
	}
	return tests
}
