package textedit

import (
	"cmp"
	"path"
	"slices"
)

// ListSimilarPaths returns the slash-separated paths whose base name resembles that of
// missingPath, the most similar first. Of at most three paths, it returns all.
func ListSimilarPaths(missingPath string, paths []string) (similar []string) {
	pathSimilarity, baseSimilarity := NewBigramSimilarity(missingPath), NewBigramSimilarity(path.Base(missingPath))
	scores := map[string]float64{}
	for _, candidate := range paths {
		if score := baseSimilarity.ComputeScore(path.Base(candidate)); score >= 0.5 || len(paths) <= 3 {
			similar, scores[candidate] = append(similar, candidate), 2*score+pathSimilarity.ComputeScore(candidate)
		}
	}
	slices.SortStableFunc(similar, func(a, b string) int { return cmp.Compare(scores[b], scores[a]) })
	return similar
}
