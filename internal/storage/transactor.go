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
	if err := t.run(ctx, fn); err != nil {
		return err
	}
	t.Backend.Nudges.Notify()
	return nil
}

// HandlerConnections is how many of a pool's connections one handler may use, which
// leaves one for the application. A size of zero means no limit.
func HandlerConnections(poolSize int) int {
	const most = 16
	if poolSize == 0 {
		return most
	}
	return min(max(poolSize-1, 1), most)
}
