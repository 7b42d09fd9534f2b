package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/ergochat/readline"

	"github.com/zooid/zooid/internal/tools/escape"
)

// maxCompletions is as many as are worth a screen.
const maxCompletions = 200

// Interact runs the commands that a user types. historyFile may be empty.
func (s *Shell) Interact(ctx context.Context, historyFile string) error {
	if historyFile != "" {
		// Values are typed here, and the line editor would let everyone read them.
		if file, err := os.OpenFile(historyFile, os.O_CREATE|os.O_WRONLY, 0o600); err != nil {
			fmt.Fprintln(s.Err, "The history is not kept:", err)
			historyFile = ""
		} else {
			file.Close()
		}
	}
	editor, err := readline.NewFromConfig(&readline.Config{
		HistoryFile: historyFile, HistoryLimit: maxHistory, DisableAutoSaveHistory: true, AutoComplete: completer{s},
	})
	if err != nil {
		return err
	}
	defer editor.Close()
	if historyFile != "" { // the editor replaces a file that has grown too long
		_ = os.Chmod(historyFile, 0o600)
	}
	s.mu.Lock()
	s.Out = escape.Writer{To: editor.Stdout()} // which draws the prompt again under an event
	s.mu.Unlock()
	for !s.quit {
		editor.SetPrompt(s.prompt())
		line, err := editor.ReadLine()
		switch {
		case errors.Is(err, readline.ErrInterrupt):
			continue
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case strings.TrimSpace(line) != "" && !mayHoldPassword(line):
			_ = editor.SaveToHistory(line) // the command matters more
		}
		running, stop := signal.NotifyContext(ctx, os.Interrupt)
		s.runLine(running, line)
		stop()
	}
	return nil
}

func (s *Shell) prompt() string {
	state := "closed"
	if s.c != nil {
		state = s.c.Status().State.String()
	}
	var text strings.Builder
	fmt.Fprintf(escape.Writer{To: &text}, "[zk: %s(%s) %d] ", s.Server, strings.ToUpper(state), s.historyDropped+len(s.history))
	return text.String()
}

// A completer completes the names of commands, and paths.
type completer struct{ *Shell }

func (c completer) Do(line []rune, pos int) (endings [][]rune, typed int) {
	before := strings.TrimLeft(string(line[:pos]), " ")
	word := before[strings.LastIndex(before, " ")+1:]
	var names []string
	suffix := ""
	if word == before {
		names, suffix = slices.Collect(maps.Keys(c.commands)), " "
	} else if strings.HasPrefix(word, "/") && c.c != nil {
		slash := strings.LastIndex(word, "/")
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		names, _, _ = c.c.Children(ctx, word[:max(slash, 1)]) // an error completes nothing
		word = word[slash+1:]
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, word) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) })
	})
	slices.Sort(names)
	if len(names) > maxCompletions {
		// With the last one kept, what they all begin with stays the same.
		names = append(names[:maxCompletions-1], names[len(names)-1])
	}
	for _, name := range names {
		endings = append(endings, []rune(name[len(word):]+suffix))
	}
	return endings, utf8.RuneCountInString(word)
}
