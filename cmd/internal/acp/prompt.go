package acp

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"miniclaude/cmd/internal/app"
	"miniclaude/lazyregexp"
)

// A promptPart is typed text or an attachment.
type promptPart struct {
	text       string
	attachment *app.Attachment
}

func parsePrompt(blocks []sdk.ContentBlock) (parts []promptPart, err error) {
	for _, block := range blocks {
		switch {
		case block.Text != nil:
			parts = append(parts, promptPart{text: block.Text.Text})
		case block.ResourceLink != nil:
			parts = append(parts, promptPart{attachment: parseAttachment(block.ResourceLink.Uri, "")})
		case block.Resource != nil && block.Resource.Resource.TextResourceContents != nil:
			resource := block.Resource.Resource.TextResourceContents
			parts = append(parts, promptPart{attachment: parseAttachment(resource.Uri, resource.Text)})
		default:
			return nil, newInvalidParamsError("the prompt has an image, audio or binary data; remove it, since only text can be sent to the model")
		}
	}
	if !slices.ContainsFunc(parts, func(part promptPart) bool { return part.attachment != nil || strings.TrimSpace(part.text) != "" }) {
		return nil, newInvalidParamsError("the prompt is empty; send a task")
	}
	return parts, nil
}

// The groups are the path, and the lines of a fragment such as #L3, #L3:9 or #L3-L9. Package
// net/url is not used: it rejects the unescaped paths that some editors send.
var getFileURIPattern = lazyregexp.Compile(`^file://(?:localhost)?(/.*?)(?:\?\w+=[^#]*)?(?:#L(\d+)(?:[:-]L?(\d+))?)?$`)

var getEscapePattern = lazyregexp.Compile(`%[[:xdigit:]]{2}`)

func parseAttachment(uri, text string) *app.Attachment {
	match := getFileURIPattern().FindStringSubmatch(uri)
	if match == nil {
		return &app.Attachment{Name: uri, Text: text}
	}
	name := getEscapePattern().ReplaceAllStringFunc(match[1], func(escape string) string {
		value, _ := strconv.ParseUint(escape[1:], 16, 8) // the pattern admits only two hexadecimal digits
		return string([]byte{byte(value)})
	})
	if filepath.VolumeName(name[1:]) != "" { // file:///C:/a on Windows
		name = name[1:]
	}
	return &app.Attachment{Name: filepath.FromSlash(name), LineRange: strings.TrimSuffix(match[2]+"-"+match[3], "-"), Text: text}
}

// formatPrompt joins parts. The embedded texts share about a third of the context, and follow the instruction.
func formatPrompt(session *app.Session, parts []promptPart) string {
	embeddedCount := 0
	for _, part := range parts {
		if part.attachment != nil && part.attachment.Text != "" {
			embeddedCount++
		}
	}
	var words, blocks []string
	for _, part := range parts {
		text, block := part.text, ""
		if part.attachment != nil {
			text, block = session.FormatAttachment(*part.attachment, session.GetModel().ContextSize/max(embeddedCount, 1))
		}
		if text = strings.Trim(text, " "); text != "" {
			words = append(words, text)
		}
		if block != "" {
			blocks = append(blocks, block)
		}
	}
	return strings.Join(slices.Insert(blocks, 0, strings.TrimSpace(strings.Join(words, " "))), "\n\n")
}
