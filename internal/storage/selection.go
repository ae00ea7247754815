package storage

import (
	"context"
	"time"
)

// Selection picks messages by what they are. Every field that is set must match.
// It is stored as JSON with the operations that use it.
type Selection struct {
	ID  string `json:"id,omitempty"`
	Key string `json:"key,omitempty"`
	// Topic is a pattern.
	Topic  string `json:"topic,omitempty"`
	Source string `json:"source,omitempty"`
	// Since is inclusive and Until is exclusive.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// condition is true for the selected rows of the table with the alias l.
func (s Selection) condition(dialect Dialect) SQL {
	all := []SQL{Q(`true`)}
	add := func(set bool, condition SQL) {
		if set {
			all = append(all, condition)
		}
	}
	add(s.ID != "", Q(`l.id = ?`, s.ID))
	add(s.Key != "", dialect.SameKey("l.message_key", Q("?", s.Key)))
	add(s.Topic != "", dialect.Match("l.topic", s.Topic))
	add(s.Source != "", Q(`l.source = ?`, s.Source))
	add(!s.Since.IsZero(), Q(`l.created_at >= ?`, s.Since.UnixMicro()))
	add(!s.Until.IsZero(), Q(`l.created_at < ?`, s.Until.UnixMicro()))
	return Join(" AND ", all)
}

// order sorts by position in the way that the selection's index can serve. The
// direction is ASC or DESC.
func (s Selection) order(direction string) string {
	switch {
	case s.ID != "":
		return ` ORDER BY l.position + 0 ` + direction
	case s.Key != "":
		return ` ORDER BY l.message_key ` + direction + `, l.position ` + direction
	}
	return ` ORDER BY l.position ` + direction
}

// scanRows bounds the rows that one statement examines without an index.
const scanRows = 100_000

// Span is the positions above After, up to and including Through.
type Span struct {
	After   int64 `json:"after"`
	Through int64 `json:"through"`
}

// Empty reports whether the span has no positions.
func (s Span) Empty() bool { return s.After >= s.Through }

func (s Span) condition(column string) SQL {
	return Q(column+` > ? AND `+column+` <= ?`, s.After, s.Through)
}

// first is as much of a span's start as one statement may search.
func (s Selection) first(span Span) Span {
	if s.ID == "" && s.Key == "" {
		span.Through = min(span.Through, span.After+scanRows)
	}
	return span
}

// last is as much of a span's end as one statement may search.
func (s Selection) last(span Span) Span {
	if s.ID == "" && s.Key == "" {
		span.After = max(span.After, span.Through-scanRows)
	}
	return span
}

// clockSlack allows for a message that was dated by a clock ahead of the database's.
const clockSlack = 5 * time.Minute

// logSpan returns the part of the log that can hold the selection.
func (s Selection) logSpan(ctx context.Context, q Querier) (span Span, err error) {
	_, err = ScanOne(ctx, q, Q(`SELECT coalesce((SELECT min(position) - 1 FROM waybill_log), position), position FROM waybill_head`),
		&span.After, &span.Through)
	if err == nil && !s.Since.IsZero() {
		span.After, err = lastLoggedBefore(ctx, q, span, s.Since.Add(-clockSlack).UnixMicro())
	}
	return span, err
}

// lastLoggedBefore searches by halves, which spares every message an index on time.
func lastLoggedBefore(ctx context.Context, q Querier, span Span, instant int64) (int64, error) {
	for !span.Empty() {
		middle := span.Through - (span.Through-span.After)/2
		var loggedAt int64
		found, err := ScanOne(ctx, q, Q(`SELECT logged_at FROM waybill_log WHERE position >= ? ORDER BY position LIMIT 1`, middle), &loggedAt)
		if err != nil {
			return 0, err
		}
		if found && loggedAt < instant {
			span.After = middle
		} else {
			span.Through = middle - 1
		}
	}
	return span.After, nil
}

// countLog counts the log's rows in a span for which the condition holds.
func (s Selection) countLog(ctx context.Context, q Querier, span Span, where SQL) (total int64, err error) {
	for !span.Empty() {
		part := s.first(span)
		count, err := scanInt(ctx, q, Q(`SELECT count(*) FROM waybill_log AS l WHERE ? AND ?`, part.condition("l.position"), where))
		if err != nil {
			return 0, err
		}
		total, span.After = total+count, part.Through
	}
	return total, nil
}

// nextRows returns the first positions in a span of the log for which a condition
// holds, up to a limit and the bytes of one move, and the part that it has covered.
func nextRows(ctx context.Context, q Querier, s Selection, span Span, where SQL, limit int) ([]int64, Span, error) {
	type row struct{ position, size int64 }
	part := s.first(span)
	rows, err := collect(ctx, q, Q(`SELECT l.position, l.size FROM waybill_log AS l WHERE ? AND ?`+s.order("ASC")+` LIMIT ?`,
		part.condition("l.position"), where, limit), func(r *row) []any { return []any{&r.position, &r.size} })
	var positions []int64
	for bounds := (Bounds{Rows: limit, Bytes: MoveBytes}); len(positions) < len(rows); {
		next := rows[len(positions)]
		positions = append(positions, next.position)
		if bounds.spend(next.size); !bounds.allow() {
			part.Through = next.position
			break
		}
	}
	return positions, part, err
}
