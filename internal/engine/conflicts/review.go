package conflicts

import (
	"context"
	"time"

	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/engine/quarantine"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

var isDecided = query.New(`kind IN ('conflict', 'unmatched')`)

func find(ctx context.Context, db *storage.DB, number int64) (*entry, error) {
	entries, err := readEntries(ctx, db, query.Bind(`n = @number AND @decided`, query.Args{"number": number, "decided": isDecided}))
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, notFound(number)
	}
	return entries[0], nil
}

// Conflict is a conflict, or a repeat that could not be compared, with its content.
type Conflict struct {
	quarantine.Entry
	// AdmitAs is the id that it gets if it is admitted.
	AdmitAs string
	// Original is the position of the message that a handler applied instead, or zero.
	Original int64
}

// Load returns a conflict, or an error that wraps [storage.ErrNotFound].
func Load(ctx context.Context, db *storage.DB, number int64) (Conflict, error) {
	e, err := find(ctx, db, number)
	if err != nil {
		return Conflict{}, err
	}
	stored, found, err := quarantine.Load(ctx, db, number)
	if err == nil && !found {
		err = notFound(number)
	}
	return Conflict{Entry: stored, AdmitAs: e.admitted().ID, Original: e.Original}, err
}

// WithID returns the numbers of the oldest conflicts that have an id.
func WithID(ctx context.Context, db *storage.DB, id string, limit int) ([]int64, error) {
	return query.CollectInts(ctx, db, query.Bind(`SELECT n FROM {waybill_quarantine} WHERE message_id = @id AND @decided ORDER BY n + 0 LIMIT @limit`,
		query.Args{"id": id, "decided": isDecided, "limit": limit}))
}

// Counts are the repeats in the quarantine, by kind.
type Counts struct {
	Conflicts, Unmatched int64
	// Overdue counts the unchecked repeats that have waited for longer than [OverdueAfter].
	Overdue int64
	// Dropped counts all that there has ever been no room for.
	Dropped int64
}

// OverdueAfter is much longer than a running relay takes to check a repeat.
const OverdueAfter = time.Minute

// Count returns the current counts.
func Count(ctx context.Context, db *storage.DB) (c Counts, err error) {
	_, err = query.ScanOne(ctx, db, query.Bind(`
		SELECT (SELECT count(*) FROM {waybill_quarantine} WHERE kind = 'conflict'),
			(SELECT count(*) FROM {waybill_quarantine} WHERE kind = 'unmatched'),
			(SELECT count(*) FROM {waybill_quarantine} WHERE kind = 'unchecked' AND received_at < @now - @age),
			(SELECT coalesce(sum(conflicts_dropped), 0) FROM {waybill_quarantine_locks})`,
		query.Args{"now": db.Now(), "age": OverdueAfter.Microseconds()}), &c.Conflicts, &c.Unmatched, &c.Overdue, &c.Dropped)
	return c, err
}

const (
	// reuseRows is how many of the log's newest rows are searched for reused ids.
	reuseRows = 20_000
	// reuseCandidates is how many of their repeated ids are compared.
	reuseCandidates = 500
)

// ReusedIDs returns ids that were recently enqueued here again with different content, newest
// first. A broker that deduplicates has dropped the later message.
func ReusedIDs(ctx context.Context, db *storage.DB) ([]string, error) {
	head, err := messagelog.Head(ctx, db)
	if err != nil {
		return nil, err
	}
	recent := messagelog.Span{After: head.Position - reuseRows, Through: head.Position}.Contains("l.position")
	text := func(id *string) []any { return []any{id} }
	// The scalar subquery makes every planner probe the index on ids, and stop at the first match.
	repeated, err := query.Collect(ctx, db, query.Bind(`
		SELECT l.id FROM {waybill_log} AS l
		WHERE @recent AND l.source = '' AND l.replay IS NULL AND NOT l.erased AND `+query.Some(`{waybill_log} AS o`+db.UsingIndex("waybill_log_by_id")+`
			WHERE o.id = l.id AND o.position + 0 < l.position AND o.source = '' AND coalesce(o.replay, 0) = 0`)+`
		GROUP BY l.id ORDER BY max(l.position) DESC LIMIT @limit`, query.Args{"recent": recent, "limit": reuseCandidates}), text)
	if err != nil || len(repeated) == 0 {
		return nil, err
	}
	ids := query.Join(", ", query.Map(repeated, func(id *string) query.SQL { return query.Value(*id) }))
	return query.Collect(ctx, db, query.Bind(`
		SELECT l.id FROM (
			SELECT min(position + 0) AS position FROM {waybill_log}
			WHERE id IN (@ids) AND source = '' AND coalesce(replay, 0) = 0 AND NOT erased GROUP BY id
		) AS earliest
		JOIN {waybill_log} AS o ON o.position = earliest.position
		JOIN {waybill_log} AS l ON l.id = o.id
		WHERE @recent AND l.source = '' AND l.replay IS NULL AND NOT l.erased AND (l.topic <> o.topic
			OR coalesce(l.message_key, '') <> coalesce(o.message_key, '')
			OR coalesce(octet_length(l.payload), 0) <> coalesce(octet_length(o.payload), 0) OR l.payload <> o.payload)
		GROUP BY l.id ORDER BY max(l.position) DESC`, query.Args{"ids": ids, "recent": recent}), text)
}
