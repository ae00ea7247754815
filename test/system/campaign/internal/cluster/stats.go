package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/test/system/campaign/internal/history"
)

// Stats counts what happened in a campaign.
type Stats struct {
	WorkflowStats
	EndpointStats
	// Injected counts the faults by kind, and Changes what the operator did meanwhile.
	Injected, Changes map[string]int
	// CommittedEntries, RolledBackEntries and LostByPromotion count entries by the outcome of their transactions.
	CommittedEntries, RolledBackEntries, LostByPromotion int
	// SentThoughLost counts the entries lost by a promotion that still reached the inbox.
	SentThoughLost int
	// PurgedEntries counts the entries that the broker acknowledged and then lost, and
	// PurgedDuringFaults those among them that it lost before the last phase.
	PurgedEntries, PurgedDuringFaults int
	// Callbacks counts the calls that a hook answered with 2xx, and LargestSpool the most that were seen in its spool.
	Callbacks, LargestSpool int
	// SentByRelease counts the acknowledgements that processes of the released version got.
	SentByRelease int
	// DiskErrors counts the logged errors that name a full disk, and TablesRebuilt the tables that one corrupted.
	DiskErrors, TablesRebuilt int
	// PeakBytes is the largest size of one database's pruned tables and their indexes, if that was measured.
	PeakBytes      int64
	OldestSnapshot time.Duration
	// Resent counts acknowledgements after a message's first on a route, without replays.
	// Deduplicated counts the repeats that the inbox received, including replays.
	Resent, Deduplicated, Replayed int
	Retries, Pruned                int
	// SameProcess and OtherProcess count samples of whether a route ran in the sequencer's process.
	SameProcess, OtherProcess int
	// Reloads counts the changes that processes applied, and SparesWithWork the replicas that got a
	// route or a source after they had joined.
	Reloads, SparesWithWork int
	// Drain is the time from the end of the last fault until every entry was applied or was waiting
	// behind a dead message.
	Drain time.Duration
}

func (st *Stats) count(h *history.History) {
	st.Injected, st.Changes = map[string]int{}, map[string]int{}
	st.CommittedEntries, st.LostByPromotion = len(h.Committed), len(h.LostInFailover)
	for _, event := range h.Events {
		st.countEvent(event)
	}
	received := map[string]bool{}
	for s := range h.Observations(history.RolledBack, history.Acknowledged, history.Received) {
		switch {
		case s.Kind == history.RolledBack:
			st.RolledBackEntries++
		case s.Kind == history.Received:
			st.Deduplicated++
			received[s.ID] = true
		case s.Replay != 0:
			st.Replayed++
		default:
			st.Resent++
		}
	}
	st.Resent -= len(h.FirstAcknowledged())
	st.Deduplicated -= len(received)
	for e := range h.LostInFailover {
		if received[e.String()] {
			st.SentThoughLost++
		}
	}
}

func (st *Stats) countEvent(event history.Event) {
	switch kind, _, _ := strings.Cut(event.Text, ": "); {
	case event.Kind == history.Fault:
		st.Injected[kind]++
	case event.Kind == history.Change:
		st.Changes[kind]++
	case event.Kind == history.Reloaded:
		st.Reloads++
	case event.Kind == history.Answered:
		st.Callbacks++
	case event.Kind == history.Acknowledged && strings.HasPrefix(event.Process, releasedPrefix):
		st.SentByRelease += len(event.Items)
	case event.Kind == history.Logged && diskError.MatchString(event.Text):
		st.DiskErrors++
	}
}

// FaultCount returns how many faults were injected.
func (st *Stats) FaultCount() (total int) {
	for _, count := range st.Injected {
		total += count
	}
	return total
}

