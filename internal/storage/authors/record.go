package authors

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/vfs"
)

// An Author is the client behind a session. User is empty if it had not logged in.
type Author struct {
	Address, User string
	from          txn.Zxid
}

// A Record has the authors of each session, oldest first. A session has several if its client has
// moved or logged in.
type Record map[int64][]Author

// Read returns the record in the given directories, which is empty if there is none. It skips lines
// that a crash has torn. With an error it still returns what it could read.
func Read(files vfs.FS, dirs []string) (Record, error) {
	record := Record{}
	var problems []error
	for _, dir := range dirs {
		for _, base := range []string{oldName, name} {
			if err := record.read(files, filepath.Join(dir, base)); !errors.Is(err, fs.ErrNotExist) {
				problems = append(problems, err)
			}
		}
	}
	return record, errors.Join(problems...)
}

func (r Record) read(files vfs.FS, path string) error {
	f, err := files.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	lines := bufio.NewScanner(io.NewSectionReader(f, 0, 16*maxFile))
	if lines.Scan() && lines.Text()+"\n" != header {
		return fmt.Errorf("%s is damaged, or from a later release", path)
	}
	for lines.Scan() {
		var n note
		torn := json.Unmarshal(lines.Bytes(), &n)
		session, badSession := control.ParseID(n.Session)
		from, badZxid := control.ParseID(n.From)
		if errors.Join(torn, badSession, badZxid) == nil {
			r[session] = append(r[session], Author{n.Address, n.User, txn.Zxid(from)})
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Of returns the last that is known of who was behind a session at the txn z, or the zero Author.
func (r Record) Of(session int64, z txn.Zxid) (author Author) {
	for _, a := range r[session] {
		if a.from <= z {
			author = a
		}
	}
	return author
}
