package cluster

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"
)

// Mode is a serving server's role.
type Mode string

// The modes, spelled as in the answer to the four-letter word srvr.
const (
	Standalone Mode = "standalone"
	Leader     Mode = "leader"
	Follower   Mode = "follower"
	Observer   Mode = "observer"
)

// ErrNotServing means that the server answered that it is not serving clients, as it
// does while it has no quorum.
var ErrNotServing = errors.New("not serving")

// Status holds the server's role and its last zxid, as the four-letter word srvr reports
// them.
type Status struct {
	Mode Mode
	Zxid int64
}

// wordPatience is the time limit for the answer to a four-letter word. It is short,
// because Apache 3.8.0 never answers a word that arrives while it is starting, and the
// caller must get to try again.
const wordPatience = 8 * time.Second

// Word sends a four-letter word and returns the answer.
func (s *Server) Word(word string) (string, error) {
	conn, err := net.DialTimeout("tcp", s.Addr(), patience)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(wordPatience)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, word); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

// Status sends the four-letter word srvr, and parses the answer.
func (s *Server) Status() (Status, error) {
	f, err := s.table("srvr", ":")
	if err != nil {
		return Status{}, err
	}
	zxid, err := strconv.ParseInt(f["Zxid"], 0, 64)
	if err != nil {
		return Status{}, fmt.Errorf("srvr of server %d has no zxid: %q", s.ID, f)
	}
	return Status{Mode: Mode(f["Mode"]), Zxid: zxid}, nil
}

// Metric returns one integer, such as zk_znode_count, from the answer to the four-letter
// word mntr.
func (s *Server) Metric(key string) (int64, error) {
	f, err := s.table("mntr", "\t")
	if err != nil {
		return 0, err
	}
	n, err := strconv.ParseInt(f[key], 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s in mntr of server %d: %w", key, s.ID, err)
	}
	return n, nil
}

func (s *Server) table(word, separator string) (map[string]string, error) {
	answer, err := s.Word(word)
	if strings.Contains(answer, "not currently serving") {
		err = ErrNotServing
	}
	if err != nil {
		return nil, fmt.Errorf("server %d: %w", s.ID, err)
	}
	return fields(answer, separator), nil
}

// fields parses lines that consist of a key, the separator and a value. It skips other
// lines.
func fields(text, separator string) map[string]string {
	f := map[string]string{}
	for line := range strings.Lines(text) {
		if key, value, ok := strings.Cut(line, separator); ok {
			f[key] = strings.TrimSpace(value)
		}
	}
	return f
}
