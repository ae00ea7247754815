package storage

import (
	"context"

	"github.com/waybill/waybill"
)

// server is the one on which a term began, or any if it is the zero value.
//
// A replica may have all that a term has read and saved, and yet lack what its handlers
// have committed since. A checkpoint there would skip those messages, and a handler would
// apply a key's next message first. So neither may write on another server.
type server struct {
	dialect Dialect
	number  int64
}

func (db *DB) currentServer(ctx context.Context, q Querier) (server, error) {
	number, err := scanInt(ctx, q, Q(`SELECT ?`, db.driver.Server()))
	return server{db.driver, number}, err
}

// answers is true in a statement that this server runs.
func (s server) answers() SQL {
	if s.dialect == nil {
		return Q(`true`)
	}
	return Q(`? = ?`, s.dialect.Server(), s.number)
}

// verify fails if a handler's transaction is on another server.
func (s server) verify(ctx context.Context, tx Querier) error {
	if s.dialect == nil {
		return nil
	}
	var same bool
	if _, err := ScanOne(ctx, tx, Q(`SELECT ?`, s.answers()), &same); err != nil || same {
		return err
	}
	return waybill.Unavailable(ErrFenced)
}

type serverKey struct{ backend *Backend }

// ForSinks returns a context under which the term's store grants claims only on the
// term's server.
func (t *Term) ForSinks(ctx context.Context) context.Context {
	return context.WithValue(ctx, serverKey{t.db.backend}, t.server)
}

func (b *Backend) serverOfTerm(ctx context.Context) server {
	s, _ := ctx.Value(serverKey{b}).(server)
	return s
}
