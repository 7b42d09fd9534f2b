package shell

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/zooid/zooid/client"
)

// A kind is a type of watch. Its value is the flag that selects it in the removewatches
// command.
type kind string

const (
	childWatch      kind = "c"
	dataWatch       kind = "d"
	persistentWatch kind = "p"
	recursiveWatch  kind = "r"
)

type watch struct {
	path string
	kind kind
}

// watch registers a watch through the callback `set`, and prints the watch's events in the
// background. The watch outlives the command's context. It replaces any earlier watch of the
// same path and kind, so that each event is printed once.
func (s *Shell) watch(w watch, set func() (*client.Watcher, error)) error {
	now, err := set()
	if err != nil {
		return err
	}
	s.mu.Lock()
	if old := s.watches[w]; old != nil {
		// An event that has already reached the old watcher is still printed.
		old.Close()
	}
	s.watches[w] = now
	s.mu.Unlock()
	s.printers.Go(func() {
		for {
			event, err := now.Next(context.Background())
			if err != nil {
				break
			}
			s.printEvent("SyncConnected", eventName(event.Type), event.Path)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.watches[w] == now {
			delete(s.watches, w)
		}
	})
	return nil
}

func eventName(t client.EventType) string {
	return map[client.EventType]string{
		client.Missed: "Missed", client.Created: "NodeCreated", client.Deleted: "NodeDeleted",
		client.DataChanged: "NodeDataChanged", client.ChildrenChanged: "NodeChildrenChanged",
	}[t]
}

func (s *Shell) printEvent(state, event, path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.quiet {
		fmt.Fprintf(s.Out, "\nWATCHER::\n\nWatchedEvent state:%s type:%s path:%s\n", state, event, path)
	}
}

func (s *Shell) printStatuses(statuses *client.StatusWatcher) {
	names := map[client.State]string{
		client.Connected: "SyncConnected", client.ConnectedReadOnly: "ConnectedReadOnly", client.Disconnected: "Disconnected", client.Expired: "Expired",
	}
	defer statuses.Close()
	for first := true; ; first = false {
		status, err := statuses.Next(context.Background())
		if err != nil {
			return
		}
		// The first status is the initial one, and only changes are printed.
		if name, shown := names[status.State]; shown && !first {
			s.printEvent(name, "None", "null")
		}
	}
}

func (s *Shell) addWatch(ctx context.Context, a arguments) error {
	w, set := watch{a.word(0), recursiveWatch}, s.c.WatchSubtree
	switch strings.ToUpper(a.flags["m"]) {
	case "PERSISTENT":
		w.kind, set = persistentWatch, s.c.WatchNode
	case "PERSISTENT_RECURSIVE", "":
	default:
		return errors.New("-m takes PERSISTENT or PERSISTENT_RECURSIVE")
	}
	return s.watch(w, func() (*client.Watcher, error) { return set(ctx, w.path) })
}

func (s *Shell) removeWatches(_ context.Context, a arguments) error {
	all := a.has("a") || !a.has("c") && !a.has("d") && !a.has("p") && !a.has("r")
	err := fmt.Errorf("KeeperErrorCode = No such watcher for %s", a.word(0))
	for _, k := range []kind{childWatch, dataWatch, persistentWatch, recursiveWatch} {
		w := watch{a.word(0), k}
		s.mu.Lock()
		old := s.watches[w]
		found := old != nil && (all || a.has(string(k)))
		if found {
			delete(s.watches, w)
		}
		s.mu.Unlock()
		if found {
			old.Close()
			err = nil
			name := map[kind]string{childWatch: "Child", dataWatch: "Data", persistentWatch: "Persistent", recursiveWatch: "Persistent"}[k]
			s.printEvent("SyncConnected", name+"WatchRemoved", w.path)
		}
	}
	return err
}

func (s *Shell) printWatches(_ context.Context, a arguments) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(a.words) > 0:
		s.quiet = a.word(0) != "on"
	case s.quiet:
		s.println("printwatches is off")
	default:
		s.println("printwatches is on")
	}
	return nil
}
