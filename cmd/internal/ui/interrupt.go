package ui

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// interruptScope is the context that Ctrl-C cancels.
type interruptScope struct {
	done   <-chan struct{}
	cancel context.CancelFunc
}

// WithInterrupt returns a context that is cancelled by SIGTERM and by Ctrl-C, as a
// signal or as a key in a dialog. Cancellation closes an open dialog. Calls nest:
// until release is called, Ctrl-C cancels only the innermost context.
func (t *Terminal) WithInterrupt(parent context.Context) (ctx context.Context, release func()) {
	ctx, cancel := signal.NotifyContext(parent, syscall.SIGTERM)
	t.mu.Lock()
	defer t.mu.Unlock()
	outer := t.interruptScope
	t.interruptScope = interruptScope{ctx.Done(), cancel}
	interrupts := make(chan os.Signal, 1)
	if outer.cancel == nil {
		signal.Notify(interrupts, os.Interrupt)
		go func() {
			for range interrupts {
				t.cancelInterruptScope()
			}
		}()
	}
	return ctx, func() {
		signal.Stop(interrupts)
		close(interrupts)
		cancel()
		t.mu.Lock()
		defer t.mu.Unlock()
		t.interruptScope = outer
	}
}

func (t *Terminal) getInterruptScope() interruptScope {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.interruptScope
}

func (t *Terminal) cancelInterruptScope() {
	if cancel := t.getInterruptScope().cancel; cancel != nil {
		cancel()
	}
}
