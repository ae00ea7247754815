// Package database turns a database URL into a store. Its errors say what to do
// on the command line, and never quote the URL, which may hold a password.
package database

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/cmd/waybill/internal/debezium"
	"github.com/waybill/waybill/relay"
)

// Database is one that has been named but not yet contacted.
type Database interface {
	// Name tells it from other services' databases. It is the same on every host,
	// and holds no secret.
	Name() string
	// MigrationSQL returns what Migrate runs, without connecting.
	MigrationSQL() (string, error)
	// Migrate creates or upgrades the tables.
	Migrate(ctx context.Context) error
	// Open connects, and changes nothing.
	Open(ctx context.Context) (*Conn, error)
	// Debezium connects to manage the triggers on Debezium's tables. It works even if
	// Waybill's own are missing.
	Debezium(ctx context.Context) (*debezium.Server, error)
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
	switch scheme, rest := split(url); scheme {
	case "postgres", "postgresql":
		return parsePostgres(rest, schema)
	case "mysql", "mariadb":
		return parseMySQL(rest, schema)
	case "sqlite":
		return parseSQLite(rest, schema)
	}
	return nil, errors.New("the database URL must be postgres://USER:PASSWORD@HOST/DATABASE, mysql://USER:PASSWORD@HOST/DATABASE or sqlite:PATH")
}

// RelativeTo returns a URL whose file, if it names one by a relative path, is in dir.
func RelativeTo(dir, url string) (string, error) {
	scheme, rest := split(url)
	switch path := sqlitePath(rest); {
	case scheme != "sqlite" || filepath.IsAbs(path):
		return url, nil
	case !namesFile(path):
		return "", errNoFile
	default:
		return "sqlite:" + filepath.Join(dir, path), nil
	}
}

func split(url string) (scheme, rest string) {
	scheme, rest, _ = strings.Cut(strings.TrimSpace(url), ":")
	return strings.ToLower(scheme), rest
}

// MayPass reports whether an error from Open can go away while the process waits.
// A refused login can: the server may be starting, or its roles still being made.
func MayPass(err error) bool { return errors.As(err, &passingError{}) }

type passingError struct{ error }

func (e passingError) Unwrap() error { return e.error }

// NotMigratedError is Open's error if the tables are missing, or behind this release.
type NotMigratedError struct{ cause error }

func (NotMigratedError) Error() string {
	return "the database is not migrated: run `waybill migrate` on it first"
}

// Detail says what the store found, without its advice for Go callers.
func (e NotMigratedError) Detail() string {
	_, detail, _ := strings.Cut(e.cause.Error(), waybill.ErrNotMigrated.Error()+": ")
	detail, _, _ = strings.Cut(detail, "; run `")
	return detail
}

func explainOpen(err error) error {
	if errors.Is(err, waybill.ErrNotMigrated) {
		return NotMigratedError{err}
	}
	return err
}
