package storage

import (
	"context"
	"crypto/rand"
	mathrand "math/rand/v2"
	"time"
)

// The bounds of one move. A move always takes at least one message.
const (
	MoveRows  = 4000
	MoveBytes = 16 << 20
)

// Mark is a place in the log. Every move stamps its rows with a random number,
// so two databases that agree on a mark agree on everything before it. That is
// how a relay notices a failover to a replica that was behind.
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
	// Expected means that a writer has said that there is something to move.
	Expected bool
}

// Moved is the outcome of a move.
type Moved struct {
	Head Mark
	// More means that there is reason to move again at once.
	More bool
	// Due means that a delayed message has fallen due.
	Due bool
	// DueIn is when the next one will, if there is one. Only a database with a doorbell
	// needs to say.
	DueIn time.Duration
}

// Mover moves committed rows from the outbox to the log, in insert order and in
// one transaction. It is not used again after an error.
type Mover interface {
	Move(ctx context.Context, move Move) (Moved, error)
}

// MoveIfWaiting is a move for a database that needs several statements for one. It
// looks before it calls moveRows in a transaction, so that an idle relay takes no lock.
func MoveIfWaiting(ctx context.Context, conn Conn, now SQL, move Move, moveRows func(context.Context, Querier, Move, *Moved) error) (Moved, error) {
	moved := Moved{Head: move.From}
	var waiting bool
	current, err := ScanOne(ctx, conn, Q(`
		SELECT EXISTS (SELECT 1 FROM waybill_outbox), coalesce((SELECT min(deliver_at) FROM waybill_scheduled) <= ?, false)
		FROM waybill_head WHERE token = ? AND stamp = ?`, now, move.Token, move.From.Stamp),
		&waiting, &moved.Due)
	switch {
	case err != nil:
		return moved, err
	case !current:
		return moved, ErrFenced
	case !waiting:
		return moved, nil
	}
	err = conn.Transact(ctx, func(tx Querier) error { return moveRows(ctx, tx, move, &moved) })
	return moved, err
}

// Sequence is one relay's term as the sequencer.
type Sequence struct {
	db    *DB
	mover Mover
	token string
	head  Mark
}

// BeginSequence fences off every earlier sequencer.
func (db *DB) BeginSequence(ctx context.Context, holder Holder) (*Sequence, error) {
	s := &Sequence{db: db, mover: db.driver.NewMover(db.conn), token: rand.Text()}
	err := db.conn.Transact(ctx, func(tx Querier) (err error) {
		err = execFenced(ctx, tx, Q(`UPDATE waybill_head SET token = ? WHERE ?`, s.token, holdsLease(SequencerJob, holder)))
		if err == nil {
			s.head, err = readHead(ctx, tx)
		}
		return err
	})
	return s, err
}

// lockHead keeps the sequencer from moving anything until the transaction ends.
func lockHead(ctx context.Context, tx Querier) error {
	return execAll(ctx, tx, Q(`UPDATE waybill_head SET position = position`))
}

// Head returns the end of the log.
func (db *DB) Head(ctx context.Context) (Mark, error) { return readHead(ctx, db.conn) }

func readHead(ctx context.Context, q Querier) (head Mark, err error) {
	_, err = ScanOne(ctx, q, Q(`SELECT position, stamp FROM waybill_head`).Routinely(), &head.Position, &head.Stamp)
	return head, err
}

// Step is what a call to [Sequence.Advance] has done.
type Step struct {
	Appended int64
	// More means that there is reason to call again at once.
	More bool
	// DueIn is [Moved.DueIn].
	DueIn time.Duration
}

// Advance appends what is ready to the log. Expected is [Move.Expected]. After an error
// the term is over.
func (s *Sequence) Advance(ctx context.Context, expected bool) (Step, error) {
	move := s.nextMove()
	move.Expected = expected
	moved, err := s.mover.Move(ctx, move)
	if err != nil {
		return Step{}, err
	}
	s.head = moved.Head
	if moved.Due {
		err = s.db.conn.Transact(ctx, func(tx Querier) error { return s.appendDue(ctx, tx) })
	}
	return Step{Appended: s.head.Position - move.From.Position, More: moved.More || moved.Due, DueIn: moved.DueIn}, err
}

func (s *Sequence) nextMove() Move {
	return Move{Token: s.token, From: s.head, Stamp: mathrand.Int64()} //nolint:gosec // A stamp is no secret.
}

// appendDue moves delayed messages whose time has come into the log.
func (s *Sequence) appendDue(ctx context.Context, tx Querier) error {
	now := s.db.driver.Now()
	due, err := collectInts(ctx, tx, Q(`
		SELECT n FROM (
			SELECT n, sum(size) OVER (ORDER BY deliver_at, n ROWS UNBOUNDED PRECEDING) - size AS bytes_before
			FROM (SELECT n, deliver_at, size FROM waybill_scheduled WHERE deliver_at <= ? ORDER BY deliver_at, n LIMIT ?) AS due
		) AS sized WHERE bytes_before < ?`, now, MoveRows, MoveBytes))
	if err != nil || len(due) == 0 {
		return err
	}
	move := s.nextMove()
	if s.head, err = AdvanceHead(ctx, tx, move, int64(len(due))); err != nil {
		return err
	}
	chosen := s.db.driver.OneOf("n", due)
	return execAll(ctx, tx,
		Q(`INSERT INTO waybill_log (position, stamp, logged_at, deliver_at, replay, replay_route, reapply, `+MessageColumns+`)
			SELECT ? + row_number() OVER (ORDER BY deliver_at, n), ?, ?, deliver_at, replay, replay_route, reapply, `+MessageColumns+`
			FROM waybill_scheduled WHERE ?`, move.From.Position, move.Stamp, now, chosen),
		Q(`DELETE FROM waybill_scheduled WHERE ?`, chosen))
}

// MessageColumns are those that waybill_log and waybill_scheduled have in common.
const MessageColumns = `created_at, size, source, id, topic, message_key, content_type, headers, payload`

// AdvanceHead takes the next count positions for a move, or fails with
// [ErrFenced].
func AdvanceHead(ctx context.Context, tx Querier, move Move, count int64) (Mark, error) {
	head := Mark{Position: move.From.Position + count, Stamp: move.Stamp}
	return head, execFenced(ctx, tx, Q(`UPDATE waybill_head SET position = ?, stamp = ? WHERE token = ? AND stamp = ?`,
		head.Position, head.Stamp, move.Token, move.From.Stamp))
}
