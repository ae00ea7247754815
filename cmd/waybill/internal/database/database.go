// Package database turns a database URL into a store. Its errors say what to do
// on the command line, and never quote the URL, which may hold a password.
package database

import (
	"context"
	"errors"
	"strings"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/relay"
)

// Database is one that has been named but not yet contacted.
type Database interface {
	// MigrationSQL returns what Migrate runs, without connecting.
	MigrationSQL() (string, error)
	// Migrate creates or upgrades the tables.
	Migrate(ctx context.Context) error
	// Open connects, and changes nothing.
	Open(ctx context.Context) (*Conn, error)
}

// Conn is an open, migrated database.
type Conn struct {
	Store relay.Store
	// Enqueue commits one message.
	Enqueue func(context.Context, waybill.Message) error
	Close   func()
}

// Parse reads a database URL. Schema may be empty.
func Parse(url, schema string) (Database, error) {
	scheme, rest, _ := strings.Cut(strings.TrimSpace(url), ":")
	switch strings.ToLower(scheme) {
	case "postgres", "postgresql":
		return parsePostgres(rest, schema)
	case "sqlite":
		return parseSQLite(rest, schema)
	}
	return nil, errors.New("the database URL must be postgres://USER:PASSWORD@HOST/DATABASE or sqlite:PATH; check --db or WAYBILL_DB")
}

func explainOpen(err error) error {
	if errors.Is(err, waybill.ErrNotMigrated) {
		return errors.New("the database is not migrated: run `waybill migrate` on it first")
	}
	return err
}
