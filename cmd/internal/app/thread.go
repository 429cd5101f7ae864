package app

import (
	"crypto/rand"
	"slices"
	"strings"

	"miniclaude/gitops/event"
	"miniclaude/gitops/session"
)

// A Thread is a conversation that an editor refers to by ID. Threads that
// start on one working branch share its stored session, and so its undo history.
type Thread struct {
	*Session
	needsResume bool // the working branch may not be checked out
}

// OpenThread starts a conversation in options.Directory. It stores nothing until the first turn.
func OpenThread(options Options, frontend Frontend) (*Thread, error) {
	options.NewConversation, options.conversationID = true, strings.ToLower(rand.Text()[:8])
	s, err := OpenSession(options, frontend)
	if err != nil {
		return nil, err
	}
	return &Thread{Session: s}, nil
}

// LoadThread returns a stored conversation and its events. threadID is a result of GetThreadID, or a session
// ID for that session's latest conversation. The branch is switched only by PrepareTurn, since editors load threads unprompted.
func LoadThread(options Options, frontend Frontend, threadID string) (*Thread, []event.Event, error) {
	s, err := OpenSession(Options{Directory: options.Directory, Endpoint: options.Endpoint, ModelName: options.ModelName, MCPServers: options.MCPServers, NewConversation: true}, frontend)
	if err != nil {
		return nil, nil, err
	}
	t := &Thread{Session: s, needsResume: true}
	t.options = options
	events, err := t.loadConversation(threadID)
	if err != nil {
		s.Close()
		return nil, nil, err
	}
	return t, events, nil
}

func (t *Thread) loadConversation(threadID string) ([]event.Event, error) {
	sessionID, conversationID, _ := strings.Cut(threadID, ".")
	stored, err := session.FindSession(t.repo, sessionID)
	if err != nil {
		return nil, err
	}
	events, err := stored.LoadEvents()
	if err != nil {
		return nil, err
	}
	if conversationID == "" {
		conversationID = findLatestConversationID(events)
	}
	t.stored, t.options.conversationID = stored, conversationID
	t.InheritSessionModel(stored)
	if stored.Mode != "" {
		_ = t.setMode(stored.Mode) // an unknown mode leaves the default
	}
	currentID := ""
	return slices.DeleteFunc(events, func(e event.Event) bool {
		if e.Kind == event.KindNewConversation {
			currentID = e.Text
		}
		return currentID != conversationID
	}), nil
}

func findLatestConversationID(events []event.Event) string {
	for _, e := range slices.Backward(events) {
		if e.Kind == event.KindNewConversation {
			return e.Text
		}
	}
	return ""
}

// GetThreadID returns the ID that LoadThread accepts after the first turn.
func (t *Thread) GetThreadID() string { return t.stored.ID + "." + t.options.conversationID }

// PrepareTurn must precede each turn. It switches to the working branch of a loaded
// thread, and keeps the messages of another conversation out of this one.
func (t *Thread) PrepareTurn() error {
	if t.needsResume {
		if err := t.stored.ResumeSession(); err != nil {
			return err
		}
		t.needsResume = false
	}
	if t.options.NewConversation || !t.repo.IsRepository() {
		return nil
	}
	latest, err := session.FindSession(t.repo, t.stored.ID) // t.stored does not see other threads' turns until it has the lock
	if err != nil {
		return err
	}
	events, err := latest.LoadEvents()
	if err == nil && findLatestConversationID(events) != t.options.conversationID {
		t.ResetConversation()
		t.EmitNotice("another conversation has used this working branch since, so the model no longer has this thread's earlier messages")
	}
	return err
}

// ListStoredSessions returns the readable sessions of the repository, newest first.
func (e *Environment) ListStoredSessions() ([]*session.Session, error) {
	repo, err := e.OpenRepo()
	if err != nil {
		return nil, err
	}
	sessions, _, err := session.ListSessions(repo)
	return sessions, err
}
