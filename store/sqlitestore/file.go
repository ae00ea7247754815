package sqlitestore

import (
	"database/sql"
	"fmt"

	"github.com/waybill/waybill/internal/sqlitefile"
)

// OpenDB opens a SQLite file, and creates it if it is missing. The file is in WAL
// mode, every commit is synced to disk, and a transaction waits up to 30 seconds
// for the write lock as it begins. Use the result for your own tables too.
func OpenDB(path string) (*sql.DB, error) {
	db, err := sqlitefile.Open(path)
	if err != nil {
		return nil, fmt.Errorf("waybill: open: %w", err)
	}
	return db, nil
}
