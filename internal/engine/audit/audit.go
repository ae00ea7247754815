// Package audit keeps waybill_operations: the trail of what operators have asked for, and the
// progress of the bulk operations among them. Package operations carries them out.
package audit

import (
	"context"
	"fmt"
	"strings"

	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// List returns up to limit operations below a number, newest first.
func List(ctx context.Context, db *storage.DB, below int64, limit int) ([]Operation, error) {
	return read(ctx, db, selectWhere(query.Bind(`number < @below ORDER BY number DESC LIMIT @limit`, query.Args{"below": below, "limit": limit})))
}

// Unfinished returns the operations that are in progress, oldest first.
func Unfinished(ctx context.Context, db *storage.DB) ([]Operation, error) {
	return read(ctx, db, selectWhere(query.New(`finished_at IS NULL ORDER BY number`)).Routine())
}

// UnfinishedOfKind returns the operations of the given kinds that are in progress.
func UnfinishedOfKind(ctx context.Context, db *storage.DB, kinds ...Kind) ([]Operation, error) {
	names := query.Map(kinds, func(kind *Kind) any { return string(*kind) })
	for _, kind := range kinds {
		names = append(names, boundPrefix+string(kind))
	}
	return read(ctx, db, selectWhere(query.Bind(`finished_at IS NULL AND kind IN (@kinds)`, query.Args{"kinds": query.Values(names...)})))
}

// Get returns one operation, or an error that wraps [storage.ErrNotFound].
func Get(ctx context.Context, db *storage.DB, number int64) (Operation, error) {
	found, err := read(ctx, db, selectWhere(query.Bind(`number = @number`, query.Args{"number": number})))
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("operation %d %w", number, storage.ErrNotFound)
	}
	if err != nil {
		return Operation{}, err
	}
	return found[0], nil
}

func selectWhere(where query.SQL) query.SQL {
	return query.Bind(`
		SELECT number, kind, actor, reason, request, progress, started_at, coalesce(finished_at, 0)
		FROM {waybill_operations} WHERE @where`, query.Args{"where": where})
}

func read(ctx context.Context, db *storage.DB, statement query.SQL) ([]Operation, error) {
	all, err := query.Collect(ctx, db, statement, func(o *Operation) []any {
		return []any{
			&o.Number, (*string)(&o.Kind), &o.Actor, &o.Reason, query.FromJSON(&o.Request), query.FromJSON(&o.Progress),
			&o.StartedAt, &o.FinishedAt,
		}
	})
	for i := range all {
		all[i].Kind = Kind(strings.TrimPrefix(string(all[i].Kind), boundPrefix))
	}
	return all, err
}

// Add numbers an operation and adds it to the trail. It must be called within [Once].
func Add(ctx context.Context, tx *storage.DB, o *Operation) error {
	_, err := query.ScanOne(ctx, tx, query.Bind(`SELECT coalesce(`+query.Highest("number", "{waybill_operations}")+`, 0) + 1, @now`,
		query.Args{"now": tx.Now()}), &o.Number, &o.StartedAt)
	if err != nil {
		return err
	}
	submission := submissionOf(ctx)
	o.Submitted = submission.digest
	return query.ExecAll(ctx, tx, query.Bind(`
		INSERT INTO {waybill_operations} (number, kind, actor, reason, request, progress, started_at, idempotency_key)
		VALUES (@number, @kind, @actor, @reason, @request, @progress, @started_at, nullif(@key, ''))`,
		query.Args{
			"number": o.Number, "kind": o.storedKind(), "key": submission.key, "actor": o.Actor, "reason": o.Reason,
			"request": query.JSON(o.Request), "progress": query.JSON(o.Progress), "started_at": o.StartedAt,
		}))
}

// SaveProgress stores an operation's progress.
func SaveProgress(ctx context.Context, tx *storage.DB, o *Operation) error {
	return query.ExecAll(ctx, tx, query.Bind(`UPDATE {waybill_operations} SET progress = @progress WHERE number = @number`,
		query.Args{"progress": query.JSON(o.Progress), "number": o.Number}))
}

// Finish stores an operation's progress and marks it as finished.
func Finish(ctx context.Context, tx *storage.DB, o *Operation, now int64) error {
	o.FinishedAt = now
	// The list can be long, and is not needed any more.
	if o.Bound != nil {
		o.Bound.Listed = nil
	}
	return query.ExecAll(ctx, tx, query.Bind(`
		UPDATE {waybill_operations} SET kind = @kind, request = @request, progress = @progress, finished_at = @now WHERE number = @number`,
		query.Args{"kind": string(o.Kind), "request": query.JSON(o.Request), "progress": query.JSON(o.Progress), "now": now, "number": o.Number}))
}

// NewestOfKind returns up to limit operations of the given kinds, newest first.
func NewestOfKind(ctx context.Context, db *storage.DB, limit int, kinds ...Kind) ([]Operation, error) {
	names := query.Map(kinds, func(kind *Kind) any { return string(*kind) })
	return read(ctx, db, selectWhere(query.Bind(`kind IN (@kinds) ORDER BY number DESC LIMIT @limit`,
		query.Args{"kinds": query.Values(names...), "limit": limit})))
}
