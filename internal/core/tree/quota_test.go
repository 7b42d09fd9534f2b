package tree

import "testing"

// setQuota creates the nodes of a quota on path, as Apache's command-line
// client does.
func setQuota(tr *Tree, path string) {
	dir := quotaPath + path
	apply(tr, create(dir, ""), create(dir+limitsName, "count=10,bytes=-1"), create(dir+statsName, "count=0,bytes=0"))
}

func usageOf(tr *Tree, path string) string { return string(tr.Data(at(tr, quotaPath+path+statsName))) }

func TestUsageFollowsWritesWhileThereIsALimit(t *testing.T) {
	tr := newTree(t)
	apply(tr, create("/p", "12"), create("/p/a", "34"))
	setQuota(tr, "/p")
	equal(t, "at first", usageOf(tr, "/p"), "count=2,bytes=4")

	effects := apply(tr, create("/p/a/b", "567"), setData("/p", ""), create("/pq", "outside"), ephemeral("/p/e"))
	equal(t, "effects", len(effects), 4)
	equal(t, "after writes", usageOf(tr, "/p"), "count=4,bytes=5")
	equal(t, "version", tr.Meta(at(tr, quotaPath+"/p"+statsName)).Version, 0)
	apply(tr, remove("/p/a"))
	equal(t, "after a delete", usageOf(tr, "/p"), "count=2,bytes=0")

	apply(tr, remove(quotaPath+"/p"+limitsName), create("/p/c", "8"))
	equal(t, "with no limit", usageOf(tr, "/p"), "count=2,bytes=0")
}

func TestOnlyTheNearestQuotaIsCharged(t *testing.T) {
	tr := newTree(t)
	apply(tr, create("/p", ""))
	setQuota(tr, "")
	setQuota(tr, "/p")
	setQuota(tr, "/p/q")
	apply(tr, create("/p/q", "123"), create("/r", ""))
	equal(t, "usage", []string{usageOf(tr, ""), usageOf(tr, "/p"), usageOf(tr, "/p/q")},
		[]string{"count=0,bytes=0", "count=1,bytes=0", "count=1,bytes=3"})
}

func TestLoadingRecountsUsage(t *testing.T) {
	tr := newTree(t)
	apply(tr, create("/p", "12"))
	setQuota(tr, "/p")
	apply(tr, setData(quotaPath+"/p"+statsName, "count=x;bytes=5=;=,"), create("/p/a", "3"))
	equal(t, "after nonsense", usageOf(tr, "/p"), "count=0,bytes=6")
	tr = load(t, snapshot(tr), 100)
	equal(t, "after loading", usageOf(tr, "/p"), "count=2,bytes=3")
	apply(tr, remove("/p/a"))
	equal(t, "after a delete", usageOf(tr, "/p"), "count=1,bytes=2")
}
