package shell

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/zooid/zooid/internal/version"
)

func commands() map[string]command {
	const online, offline = false, true
	quit := command{"", "", 0, 0, func(s *Shell, _ context.Context, _ arguments) error { s.quit = true; return nil }, offline}
	return map[string]command{
		"ls":                   {"[-s] [-w] [-R] path", "s w R", 1, 2, (*Shell).list, online},
		"get":                  {"[-s] [-w] [-b] [-x] path", "s w b x", 1, 2, (*Shell).get, online},
		"stat":                 {"[-w] path", "w", 1, 2, (*Shell).stat, online},
		"set":                  {"[-s] [-v version] [-b] path data", "s v= b", 2, 2, (*Shell).set, online},
		"create":               {"[-s] [-e] [-c] [-t ttl] path [data] [acl]", "s e c t=", 1, 3, (*Shell).create, online},
		"delete":               {"[-v version] path", "v=", 1, 1, (*Shell).delete, online},
		"deleteall":            {"path [-b batch size]", "b=", 1, 1, (*Shell).deleteAll, online},
		"sync":                 {"path", "", 1, 1, (*Shell).sync, online},
		"getAllChildrenNumber": {"path", "", 1, 1, (*Shell).count, online},
		"getEphemerals":        {"[path]", "", 0, 1, (*Shell).ephemerals, online},
		"getAcl":               {"[-s] path", "s", 1, 1, (*Shell).getACL, online},
		"setAcl":               {"[-s] [-v version] [-R] path acl", "s v= R", 2, 2, (*Shell).setACL, online},
		"addauth":              {"scheme auth", "", 1, 2, (*Shell).addAuth, online},
		"whoami":               {"", "", 0, 0, (*Shell).whoAmI, online},
		"addWatch":             {"[-m PERSISTENT|PERSISTENT_RECURSIVE] path", "m=", 1, 1, (*Shell).addWatch, online},
		"removewatches":        {"path [-c|-d|-p|-r|-a] [-l]", "c d p r a l", 1, 1, (*Shell).removeWatches, online},
		"setquota":             {"-n|-b|-N|-B val path", "n= b= N= B=", 1, 1, (*Shell).setQuota, online},
		"listquota":            {"path", "", 1, 1, (*Shell).listQuota, online},
		"delquota":             {"[-n|-b|-N|-B] path", "n b N B", 1, 1, (*Shell).deleteQuota, online},
		"config":               {"[-c] [-w] [-s]", "c w s", 0, 0, (*Shell).config, online},
		"reconfig": {"[-s] [-v version] (-file path | -members list | [-add list] [-remove ids])",
			"s v= file= members= add= remove=", 0, 0, (*Shell).reconfig, online},
		"printwatches": {"on|off", "", 0, 1, (*Shell).printWatches, offline},
		"history":      {"", "", 0, 0, (*Shell).showHistory, offline},
		"redo":         {"cmdno", "", 1, 1, (*Shell).redo, offline},
		"connect":      {"host:port", "", 0, 1, (*Shell).connect, offline},
		"close":        {"", "", 0, 0, func(s *Shell, _ context.Context, _ arguments) error { s.Close(); return nil }, offline},
		"help":         {"", "", 0, 1, func(s *Shell, _ context.Context, _ arguments) error { s.printHelp(s.Out); return nil }, offline},
		"version":      {"", "", 0, 0, (*Shell).version, offline},
		"quit":         quit,
		"exit":         quit,
	}
}

func (s *Shell) printHelp(to io.Writer) {
	for _, name := range slices.Sorted(maps.Keys(s.commands)) {
		fmt.Fprintf(to, "\t%s %s\n", name, s.commands[name].usage)
	}
}

func (s *Shell) connect(ctx context.Context, a arguments) error {
	return s.open(ctx, cmp.Or(a.word(0), s.Server))
}

func (s *Shell) version(context.Context, arguments) error {
	s.println("ZooKeeper CLI version:", version.Full)
	return nil
}
