package syntax

// void ts_set_allocator(void *, void *, void *, void *);
import "C"

// The Go bindings route every allocation of tree-sitter through a callback
// into Go, which only calls malloc. Null pointers restore the direct calls.
func init() { C.ts_set_allocator(nil, nil, nil, nil) }
