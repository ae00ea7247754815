package pgstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill/waybill/internal/storage"
)

// Option configures [Open], [Migrate] and [MigrationSQL].
type Option func(*settings)

type settings struct {
	schema schema
}

// Schema puts Waybill's tables in the named schema, which [Migrate] creates if
// need be. The default is the connection's current schema. Two services that
// share a database must each have their own.
func Schema(name string) Option {
	return func(s *settings) { s.schema = schema(name) }
}

// schema is the name of the schema that holds the tables.
type schema string

func chosenSchema(options []Option) (schema, error) {
	var chosen settings
	for _, option := range options {
		option(&chosen)
	}
	// PostgreSQL would silently cut a longer name, and two services might then meet.
	if len(chosen.schema) > 63 || strings.Contains(string(chosen.schema), "\x00") {
		return "", fmt.Errorf("the schema name %q must be at most 63 bytes, without NUL", chosen.schema)
	}
	return chosen.schema, nil
}

// resolveSchema returns the schema to use, if the database can hold one.
func resolveSchema(ctx context.Context, pool *pgxpool.Pool, options []Option) (schema, error) {
	chosen, err := chosenSchema(options)
	if err != nil {
		return "", err
	}
	var current, stored, sent string
	err = pool.QueryRow(ctx, `
		SELECT coalesce(current_schema()::text, ''), current_setting('server_encoding'), current_setting('client_encoding')`,
	).Scan(&current, &stored, &sent)
	switch {
	case err != nil:
		return "", err
	case !keepsUTF8(stored):
		return "", fmt.Errorf("the database's encoding is %s, and Waybill needs UTF8", stored)
	case !keepsUTF8(sent):
		return "", fmt.Errorf("the connection's encoding is %s; add client_encoding=UTF8 to its URL", sent)
	case chosen == "" && current == "":
		return "", errors.New("no schema on the search path exists; name one")
	}
	return cmp.Or(chosen, schema(current)), nil
}

// keepsUTF8 is false for an encoding that would garble a key, or refuse the text
// of a received message or of an error.
func keepsUTF8(encoding string) bool { return encoding == "UTF8" || encoding == "SQL_ASCII" }

func (s schema) quoted() string { return pgx.Identifier{string(s)}.Sanitize() }

// render numbers a statement's arguments and qualifies its tables, so that nothing
// depends on a session's search path.
func (s schema) render(text string) string {
	var numbered strings.Builder
	numbered.Grow(len(text) + 32)
	for n := 1; ; n++ {
		before, after, found := strings.Cut(text, "?")
		numbered.WriteString(before)
		if !found {
			break
		}
		numbered.WriteString("$" + strconv.Itoa(n))
		text = after
	}
	return strings.ReplaceAll(numbered.String(), "waybill_", s.quoted()+".waybill_")
}

func (s schema) version(ctx context.Context, q storage.Querier) (storage.Version, error) {
	return storage.ReadVersion(ctx, q, storage.Q(
		`SELECT 1 FROM pg_catalog.pg_tables WHERE schemaname = ? AND tablename = ?`, string(s), "waybill_migrations"))
}
