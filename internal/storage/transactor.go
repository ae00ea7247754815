package storage

import "context"

// Transactor runs the application's transactions, of type Tx, for a store.
type Transactor[Tx any] struct {
	Backend *Backend
	// Run commits if fn returns nil, and rolls back if it fails or panics.
	Run func(ctx context.Context, fn func(Tx) error) error
	// Querier adapts a transaction.
	Querier func(Tx) Querier
	// Parallel is how many handler transactions the database can usefully run.
	Parallel int
}

// Transact runs fn in a transaction and nudges the relay after the commit.
func (t Transactor[Tx]) Transact(ctx context.Context, fn func(Tx) error) error {
	if err := t.Run(ctx, fn); err != nil {
		return err
	}
	t.Backend.Nudges.Notify()
	return nil
}
