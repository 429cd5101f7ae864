package ui

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
)

const (
	frameInterval = 100 * time.Millisecond
	firstLogDelay = 3 * time.Second // // without a spinner, progress is logged as plain lines
	logInterval   = 30 * time.Second
)

// Progress is a progress indicator: a spinner on a terminal, otherwise a periodic
// log line. Short operations print nothing.
type Progress struct {
	t         *Terminal
	label     string
	startTime time.Time
	outer     *Progress
	output    liveOutput
	stop      chan struct{}
	once      sync.Once
}

// StartProgress displays label until Stop is called. Other output may be interleaved.
func (t *Terminal) StartProgress(label string) *Progress {
	p := &Progress{t: t, label: label, startTime: time.Now(), stop: make(chan struct{})}
	t.updateFooter(func() { p.outer, t.progress = t.progress, p })
	go p.runAnimation()
	return p
}

// SetLabel replaces the label.
func (p *Progress) SetLabel(label string) {
	p.t.mu.Lock()
	defer p.t.mu.Unlock()
	p.label = label
}

// updateCounters replaces the label, and keeps the elapsed time, if label differs from it only in numbers. It accepts a nil receiver.
func (p *Progress) updateCounters(label string) (isUpdated bool) {
	if p == nil {
		return false
	}
	p.t.mu.Lock()
	defer p.t.mu.Unlock()
	if isUpdated = slices.Equal(strings.FieldsFunc(label, unicode.IsDigit), strings.FieldsFunc(p.label, unicode.IsDigit)); isUpdated {
		p.label = label
	}
	return isUpdated
}

// Stop removes the indicator. It is idempotent and accepts a nil receiver.
func (p *Progress) Stop() {
	if p == nil {
		return
	}
	p.once.Do(func() { close(p.stop) })
	p.t.updateFooter(func() {
		for link := &p.t.progress; *link != nil; link = &(*link).outer {
			if *link == p {
				*link = p.outer
				break
			}
		}
	})
}

func (p *Progress) runAnimation() {
	ticker := time.NewTicker(frameInterval)
	defer ticker.Stop()
	nextLogTime := firstLogDelay
	for {
		select {
		case <-p.stop:
			return
		case <-ticker.C:
		}
		line := ""
		p.t.updateFooter(func() {
			switch elapsed := time.Since(p.startTime); {
			case p.t.progress != p || p.t.isFooterEnabled() || p.t.isDialogOpen:
			case elapsed >= liveLogDelay && len(p.output.lines) > 0:
				line = p.drainOutputLines()
			case elapsed >= nextLogTime:
				nextLogTime = elapsed + logInterval
				line = fmt.Sprintf("%s (%s)", p.label, elapsed.Round(time.Second))
			}
		})
		if line != "" {
			p.t.PrintNotice(line)
		}
	}
}

func (p *Progress) renderSpinner(width int) string {
	elapsed := time.Since(p.startTime)
	if elapsed < frameInterval {
		return ""
	}
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	elapsedText := " " + elapsed.Truncate(time.Second).String()
	return p.t.StyleAccent(string(frames[int(elapsed/frameInterval)%len(frames)])) + " " +
		p.t.StyleDim(TruncateLine(p.label, width-3-len(elapsedText))+elapsedText)
}
