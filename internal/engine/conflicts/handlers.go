package conflicts

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/engine/once"
	"github.com/waybill/waybill/internal/engine/quarantine"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// Skips examines the messages that one route's handlers skip.
type Skips struct {
	DB     *storage.DB
	Logger *slog.Logger
	Route  routes.Route
}

// Check quarantines a copy of each skipped message that differs from the one that was applied.
func (s Skips) Check(ctx context.Context, skips []once.Skip) error {
	for _, skip := range skips {
		e, err := s.compare(ctx, skip)
		if err == nil && e != nil && e.verdict != identical {
			err = decide(ctx, s.DB, s.Logger, func(d *decisions) error { return s.record(ctx, d, e, skip.Position) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// compare returns nil if the skipped message is gone or erased.
func (s Skips) compare(ctx context.Context, skip once.Skip) (*entry, error) {
	skipped, found, err := loadAt(ctx, s.DB, skip.Position)
	if err != nil || !found || skipped.Erased {
		return nil, err
	}
	e := newEntry(&skipped.Message, comparison{Routes: []int64{s.Route.ID}})
	e.size = quarantine.SizeOf(skipped.Message)
	which := query.Bind(`l.position = @applied`, query.Args{"applied": skip.Applied})
	if skip.Applied == 0 {
		// Claim or an earlier release wrote the receipt. It is taken to be for the route's first
		// message with this id.
		which = s.Route.Filter.Condition(s.DB)
	}
	original, found, err := load(ctx, s.DB, query.Bind(`l.id = @id AND l.source = @source AND @which`+
		messagelog.Selection{ID: e.ID}.OrderBy("ASC"), query.Args{"id": e.ID, "source": e.Source, "which": which}))
	if found {
		e.Original = original.Position
		e.compare(&original.Message, original.Erased)
	}
	return e, err
}

// record keeps one entry for each distinct content, however many routes skip it.
func (s Skips) record(ctx context.Context, d *decisions, e *entry, position int64) error {
	if e.verdict == originalErased {
		d.note(slog.LevelInfo, droppedErased, e)
		return nil
	}
	existing, err := readEntries(ctx, d.tx, query.Bind(`source = @source AND fingerprint = @fingerprint`,
		query.Args{"source": e.Source, "fingerprint": e.fingerprint}))
	if err != nil {
		return err
	}
	if len(existing) > 0 {
		return existing[0].addRoute(ctx, d.tx, s.Route.ID)
	}
	// The message is read again under the lock, in case it has been erased since.
	skipped, found, err := loadAt(ctx, d.tx, position)
	if err != nil || !found || skipped.Erased {
		return err
	}
	if err := d.tx.CheckPayload(ctx, d.tx, int(e.size)); errors.Is(err, waybill.ErrInvalidMessage) {
		d.drop(e)
		return nil
	} else if err != nil {
		return err
	}
	kind, reason := e.describe()
	if fits, err := d.reserve(ctx, e, kind); err != nil || !fits {
		return err
	}
	return quarantine.AddRepeats(ctx, d.tx, quarantine.Repeat{
		Message: skipped.Message, Kind: kind, Reason: reason, Fingerprint: e.fingerprint, Comparison: query.JSON(e.comparison),
	})
}

func (e *entry) addRoute(ctx context.Context, tx *storage.DB, route int64) error {
	if slices.Contains(e.Routes, route) {
		return nil
	}
	e.Routes = append(e.Routes, route)
	return query.ExecAll(ctx, tx, query.Bind(`UPDATE {waybill_quarantine} SET comparison = @comparison WHERE n = @number`,
		query.Args{"comparison": query.JSON(e.comparison), "number": e.number}))
}

func loadAt(ctx context.Context, db *storage.DB, position int64) (messagelog.Record, bool, error) {
	return load(ctx, db, query.Bind(`l.position = @position`, query.Args{"position": position}))
}

func load(ctx context.Context, db *storage.DB, where query.SQL) (messagelog.Record, bool, error) {
	var scanner messagelog.Scanner
	found, err := query.ScanOne(ctx, db, query.Bind(`SELECT `+messagelog.Columns+`, l.payload FROM {waybill_log} AS l WHERE @where LIMIT 1`,
		query.Args{"where": where}), scanner.Fields()...)
	return scanner.Record(), found, err
}
