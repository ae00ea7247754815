package endpoints

import (
	"context"
	"fmt"
	"slices"

	"github.com/waybill/waybill/internal/engine/holds"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// From is the endpoints, under the alias e, with their health under the alias s.
const From = `FROM {waybill_endpoints} AS e LEFT JOIN {waybill_endpoint_health} AS s ON s.endpoint = e.number`

// Conditions on the rows of [From].
const (
	Exists     = `e.removed_at = 0`
	IsDisabled = `coalesce(s.resets = e.resets AND s.disabled_at <> 0, false)`
	IsFailing  = `coalesce(s.resets = e.resets AND s.failures > 0, false)`
)

type row struct {
	*Endpoint
	healthVersion, healthResets int64
}

// Select returns the endpoints that meet a condition on the rows of [From], in order of number.
func Select(ctx context.Context, db *storage.DB, where query.SQL, limit int) ([]*Endpoint, error) {
	rows, err := query.Collect(ctx, db, query.Bind(`
		SELECT e.number, e.customer, e.settings, e.credentials, e.paused, e.version, e.resets, e.created_at, e.removed_at,
			coalesce(s.version, 0), coalesce(s.resets, 0), coalesce(s.failures, 0), coalesce(s.failed_messages, 0),
			coalesce(s.failing_since, 0), coalesce(s.not_before, 0), coalesce(s.disabled_at, 0), coalesce(s.last_error, '')
		`+From+` WHERE @where ORDER BY e.number LIMIT @limit`, query.Args{"where": where, "limit": limit}),
		func(r *row) []any {
			r.Endpoint = new(Endpoint)
			h := &r.Health
			return []any{
				&r.Number, &r.Customer, query.FromJSON(&r.Settings), &r.Credentials, &r.Paused, &r.Version, &r.Resets, &r.CreatedAt, &r.RemovedAt,
				&r.healthVersion, &r.healthResets, &h.Failures, &h.FailedMessages, &h.FailingSince, &h.NotBefore, &h.DisabledAt, &h.LastError,
			}
		})
	return query.Map(rows, func(r *row) *Endpoint {
		e := r.Endpoint
		if r.healthVersion != e.Version {
			e.ChangedSinceFailure, e.Health = e.Health.Failures > 0, e.Health.AfterChange(r.healthResets != e.Resets)
		}
		return e
	}), err
}

// noLimit is for a condition that bounds the result by itself.
const noLimit = 1 << 30

// ByNumber returns the endpoints with these numbers, removed or not.
func ByNumber(ctx context.Context, db *storage.DB, numbers []int64) ([]*Endpoint, error) {
	return Select(ctx, db, db.OneOf("e.number", numbers), noLimit)
}

// OfCustomers returns the customers' endpoints.
func OfCustomers(ctx context.Context, db *storage.DB, customers []string) (all []*Endpoint, _ error) {
	for chunk := range slices.Chunk(customers, 500) {
		names := query.Map(chunk, func(name *string) query.SQL { return query.Value(*name) })
		found, err := Select(ctx, db, query.Bind(`e.customer IN (@names) AND `+Exists, query.Args{"names": query.Join(", ", names)}), noLimit)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// WithHolds returns the endpoints that have held messages, removed or not.
func WithHolds(ctx context.Context, db *storage.DB) ([]*Endpoint, error) {
	return Select(ctx, db, query.New(query.Some(`{waybill_holds} AS h WHERE h.route = e.queue`)), noLimit)
}

// Get returns an endpoint that meets a condition and has not been removed.
func Get(ctx context.Context, db *storage.DB, id string, where query.SQL) (*Endpoint, error) {
	found, err := Select(ctx, db, query.Bind(`e.number = @number AND `+Exists+` AND @where`, query.Args{"number": ParseID(id), "where": where}), 1)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, NotFound(id)
	}
	return found[0], nil
}

// NotFound is the same for an endpoint that is another customer's as for one that never existed.
func NotFound(id string) error { return fmt.Errorf("the endpoint %.40q %w", id, storage.ErrNotFound) }

// Lock is [Get] for an endpoint that the transaction will change. It reads the newest version
// of the row, whatever the isolation level.
func Lock(ctx context.Context, tx *storage.DB, id string, where query.SQL) (*Endpoint, error) {
	// This comes first so that a locking read never names a missing row, which would lock a gap.
	e, err := Get(ctx, tx, id, where)
	if err != nil {
		return nil, err
	}
	e.Settings = Settings{}
	found, err := query.ScanOne(ctx, tx, query.Bind(`
		SELECT settings, credentials, paused, version, resets, removed_at FROM {waybill_endpoints} WHERE number = @number`+tx.ForUpdate(),
		query.Args{"number": e.Number}), query.FromJSON(&e.Settings), &e.Credentials, &e.Paused, &e.Version, &e.Resets, &e.RemovedAt)
	if err == nil && (!found || e.RemovedAt != 0) {
		err = NotFound(id)
	}
	return e, err
}

// Insert stores a new endpoint.
func Insert(ctx context.Context, tx *storage.DB, e *Endpoint) error {
	_, err := tx.Exec(ctx, query.Bind(`
		INSERT INTO {waybill_endpoints} (number, queue, customer, settings, credentials, paused, version, resets, created_at, removed_at)
		VALUES (@number, @queue, @customer, @settings, @credentials, @paused, 1, 0, @now, 0)`,
		query.Args{
			"number": e.Number, "queue": holds.QueueOf(e.Number), "customer": e.Customer, "settings": query.JSON(e.Settings),
			"credentials": e.Credentials, "paused": e.Paused, "now": tx.Now(),
		}))
	if err != nil {
		return err
	}
	return announce(ctx, tx, e)
}

// Update stores an endpoint that [Lock] has returned, as its next version.
func Update(ctx context.Context, tx *storage.DB, e *Endpoint) error {
	_, err := tx.Exec(ctx, query.Bind(`
		UPDATE {waybill_endpoints} SET settings = @settings, credentials = @credentials, paused = @paused, version = version + 1,
			resets = @resets, removed_at = @removed_at WHERE number = @number`,
		query.Args{
			"number": e.Number, "settings": query.JSON(e.Settings), "credentials": e.Credentials, "paused": e.Paused,
			"resets": e.Resets, "removed_at": e.RemovedAt,
		}))
	if err != nil {
		return err
	}
	return announce(ctx, tx, e)
}

// Count returns how many endpoints meet a condition on the rows of [From].
func Count(ctx context.Context, db *storage.DB, where query.SQL) (int64, error) {
	return query.ScanInt(ctx, db, query.Bind(`SELECT count(*) `+From+` WHERE `+Exists+` AND @where`, query.Args{"where": where}))
}
