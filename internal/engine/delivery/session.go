package delivery

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/waybill/waybill/internal/engine/failover"
	"github.com/waybill/waybill/internal/engine/lease"
	"github.com/waybill/waybill/internal/engine/notices"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/internal/engine/sharedlog"
	"github.com/waybill/waybill/internal/engine/storeid"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// Session is a route's access to the database during one uninterrupted run. Its methods must
// be called one at a time, and any of them may be repeated after an error other than
// [storage.ErrFenced].
type Session struct {
	db *storage.DB
	// route names the partition's row and its holds.
	route string
	// matches is true for the route's rows of the log, under the alias l.
	matches        query.SQL
	token, storeID string
	// step is the number of the last checkpoint, as stored in the route's step column.
	step   int64
	server failover.Server
	// read is the last row of the log that Read looked at.
	read storage.Mark
	log  *sharedlog.Subscription
	// These are false while the route is known to have no holds, or no parked ones. Only its session writes holds.
	mayHaveHolds, mayHaveParked bool
	// searched is how far OtherTopicAhead has found only the topic searchedFor.
	searched    int64
	searchedFor string

	// notices has no topic unless the route sends them.
	notices     notices.Sender
	giveUpAfter time.Duration
	skipDead    bool
	deadlines   deadlineScan
	// clock is read only if the route gives up or has endpoints.
	clock databaseClock
	// endpoints is nil unless the route sends to them.
	endpoints *endpointIndex
}

// BeginSession writes a new fencing token on one of a route's partitions, which makes every
// earlier session's reads and writes fail. It returns the route's state. The caller must close
// the session.
func BeginSession(ctx context.Context, shared *Shared, definition routes.Definition, partition int, holder lease.Holder) (*Session, routes.Route, error) {
	s := &Session{db: shared.db, token: rand.Text(), mayHaveHolds: true, mayHaveParked: true}
	var (
		route routes.Route
		err   error
	)
	if s.storeID, err = storeid.Load(ctx, s.db); err != nil {
		return nil, route, err
	}
	err = s.db.Transact(ctx, func(tx *storage.DB) (err error) {
		if route, err = routes.Fence(ctx, tx, definition, partition, s.token, holder); err == nil {
			s.server, err = failover.Current(ctx, tx)
		}
		return err
	})
	if err != nil {
		return nil, routes.Route{}, err
	}
	stored := route.Partitions[partition]
	s.route, s.matches, s.step, s.read.Position = stored.Row, route.Condition(s.db), stored.Step, stored.Cursor
	s.log = shared.Log.Subscribe(route, partition, s.token)
	return s, route, nil
}

// StoreID tells this store from others in the deduplication tokens of brokers.
func (s *Session) StoreID() string { return s.storeID }

func (s *Session) lastClock() databaseClock { return s.clock }

// Close stops the log from being read for the session.
func (s *Session) Close() { s.log.Close() }

// Verify returns [storage.ErrFenced] if the session is over.
func (s *Session) Verify(ctx context.Context) error { return s.verify(ctx, s.db, s.step) }

// PinToServer returns a context under which handlers on the session's store commit only on
// the database server that the session began on.
func (s *Session) PinToServer(ctx context.Context) context.Context {
	return failover.Pin(ctx, s.server)
}

// fence is the condition that guards the session's reads and writes. It matches the route's
// row only if no other session has begun, the server is the same, the row's checkpoint number
// is between the session's and lastStep, and the last row read from the log still has its
// stamp. The stamp is not checked once the cursor has reached that row, because a checkpoint
// has checked it already and the row may since have been pruned.
func (s *Session) fence(lastStep int64) query.SQL {
	return query.Bind(`name = @name AND token = @token AND @same_server AND step BETWEEN @step AND @last_step AND (cursor_position >= @read
		OR EXISTS (SELECT 1 FROM {waybill_log} WHERE position = @read AND stamp = @stamp))`,
		query.Args{
			"name": s.route, "token": s.token, "same_server": s.server.IsCurrent(), "step": s.step, "last_step": lastStep,
			"read": s.read.Position, "stamp": s.read.Stamp,
		})
}

// verify checks the fence, with the route's row at exactly the given checkpoint number.
func (s *Session) verify(ctx context.Context, db *storage.DB, step int64) error {
	found, err := query.ScanOne(ctx, db, query.Bind(`SELECT 1 FROM {waybill_routes} WHERE step = @step AND @fence`,
		query.Args{"step": step, "fence": s.fence(step)}).Routine(), new(int))
	if err == nil && !found {
		return storage.ErrFenced
	}
	return err
}

// lock checks the fence, and keeps operators' commands and other sessions out until the transaction ends.
func (s *Session) lock(ctx context.Context, tx *storage.DB) error {
	return s.update(ctx, tx, query.New(`step = step`), s.step)
}

// update writes the route's row if the fence holds. A count of zero needs a second
// check, since the row may have had these values already.
func (s *Session) update(ctx context.Context, db *storage.DB, assignments query.SQL, lastStep int64) error {
	written, err := db.Exec(ctx, query.Bind(`UPDATE {waybill_routes} SET @assignments WHERE @fence`,
		query.Args{"assignments": assignments, "fence": s.fence(lastStep)}).Routine())
	if err != nil || written > 0 {
		return err
	}
	return s.verify(ctx, db, lastStep)
}
