package pgstore

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// engineSettings keep a frozen client from holding locks beyond its lease. The tables go
// from empty to huge faster than their statistics do, so the planner is also restricted to
// the indexes that the statements were written for. Otherwise it sorts the whole
// backlog for every move.
func engineSettings(local, planning string) string {
	set := func(name, value string) string { return `set_config('` + name + `', '` + value + `', ` + local + `)` }
	return `SELECT ` + set("idle_in_transaction_session_timeout", "3s") + `, ` + set("lock_timeout", "5s") + `, ` +
		set("statement_timeout", "30s") + `, ` + set("jit", "off") + `, ` + set("plan_cache_mode", planning) + `, ` +
		set("enable_seqscan", "off") + `, ` + set("enable_bitmapscan", "off") + `, ` +
		set("enable_hashjoin", "off") + `, ` + set("enable_mergejoin", "off")
}

var (
	transactionSettings = engineSettings("true", "auto")
	// sessionSettings are for the engine's own connections, which run the statements marked
	// Routine. They force generic plans, so that each statement is planned once: planning a move
	// takes several times longer than moving a few rows.
	sessionSettings = engineSettings("false", "force_generic_plan") + `; SET default_transaction_isolation = 'read committed'`
)

// customPlans is all that a transaction must set in a session that has [sessionSettings].
const customPlans = `SET LOCAL plan_cache_mode = auto`

const directKey = "waybill direct"

// configureIfDirect gives a connection the engine's settings if it leads directly to the
// server. A pooler can be recognised by its synthetic process id, which it needs to route
// cancellations.
func configureIfDirect(ctx context.Context, conn *pgx.Conn) error {
	var pid uint32
	err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeExec).Scan(&pid)
	if err != nil || pid != conn.PgConn().PID() {
		return err
	}
	conn.PgConn().CustomData()[directKey] = true
	_, err = conn.Exec(ctx, sessionSettings)
	return err
}

// isDirect reports whether [configureIfDirect] has succeeded.
func isDirect(conn *pgx.Conn) bool { return conn.PgConn().CustomData()[directKey] != nil }
