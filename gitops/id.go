package gitops

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// ID identifies a git object by its SHA-1 or SHA-256. It is hex-encoded in JSON. The zero ID means no object.
type ID struct{ digits string }

// ParseID parses a full hexadecimal object ID. Any other text, and git's all-zero ID, gives the zero ID.
func ParseID(text string) ID {
	if !isObjectID(text) || strings.TrimLeft(text, "0") == "" {
		return ID{}
	}
	return ID{text}
}

func isObjectID(text string) bool {
	return (len(text) == 2*sha1.Size || len(text) == 2*sha256.Size) && strings.TrimLeft(text, "0123456789abcdef") == ""
}

func decodeID(digest []byte) ID { return ParseID(hex.EncodeToString(digest)) }

func (id ID) appendDigest(buffer []byte) []byte {
	buffer, _ = hex.AppendDecode(buffer, []byte(id.digits)) // ParseID has validated the digits
	return buffer
}

func (id ID) String() string { return cmp.Or(id.digits, plumbing.ZeroHash.String()) }

// FormatShort returns the first 10 hex digits, for display.
func (id ID) FormatShort() string { return id.String()[:10] }

// IsZero reports whether id is the zero ID.
func (id ID) IsZero() bool { return id == ID{} }

// MarshalText implements encoding.TextMarshaler.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (id *ID) UnmarshalText(text []byte) error {
	if !isObjectID(string(text)) {
		return fmt.Errorf("%q is not an object id", text)
	}
	*id = ParseID(string(text))
	return nil
}

// ObjectFormat is the hash algorithm of a repository. The zero value is SHA-1.
type ObjectFormat struct{ isSHA256 bool }

func (f ObjectFormat) newHash() hash.Hash {
	if f.isSHA256 {
		return sha256.New()
	}
	return sha1.New()
}

func (f ObjectFormat) getDigestSize() int {
	if f.isSHA256 {
		return sha256.Size
	}
	return sha1.Size
}

// formatID is id.String, except that the zero ID has the length that git expects in this format.
func (f ObjectFormat) formatID(id ID) string {
	return cmp.Or(id.digits, strings.Repeat("0", 2*f.getDigestSize()))
}

// ObjectHasher computes the ID of an object whose content is written to it.
type ObjectHasher struct{ hash.Hash }

// GetID returns the ID of the content written so far.
func (h ObjectHasher) GetID() ID { return decodeID(h.Sum(nil)) }

func (f ObjectFormat) newObjectHasher(objectType plumbing.ObjectType, size int64) ObjectHasher {
	hasher := ObjectHasher{f.newHash()}
	fmt.Fprintf(hasher, "%s %d\x00", objectType, size)
	return hasher
}

func (f ObjectFormat) computeObjectID(objectType plumbing.ObjectType, content []byte) ID {
	hasher := f.newObjectHasher(objectType, int64(len(content)))
	hasher.Write(content)
	return hasher.GetID()
}

// NewBlobHasher returns a hasher for a blob of size bytes.
func (f ObjectFormat) NewBlobHasher(size int64) ObjectHasher {
	return f.newObjectHasher(plumbing.BlobObject, size)
}

// ComputeBlobID returns the object ID of a blob that contains data.
func (f ObjectFormat) ComputeBlobID(data []byte) ID {
	return f.computeObjectID(plumbing.BlobObject, data)
}

// GetEmptyTreeID returns the ID of the empty tree, which git resolves even if it is not stored.
func (f ObjectFormat) GetEmptyTreeID() ID { return f.computeObjectID(plumbing.TreeObject, nil) }
