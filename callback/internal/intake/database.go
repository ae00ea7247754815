package intake

import (
	"context"
	"errors"
	"sync"

	"github.com/waybill/waybill/internal/storage"
)

// ErrNoDatabase is the failure of a store whose handle is still zero.
var ErrNoDatabase = errors.New("the database has not been reached yet")

// database keeps connections of its own, which the application cannot starve, to
// whichever backend the store has at the moment.
type database struct {
	handle func() storage.Handle

	mu      sync.Mutex
	closed  bool
	backend *storage.Backend
	db      *storage.DB
	release func()
}

func (d *database) get(ctx context.Context) (*storage.Backend, *storage.DB, error) {
	backend := storage.BackendOf(d.handle())
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.closed:
		return nil, nil, errClosed
	case backend == nil:
		return nil, nil, ErrNoDatabase
	case backend != d.backend:
		db, release, err := backend.Dedicated(context.WithoutCancel(ctx))
		if err != nil {
			return nil, nil, err
		}
		if d.release != nil {
			d.release()
		}
		d.backend, d.db, d.release = backend, db, release
	}
	return d.backend, d.db, nil
}

func (d *database) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	if d.release != nil {
		d.release()
	}
}
