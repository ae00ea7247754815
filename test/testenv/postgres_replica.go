package testenv

import (
	"context"
	"net"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
)

// PostgresReplica is a server that follows another by asynchronous streaming.
type PostgresReplica struct {
	server  *PostgresServer
	primary *PostgresServer
	stream  *Proxy
}

// Replica starts a replica of this running server. It uses no replication slot, so
// a busy primary needs a wal_keep_size.
func (s *PostgresServer) Replica(tb testing.TB) *PostgresReplica {
	tb.Helper()
	backup, stream := Program(tb, "pg_basebackup"), NewProxy(tb, s.addr)
	host, port, _ := net.SplitHostPort(stream.Addr())
	settings := append(slices.Clone(s.settings), "primary_conninfo=user=postgres host="+host+" port="+port)
	server, err := newPostgresServer("", s.program, settings, func(h *serverDir) error {
		if err := h.run(backup, "--dbname", s.URL(), "--pgdata", "data", "--checkpoint", "fast", "--no-sync", "--no-manifest"); err != nil {
			return err
		}
		return h.run("touch", "data/standby.signal")
	})
	must(tb, err)
	tb.Cleanup(server.remove)
	return &PostgresReplica{server: server, primary: s, stream: stream}
}

// FallBehind waits until the replica has all that the primary has written so far,
// and then lets nothing more reach it.
func (r *PostgresReplica) FallBehind(tb testing.TB) {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), Timeout)
	defer cancel()
	conn, err := pgx.Connect(ctx, r.primary.URL())
	must(tb, err)
	defer conn.Close(ctx)
	var written string
	must(tb, conn.QueryRow(ctx, `SELECT pg_current_wal_flush_lsn()::text`).Scan(&written))
	Eventually(tb, "the replica has caught up", func() (caughtUp bool) {
		must(tb, conn.QueryRow(ctx, `
			SELECT EXISTS (SELECT FROM pg_stat_replication WHERE state = 'streaming' AND flush_lsn >= $1::pg_lsn)`,
			written).Scan(&caughtUp))
		return caughtUp
	})
	r.stream.Refuse()
}

// Promote makes the replica a primary, with whatever has reached it.
func (r *PostgresReplica) Promote(tb testing.TB) *PostgresServer {
	tb.Helper()
	r.stream.Refuse()
	// The statement is cancelled if the rest of the recovery conflicts with its snapshot.
	Eventually(tb, "the replica is promoted", func() bool {
		return execute(r.server.URL(), `SELECT pg_promote() WHERE pg_is_in_recovery()`) == nil
	})
	return r.server
}
