package candidate

import (
	"context"
	"slices"
	"strings"
	"sync"

	"miniclaude/tools/textedit"
)

// patchQueue passes patches from the sampler to the test runs, the highest score first, each distinct one once.
type patchQueue struct {
	mutex    sync.Mutex
	pending  []patch
	scores   map[patchKey]float64 // the highest of each patch that was added
	isClosed bool
	changed  chan struct{}
}

// patchKey is equal for patches that differ only in the spaces within lines.
type patchKey struct {
	function *function
	code     string
}

func newPatchKey(f *function, text string) patchKey {
	var code strings.Builder
	for line := range strings.Lines(text) {
		if lexemes := listLexemeTexts(strings.TrimSpace(line)); len(lexemes) > 0 {
			code.WriteString(textedit.GetIndent(line) + strings.Join(lexemes, " ") + "\n")
		}
	}
	return patchKey{f, code.String()}
}

func newPatchQueue() *patchQueue {
	return &patchQueue{scores: map[patchKey]float64{}, changed: make(chan struct{}, 1)}
}

func (q *patchQueue) addPatch(p patch) {
	key := newPatchKey(p.function, p.text)
	if key == p.function.unchangedKey {
		return
	}
	q.updateState(func() {
		if _, isKnown := q.scores[key]; !isKnown {
			p.key = key
			q.pending = append(q.pending, p)
		}
		q.scores[key] = max(q.scores[key], p.score)
	})
}

// closeQueue declares that no patch will follow.
func (q *patchQueue) closeQueue() { q.updateState(func() { q.isClosed = true }) }

func (q *patchQueue) updateState(update func()) {
	q.mutex.Lock()
	update()
	q.mutex.Unlock()
	select {
	case q.changed <- struct{}{}:
	default:
	}
}

// takePatch waits for a patch of at least minScore. It returns false if ctx ends or none can follow.
func (q *patchQueue) takePatch(ctx context.Context, minScore float64) (p patch, exists bool) {
	for ctx.Err() == nil {
		q.mutex.Lock()
		sortByScore(q.pending, func(p patch) float64 { return q.scores[p.key] })
		if exists = len(q.pending) > 0 && q.scores[q.pending[0].key] >= minScore; exists {
			p = q.pending[0]
			p.score, q.pending = q.scores[p.key], slices.Delete(q.pending, 0, 1)
		}
		isClosed := q.isClosed
		q.mutex.Unlock()
		if exists || isClosed {
			break
		}
		select {
		case <-q.changed:
		case <-ctx.Done():
		}
	}
	return p, exists
}
