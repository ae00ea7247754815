package cli

import (
	"cmp"
	"errors"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/cmd/waybill/internal/database"
)

// localFile is the database when none is named.
const localFile = "waybill.db"

// databaseFlags are the flags that say which database a command works on.
type databaseFlags struct {
	cmd         *cobra.Command
	url, schema string
}

func addDatabaseFlags(cmd *cobra.Command) *databaseFlags {
	f := &databaseFlags{cmd: cmd}
	// WAYBILL_DB is not the flag's default, because help would print its password.
	cmd.Flags().StringVar(&f.url, "db", "", "the database's `URL`: postgres://… or sqlite:PATH (default $WAYBILL_DB, or else sqlite:"+localFile+")")
	cmd.Flags().StringVar(&f.schema, "schema", "", "the `NAME` of the PostgreSQL schema with Waybill's tables (default: the connection's own)")
	return f
}

// named reports whether the user chose a database. An empty --db counts, so that
// an unset shell variable is an error and not a switch to the local file.
func (f *databaseFlags) named() bool {
	return f.cmd.Flags().Changed("db") || os.Getenv("WAYBILL_DB") != ""
}

func (f *databaseFlags) parse() (database.Database, error) {
	if f.cmd.Flags().Changed("db") {
		return database.Parse(f.url, f.schema)
	}
	return database.Parse(cmp.Or(os.Getenv("WAYBILL_DB"), "sqlite:"+localFile), f.schema)
}

func (f *databaseFlags) open() (*database.Conn, error) {
	db, err := f.parse()
	if err != nil {
		return nil, err
	}
	return db.Open(f.cmd.Context())
}

// count is a flag for a positive number. It stays zero unless it is given.
type count int

func (*count) Type() string     { return "N" }
func (c *count) String() string { return strconv.Itoa(int(*c)) }

func (c *count) Set(text string) error {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 1 {
		return errors.New("must be a whole number, 1 or more")
	}
	*c = count(n)
	return nil
}

// period is a flag for a positive duration. It stays zero unless it is given.
type period time.Duration

func (*period) Type() string { return "DURATION" }

func (p *period) String() string {
	if *p == 0 {
		return ""
	}
	return time.Duration(*p).String()
}

func (p *period) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return errors.New("must be a positive time with a unit, such as 500ms, 30s or 2m")
	}
	*p = period(d)
	return nil
}
