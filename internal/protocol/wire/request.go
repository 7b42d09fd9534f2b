package wire

import "strconv"

// EachPath calls visit with the path that a request names, or with that of each entry of a multi or
// a multiRead. It stops where the body is malformed.
func EachPath(op Op, body []byte, visit func(path []byte)) {
	r := NewReader(body)
	switch op {
	case OpMulti:
		for w, more := r.MultiWrite(); more; w, more = r.MultiWrite() {
			visit(w.Path)
		}
	case OpMultiRead:
		for rd, more := r.MultiRead(); more; rd, more = r.MultiRead() {
			visit(rd.Path)
		}
	default:
		if path := LeadingPath(op, body); path != nil {
			visit(path)
		}
	}
}

// LeadingPath returns the path of a request whose body begins with one, and nil for any other.
func LeadingPath(op Op, body []byte) []byte {
	switch op {
	case OpMulti, OpMultiRead, OpPing, OpAuth, OpSASL, OpSetWatches, OpSetWatches2, OpWhoAmI, OpReconfig, OpCreateSession, OpCloseSession:
		return nil
	}
	r := NewReader(body)
	return r.Buf()
}

// Name returns the operation's name, as Apache's clients spell it.
func (op Op) Name() string {
	name, known := map[Op]string{
		OpCloseSession: "closeSession", OpCreateSession: "createSession", OpCreate: "create", OpCreate2: "create",
		OpCreateContainer: "createContainer", OpCreateTTL: "createTTL", OpDelete: "delete", OpExists: "exists",
		OpGetData: "getData", OpSetData: "setData", OpGetACL: "getACL", OpSetACL: "setACL", OpGetChildren: "getChildren",
		OpGetChildren2: "getChildren", OpSync: "sync", OpPing: "ping", OpCheck: "check", OpMulti: "multi", OpReconfig: "reconfig",
		OpCheckWatches: "checkWatches", OpRemoveWatches: "removeWatches", OpMultiRead: "multiRead", OpAuth: "auth", OpSASL: "sasl",
		OpSetWatches: "setWatches", OpSetWatches2: "setWatches", OpGetEphemerals: "getEphemerals",
		OpGetAllChildrenNumber: "getAllChildrenNumber", OpAddWatch: "addWatch", OpWhoAmI: "whoAmI",
		OpFilteredList: "filteredList", OpCheckNotExists: "checkNotExists", OpCreateIfNotExists: "createIfNotExists",
		OpRemoveRecursive: "removeRecursive", OpCheckStat: "checkStat", OpTryRemove: "tryRemove",
		OpListWithData: "listWithData", OpListRecursive: "listRecursive",
	}[op]
	if !known {
		return "opcode " + strconv.Itoa(int(op))
	}
	return name
}
