package storage

import (
	"context"
	"time"
)

// Job names a piece of work that one relay does at a time.
type Job string

// The jobs that every store has.
const (
	// SequencerJob moves messages from the outbox to the log.
	SequencerJob Job = "sequencer"
	// RetentionJob prunes what has expired.
	RetentionJob Job = "retention"
	// OperationsJob carries on with what operators have started.
	OperationsJob Job = "operations"
)

// RouteJob is the job of delivering a route.
func RouteJob(name string) Job { return Job("route:" + name) }

// SourceJob is the job of reading a source.
func SourceJob(name string) Job { return Job("source:" + name) }

// Holder is one running relay.
type Holder struct {
	// ID is random, and new each time a relay starts.
	ID string
	// Owner tells an operator which process this is.
	Owner string
}

// Lease says who should be doing a job. It only provides liveness: safety comes
// from the token that a job writes on its own row when it begins.
type Lease struct {
	Job      Job
	HolderID string
	Owner    string
	Live     bool
}

// LiveOwner is the process that holds the lease, or empty if none does.
func (l Lease) LiveOwner() string {
	if l.Live {
		return l.Owner
	}
	return ""
}

// Leases returns every lease.
func (db *DB) Leases(ctx context.Context) (map[Job]Lease, error) {
	all, err := collect(ctx, db.conn,
		Q(`SELECT job, holder, owner, expires_at > ? FROM waybill_leases`, db.driver.Now()).Routinely(),
		func(l *Lease) []any { return []any{(*string)(&l.Job), &l.HolderID, &l.Owner, &l.Live} })
	leases := make(map[Job]Lease, len(all))
	for _, lease := range all {
		leases[lease.Job] = lease
	}
	return leases, err
}

// Acquire takes a lease unless another holder's is still live.
func (db *DB) Acquire(ctx context.Context, job Job, holder Holder, lifetime time.Duration) (bool, error) {
	now := db.driver.Now()
	expiry := Q(`? + ?`, now, lifetime.Microseconds())
	written, err := db.conn.Exec(ctx, Q(`
		UPDATE waybill_leases SET holder = ?, owner = ?, expires_at = ? WHERE job = ? AND (holder = ? OR expires_at <= ?)`,
		holder.ID, holder.Owner, expiry, string(job), holder.ID, now))
	if err == nil && written == 0 {
		written, err = db.conn.Exec(ctx, db.driver.InsertNew("waybill_leases", "job, holder, owner, expires_at",
			Q(`?, ?, ?, ?`, string(job), holder.ID, holder.Owner, expiry)))
	}
	return written > 0, err
}

// Renew extends the holder's leases on the given jobs, and returns how many it
// still had. An expired lease that nobody took is still the holder's.
func (db *DB) Renew(ctx context.Context, jobs []Job, holder Holder, lifetime time.Duration) (int, error) {
	names := pluck(jobs, func(job *Job) SQL { return Q("?", string(*job)) })
	written, err := db.conn.Exec(ctx, Q(`UPDATE waybill_leases SET expires_at = ? + ? WHERE holder = ? AND job IN (?)`,
		db.driver.Now(), lifetime.Microseconds(), holder.ID, Join(", ", names)).Routinely())
	return int(written), err
}

// Release gives a lease up. Its expiry remains as the time it was last held.
func (db *DB) Release(ctx context.Context, job Job, holder Holder) error {
	_, err := db.conn.Exec(ctx, Q(`UPDATE waybill_leases SET holder = '', expires_at = ? WHERE job = ? AND holder = ?`,
		db.driver.Now(), string(job), holder.ID))
	return err
}

func holdsLease(job Job, holder Holder) SQL {
	return Q(`EXISTS (SELECT 1 FROM waybill_leases WHERE job = ? AND holder = ?)`, string(job), holder.ID)
}
