package offline

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/storage/store"
)

// A Share is one row of a size report: a count of files, znodes or txns, and
// their total size.
type Share struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
	Bytes int64  `json:"bytes"`
}

// Sizes reports what takes up the space in a data directory or a backup. Each
// list is sorted largest first.
type Sizes struct {
	Zxid string `json:"zxid"`
	// Nodes is the number of znodes in the tree, and Bytes is the total size of
	// their paths and data.
	Nodes    int   `json:"nodes"`
	Bytes    int64 `json:"bytes"`
	Sessions int   `json:"sessions"`
	// Files groups the files by kind. Subtrees groups the znodes by subtree.
	// Largest lists individual znodes. Writes groups the logged txns by subtree.
	Files    []Share `json:"files"`
	Subtrees []Share `json:"subtrees"`
	Largest  []Share `json:"largest"`
	Writes   []Share `json:"writes"`
}

type tally map[string]Share

func (t tally) add(name string, bytes int64) {
	t[name] = Share{name, t[name].Count + 1, t[name].Bytes + bytes}
}

func (t tally) top(n int) []Share {
	list := make([]Share, 0, len(t))
	for _, share := range t {
		list = append(list, share)
	}
	return largest(list, n)
}

func largest(list []Share, n int) []Share {
	slices.SortFunc(list, func(a, b Share) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name)) })
	return list[:min(n, len(list))]
}

// ancestorAt returns the first depth levels of path.
func ancestorAt(path string, depth int) string {
	for i := 1; i < len(path); i++ {
		if path[i] == '/' {
			depth--
			if depth == 0 {
				return path[:i]
			}
		}
	}
	return path
}

// Size reports what takes up the space. It groups znodes and txns by their
// ancestor at the given depth. The parameter `top` limits the length of each
// list except Sizes.Files.
func (s Source) Size(depth, top int, warn func(string)) (Sizes, error) {
	isBackup, err := s.isBackup()
	if err != nil {
		return Sizes{}, err
	}
	kinds, writes := tally{}, tally{}
	if !isBackup {
		files, err := s.files()
		if err == nil {
			err = measureFiles(files, kinds)
		}
		if err == nil {
			err = measureWrites(files, depth, writes, warn)
		}
		if err != nil {
			return Sizes{}, err
		}
		if err := s.missingLogs(files); err != nil {
			warn(err.Error())
			s.LogDir = s.Path
		}
	}
	st, err := s.Load(Target{AllowInexact: true})
	if err != nil {
		return Sizes{}, err
	}
	defer st.Close()
	for _, warning := range st.Warnings {
		warn(warning)
	}
	t, subtrees := st.builder.Tree, tally{}
	sizes := Sizes{Zxid: st.Zxid.String(), Nodes: t.Stats().Nodes, Sessions: t.Stats().Sessions, Files: kinds.top(len(kinds)), Writes: writes.top(top)}
	err = walk(t, "/", func(path string, n tree.Node) error {
		bytes := int64(len(path) + len(t.Data(n)))
		sizes.Bytes += bytes
		subtrees.add(ancestorAt(path, depth), bytes)
		sizes.Largest = append(sizes.Largest, Share{path, 1, bytes})
		if len(sizes.Largest)/2 > top {
			sizes.Largest = largest(sizes.Largest, top)
		}
		return nil
	})
	sizes.Subtrees, sizes.Largest = subtrees.top(top), largest(sizes.Largest, top)
	return sizes, err
}

func measureFiles(files *store.Files, kinds tally) error {
	for _, dir := range files.Dirs() {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, e := range entries {
			info, err := os.Stat(filepath.Join(dir, e.Name()))
			if err != nil {
				return err
			}
			kind, _, _ := strings.Cut(e.Name(), ".")
			if strings.HasPrefix(kind, "zooid-kept-") {
				kind = "kept"
			} else if kind != "log" && kind != "snapshot" {
				kind = "other"
			}
			kinds.add(kind, info.Size())
		}
	}
	return nil
}

// measureWrites adds the size of each logged txn to the subtree that the txn
// wrote. A multi counts entirely towards the subtree of its first write.
func measureWrites(files *store.Files, depth int, writes tally, warn func(string)) error {
	return scanLogs(files, files.Logs, func(t *txn.Txn, size int) error {
		name := "(sessions and refusals)"
		isWrite := func(c txn.Change) bool { return c.Path != nil && c.Type != wire.OpCheck }
		if i := slices.IndexFunc(t.Changes, isWrite); i >= 0 && !t.Failed() {
			name = ancestorAt(string(t.Changes[i].Path), depth)
		}
		writes.add(name, int64(size))
		return nil
	}, func(err error) { warn(err.Error()) })
}
