package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"miniclaude/agent/llm"
	"miniclaude/modes/resolve"
)

const (
	plainContextLines = 2
	baselineRow       = "always ours, no model"
)

// compareMethods gives each sample to the plain prompt and to modes/resolve, and prints their scores.
// At the time limit it stops, and scores only the samples that both have finished.
func compareMethods(ctx context.Context, samples []sample) error {
	model, err := openModel(ctx)
	if err != nil {
		return err
	}
	if *timeLimit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, *timeLimit)
		defer cancel()
	}
	chat := func(ctx context.Context, request llm.Request) (llm.Reply, error) {
		key := fmt.Sprintf("%s %v %s %d %g", model.Name, request.Messages, request.Schema, request.MaxTokens, request.Temperature)
		return loadCached(key, func() (llm.Reply, error) { return model.StreamChat(ctx, request) })
	}
	scores := scoreTable{}
	defer scores.printRows()
	for i, s := range samples {
		lines, err := runPlainPrompt(ctx, chat, s)
		if err == nil {
			err = s.file.ResolveWithModel(ctx, chat, model.ContextSize, s.conflict, s.source.History)
		}
		if err != nil && ctx.Err() != nil {
			fmt.Printf("reached the time limit after %d conflicts\n", i)
			return nil
		} else if err != nil {
			return err
		}
		scores.recordResult(s, s.conflict.Ours, baselineRow)
		if !slices.ContainsFunc(lines, isMarker) { // a reply with markers declines the conflict
			scores.recordResult(s, lines, "plain")
		}
		if resolution := s.conflict.Resolution; resolution != nil {
			scores.recordResult(s, resolution.Lines, "resolve: "+resolution.Method, "resolve")
		}
		fmt.Printf("after %d conflicts: resolve %s; plain %s\n", i+1, scores["resolve"].formatTotals(), scores["plain"].formatTotals())
	}
	return nil
}

func openModel(ctx context.Context) (*llm.Model, error) {
	server, err := llm.ConnectServer(ctx, *endpoint, os.Getenv("MC_API_KEY"))
	if err != nil {
		return nil, err
	}
	if *modelName == "" {
		models, err := server.ListModels(ctx)
		if len(models) == 0 {
			return nil, errors.Join(errors.New("the server lists no model"), err)
		}
		*modelName = models[0].Name
	}
	return server.OpenModel(ctx, *modelName, llm.Options{StallTimeout: time.Hour}) // a shared server may queue a request
}

func formatMarkers(v resolve.Versions) string {
	return "<<<<<<< ours\n" + strings.Join(v.Ours, "") + "||||||| base\n" + strings.Join(v.Base, "") + "=======\n" + strings.Join(v.Theirs, "") + ">>>>>>> theirs\n"
}

func isMarker(line string) bool {
	return strings.HasPrefix(line, "<<<<<<<") || strings.HasPrefix(line, "|||||||") || strings.HasPrefix(line, ">>>>>>>")
}

// runPlainPrompt is the baseline: one request with the conflict in diff3 style. The code fence and repeated context are removed from the reply.
func runPlainPrompt(ctx context.Context, chat resolve.ChatFunc, s sample) ([]string, error) {
	before, after := s.file.GetContext(s.conflict, plainContextLines)
	snippet := strings.Join(before, "") + formatMarkers(s.conflict.Versions) + strings.Join(after, "")
	maxTokens := llm.EstimateTokens(snippet) + 20
	reply, err := chat(ctx, llm.Request{
		Messages: []llm.Message{
			llm.NewSystemMessage("Resolve the git merge conflict. Reply with only the resolved code in one code block, without conflict markers."),
			llm.NewUserMessage(s.file.Path + "\n```\n" + snippet + "```"),
		},
		MaxTokens: maxTokens,
		ShouldStopStream: func(content string) bool { // after a marker, the rest of the reply cannot change the score
			return strings.Count("\n"+content, "\n```") >= 2 || slices.ContainsFunc(strings.Split(content, "\n"), isMarker) || llm.EstimateTokens(content) > maxTokens
		},
	})
	lines, _ := resolve.ExtractCodeBlock(reply.Content)
	for i := range before {
		if rest := before[i:]; len(lines) >= len(rest) && slices.Equal(lines[:len(rest)], rest) {
			lines = lines[len(rest):]
			break
		}
	}
	for count := len(after); count > 0; count-- {
		if len(lines) >= count && slices.Equal(lines[len(lines)-count:], after[:count]) {
			return lines[:len(lines)-count], err
		}
	}
	return lines, err
}
