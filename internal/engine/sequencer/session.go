package sequencer

import (
	"context"
	mathrand "math/rand/v2"
	"time"

	"github.com/waybill/waybill/internal/engine/lease"
	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/engine/sharedlog"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// Session is one relay's uninterrupted run as the sequencer.
type Session struct {
	// Halvings reduces the size of each move, as in [storage.Move].
	Halvings int
	// Log, if set, gets the rows that a move returns, so that its routes need not read them.
	Log *sharedlog.Reader

	db    *storage.DB
	mover storage.Mover
	token string
	head  storage.Mark
	// lastRow is the last row that the session has appended. The head has another stamp after a
	// move that has only scheduled messages.
	lastRow storage.Mark

	lookahead lookahead
}

// Begin writes a new fencing token, which makes every earlier session's writes fail.
func Begin(ctx context.Context, db *storage.DB, holder lease.Holder) (*Session, error) {
	s := &Session{db: db, mover: db.NewMover(), token: storage.NewToken()}
	err := db.Transact(ctx, func(tx *storage.DB) (err error) {
		err = storage.ExecFenced(ctx, tx, tx.UpdateOnlyRow("waybill_head",
			storage.Assignments{"token": query.Value(s.token)}, lease.HeldBy(lease.Sequencer, holder)))
		if err == nil {
			s.head, err = messagelog.Head(ctx, tx)
		}
		return err
	})
	return s, err
}

// Step is what a call to [Session.Advance] has done.
type Step struct {
	Appended int64
	// More means that there is reason to call again at once.
	More bool
	// DueIn is the time until the next delayed message is due, if the store reports it.
	DueIn time.Duration
	// HandedOff means that the new rows have gone to the session's Log, which has woken its routes.
	HandedOff bool
}

// Advance appends the messages that are ready to the log. Set expected if a writer has
// signalled that there is something to move. After an error, the session cannot be used again.
func (s *Session) Advance(ctx context.Context, expected bool) (Step, error) {
	move := storage.Move{Token: s.token, From: s.head, Stamp: mathrand.Int64(), Expected: expected, Halvings: s.Halvings}
	moved, err := s.moveAndHandOff(ctx, move)
	if err == nil && moved.Due {
		moved.Head, err = s.merge(ctx, move)
	}
	if err != nil {
		return Step{}, err
	}
	if s.head = moved.Head; s.head.Position > move.From.Position {
		s.lastRow = s.head
	}
	return Step{Appended: s.head.Position - move.From.Position, More: moved.More || moved.Due, DueIn: moved.DueIn, HandedOff: moved.Read}, nil
}

func (s *Session) moveAndHandOff(ctx context.Context, move storage.Move) (storage.Moved, error) {
	if s.Log == nil || s.lastRow == (storage.Mark{}) {
		return s.mover.Move(ctx, move)
	}
	handoff := s.Log.BeginHandoff(s.lastRow)
	if handoff == nil {
		return s.mover.Move(ctx, move)
	}
	move.Reader = handoff
	moved, err := s.mover.Move(ctx, move)
	if err == nil && moved.Read {
		handoff.Commit(move.Stamp)
	} else {
		handoff.Abort()
	}
	return moved, err
}

// Close stops the session's background work.
func (s *Session) Close() { s.mover.Close() }
