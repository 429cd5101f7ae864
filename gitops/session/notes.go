package session

import (
	"encoding/json"
	"fmt"
	"strings"

	"miniclaude/gitops"
)

// listNotePaths returns the fan-out paths at which git may store commit's note. New notes use the first.
func listNotePaths(commit gitops.ID) []string {
	hex := commit.String()
	return []string{hex[:2] + "/" + hex[2:], hex, hex[:2] + "/" + hex[2:4] + "/" + hex[4:]}
}

// readNote returns nil if commit has no valid note in notesRef.
func readNote(r *gitops.Repo, commit gitops.ID) *Note {
	for _, path := range listNotePaths(commit) {
		var note Note
		if data, err := r.ReadBlob(notesRef + ":" + path); err == nil && json.Unmarshal(data, &note) == nil {
			return &note
		}
	}
	return nil
}

func addNotes(r *gitops.Repo, objects *gitops.ObjectStore, notes map[gitops.ID]Note) (gitops.RefUpdate, error) {
	edits := map[string]gitops.Entry{}
	for commit, note := range notes {
		text, _ := json.MarshalIndent(note, "", "  ") // encoding a Note cannot fail
		edits[listNotePaths(commit)[0]] = gitops.NewBlobEntry(objects.AddBlob(append(text, '\n')))
	}
	return editNotes(r, objects, edits)
}

// editNotes prepares the next notes commit. It has no parent, so removed notes become unreachable.
func editNotes(r *gitops.Repo, objects *gitops.ObjectStore, edits map[string]gitops.Entry) (update gitops.RefUpdate, err error) {
	update.Name = notesRef
	if update.Old, err = r.ResolveRevision(notesRef); err != nil {
		return update, err
	}
	tree, err := objects.ResolveTree(update.Old)
	if err != nil {
		return update, err
	}
	if tree, err = objects.EditTree(tree, edits); err != nil {
		return update, err
	}
	if entries, _ := objects.ListTree(tree); len(entries) > 0 { // Edit has just created the tree
		update.New, err = objects.CreateCommit(tree, "miniclaude: notes")
	}
	return update, err
}

// formatTrailer returns the trailer that links a commit to its step. Unlike a note, it survives a rebase.
func formatTrailer(session string, entry int) string {
	return fmt.Sprintf("\n\n%s%s %d", stepTrailer, session, entry)
}

func parseTrailer(message string) (session string, entry int) {
	_, value, _ := strings.Cut(message, "\n"+stepTrailer)
	_, _ = fmt.Sscanf(value, "%s %d", &session, &entry) // without a trailer, both keep their zero values
	return session, entry
}
