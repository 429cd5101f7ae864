package app

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"miniclaude/agent/protocol"
	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
	"miniclaude/tools/textedit"
)

// An Attachment is a file, a selection or other text that an editor adds to a prompt.
type Attachment struct {
	Name      string // an absolute path, or a URI
	LineRange string // such as "10-20", or ""
	Text      string // "" for a link
}

// FormatAttachment returns the words that stand for attachment in a prompt, and a block of at most maxBytes
// of its text if a mention cannot supply it. The prompt is stored, so the text of an excluded file is never used.
func (s *Session) FormatAttachment(attachment Attachment, maxBytes int) (reference, block string) {
	name, text, lineSuffix := attachment.Name, gitops.DecodeText([]byte(attachment.Text)), ""
	if attachment.LineRange != "" {
		lineSuffix = ":" + attachment.LineRange
	}
	if filepath.IsAbs(name) {
		resolved, err := filepath.EvalSymlinks(name)
		if err != nil { // an unsaved file
			directory, _ := filepath.EvalSymlinks(filepath.Dir(name))
			resolved = filepath.Join(directory, filepath.Base(name))
		}
		isPrivate := secrets.IsCredentialFile(filepath.ToSlash(name)) || secrets.IsCredentialFile(filepath.ToSlash(resolved))
		if relativePath, err := filepath.Rel(s.repo.Root, resolved); err == nil && filepath.IsLocal(relativePath) {
			name = filepath.ToSlash(relativePath)
			mentionPath, _ := filepath.Rel(s.repo.GetAbsolutePath(s.repo.Prefix), resolved) // both are absolute
			savedText, readErr := s.workspace.ReadAttachableText(resolved)
			isSaved := text == savedText || lineSuffix != "" && strings.Contains(savedText, text)
			if text == "" || readErr == nil && isSaved {
				return FormatFileMention(filepath.ToSlash(mentionPath) + lineSuffix), ""
			}
			if _, err := os.Lstat(resolved); err == nil {
				isPrivate = isPrivate || readErr != nil
			} else if s.repo.IsRepository() {
				reason, err := s.repo.GetExclusionReason(name)
				isPrivate = isPrivate || reason != "" || err != nil
			}
			if !isPrivate {
				s.EmitNotice(fmt.Sprintf("%s was sent as the editor has it; tools work on the saved file", name))
			}
		}
		if isPrivate {
			s.EmitNotice(name + " is a credentials file or is excluded from checkpoints, so it is not attached; the model can ask to read it")
			return name, ""
		}
	}
	if text == "" {
		return name + lineSuffix, ""
	}
	if len(text) > maxBytes {
		s.EmitNotice(name + " is too long for the context, so the model gets only its start and its end")
	}
	return name + lineSuffix, protocol.FormatFileBlock(name, textedit.TruncateMiddle(secrets.MaskText(text), maxBytes))
}
