package storage

import (
	"context"
	"time"

	"github.com/waybill/waybill/internal/query"
)

// The bounds of one move. A move always takes at least one message.
const (
	MoveRows  = 4000
	MoveBytes = 16 << 20
)

// MessageColumns are those that waybill_log and waybill_scheduled have in common.
const MessageColumns = `created_at, size, source, id, topic, message_key, content_type, headers, payload`

// Mark is a position in the log with its row's stamp. Every move stamps its rows with a
// random number, so two databases that agree on a mark agree on everything before it. That
// is how a relay notices a failover to a replica that was behind.
type Mark struct {
	Position int64
	Stamp    int64
}

// Move asks a [Mover] to extend the log.
type Move struct {
	// Token and From must still be what waybill_head holds.
	Token string
	From  Mark
	// Stamp goes on the new rows and on the head.
	Stamp int64
	// Expected means that a writer has signalled that there is something to move.
	Expected bool
	// Halvings is how many times [MoveRows] and [MoveBytes] are halved for this move.
	Halvings int
	// Reader, if set, is offered the new rows by a mover whose statement can return them.
	Reader MoveReader
}

// MoveReader reads the rows that a move appends to the log. They count only if the move reports
// [Moved.Read].
type MoveReader interface {
	// Columns selects from a row of the log, under the alias l.
	Columns() query.SQL
	// Fields are the scan targets for those columns.
	Fields() []any
	// Keep is called after each row has been scanned, in any order.
	Keep()
}

// Rows is the most messages that the move may take.
func (m Move) Rows() int64 { return max(int64(MoveRows)>>m.Halvings, 1) }

// Bytes is the total size at which the move takes no further message.
func (m Move) Bytes() int64 { return max(int64(MoveBytes)>>m.Halvings, 1) }

// Moved is the outcome of a move.
type Moved struct {
	Head Mark
	// More means that there is reason to move again at once.
	More bool
	// Due means that a delayed message may have fallen due, in waybill_scheduled or in the
	// outbox, or that the batch has a timer command. The mover has then moved nothing, and the
	// sequencer merges the two tables.
	Due bool
	// DueIn is when the next one will, if there is one. Only a database with commit
	// notifications needs to set it.
	DueIn time.Duration
	// Read means that the move has committed, and its reader has been given all the new rows.
	Read bool
}

// Mover moves committed rows from the outbox to the log, in insert order and in
// one transaction. It is not used again after an error.
type Mover interface {
	Move(ctx context.Context, move Move) (Moved, error)
	// Waiting is a query for the [WaitingColumns] of the outbox's first rows, in order.
	Waiting(limit int64) query.SQL
	// LookUp is a FROM clause that finds each of the numbers in the column n of a query, by its
	// index. The row has the alias l, and given.place is the place that goes with its number.
	LookUp(rows query.SQL, numbers, places []int64) query.SQL
	// Removed reports the rows, in order, that a merge has taken out of the outbox. All means
	// that Waiting found no others.
	Removed(numbers []int64, all bool)
	// Close stops the mover's background work.
	Close()
}

// WaitingColumns are the columns of [Dialect.Outbox] that decide a message's place in a merge.
// The last three are empty unless the row is a timer or a command.
func WaitingColumns(dialect Dialect) query.SQL {
	return query.Bind(`n, size, created_at, deliver_at, source, coalesce(message_key, '') AS message_key,
		CASE WHEN `+HasCommandTopic+` THEN topic ELSE '' END AS command,
		CASE WHEN deliver_at IS NOT NULL OR `+HasCommandTopic+` THEN id ELSE '' END AS id, coalesce(@name, '') AS timer`,
		query.Args{"name": TimerName(dialect)})
}

// FirstWaiting is [Mover.Waiting] over a query with the columns of [Dialect.Outbox].
func FirstWaiting(dialect Dialect, outbox query.SQL, limit int64) query.SQL {
	return query.Bind(`SELECT @columns FROM (@outbox) AS o ORDER BY n LIMIT @limit`,
		query.Args{"columns": WaitingColumns(dialect), "outbox": outbox, "limit": limit})
}

// JSONPairs writes the arguments of [Mover.LookUp] as an SQL string: a JSON array of [number, place].
func JSONPairs(numbers, places []int64) query.SQL {
	pairs := make([]query.SQL, len(numbers))
	for i := range pairs {
		pairs[i] = query.New(query.Numbers([]int64{numbers[i], places[i]}))
	}
	return query.Bind(`'[[@pairs]]'`, query.Args{"pairs": query.Join("],[", pairs)})
}

// PollOutbox helps a [Mover] that needs several statements for a move. It reports whether there are
// rows to move, so that an idle relay takes no lock. The argument outbox is what follows FROM.
func PollOutbox(ctx context.Context, conn Conn, now, outbox query.SQL, move Move) (moved Moved, waiting bool, err error) {
	moved.Head = move.From
	current, err := query.ScanOne(ctx, conn, query.Bind(`
		SELECT EXISTS (SELECT 1 FROM @outbox), coalesce((SELECT min(deliver_at) FROM {waybill_scheduled}) <= @now, false)
		FROM {waybill_head} WHERE token = @token AND stamp = @stamp`,
		query.Args{"outbox": outbox, "now": now, "token": move.Token, "stamp": move.From.Stamp}), &waiting, &moved.Due)
	if err == nil && !current {
		err = ErrFenced
	}
	return moved, waiting && !moved.Due, err
}

// AdvanceHead takes the next count positions for a move, or fails with [ErrFenced].
func AdvanceHead(ctx context.Context, tx query.Querier, dialect Dialect, move Move, count int64) (Mark, error) {
	head := Mark{Position: move.From.Position + count, Stamp: move.Stamp}
	return head, ExecFenced(ctx, tx, dialect.UpdateOnlyRow("waybill_head",
		Assignments{"position": query.Value(head.Position), "stamp": query.Value(head.Stamp)},
		query.Bind(`token = @token AND stamp = @stamp`, query.Args{"token": move.Token, "stamp": move.From.Stamp})))
}
