package protocol

import (
	"encoding/json"
	"slices"
	"strings"

	"miniclaude/tools"
	"miniclaude/tools/filetype"
	"miniclaude/tools/textedit"
)

// maxFailures is the failure count at which a tool or file is no longer offered.
const maxFailures = 2

// choiceState determines which schemas the next request offers. A small model is
// far more reliable when offered only the tools that suit the task and its progress.
type choiceState struct {
	seenFiles      []string        // files attached to a prompt or read by the model
	writtenFiles   map[string]bool // files changed since the model was last sent a failure
	renamedSymbols []string        // the old and new names of completed renames
	failureCounts

	callCount, failedEditCount int
}

// failureCounts counts the unproductive calls since the last change.
type failureCounts struct {
	failuresByTool, failuresByFile map[string]int
	failedReadCount                int // consecutive
}

func newFailureCounts() failureCounts {
	return failureCounts{failuresByTool: map[string]int{}, failuresByFile: map[string]int{}}
}

// isAwaitingFirstEdit reports whether intent requires a change, candidate files
// are known, and the model has made no change and fewer than 4 calls.
func (c *constrainedProtocol) isAwaitingFirstEdit(intent Intent) bool {
	return intent.RequiresChange() && c.state.CanChangeFiles && c.state.StepCount == 0 && c.callCount < 4 && len(c.seenFiles) > 0
}

// listRejectedFiles returns the files for which an edit was rejected, and for which a text replacement is still offered.
func (c *constrainedProtocol) listRejectedFiles() []string {
	return slices.DeleteFunc(slices.Clone(c.seenFiles), func(file string) bool {
		return c.failuresByFile[file] == 0 || c.failuresByFile[file] >= 2*maxFailures
	})
}

// listEditableFiles returns the files to offer for an edit. Before the first edit it prefers those that the task refers to.
func (c *constrainedProtocol) listEditableFiles(intent Intent) []string {
	files := slices.DeleteFunc(slices.Clone(c.seenFiles), func(file string) bool { return c.failuresByFile[file] >= maxFailures })
	if !c.isAwaitingFirstEdit(intent) {
		return files
	}
	if intent == IntentAddTests {
		files = slices.DeleteFunc(files, func(file string) bool { return !filetype.IsTest(file) })
	}
	if intent == IntentFixTests && slices.ContainsFunc(files, func(file string) bool { return !filetype.IsTest(file) }) {
		files = slices.DeleteFunc(files, filetype.IsTest) // a test log names the tests, not the faulty code
	}
	hasNoFailures := func(file string) bool { return c.failuresByFile[file] == 0 }
	isDefiningFile := func(file string) bool { return hasNoFailures(file) && slices.Contains(c.state.DefiningFiles, file) }
	for _, isPreferred := range []func(string) bool{c.isNamedFile, isDefiningFile, hasNoFailures} {
		if slices.ContainsFunc(files, isPreferred) {
			return slices.DeleteFunc(files, func(file string) bool { return !isPreferred(file) })
		}
	}
	return files
}

// isSchemaEnabled reports whether the next request offers the schema called name for intent.
func (c *constrainedProtocol) isSchemaEnabled(name string, intent Intent) bool {
	if c.failuresByTool[name] >= maxFailures {
		return false
	}
	isAwaitingFirstEdit := c.isAwaitingFirstEdit(intent)
	// A small model often states the general intent for a deletion or a rename, so that intent permits one as its first change.
	mayBeMisclassified := intent == IntentChange && c.state.StepCount == 0 && c.failedEditCount == 0
	namesFile, namesSymbol := len(c.state.NamedFiles) > 0, len(c.state.DefiningFiles) > 0
	switch name {
	case answerSchemaName:
		if intent == IntentRun && c.callCount == 0 {
			return false
		}
		return !isAwaitingFirstEdit || !c.isSchemaEnabled("edit_file", intent) && !c.isSchemaEnabled("write_file", intent)
	case "read_file", "search":
		return c.failedReadCount < maxFailures
	case "list_files": // the repository map replaces it in the first request
		return c.failedReadCount < maxFailures && (c.callCount > 0 || len(c.seenFiles) == 0)
	case "edit_file":
		return intent != IntentQuestion && len(c.listEditableFiles(intent)) > 0
	case replaceTextSchemaName:
		return intent != IntentQuestion && len(c.listRejectedFiles()) > 0
	case "write_file":
		return intent != IntentQuestion && (!isAwaitingFirstEdit || c.failedEditCount > 0 || c.namesNewFile() || !slices.ContainsFunc(c.listEditableFiles(intent), c.isNamedFile))
	case "delete_file":
		return intent == IntentDelete || intent == IntentRun || mayBeMisclassified && namesFile
	case deleteDefinitionSchemaName:
		return intent == IntentDelete || intent == IntentRun || mayBeMisclassified && namesSymbol
	case "move_file": // a task that names only a symbol does not rename a file
		return intent == IntentDelete || intent == IntentRun || intent == IntentRename && (c.namesNewFile() || !namesSymbol) || mayBeMisclassified && namesFile
	case "rename_symbol":
		return intent == IntentRename || intent == IntentRun || mayBeMisclassified && namesSymbol
	case "browser_open": // returns no content, so it cannot answer a question
		return !isAwaitingFirstEdit && intent != IntentQuestion
	case "run_command":
		if intent == IntentQuestion {
			return c.failedReadCount < maxFailures
		}
		return !intent.RequiresChange() || c.state.HasCheckFailure || c.state.StepCount == 0 && (!isAwaitingFirstEdit || intent == IntentFixTests && !namesSymbol) // the loop runs the tests itself
	}
	return true
}

