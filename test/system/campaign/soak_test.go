package campaign_test

import (
	"flag"
	"os"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/waybill/waybill/test/storetest"
	"github.com/waybill/waybill/test/system/campaign/internal/cluster"
	"github.com/waybill/waybill/test/system/campaign/internal/promise"
	"github.com/waybill/waybill/test/system/campaign/internal/soak"
)

var (
	soaking       = flag.Bool("soak", false, "run TestSoak")
	faults        = flag.Int("faults", 115, "the number of faults in each part of TestSoak's first round")
	messages      = flag.Int("messages", 115_000, "the minimum number of messages in each part of TestSoak's first round")
	totalFaults   = flag.Int("total-faults", 0, "repeat the parts of TestSoak, with new seeds, until they have had this many faults")
	totalMessages = flag.Int("total-messages", 0, "repeat the parts of TestSoak, with new seeds, until they have had this many messages")
	snapshot      = flag.Duration("snapshot", 0, "the minimum time for which TestSoak keeps a snapshot open")
	atOnce        = flag.Int("at-once", runtime.GOMAXPROCS(0), "how many parts of TestSoak run side by side, besides the old snapshots")
	results       = flag.String("results", "../../../bin/soak", "the directory in which TestSoak saves the result of each part")
)

func TestSoak(t *testing.T) {
	if !*soaking {
		return // A skip would be listed among the missing servers.
	}
	if *faults < 1 || *messages < 1 {
		t.Fatal("-faults and -messages must be at least 1")
	}
	program, err := os.Executable()
	storetest.Must(t, err)
	saved, err := soak.ResultsOfBuild(*results, program)
	storetest.Must(t, err)

	t.Run("pruning-off", testSizesGrowWithoutPruning)
	totals, err := soak.Soak{
		Seed: *seed, Faults: *faults, Messages: *messages,
		TotalFaults: *totalFaults, TotalMessages: *totalMessages, Snapshot: *snapshot, AtOnce: *atOnce, Results: saved,
	}.Run(func(part soak.Part) *soak.Result { return runPart(t, part) })
	storetest.Must(t, err)

	t.Logf("%d parts passed and %d failed, with %d of those results from earlier runs, in %s:%s",
		totals.Passed, len(totals.Failed), totals.Resumed, saved, totals.Report())
	for _, file := range totals.Failed {
		t.Errorf("a part has failed, and runs again only if you delete %s", file)
	}
	if totals.FaultCount() < *totalFaults || totals.CommittedEntries < *totalMessages {
		t.Error("the totals were not reached")
	}
}

// runPart returns nil if the part is skipped or -run leaves it out. The part's servers and files
// end with its subtest.
func runPart(t *testing.T, part soak.Part) *soak.Result {
	defer debug.FreeOSMemory()
	var (
		stats cluster.Stats
		ended bool
	)
	passed := t.Run(part.Name, func(t *testing.T) { stats, ended = campaign(t, part.Plan), true })
	if passed && !ended {
		return nil
	}
	return &soak.Result{Passed: passed, Stats: stats}
}

func testSizesGrowWithoutPruning(t *testing.T) {
	outcome := cluster.Run(t, cluster.Plan{
		Database: "postgres", Broker: "nats", Scenario: cluster.Retention, Seed: *seed, Faults: 4, Messages: 10_000,
		Defect: cluster.Defect{NeverPrunes: true},
	})
	broken := promise.Check(&outcome.History)
	if t.Log(broken); broken[promise.LevelSizes] == nil || len(broken) != 1 || outcome.Stalls != nil {
		t.Errorf("want only the checker of sizes to find something, and no stall: %v", outcome.Stalls)
	}
}
