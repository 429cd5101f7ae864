package llmtest

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
)

// GetTextPrefixes returns the prefix of each text completion received so far.
func (s *Server) GetTextPrefixes() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.prefixes)
}

func (s *Server) dequeueTextReply(prefix string) Reply {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.prefixes = append(s.prefixes, prefix)
	if s.RespondToText != nil {
		return s.RespondToText(prefix)
	}
	index := slices.IndexFunc(s.textScript, func(reply Reply) bool { return reply.After == "*" || strings.HasSuffix(prefix, reply.After) })
	if index < 0 {
		return Reply{}
	}
	reply := s.textScript[index]
	if !reply.ShouldRepeat {
		s.textScript = slices.Delete(s.textScript, index, index+1)
	}
	return reply
}

func (s *Server) handleTextCompletion(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Prompt string
		Stop   []string
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	reply := s.dequeueTextReply(request.Prompt)
	if !startStream(w, r, reply) {
		return
	}
	for _, stop := range request.Stop {
		reply.Content, _, _ = strings.Cut(reply.Content, stop)
	}
	var alternatives []string
	for token, probability := range reply.FirstTokens {
		alternatives = append(alternatives, fmt.Sprintf(`{"token":%s,"logprob":%g}`, quoteJSON(token), math.Log(probability)))
	}
	fmt.Fprintf(w, "data: {\"choices\":[{\"logprobs\":{\"content\":[{\"top_logprobs\":[%s]}]}}]}\n\n", strings.Join(alternatives, ","))
	for chunk := range slices.Chunk([]rune(reply.Content), 7) {
		fmt.Fprintf(w, "data: {\"choices\":[{\"text\":%s}]}\n\n", quoteJSON(string(chunk)))
	}
	finishStream(w, r, reply)
}
