package sequencer

import (
	"cmp"
	"context"
	"slices"

	"github.com/waybill/waybill/internal/query"
)

// choose returns the messages that a merge appends to the log, in order.
func (m *merger) choose(ctx context.Context, waiting batch) ([]entry, error) {
	// The smallest move writes one message, so that it fails only if that message cannot be moved.
	single := m.move.Rows() == 1
	if single && len(waiting.delayed)+len(waiting.dropped) > 0 {
		return nil, nil
	}
	due, more, err := m.readDue(ctx, query.Bind(`deliver_at <= @until ORDER BY deliver_at, n`, query.Args{"until": waiting.until}))
	switch {
	case err != nil:
		return nil, err
	case !more:
		return interleave(waiting.ready, due), nil
	case single:
		return interleave(waiting.ready, due)[:1], nil
	}
	return m.chooseFromBacklog(ctx, waiting, due)
}

// chooseFromBacklog is choose for when more messages are due than fit one move. A message in the
// outbox waits only for those with its own key, and they are released ahead of their turn.
func (m *merger) chooseFromBacklog(ctx context.Context, waiting batch, due []entry) ([]entry, error) {
	// unreadFrom is, for each key, the time from which it may have due messages that were not read.
	unreadFrom, end := map[string]int64{}, due[len(due)-1].at
	for _, e := range due {
		unreadFrom[e.key] = end
	}
	var others []string
	for _, e := range waiting.ready {
		if _, read := unreadFrom[e.key]; !read && e.key != "" && e.at >= end {
			others = append(others, e.key)
		}
	}
	slices.Sort(others)
	keys, err := m.keysWithDue(ctx, slices.Compact(others), waiting.until)
	if err != nil {
		return nil, err
	}
	if len(keys) > 0 {
		// Adding zero keeps the planner from reading the whole backlog through the index on time.
		early, more, err := m.readDue(ctx, query.Bind(`message_key IN (@keys) AND deliver_at + 0 <= @until ORDER BY deliver_at + 0, n`,
			query.Args{"keys": query.Join(", ", query.Map(keys, func(key *string) query.SQL { return query.Value(*key) })), "until": waiting.until}))
		if err != nil {
			return nil, err
		}
		if due = append(due, early...); more {
			for _, key := range keys {
				unreadFrom[key] = early[len(early)-1].at
			}
		}
	}
	ready := slices.DeleteFunc(slices.Clone(waiting.ready), func(e entry) bool {
		from, limited := unreadFrom[e.key]
		return limited && e.key != "" && e.at >= from
	})
	// A replay may have committed copies between the two reads.
	slices.SortStableFunc(due, func(a, b entry) int { return cmp.Compare(a.at, b.at) })
	return interleave(ready, due), nil
}

// readDue returns the first scheduled messages of a condition and order, and whether there may be more.
func (m *merger) readDue(ctx context.Context, which query.SQL) (due []entry, more bool, err error) {
	more, err = m.readBounded(ctx, query.Bind(`SELECT n, size, coalesce(message_key, ''), deliver_at FROM {waybill_scheduled} WHERE @which LIMIT @rows`,
		query.Args{"which": which, "rows": m.move.Rows()}),
		func(row query.Row) (int64, error) {
			e := entry{scheduled: true}
			err := row.Scan(&e.n, &e.size, &e.key, &e.at)
			due = append(due, e)
			return e.size, err
		})
	return due, more, err
}

// keysWithDue returns those of the keys that have a scheduled message which is due by the given time.
func (m *merger) keysWithDue(ctx context.Context, keys []string, until int64) (found []string, err error) {
	for chunk := range slices.Chunk(keys, m.tx.MaxRows()) {
		some, err := query.Collect(ctx, m.tx, query.Bind(`
			SELECT wanted FROM (@keys) AS given WHERE `+query.Some(`{waybill_scheduled} AS s`+m.tx.UsingIndex("waybill_scheduled_by_key")+`
				WHERE @same_key AND s.deliver_at + 0 <= @until`),
			query.Args{
				"keys":     m.tx.Rows(query.Texts("wanted", chunk, func(key *string) string { return *key })),
				"same_key": m.tx.SameKey("s.message_key", query.New(`given.wanted`)), "until": until,
			}), func(key *string) []any { return []any{key} })
		if err != nil {
			return nil, err
		}
		found = append(found, some...)
	}
	return found, nil
}

// interleave merges two lists by time, and keeps the order of each. A message that falls due
// at the very time that another is enqueued goes first.
func interleave(ready, due []entry) []entry {
	merged := make([]entry, 0, len(ready)+len(due))
	for _, e := range ready {
		for ; len(due) > 0 && due[0].at <= e.at; due = due[1:] {
			merged = append(merged, due[0])
		}
		merged = append(merged, e)
	}
	return append(merged, due...)
}
