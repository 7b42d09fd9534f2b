//go:build ecosystem

package applications

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// ask sends the client one of the commands of Driver.java, and returns the words of its answer.
func (d *deployment) ask(ctx context.Context, command ...string) ([]string, error) {
	conn, err := net.Dial("tcp", d.client.Addr())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	if _, err := fmt.Fprintln(conn, strings.Join(command, " ")); err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(conn).ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("%s: %w", command[0], err)
	}
	answer, ok := strings.CutPrefix(line, "ok")
	if !ok {
		return nil, fmt.Errorf("%s: %s", command[0], line)
	}
	return strings.Fields(answer), nil
}

// askUntilAnswered repeats a command until it succeeds, as the application's real users
// have to during a failover.
func (d *deployment) askUntilAnswered(ctx context.Context, command ...string) (answer []string, err error) {
	err = d.retry(ctx, func() error {
		answer, err = d.ask(ctx, command...)
		return err
	})
	return answer, err
}

func (d *deployment) must(t *testing.T, command ...string) []string {
	t.Helper()
	answer, err := d.askUntilAnswered(t.Context(), command...)
	harness.Check(t, err)
	return answer
}

// awaitSettled waits until all members have joined, and every dataset (a topic, a table or the
// like) has all its replicas.
func (d *deployment) awaitSettled(t *testing.T) {
	t.Helper()
	command := []string{"settled"}
	for _, set := range d.datasets {
		command = append(command, set.name)
	}
	d.must(t, command...)
}

// holder waits until some member holds the role, and returns that member. If the argument
// `but` is not nil, it waits for a member other than that one.
func (d *deployment) holder(t *testing.T, role, dataset string, but *cluster.Program) (member *cluster.Program) {
	t.Helper()
	harness.Check(t, d.retry(t.Context(), func() error {
		port, err := d.ask(t.Context(), "holder", role, dataset)
		if err != nil {
			return err
		}
		i := slices.IndexFunc(d.members, func(p *cluster.Program) bool { return slices.Contains(port, strconv.Itoa(p.Port())) })
		if i < 0 || d.members[i] == but {
			return fmt.Errorf("the %s is on port %v", role, port)
		}
		member = d.members[i]
		return nil
	}))
	return member
}
