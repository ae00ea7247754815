package storage

import (
	"context"
	"log/slog"
)

// Doorbell lets writers in other processes wake a sequencer. They pay for that only
// while it is armed. It may fail to arm for any length of time, and no method blocks.
type Doorbell interface {
	// Arm says whether the doorbell should be armed. Each call with true is one attempt.
	Arm(wanted bool)
	// Armed reports whether every commit to the outbox will ring.
	Armed() bool
	// Rings has a value after a commit, and whenever Armed has changed.
	Rings() <-chan struct{}
}

// Porter is a [Conn] whose database can have a doorbell.
type Porter interface {
	// Doorbell returns one that works until it is removed.
	Doorbell(ctx context.Context, logger *slog.Logger) (bell Doorbell, remove func())
}

// Doorbell returns the database's doorbell, or one that never arms.
func (db *DB) Doorbell(ctx context.Context, logger *slog.Logger) (bell Doorbell, remove func()) {
	if porter, ok := db.conn.(Porter); ok {
		return porter.Doorbell(ctx, logger)
	}
	return noDoorbell{}, func() {}
}

type noDoorbell struct{}

func (noDoorbell) Arm(bool)               {}
func (noDoorbell) Armed() bool            { return false }
func (noDoorbell) Rings() <-chan struct{} { return nil }