// Add adds another campaign's counts, and keeps the greater of each maximum.
func (st *Stats) Add(other Stats) {
	if st.Injected == nil {
		st.Injected, st.Changes = map[string]int{}, map[string]int{}
	}
	for kind, count := range other.Injected {
		st.Injected[kind] += count
	}
	for kind, count := range other.Changes {
		st.Changes[kind] += count
	}
	st.CommittedEntries += other.CommittedEntries
	st.RolledBackEntries += other.RolledBackEntries
	st.LostByPromotion += other.LostByPromotion
	st.SentThoughLost += other.SentThoughLost
	st.PurgedEntries += other.PurgedEntries
	st.PurgedDuringFaults += other.PurgedDuringFaults
	st.Callbacks += other.Callbacks
	st.SentByRelease += other.SentByRelease
	st.DiskErrors += other.DiskErrors
	st.TablesRebuilt += other.TablesRebuilt
	st.Resent += other.Resent
	st.Deduplicated += other.Deduplicated
	st.Replayed += other.Replayed
	st.Retries += other.Retries
	st.Pruned += other.Pruned
	st.SameProcess += other.SameProcess
	st.OtherProcess += other.OtherProcess
	st.Reloads += other.Reloads
	st.SparesWithWork += other.SparesWithWork
	st.WorkflowStats.add(other.WorkflowStats)
	st.EndpointStats.add(other.EndpointStats)
	st.Drain = max(st.Drain, other.Drain)
	st.LargestSpool = max(st.LargestSpool, other.LargestSpool)
	st.PeakBytes = max(st.PeakBytes, other.PeakBytes)
	st.OldestSnapshot = max(st.OldestSnapshot, other.OldestSnapshot)
}

// Report returns the figures as a few lines of text.
func (st *Stats) Report() string {
	report := fmt.Sprintf(`
faults    %d: %s
messages  %d committed, %d rolled back, %d lost with their transactions by promotions (%d of them delivered)
repeats   %d sent again, %d replayed, %d dropped by the inbox
purged    %d lost by the broker, %d of them during the faults
cleanup   %d retries of dead messages, %d rows pruned
routes    seen %d times in the sequencer's process and %d times in another
changes   %s; %d reloads applied, %d joining replicas given work
drain     %.1f s`,
		st.FaultCount(), listCounts(st.Injected), st.CommittedEntries, st.RolledBackEntries, st.LostByPromotion, st.SentThoughLost,
		st.Resent, st.Replayed, st.Deduplicated, st.PurgedEntries, st.PurgedDuringFaults, st.Retries, st.Pruned, st.SameProcess, st.OtherProcess,
		listCounts(st.Changes), st.Reloads, st.SparesWithWork, st.Drain.Seconds())
	return report + st.WorkflowStats.report() + st.EndpointStats.report() + st.reportScenarios()
}

// reportScenarios has a line for each thing that only some campaigns have.
func (st *Stats) reportScenarios() (report string) {
	if st.Callbacks > 0 {
		report += fmt.Sprintf("\ncallbacks %d answered with 2xx, up to %d in the spool", st.Callbacks, st.LargestSpool)
	}
	if st.SentByRelease > 0 {
		report += fmt.Sprintf("\nupgrade   %d messages sent by the released version", st.SentByRelease)
	}
	if st.DiskErrors > 0 {
		report += fmt.Sprintf("\ndisks     %d logged errors named a full disk, %d corrupt tables rebuilt", st.DiskErrors, st.TablesRebuilt)
	}
	if st.PeakBytes > 0 {
		report += fmt.Sprintf("\nsizes     up to %.1f MiB of pruned tables and their indexes", float64(st.PeakBytes)/(1<<20))
	}
	if st.OldestSnapshot > 0 {
		report += fmt.Sprintf("\nsnapshot  open for up to %v", st.OldestSnapshot.Round(time.Second))
	}
	return report
}

func listCounts(counts map[string]int) string {
	var items []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		items = append(items, fmt.Sprintf("%s %d", kind, counts[kind]))
	}
	return strings.Join(items, ", ")
}
