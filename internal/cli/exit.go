package cli

import (
	"crypto/tls"
	"errors"
	"slices"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/quota"
	"github.com/zooid/zooid/internal/tools/remote"
	"github.com/zooid/zooid/recipes"
)

// These exit codes have the same meanings as those of Apache ZooKeeper's server.
const (
	exitFailure = 1
	exitConfig  = 2 // also for a bad command line
	exitDataDir = 3
	exitAdmin   = 4
)

// These are the exit codes of the commands that act as ZooKeeper clients.
const (
	exitNoNode      = 5
	exitConflict    = 6
	exitDenied      = 7
	exitUnreachable = 8
	exitUnknown     = 9 // a write may have taken effect
	exitLockLost    = 10
	exitTimedOut    = 11 // the servers answered, and the condition of a wait was not met
	exitGone        = 12 // the servers no longer have the history that was asked for
)

// An exitError is an error together with the exit code that it should cause.
type exitError struct {
	code int
	error
}

// exitWith returns an error that sets the exit code and prints nothing, for a command that
// has already reported its result.
func exitWith(code int) error { return exitError{code, errors.New("")} }

func exitCode(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	is := func(causes ...error) bool {
		return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	// Test for ErrOutcomeUnknown first, because such an error also matches its cause.
	case is(client.ErrOutcomeUnknown):
		return exitUnknown
	case is(remote.ErrGone):
		return exitGone
	case is(client.ErrNoNode, remote.ErrNotFound):
		return exitNoNode
	case is(client.ErrNodeExists, client.ErrNotEmpty, client.ErrBadVersion, client.ErrNoChildrenForEphemerals,
		client.ErrReconfigInProgress, recipes.ErrHeld, quota.ErrNested, remote.ErrRefused):
		return exitConflict
	case is(client.ErrNoAuth, client.ErrAuthFailed, client.ErrAuthRequired, client.ErrQuotaExceeded, client.ErrReadOnly):
		return exitDenied
	case untrusted, is(client.ErrConnectionLost, client.ErrSessionExpired):
		return exitUnreachable
	case is(client.ErrBadArguments, client.ErrInvalidACL):
		return exitConfig
	}
	return exitFailure
}
