package mysqlstore

import (
	"context"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

const (
	// slowRead is the time above which a poll is worth shortening.
	slowRead = 5 * time.Millisecond
	// floorStep is the least by which the floor is raised.
	floorStep = 1000
	// raiseInterval and maxUseProbes limit the reads of the server's table cache, which briefly lock it.
	raiseInterval = 250 * time.Millisecond
	maxUseProbes  = 8
	// maxPending bounds the index probes in one poll.
	maxPending = 1000
	// maxSweepInterval is long because a sweep reads whole rows, payloads included.
	maxSweepInterval = 5 * time.Minute
)

// floor says where in the outbox a row can still appear. The zero value allows anywhere.
//
// While an old snapshot blocks InnoDB's purge, deleted rows stay in the table, and a read from the
// start passes all of them. So the mover reads from a number upwards, and looks up the few rows below it.
type floor struct {
	from int64
	// pending is the rows below from that existed when it was set, committed or not. These are not
	// ranges, because MariaDB reads past the end of a range until it finds a row that is not deleted.
	pending []int64
}

func (f floor) isSet() bool { return f.from > 0 }

// rows is what follows FROM in a read of the outbox. Every row has a size. But for a query that needs
// only the key, the optimiser may scan the whole index of a table that it takes to be empty.
func (f floor) rows() query.SQL {
	return query.Bind(`{waybill_outbox} FORCE INDEX (PRIMARY) WHERE @allowed AND size >= 0`, query.Args{"allowed": f.allows()})
}

func (f floor) allows() query.SQL {
	switch {
	case !f.isSet():
		return query.New(`true`)
	case len(f.pending) == 0:
		return query.Bind(`n >= @from`, query.Args{"from": f.from})
	}
	return query.Bind(`(n >= @from OR @pending)`, query.Args{"from": f.from, "pending": dialect{}.OneOf("n", f.pending)})
}

func (f floor) rowBelow() query.SQL {
	return query.Bind(`SELECT n FROM {waybill_outbox} WHERE NOT (@allowed) LIMIT 1`, query.Args{"allowed": f.allows()})
}

func (m *mover) adjustFloor(ctx context.Context) {
	// An older tail could be from before a restart of the numbering.
	tail := m.tail
	m.tail = 0
	if m.floor.isSet() {
		if sweep, ended := m.sweeper.Poll(ctx, m.conn, m.floor.rowBelow); sweep.Found || ended && !sweep.Failed && sweep.Took <= m.slowRead {
			m.floor, m.raiseAt = floor{}, floorStep
			return
		}
	}
	if m.pollTook <= m.slowRead || tail < m.raiseAt || time.Now().Before(m.raiseAfter) {
		return
	}
	m.raiseAfter = time.Now().Add(raiseInterval)
	// The moves are correct without a higher floor, so a server or a proxy that refuses these
	// statements does not stop them.
	if unused, err := findOutboxUnused(ctx, m.conn); err != nil || !unused {
		return
	}
	m.raiseAt = tail + floorStep
	if raised, err := m.floor.raise(ctx, m.conn, tail); err == nil {
		if !m.floor.isSet() {
			m.sweeper.Postpone(m.pollTook)
		}
		m.floor = raised
	}
}

// findOutboxUnused reports whether it has seen a moment at which no statement was using the outbox.
// A statement takes its numbers before it writes its rows, and can stall in between. After such a
// moment, each number that was taken earlier has its row, or never will.
func findOutboxUnused(ctx context.Context, conn storage.Conn) (unused bool, err error) {
	// A proxy sends a whole transaction to the primary.
	err = conn.Transact(ctx, func(tx query.Querier) error {
		var database string
		_, err := query.ScanOne(ctx, tx, query.New(`SELECT database()`), &database)
		for probes := 0; probes < maxUseProbes && err == nil && !unused; probes++ {
			unused, err = isOutboxUnused(ctx, tx, database)
		}
		return err
	})
	return unused, err
}

func isOutboxUnused(ctx context.Context, tx query.Querier, database string) (bool, error) {
	var listed, used bool
	err := tx.Query(ctx, query.New(`SHOW OPEN TABLES LIKE 'waybill_outbox'`), func(row query.Row) error {
		var (
			in    string
			users int64
		)
		err := row.Scan(&in, new(string), &users, new(int64))
		if in == database {
			listed, used = true, used || users > 0
		}
		return err
	})
	return listed && !used, err
}

// raise returns a floor at the given number, or lower if too many rows lie below that. No statement
// may still be about to write such a row.
func (f floor) raise(ctx context.Context, conn storage.Conn, to int64) (floor, error) {
	var numbers []int64
	collect := func(tx query.Querier) error {
		found, err := query.CollectInts(ctx, tx,
			query.Bind(`SELECT n FROM (SELECT n FROM @rows) AS o WHERE n < @to ORDER BY n LIMIT @limit`,
				query.Args{"rows": f.rows(), "to": to, "limit": maxPending + 1}))
		numbers = append(numbers, found...)
		return err
	}
	err := conn.Transact(ctx, func(tx query.Querier) error {
		// The level can be set only between transactions, and lasts for the next one.
		err := query.ExecAll(ctx, tx,
			query.New(`COMMIT`), query.New(`SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED`), query.New(`START TRANSACTION`))
		if err != nil {
			return err
		}
		return collect(tx)
	})
	if err == nil {
		// That read has missed the rows whose deletion may yet be rolled back.
		err = conn.Transact(ctx, collect)
	}
	slices.Sort(numbers)
	if numbers = slices.Compact(numbers); len(numbers) > maxPending {
		to, numbers = numbers[maxPending], numbers[:maxPending]
	}
	return floor{from: to, pending: numbers}, err
}
