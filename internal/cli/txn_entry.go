package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/cli/shell"
	"github.com/zooid/zooid/internal/tools/acltext"
	"github.com/zooid/zooid/internal/tools/lines"
)

// A txnEntry is one change of zooid txn.
type txnEntry struct {
	origin     string // where the user wrote it, such as "line 3"
	verb, path string
	op         client.Op
}

// txnFields are the parts of an entry, from either of its two forms.
type txnFields struct {
	Op     string  `json:"op"`
	Path   string  `json:"path"`
	Data   *string `json:"data"`
	Base64 []byte  `json:"base64"`
	// IfVersion stays raw so that a null, as from a script's unset variable, is refused. It
	// would otherwise make the write unconditional. The same holds for ACL.
	IfVersion  json.RawMessage `json:"ifVersion"`
	ACL        json.RawMessage `json:"acl"`
	Sequential bool            `json:"sequential"`
}

func parseTxnArguments(args []string) ([]txnEntry, error) {
	var entries []txnEntry
	for i, text := range args {
		entry, err := parseTxnEntry(fmt.Sprint("argument ", i+1), strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("%w; each argument is one whole entry, such as 'set /a 1'", err)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// readTxnEntries reads one entry from each line that is not blank or a comment.
func readTxnEntries(from io.Reader, maxRequest int) ([]txnEntry, error) {
	// The input may be larger than the request, because JSON takes up to six bytes for one.
	limit := 8 * maxRequest
	tooLarge := fmt.Errorf("standard input: %w: the limit is %d bytes; see --max-request", client.ErrTooLarge, limit)
	var entries []txnEntry
	scanner, size, number := lines.NewScanner(from, limit), 0, 0
	for scanner.Scan() {
		if size += len(scanner.Bytes()) + 1; size > limit {
			return nil, tooLarge
		}
		for text := range strings.SplitSeq(scanner.Text(), "\r") {
			number++
			// Files that were joined with cat have a byte order mark at the start of each.
			if text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")); text == "" || text[0] == '#' {
				continue
			}
			entry, err := parseTxnEntry(fmt.Sprint("line ", number), text)
			if err != nil {
				return nil, err
			}
			entries = append(entries, entry)
		}
	}
	switch err := scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, tooLarge
	case err != nil:
		return nil, fmt.Errorf("standard input: %w", err)
	case len(entries) == 0:
		return nil, exitError{exitConfig, errors.New("standard input has no entries")}
	}
	return entries, nil
}

func parseTxnEntry(origin, text string) (txnEntry, error) {
	var f txnFields
	var err error
	switch {
	case !utf8.ValidString(text) || strings.Contains(text, "\x00"):
		err = errors.New("it is not UTF-8 text; save it as that, and give a binary value as base64 in JSON")
	case strings.HasPrefix(text, "{"):
		err = f.parseJSON(text)
	default:
		err = f.parseWords(text)
	}
	if f.Op == "rm" {
		f.Op = "delete"
	}
	entry := txnEntry{origin: origin, verb: f.Op, path: f.Path}
	if err == nil {
		entry.op, err = f.clientOp()
	}
	if err != nil {
		return entry, exitError{exitConfig, fmt.Errorf("%s: %w", origin, err)}
	}
	return entry, nil
}

func (f *txnFields) parseJSON(text string) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(f); err != nil {
		return fmt.Errorf("write one JSON object on each line: %w", err)
	}
	if decoder.InputOffset() < int64(len(text)) {
		return errors.New("write one JSON object on each line, with nothing after it")
	}
	return nil
}

func (f *txnFields) parseWords(text string) error {
	words, err := shell.Split(text)
	if err != nil {
		return err
	}
	flags := new(cobra.Command).Flags()
	flags.BoolVarP(&f.Sequential, "sequential", "s", false, "")
	flags.Func("if-version", "", func(text string) error { f.IfVersion = []byte(text); return nil })
	flags.Func("acl", "", func(text string) (err error) { f.ACL, err = json.Marshal(text); return err })
	if err := flags.Parse(words); err != nil {
		return fmt.Errorf("%w; put a value that starts with a dash after --", err)
	}
	f.Op, f.Path = flags.Arg(0), flags.Arg(1)
	switch {
	case flags.NArg() > 3:
		return errors.New("there are too many words; put a value that has spaces in quotes")
	case flags.Arg(2) == "-":
		return errors.New("a value cannot come from standard input here; for a lone dash, write the entry as JSON")
	case flags.NArg() == 3:
		f.Data = new(flags.Arg(2))
	}
	return nil
}

// clientOp checks that the fields suit the operation, and builds it.
func (f *txnFields) clientOp() (none client.Op, _ error) {
	hasValue := f.Data != nil || f.Base64 != nil
	switch {
	case !slices.Contains([]string{"create", "set", "delete", "check"}, f.Op):
		return none, fmt.Errorf("%.40q is not create, set, delete or check", f.Op)
	case f.Path == "":
		return none, fmt.Errorf("%s needs a path", f.Op)
	case f.Data != nil && f.Base64 != nil:
		return none, errors.New("give data or base64, and not both")
	case f.Op == "set" && !hasValue:
		return none, errors.New("set needs a value")
	case (f.Op == "delete" || f.Op == "check") && hasValue:
		return none, fmt.Errorf("%s takes no value; give a version with --if-version", f.Op)
	case f.Op == "create" && f.IfVersion != nil:
		return none, errors.New("create takes no version")
	case f.Op != "create" && (f.Sequential || f.ACL != nil):
		return none, errors.New("only a create can be sequential or have an ACL")
	}
	data := append([]byte{}, f.Base64...)
	if f.Data != nil {
		data = append(data, *f.Data...)
	}
	version := int32(client.AnyVersion)
	if f.IfVersion != nil {
		n, err := strconv.ParseInt(string(f.IfVersion), 10, 32)
		if err != nil {
			return none, fmt.Errorf("--if-version, or ifVersion, must be a whole number, and is %.40q", f.IfVersion)
		}
		version = int32(n)
	}
	switch f.Op {
	case "set":
		return client.SetOp(f.Path, data, version), nil
	case "delete":
		return client.DeleteOp(f.Path, version), nil
	case "check":
		return client.CheckOp(f.Path, version), nil
	}
	options, err := f.createOptions()
	return client.CreateOp(f.Path, data, options...), err
}

func (f *txnFields) createOptions() (options []client.CreateOption, _ error) {
	if f.Sequential {
		options = append(options, client.Sequential())
	}
	if f.ACL == nil {
		return options, nil
	}
	var text string
	if err := json.Unmarshal(f.ACL, &text); err != nil || text == "" {
		return nil, errors.New("write an ACL as text, such as auth::cdrwa,world:anyone:r")
	}
	acl, err := acltext.Parse(text)
	return append(options, client.WithACL(acl...)), err
}
