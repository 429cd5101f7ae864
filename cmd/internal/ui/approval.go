package ui

import (
	"fmt"

	"miniclaude/tools"
)

// PromptApproval prompts to approve a tool call once or always, or to deny it with an
// optional reason for the model. Only input typed after the prompt appears can approve.
func (t *Terminal) PromptApproval(request tools.ApprovalRequest) tools.Approval {
	const always, no, noWithReason = "Yes, and always in this repository", "No", "No, and tell the model why"
	options := []string{"Yes, once", always, no, noWithReason}
	if request.AddToAllowlist == nil {
		options = []string{"Yes", no, noWithReason}
	}
	d, err := t.openDialog()
	if err != nil {
		return tools.Approval{Reason: err.Error()}
	}
	defer d.close()
	if d.drainTypeAhead() != nil {
		return tools.Approval{}
	}
	selectedIndex, err := d.selectOption(request.Title, request.Detail, options)
	if err != nil {
		d.printAnswer(no)
		if d.prompt != nil {
			t.cancelInterruptScope() // // Esc interrupts an interactive turn, also while a dialog is open
		}
		return tools.Approval{}
	}
	switch options[selectedIndex] {
	case always:
		if err := request.AddToAllowlist(); err != nil {
			t.PrintWarning(fmt.Sprintf("approved this call, but could not save the approval rule: %v", err))
		}
		return tools.Approval{IsApproved: true}
	case noWithReason:
		reason, _ := d.readInput("What should it do instead?")
		return tools.Approval{Reason: reason}
	}
	return tools.Approval{IsApproved: selectedIndex == 0}
}
