package storage

import (
	"context"
	"crypto/rand"
	"slices"
	"time"
)

// Term is one relay's spell of delivering a route. Its methods must be called one
// at a time, and any of them may be repeated after an error other than
// [ErrFenced].
type Term struct {
	db    *DB
	route string
	// matches is the route's filter, on a table with the alias l.
	matches SQL
	token   string
	step    int64
	server  server
	// read is the last log row that Read looked at.
	read Mark
}

// BeginRoute fences off the route's earlier terms and returns its state.
func (db *DB) BeginRoute(ctx context.Context, definition Definition, holder Holder) (*Term, Route, error) {
	token := rand.Text()
	var found []Route
	var server server
	err := db.conn.Transact(ctx, func(tx Querier) (err error) {
		err = execFenced(ctx, tx, Q(`UPDATE waybill_routes SET token = ? WHERE name = ? AND revision = ? AND ?`,
			token, definition.Name, definition.Revision, holdsLease(RouteJob(definition.Name), holder)))
		if err == nil {
			server, err = db.currentServer(ctx, tx)
		}
		if err == nil {
			found, err = db.readRoutes(ctx, tx, Q(`name = ?`, definition.Name))
		}
		return err
	})
	if err != nil {
		return nil, Route{}, err
	}
	route := found[0]
	return &Term{
		db: db, route: route.Name, matches: route.takes(db.driver),
		token: token, step: route.Step, server: server, read: Mark{Position: route.Cursor},
	}, route, nil
}

// fence is true for the route's row while the term is current, on its own server, and
// the log still holds what the term has read. A mark that the cursor has reached was
// checked by that checkpoint, and its row may since have been pruned.
func (t *Term) fence(lastStep int64) SQL {
	return Q(`name = ? AND token = ? AND ? AND step BETWEEN ? AND ? AND (cursor_position >= ?
		OR EXISTS (SELECT 1 FROM waybill_log WHERE position = ? AND stamp = ?))`,
		t.route, t.token, t.server.answers(), t.step, lastStep, t.read.Position, t.read.Position, t.read.Stamp)
}

// verify checks the fence, with the route's row at exactly the given step.
func (t *Term) verify(ctx context.Context, q Querier, step int64) error {
	found, err := ScanOne(ctx, q, Q(`SELECT 1 FROM waybill_routes WHERE step = ? AND ?`, step, t.fence(step)).Routinely(), new(int))
	if err == nil && !found {
		return ErrFenced
	}
	return err
}

// update writes the route's row behind the fence. A count of zero needs a second
// look, since the row may have had these values already.
func (t *Term) update(ctx context.Context, q Querier, assignments SQL, lastStep int64) error {
	written, err := q.Exec(ctx, Q(`UPDATE waybill_routes SET ? WHERE ?`, assignments, t.fence(lastStep)).Routinely())
	if err != nil || written > 0 {
		return err
	}
	return t.verify(ctx, q, lastStep)
}

// Checkpoint is a route's progress since the last one.
type Checkpoint struct {
	Cursor    int64
	Delivered int64
	LastError string
	Probing   bool
	// Held are the holds to write or rewrite. None is above Cursor.
	Held []HoldChange
	// Released are the positions of holds that are no longer needed.
	Released []int64
	// Keys are those whose holds are changed.
	Keys []string
}

// HoldChange is the new content of a hold.
type HoldChange struct {
	Position int64
	Size     int64
	// Key is the key that the hold blocks, if any.
	Key   string
	State HoldState
	// RetryIn is when a retrying message is next due.
	RetryIn time.Duration
	Error   string
	History
}

// Save records a checkpoint in one transaction.
func (t *Term) Save(ctx context.Context, c Checkpoint) error {
	// The next step is accepted too, in case this is the repeat of a call whose
	// commit was not confirmed.
	advance := Q(`cursor_position = ?, step = ?, delivered = ?, last_error = ?, probing = ?`,
		c.Cursor, t.step+1, c.Delivered, c.LastError, c.Probing)
	var err error
	if len(c.Held)+len(c.Released) == 0 {
		err = t.update(ctx, t.db.conn, advance, t.step+1)
	} else {
		err = t.db.conn.Transact(ctx, func(tx Querier) error {
			if err := t.update(ctx, tx, advance, t.step+1); err != nil {
				return err
			}
			return t.saveHolds(ctx, tx, c)
		})
	}
	if err == nil {
		t.step++
	}
	return err
}

func (t *Term) saveHolds(ctx context.Context, tx Querier, c Checkpoint) error {
	dialect, rows := t.db.driver, t.rowsPerWrite()
	var writes []SQL
	for changes := range slices.Chunk(c.Held, rows) {
		writes = append(writes, t.writeHolds(changes))
	}
	for positions := range slices.Chunk(c.Released, rows) {
		writes = append(writes, Q(`DELETE FROM waybill_holds WHERE route = ? AND ?`, t.route, dialect.OneOf("position", positions)))
	}
	if err := execAll(ctx, tx, writes...); err != nil {
		return err
	}
	for keys := range slices.Chunk(c.Keys, rows) {
		if err := t.promoteLowest(ctx, tx, keys); err != nil {
			return err
		}
	}
	return nil
}

func (t *Term) rowsPerWrite() int { return min(t.db.driver.MaxRows(), 4000) }
