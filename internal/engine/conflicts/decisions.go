package conflicts

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/waybill/waybill/internal/engine/quarantine"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// quota limits a source's conflicts, and separately its unmatched repeats. A broker that
// redelivers old messages by the million therefore cannot crowd out real conflicts.
var quota = quarantine.Usage{Calls: 10_000, Bytes: 128 << 20}

const droppedErased = "dropped a repeat of an erased message"

// decisions is one transaction that decides what becomes of repeats.
type decisions struct {
	tx    *storage.DB
	used  map[bucket]quarantine.Usage
	notes []note
	// dropped counts, for each source, the entries that there was no room for.
	dropped map[string]int64
}

// bucket is what one quota applies to.
type bucket struct {
	source string
	kind   quarantine.Kind
}

type note struct {
	level slog.Level
	text  string
	entry *entry
}

// decide runs fn under the maintenance lock, which keeps out erasure, pruning and other relays'
// decisions. It logs fn's notes once they are committed.
func decide(ctx context.Context, db *storage.DB, logger *slog.Logger, fn func(*decisions) error) error {
	var d *decisions
	err := storage.WithMaintenanceLock(ctx, db, func(tx *storage.DB) error {
		d = &decisions{tx: tx, used: map[bucket]quarantine.Usage{}, dropped: map[string]int64{}}
		if err := fn(d); err != nil {
			return err
		}
		return d.countDropped(ctx)
	})
	if err != nil {
		return err
	}
	for _, n := range d.notes {
		logger.Log(ctx, n.level, n.text, "source", n.entry.Source, "id", n.entry.ID)
	}
	if len(d.notes) > 0 {
		db.Backend.Committed.Notify() // A conflict may have been admitted.
	}
	return nil
}

func (d *decisions) note(level slog.Level, text string, e *entry) {
	d.notes = append(d.notes, note{level, text, e})
}

// describe returns the kind and the reason of an entry that goes to the quarantine.
func (e *entry) describe() (quarantine.Kind, string) {
	if e.verdict == originalMissing {
		return quarantine.Unmatched, "the id is repeated, and the original has been pruned, so they cannot be compared"
	}
	return quarantine.Conflict, "conflict: the id is repeated with different content"
}

// reserve takes room for an entry from its quota, or else counts the entry as dropped.
func (d *decisions) reserve(ctx context.Context, e *entry, kind quarantine.Kind) (fits bool, err error) {
	b := bucket{e.Source, kind}
	used, known := d.used[b]
	if !known {
		if used, err = quarantine.UsageOf(ctx, d.tx, e.Source, kind); err != nil {
			return false, err
		}
	}
	if d.used[b] = used; !used.Fits(e.size, quota) {
		d.drop(e)
		return false, nil
	}
	d.used[b] = used.Plus(e.size)
	if kind == quarantine.Conflict {
		d.note(slog.LevelWarn, "quarantined a conflict: the id is repeated with different content", e)
	} else {
		d.note(slog.LevelInfo, "quarantined a repeat whose original has been pruned", e)
	}
	return true, nil
}

func (d *decisions) drop(e *entry) {
	d.note(slog.LevelError, "dropped a conflict that the quarantine has no room for", e)
	d.dropped[e.Source]++
}

func (d *decisions) countDropped(ctx context.Context) error {
	var counts []query.SQL
	for _, source := range slices.Sorted(maps.Keys(d.dropped)) {
		counts = append(counts, d.tx.Upsert("waybill_quarantine_locks", "source", "source, conflicts_dropped",
			query.Bind(`SELECT @source AS source, `+query.Numbers([]int64{d.dropped[source]})+` AS conflicts_dropped`, query.Args{"source": source}),
			query.New(`conflicts_dropped = {waybill_quarantine_locks}.conflicts_dropped + excluded.conflicts_dropped`)))
	}
	return query.ExecAll(ctx, d.tx, counts...)
}
