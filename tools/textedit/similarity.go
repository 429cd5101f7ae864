package textedit

import "strings"

// BigramSimilarity scores texts against one reference by their shared byte bigrams (the Dice coefficient), in linear time.
type BigramSimilarity struct {
	bigramCounts map[[2]byte]int
	length       int
}

// NewBigramSimilarity indexes the reference text, ignoring case.
func NewBigramSimilarity(text string) BigramSimilarity {
	text = strings.ToLower(text)
	s := BigramSimilarity{bigramCounts: map[[2]byte]int{}, length: len(text)}
	for i := 1; i < len(text); i++ {
		s.bigramCounts[[2]byte{text[i-1], text[i]}]++
	}
	return s
}

// ComputeScore returns the similarity of text to the reference, from 0 (no shared bigram) to 1.
func (s BigramSimilarity) ComputeScore(text string) float64 {
	text = strings.ToLower(text)
	usedCounts, sharedCount := map[[2]byte]int{}, 0
	for i := 1; i < len(text); i++ {
		if bigram := [2]byte{text[i-1], text[i]}; usedCounts[bigram] < s.bigramCounts[bigram] {
			usedCounts[bigram]++
			sharedCount++
		}
	}
	return 2 * float64(sharedCount) / float64(max(s.length+len(text)-2, 1))
}
