package search

import (
	"context"

	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// Table is a table where a message can be.
type Table string

// The tables, in the order that a message passes through them.
const (
	Outbox    Table = "outbox"
	Scheduled Table = "scheduled"
	Log       Table = "log"
)

// AsLog returns the table with the log's columns. A row's position is then its number.
func (t Table) AsLog(dialect storage.Dialect) query.SQL {
	const columns = `n AS position, deliver_at, 0 AS replay, false AS reapply, false AS erased, ` + storage.MessageColumns
	switch t {
	case Outbox:
		return query.Bind(`(SELECT `+columns+` FROM (@outbox) AS outbox)`, query.Args{"outbox": storage.OutboxMessages(dialect)})
	case Scheduled:
		return query.New(`(SELECT ` + columns + ` FROM {waybill_scheduled} WHERE replay IS NULL)`)
	default:
		return query.New(`{waybill_log}`)
	}
}

// rowsOf is [Table.AsLog], except that a key's delayed messages are numbered from 1 in the order in
// which they fall due.
func (r Request) rowsOf(dialect storage.Dialect, table Table) query.SQL {
	if table != Scheduled || r.Key == "" {
		return table.AsLog(dialect)
	}
	return query.Bind(`(
		SELECT place AS position, deliver_at, 0 AS replay, false AS reapply, false AS erased, `+storage.MessageColumns+`
		FROM (
			SELECT n AS ranked, row_number() OVER (ORDER BY deliver_at, n) AS place FROM {waybill_scheduled} WHERE replay IS NULL AND message_key = @key
		) AS ranks JOIN {waybill_scheduled} ON n = ranked)`, query.Args{"key": r.Key})
}

// SpanOf returns the positions in a table that can hold the selection.
func SpanOf(ctx context.Context, db *storage.DB, table Table, s messagelog.Selection) (span messagelog.Span, err error) {
	if table == Log {
		return messagelog.SpanOf(ctx, db, s)
	}
	name := query.Text(`{waybill_outbox}`)
	if table == Scheduled {
		name = `{waybill_scheduled}`
	}
	_, err = query.ScanOne(ctx, db,
		query.New(`SELECT coalesce(`+query.Lowest("n", name)+` - 1, 0), coalesce(`+query.Highest("n", name)+`, 0)`),
		&span.After, &span.Through)
	if table == Scheduled && s.Key != "" {
		span.After = 0 // See rowsOf.
	}
	return span, err
}
