package server

import (
	"net"
	"time"
)

// answerWord writes the answer to a four-letter word, which the caller has already read from socket.
func (s *server) answerWord(word string, socket net.Conn) {
	_ = socket.SetDeadline(time.Now().Add(wordLimit))
	s.monitor.Answer(word, socket)
}
