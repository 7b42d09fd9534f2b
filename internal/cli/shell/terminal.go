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

// maxCompletions limits how many candidates tab completion lists.
const maxCompletions = 200

// Interact reads commands from the terminal and runs them, until the user quits. It keeps
// the typed lines in historyFile, unless that is empty.
func (s *Shell) Interact(ctx context.Context, historyFile string) error {
	if historyFile != "" {
		// Create the history file with mode 0600 first. Commands contain node values, and
		// the line editor would create the file readable by everyone.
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
	// Set mode 0600 again. If the history file had grown too long, the editor has replaced
	// it with a new file.
	if historyFile != "" {
		_ = os.Chmod(historyFile, 0o600)
	}
	s.mu.Lock()
	// Print through the editor, which redraws the prompt below a watch event.
	s.Out = escape.Writer{To: editor.Stdout()}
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
			_ = editor.SaveToHistory(line) // run the command even if it cannot be saved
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
		names, _, _ = c.c.Children(ctx, word[:max(slash, 1)]) // on an error, offer no completions
		word = word[slash+1:]
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, word) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) })
	})
	slices.Sort(names)
	if len(names) > maxCompletions {
		// The editor inserts the common prefix of the candidates. Keep the last of the
		// sorted names, so that the shortened list has the same common prefix as the full
		// list.
		names = append(names[:maxCompletions-1], names[len(names)-1])
	}
	for _, name := range names {
		endings = append(endings, []rune(name[len(word):]+suffix))
	}
	return endings, utf8.RuneCountInString(word)
}
