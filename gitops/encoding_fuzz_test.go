package gitops

import "testing"

func FuzzDecodersRejectMalformedInput(f *testing.F) {
	for _, format := range []ObjectFormat{{false}, {true}} {
		entry := NewBlobEntry(format.ComputeBlobID(nil))
		f.Add(encodeTree([]TreeEntry{{"a", entry}}), format.isSHA256)
		f.Add(format.encodeIndex(map[string]Entry{"a": entry}), format.isSHA256)
		f.Add(encodeCommit(Commit{Tree: entry.ID, Message: "a"}), format.isSHA256)
	}
	f.Fuzz(func(t *testing.T, content []byte, isSHA256 bool) {
		format := ObjectFormat{isSHA256}
		treeEntries, _ := format.decodeTree(content)
		indexEntries, _ := format.decodeIndex(content)
		if entryCount := len(treeEntries) + len(indexEntries); entryCount*format.getDigestSize() > len(content) {
			t.Errorf("decoded %d entries from %d bytes", entryCount, len(content))
		}
		if commit, err := decodeCommit(ID{}, content); err == nil && commit.Tree.IsZero() {
			t.Error("decoded a commit without a tree")
		}
	})
}
