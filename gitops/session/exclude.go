package session

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"miniclaude/gitops"
	"miniclaude/gitops/secrets"
)

// filterStorablePaths drops the untracked paths that contained secrets, and records their changes as excluded ones.
func (c *comparison) filterStorablePaths(paths []string) (rest []string, err error) {
	for _, name := range paths {
		previous := c.before[name]
		var found []string
		if !previous.Index.IsPresent() {
			if found, err = c.findSecretsBefore(previous); err != nil {
				return nil, err
			}
		}
		if len(found) == 0 {
			rest = append(rest, name)
		} else {
			c.addExcludedChange(previous)
		}
	}
	return rest, nil
}

// getExclusionReason returns the reason to omit f from the commit, or "".
func (c *comparison) getExclusionReason(f FileChange, fromHead bool, paths []string) (string, error) {
	name := string(f.Path)
	after, err := c.findSecretsAfter(name)
	if errors.Is(err, fs.ErrPermission) {
		return "it cannot be read", nil
	} else if err != nil {
		return "", err
	}
	isNew := !f.Before.HasContent() && !f.IndexBefore.IsPresent() && !f.Base.IsPresent()
	if isNew {
		if c.hasDeletedExcludedFile() && !c.isContentInGit(name) {
			return "it may contain a deleted file that is excluded from commits", nil
		}
		if reason := c.repo.GetMetadataExclusionReason(name); reason != "" {
			return "it " + reason, nil
		}
	}
	if source := c.findCopiedBackup(name); source != "" && !c.call.KeepSecrets {
		return "it is a copy of " + c.session.formatRelativePaths(source), nil
	}
	if source, err := c.findDecodedCopySource(name); err != nil {
		return "", err
	} else if source != "" && !c.call.KeepSecrets {
		return "it is an unfiltered copy of " + c.session.formatRelativePaths(source), nil
	}
	previous := c.before[name]
	var before []string
	if !fromHead {
		if before, err = c.findSecretsBefore(previous); err != nil {
			return "", err
		}
	}
	hasUserChanges := !fromHead && previous.BackupRange != nil && !previous.Unmodified
	hasUserCredentials := hasUserChanges && secrets.IsCredentialFile(name) && !c.call.KeepSecrets
	if !hasUserCredentials && !c.hasUncommittedSecret(append(before, after...), paths) {
		return "", nil
	}
	return "a commit would put a secret into history", nil
}

// findCopiedBackup returns an excluded file that had the content that name has now, or "" if there is none or git has that content already.
func (c *comparison) findCopiedBackup(name string) string {
	if len(c.call.Backups) == 0 {
		return ""
	}
	current, _ := readFile(c.repo, name, io.Discard) // buildFileChanges returns the same error
	if !current.HasContent() || current.Blob == c.repo.ComputeBlobID(nil) {
		return ""
	}
	index := slices.IndexFunc(c.call.Backups, func(file capturedFile) bool { return file.File.Blob == current.Blob })
	if index < 0 || c.isContentInGit(name) {
		return ""
	}
	return string(c.call.Backups[index].Path)
}

// findDecodedCopySource returns a file with a clean filter that had the content that name has now.
// It returns "" if there is none, name has a filter too, or git has that content already.
func (c *comparison) findDecodedCopySource(name string) (string, error) {
	if !slices.ContainsFunc(c.call.Files, func(file capturedFile) bool { return string(file.Path) != name }) {
		return "", nil
	}
	current, _ := readFile(c.repo, name, io.Discard) // buildFileChanges returns the same error
	if !current.HasContent() || current.Blob == c.repo.ComputeBlobID(nil) {
		return "", nil
	}
	for _, source := range c.call.Files {
		if source.File.Blob != current.Blob || string(source.Path) == name {
			continue
		}
		if isFiltered, err := c.hasCleanFilter(name); err != nil || isFiltered || c.isContentInGit(name) {
			return "", err
		}
		if isFiltered, err := c.hasCleanFilter(string(source.Path)); err != nil || isFiltered {
			return string(source.Path), err
		}
	}
	return "", nil
}

// isContentInGit reports whether the object database has the content of the file name, as after a tracked file is moved.
func (c *comparison) isContentInGit(name string) bool {
	current, err := readFile(c.repo, name, io.Discard)
	if err == nil {
		_, err = c.repo.GetObjectSize(current.Blob.String())
	}
	return err == nil
}

// hasUncommittedSecret reports whether a secret in found is absent from all committed versions of paths.
func (c *comparison) hasUncommittedSecret(found, paths []string) bool {
	if len(found) == 0 || c.call.KeepSecrets {
		return false
	}
	if c.committedText == nil {
		for _, name := range paths {
			entry, _ := c.FindFile(c.treeAfter, name) // an unreadable file counts as containing no secret
			data, _ := c.ReadBlobWithLimit(entry.ID, gitops.MaxStoredFileSize)
			if len(secrets.FindMatches(string(data))) == 0 {
				data = nil
			}
			c.committedText = append(c.committedText, string(data))
		}
	}
	return slices.ContainsFunc(found, func(secret string) bool {
		return !slices.ContainsFunc(c.committedText, func(text string) bool { return strings.Contains(text, secret) })
	})
}

// findSecretsBefore returns the secrets detected in the user's uncommitted version.
func (c *comparison) findSecretsBefore(previous capturedFile) (found []string, err error) {
	if previous.BackupRange != nil && !previous.Unmodified {
		err = c.readBackup(previous, func(content io.Reader) error { found, err = findSecrets(content); return err })
	}
	return found, err
}

func (c *comparison) findSecretsAfter(name string) ([]string, error) {
	content, _, _, err := openFile(c.repo, name)
	if content == nil || err != nil {
		return nil, err
	}
	defer content.Close()
	return findSecrets(content)
}

func findSecrets(content io.Reader) (found []string, err error) {
	data, err := io.ReadAll(io.LimitReader(content, gitops.MaxStoredFileSize))
	text := string(data)
	for _, match := range secrets.FindMatches(text) {
		found = append(found, text[match.Start:match.End])
	}
	return found, err
}
