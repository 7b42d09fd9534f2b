package admin

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/zooid/zooid/internal/protocol/control"
)

const (
	// eventKey is the attribute that makes a log line an event. Its value is the kind of event. Such a
	// line must name no user and no znode, because the history is shown without credentials.
	eventKey  = "event"
	maxEvents = 1024
	maxText   = 512
	// repeatWindow is for how long a line that repeats the last event's message is only counted.
	repeatWindow = 10 * time.Second
)

// Events holds a server's recent events, which it takes from the server's log.
type Events struct {
	mu          sync.Mutex
	list        []control.Event
	lastMessage string
}

// Tap returns a logger that records events in e, whatever the log level, and otherwise acts as `log`.
func (e *Events) Tap(log *slog.Logger) *slog.Logger { return slog.New(eventTap{log.Handler(), e}) }

func (e *Events) add(kind string, r *slog.Record) {
	text := r.Message
	for a := range r.Attrs {
		if a.Key != eventKey {
			text += fmt.Sprintf("; %s: %v", a.Key, a.Value)
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if n := len(e.list); n > 0 && r.Level >= slog.LevelWarn && r.Message == e.lastMessage && r.Time.Sub(e.list[n-1].Time) < repeatWindow {
		e.list[n-1].Repeats++
		return
	}
	if len(e.list) == maxEvents {
		e.list = slices.Delete(e.list, 0, 1)
	}
	e.list, e.lastMessage = append(e.list, control.Event{Time: r.Time.UTC(), Kind: kind, Text: text[:min(len(text), maxText)]}), r.Message
}

func (e *Events) since(from time.Time) []control.Event {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.DeleteFunc(append([]control.Event{}, e.list...), func(ev control.Event) bool { return ev.Time.Before(from) })
}

type eventTap struct {
	next   slog.Handler
	events *Events
}

func (t eventTap) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo || t.next.Enabled(ctx, level)
}

func (t eventTap) Handle(ctx context.Context, r slog.Record) error {
	for a := range r.Attrs {
		if a.Key == eventKey {
			t.events.add(a.Value.String(), &r)
		}
	}
	if !t.next.Enabled(ctx, r.Level) {
		return nil
	}
	return t.next.Handle(ctx, r)
}

func (t eventTap) WithAttrs(attrs []slog.Attr) slog.Handler {
	return eventTap{t.next.WithAttrs(attrs), t.events}
}

func (t eventTap) WithGroup(name string) slog.Handler {
	return eventTap{t.next.WithGroup(name), t.events}
}
