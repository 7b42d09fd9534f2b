// Package shell implements the commands of Apache's zkCli.sh, with the same output and exit
// codes, so that existing runbooks keep working. The caller parses the command-line flags
// and supplies the way to connect.
package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/lines"
)

const (
	maxLine    = 16 << 20
	maxHistory = 1000
)

// These exit codes are the same as those of zkCli.sh.
const (
	exitFailed   = 1
	exitNotFound = 127
)

// Options tell a Shell how to connect and where to print.
type Options struct {
	// Server is the connect string to begin with.
	Server  string
	Connect func(ctx context.Context, server string) (*client.Client, error)
	// CommandContext derives the context under which one command runs, so that the caller
	// can limit how long the command waits for a server.
	CommandContext func(context.Context, *client.Client) (context.Context, context.CancelFunc)
	// Out and Err must be safe for concurrent use.
	Out, Err io.Writer
}

// A Shell has at most one session. One goroutine at a time may use it.
type Shell struct {
	Options
	c              *client.Client // nil while the shell has no session
	commands       map[string]command
	history        []string
	historyDropped int // how many old lines have been dropped from history
	code           int
	quit           bool

	printers sync.WaitGroup
	mu       sync.Mutex
	watches  map[watch]*client.Watcher
	quiet    bool
}

// Open returns a Shell that is connected to opts.Server.
func Open(ctx context.Context, opts Options) (*Shell, error) {
	s := &Shell{Options: opts, commands: commands()}
	return s, s.open(ctx, opts.Server)
}

func (s *Shell) open(ctx context.Context, server string) error {
	s.Close()
	c, err := s.Connect(ctx, server)
	if err != nil {
		return err
	}
	s.c, s.Server, s.watches = c, server, map[watch]*client.Watcher{}
	statuses := c.WatchStatus()
	s.printers.Go(func() { s.printStatuses(statuses) })
	return nil
}

// Close ends the session, and waits until the watch events already received have been
// printed.
func (s *Shell) Close() {
	if s.c == nil {
		return
	}
	if err := s.c.Close(); err != nil {
		fmt.Fprintln(s.Err, "The session is left to expire:", err)
	}
	s.printers.Wait()
	s.c = nil
}

// ExitCode returns the exit code of the last command, not counting quit.
func (s *Shell) ExitCode() int { return s.code }

// Script runs each line of its input as a command. It carries on after a command fails.
func (s *Shell) Script(ctx context.Context, from io.Reader) error {
	scanner := lines.NewScanner(from, maxLine)
	for !s.quit && scanner.Scan() {
		s.runLine(ctx, scanner.Text())
	}
	if err := scanner.Err(); err != nil {
		return fmt.Errorf("read commands of at most %d MiB: %w", maxLine>>20, err)
	}
	return nil
}

func (s *Shell) runLine(ctx context.Context, line string) {
	line = strings.TrimSpace(line)
	if line == "" || line[0] == '#' {
		return
	}
	if words, err := Split(line); err != nil {
		s.fail(exitFailed, err.Error())
	} else {
		s.Run(ctx, words)
	}
	s.history = append(s.history, line)
	if len(s.history) > maxHistory {
		s.history, s.historyDropped = s.history[1:], s.historyDropped+1
	}
}

// Run runs one command.
func (s *Shell) Run(ctx context.Context, words []string) {
	cmd, known := s.commands[words[0]]
	if !known {
		s.printHelp(s.Err)
		s.fail(exitNotFound, "Command not found: "+words[0])
		return
	}
	a, ok := cmd.parse(words[1:])
	switch {
	case !ok:
		s.fail(exitFailed, words[0]+" "+cmd.usage)
		return
	case cmd.offline:
	case s.c == nil:
		s.fail(exitFailed, "Not connected")
		return
	default:
		var cancel context.CancelFunc
		ctx, cancel = s.CommandContext(ctx, s.c)
		defer cancel()
	}
	before := s.code
	s.code = 0
	if err := cmd.run(s, ctx, a); err != nil {
		s.fail(exitFailed, explain(err, a.word(0)))
	} else if s.quit {
		s.code = before
	}
}

func (s *Shell) fail(code int, message string) {
	s.code = code
	fmt.Fprintln(s.Err, message)
}

func (s *Shell) println(a ...any) { fmt.Fprintln(s.Out, a...) }

// explain returns the message to print for err. It uses zkCli.sh's wording where zkCli.sh
// has a message for the error, because runbooks search for that text.
func explain(err error, path string) string {
	for cause, text := range map[error]string{
		client.ErrNoNode: "Node does not exist", client.ErrNodeExists: "Node already exists", client.ErrNotEmpty: "Node not empty",
		client.ErrNoChildrenForEphemerals: "Ephemerals cannot have children", client.ErrReadOnly: "Not a read-only call",
		client.ErrInvalidACL: "Acl is not valid ", client.ErrNoAuth: "Insufficient permission ",
		client.ErrBadVersion: "version No is not valid ", client.ErrQuotaExceeded: "Quota has exceeded ",
	} {
		if errors.Is(err, cause) {
			return text + ": " + path
		}
	}
	return err.Error()
}

// mayHoldPassword reports whether a command line may contain a password, and so must not be
// saved or shown in the history.
func mayHoldPassword(line string) bool { return strings.Contains(strings.ToLower(line), "addauth") }

func (s *Shell) showHistory(context.Context, arguments) error {
	for i := max(0, len(s.history)-10); i < len(s.history); i++ {
		line := s.history[i]
		if mayHoldPassword(line) {
			line = "addauth ..."
		}
		s.println(s.historyDropped+i, "-", line)
	}
	s.println(s.historyDropped+len(s.history), "- history")
	return nil
}

func (s *Shell) redo(ctx context.Context, a arguments) error {
	n, err := strconv.Atoi(a.word(0))
	n -= s.historyDropped
	if err != nil || n < 0 || n >= len(s.history) {
		return errors.New("the history has no command of that number")
	}
	words, err := Split(s.history[n])
	if err == nil && words[0] == "redo" {
		err = errors.New("a redo cannot be redone")
	}
	if err == nil {
		s.Run(ctx, words)
	}
	return err
}
