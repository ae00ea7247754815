// Package admin holds the operations that an operator performs on a store. The
// waybill command is built on it.
package admin

import "github.com/waybill/waybill/internal/storage"

// Store is a store from one of the packages under store/.
type Store interface {
	Handle() storage.Handle
}

// Admin operates on one store, whether or not a relay is running. It is safe for
// concurrent use.
type Admin struct {
	db *storage.DB
}

// New returns an Admin for the store.
func New(store Store) *Admin {
	return &Admin{db: storage.BackendOf(store.Handle()).Shared()}
}
