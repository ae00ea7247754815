// Package admin is the operator's API for a store. It finds and explains messages, retries
// or discards failed ones, replays them, and manages routes. The waybill command uses it.
//
// Everything works through the database, so it can run anywhere, whether or not a
// relay is running. The text that it returns comes from the application or from a
// destination, so escape it before you display it.
package admin

import (
	"errors"
	"fmt"
	"sync"

	"github.com/waybill/waybill/internal/diskspace"
	"github.com/waybill/waybill/internal/storage"
)

// These errors mean that the caller must change the request. Repeating it will not help.
var (
	// ErrInvalid is wrapped when a request is malformed.
	ErrInvalid = errors.New("invalid request")
	// ErrNotFound is wrapped when a route, message or operation does not exist.
	ErrNotFound = storage.ErrNotFound
	// ErrRefused is wrapped when the store's current state does not allow a request.
	ErrRefused = storage.ErrRefused
)

// Store is a store from one of the packages under store/.
type Store interface {
	Handle() storage.Handle
}

// Admin operates on one store. It is safe for concurrent use.
type Admin struct {
	store Store

	// db is set by the first call of connect that succeeds.
	db    *storage.DB
	setDB sync.Once
}

// New returns an Admin for the store. If the store is nil or was never opened, every
// method returns an error that says so.
func New(store Store) *Admin {
	return &Admin{store: store}
}

// connect must succeed before a.db is used. Every exported method calls it, because a store
// that was still connecting when it was passed to New may be ready later.
func (a *Admin) connect() error {
	backend, err := storage.BackendOf(a.store)
	if err == nil {
		a.setDB.Do(func() { a.db = backend.Shared() })
	}
	return err
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

const fullDiskAdvice = "the database's disk is full, and even deleting rows needs some space: " +
	"enlarge the disk, or move other files off it (never the database's own), and then run `waybill prune`"

// wrap adds the name of the action to an error that is about to be returned.
func wrap(err *error, action string) {
	if diskspace.IsFullError(*err) {
		*err = fmt.Errorf("%w; %s", *err, fullDiskAdvice)
	}
	if *err != nil {
		*err = fmt.Errorf("waybill: %s: %w", action, *err)
	}
}
