package messagelog

import (
	"context"
	"time"

	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// Span is the positions above After, up to and including Through.
type Span struct {
	After   int64 `json:"after"`
	Through int64 `json:"through"`
}

// Empty reports whether the span has no positions.
func (s Span) Empty() bool { return s.After >= s.Through }

// Contains is true where the column is in the span.
func (s Span) Contains(column query.Text) query.SQL {
	return query.Bind(column+` > @after AND `+column+` <= @through`, query.Args{"after": s.After, "through": s.Through})
}

// Bounds limit what one call loads. A call always returns at least one message
// if there is any.
type Bounds struct {
	Rows  int
	Bytes int64
}

// HasRoom reports whether one more message may be loaded.
func (b *Bounds) HasRoom() bool { return b.Rows > 0 && b.Bytes > 0 }

// Take counts one message against the bounds.
func (b *Bounds) Take(size int64) {
	b.Rows--
	b.Bytes -= size
}

// clockSkew allows for a message that was dated by a clock ahead of the database's.
const clockSkew = 5 * time.Minute

// SpanOf returns the part of the log that can hold the selection.
func SpanOf(ctx context.Context, db *storage.DB, s Selection) (span Span, err error) {
	_, err = query.ScanOne(ctx, db,
		query.New(`SELECT coalesce(`+query.Lowest("position", "{waybill_log}")+` - 1, position), position FROM {waybill_head}`),
		&span.After, &span.Through)
	if err == nil && !s.Since.IsZero() {
		span.After, err = LastLoggedBefore(ctx, db, span, s.Since.Add(-clockSkew).UnixMicro())
	}
	return span, err
}

// LastLoggedBefore returns the last position in a span that was logged before a time. It is a
// binary search, so that the log needs no index on time.
func LastLoggedBefore(ctx context.Context, db *storage.DB, span Span, microseconds int64) (int64, error) {
	for !span.Empty() {
		middle := span.Through - (span.Through-span.After)/2
		var loggedAt int64
		found, err := query.ScanOne(ctx, db, query.Bind(`
			SELECT logged_at FROM {waybill_log} WHERE position >= @middle ORDER BY position LIMIT 1`,
			query.Args{"middle": middle}), &loggedAt)
		if err != nil {
			return 0, err
		}
		if found && loggedAt < microseconds {
			span.After = middle
		} else {
			span.Through = middle - 1
		}
	}
	return span.After, nil
}

// Count counts the rows in a span for which a condition holds. The selection only says
// which index the condition can use.
func Count(ctx context.Context, db *storage.DB, s Selection, span Span, where query.SQL) (total int64, err error) {
	for !span.Empty() {
		part := s.FirstPart(span)
		count, err := query.ScanInt(ctx, db, query.Bind(`SELECT count(*) FROM {waybill_log} AS l WHERE @in_part AND @where`,
			query.Args{"in_part": part.Contains("l.position"), "where": where}))
		if err != nil {
			return 0, err
		}
		total, span.After = total+count, part.Through
	}
	return total, nil
}

// Next returns the first positions in a span for which a condition holds, up to a limit and
// the bytes of one move. It also returns the part of the span that it has searched.
func Next(ctx context.Context, db *storage.DB, s Selection, span Span, where query.SQL, limit int) ([]int64, Span, error) {
	type row struct{ position, size int64 }
	part := s.FirstPart(span)
	rows, err := query.Collect(ctx, db,
		query.Bind(`SELECT l.position, l.size FROM {waybill_log} AS l WHERE @in_part AND @where`+s.OrderBy("ASC")+` LIMIT @limit`,
			query.Args{"in_part": part.Contains("l.position"), "where": where, "limit": limit}),
		func(r *row) []any { return []any{&r.position, &r.size} })
	var positions []int64
	for bounds := (Bounds{Rows: limit, Bytes: storage.MoveBytes}); len(positions) < len(rows); {
		next := rows[len(positions)]
		positions = append(positions, next.position)
		if bounds.Take(next.size); !bounds.HasRoom() {
			part.Through = next.position
			break
		}
	}
	return positions, part, err
}