// namesNewFile reports whether the task contains the name of a file that is not among the existing files that it names.
func (c *constrainedProtocol) namesNewFile() bool {
	return slices.ContainsFunc(c.listTaskSymbols(), func(word string) bool {
		return isFileName(word) && !c.isNamedFileSuffix(word)
	})
}

func (c *constrainedProtocol) isNamedFileSuffix(word string) bool {
	return isFileName(word) && slices.ContainsFunc(c.state.NamedFiles, func(file string) bool { return strings.HasSuffix(file, word) })
}

func revealsContent(toolName string) bool { return toolName == "read_file" || toolName == "write_file" }

func (c *constrainedProtocol) isNamedFile(file string) bool {
	return slices.Contains(c.state.NamedFiles, file)
}

// isFileInHistory reports whether the history contains the entire current text of file.
func (c *constrainedProtocol) isFileInHistory(file string) bool {
	text, ok := c.state.ReadFileText(file)
	return ok && slices.Contains(c.seenFiles, file) && c.state.History.HasText(text)
}

func (c *constrainedProtocol) ObserveOutcome(outcome CallOutcome, isLooping bool) (adjustment Adjustment) {
	c.callCount++
	name, file := outcome.Call.Name, GetPathArgument(outcome.Call)
	isRead := slices.Contains([]string{"read_file", "list_files", "search"}, name) || name == "run_command" && c.state.Intent == IntentQuestion
	switch {
	case isRead && len(c.seenFiles) > 0 && (outcome.Result.Failed || outcome.Result.HasNoMatches || outcome.IsDuplicate): // eventually the model must use the files that it already has
		adjustment.Feedback = c.recordFailedRead()
	case isLooping && name == "edit_file":
		c.failuresByFile[file] = max(c.failuresByFile[file]+1, maxFailures)
	case isLooping:
		c.failuresByTool[name] = maxFailures
	case outcome.ChangeKey != "" && name == "delete_file": // the file may still need an edit
		c.failureCounts = newFailureCounts()
	case outcome.ChangeKey != "" && name == "rename_symbol":
		var arguments struct {
			Name    string
			NewName string `json:"new_name"`
		}
		_ = json.Unmarshal(outcome.Call.Arguments, &arguments) // the tool has validated them
		c.failureCounts, c.renamedSymbols = newFailureCounts(), append(c.renamedSymbols, arguments.Name, arguments.NewName)
		for _, seenFile := range c.seenFiles {
			c.writtenFiles[seenFile] = c.writtenFiles[seenFile] || c.state.Intent == IntentRename
		}
	case outcome.ChangeKey != "":
		c.failureCounts, c.writtenFiles[file] = newFailureCounts(), !outcome.Result.HasSyntaxError
	case isRead:
		c.failedReadCount = 0
	case outcome.Result.Failed && name == "edit_file":
		c.failuresByFile[file]++
		adjustment.ShouldRaiseTemperature = true // otherwise the model repeats the same edit
		isCodeUnchanged := strings.Contains(outcome.Result.Text, tools.ErrNoChange.Error())
		if c.failedEditCount++; c.failedEditCount == c.callCount && c.isAwaitingFirstEdit(c.state.Intent) && isCodeUnchanged { // the model would copy the unchanged code again; other errors tell it what to correct
			adjustment.ShouldResetHistory = true
		}
	case outcome.Result.Failed && name == "rename_symbol":
		c.failuresByTool[name]++
	case outcome.Result.Failed && name == "run_command":
		clear(c.writtenFiles)
	}
	if revealsContent(name) && !outcome.Result.Failed && !slices.Contains(c.seenFiles, outcome.Target) {
		c.seenFiles = append(c.seenFiles, outcome.Target)
	}
	return adjustment
}

// recordFailedRead counts an unproductive read. From maxFailures on, it returns a
// prompt that repeats the user's question, which the model has lost track of.
func (c *constrainedProtocol) recordFailedRead() (feedback string) {
	if c.failedReadCount++; c.failedReadCount >= maxFailures && c.state.Intent == IntentQuestion {
		return "Answer from the files above: " + textedit.TruncateMiddle(c.state.Task, 400)
	}
	return ""
}

func (c *constrainedProtocol) ResetRestrictions() {
	clear(c.writtenFiles)
	c.failureCounts = newFailureCounts()
	c.callCount++ // disables the history reset, which would discard the feedback just sent
}
