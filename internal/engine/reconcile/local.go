package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/waybill/waybill/internal/engine/holds"
	"github.com/waybill/waybill/internal/engine/lease"
	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/engine/receipts"
	"github.com/waybill/waybill/internal/engine/retention"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// Local is a [Receiver] whose database this process can read.
type Local struct {
	Store storage.Store
}

// open returns the database, and the routes that take the inbox's messages. The database does
// not record which route runs a scope, so a route with the scope's name is taken to be the one.
func (l Local) open(ctx context.Context, inbox Inbox) (*storage.DB, []routes.Route, error) {
	backend, err := storage.BackendOf(l.Store)
	if err != nil {
		return nil, nil, err
	}
	db := backend.Shared()
	all, err := routes.List(ctx, db)
	if err != nil {
		return nil, nil, err
	}
	all = slices.DeleteFunc(all, func(r routes.Route) bool { return r.Filter.Source != inbox.Source })
	if inbox.Route != "" {
		route, err := routes.Find(all, inbox.Route)
		return db, []routes.Route{route}, err
	}
	if route, err := routes.Find(all, inbox.Scope); err == nil {
		all = []routes.Route{route}
	}
	return db, all, nil
}

// Describe implements [Receiver].
func (l Local) Describe(ctx context.Context, inbox Inbox) (d Description, err error) {
	db, takers, err := l.open(ctx, inbox)
	if err != nil {
		return d, err
	}
	leases, err := lease.List(ctx, db)
	if err != nil {
		return d, err
	}
	periods, err := retention.ReadPeriods(ctx, db)
	if err != nil {
		return d, err
	}
	reader, isBroker := leases[lease.Source(inbox.Source)]
	d = Description{Broker: isBroker, Reading: reader.Live, KeepReceipts: periods.Receipts, Topics: []string{}}
	for _, route := range takers {
		d.Topics = append(d.Topics, route.Filter.Topics...)
	}
	// Without a route, a consumer's claim may be the only sign that a message has arrived.
	arrivalScope := receipts.InboxScope
	if len(takers) == 0 {
		arrivalScope = inbox.Scope
	}
	var hasReceipts bool
	_, err = query.ScanOne(ctx, db, query.Bind(`
		SELECT position, EXISTS (SELECT 1 FROM {waybill_receipts} WHERE source = @source),
			(SELECT coalesce(max(created_at), 0)
			FROM (SELECT source, scope, created_at FROM {waybill_receipts} ORDER BY created_at DESC LIMIT 2000) AS newest
			WHERE source = @source AND scope IN ('', @scope))
		FROM {waybill_head}`, query.Args{"source": inbox.Source, "scope": arrivalScope}), &d.Head, &hasReceipts, &d.ReceivedAt)
	if err != nil {
		return d, err
	}
	if !isBroker && !hasReceipts && len(takers) == 0 {
		return d, fmt.Errorf("the source or hook %q %w", inbox.Source, storage.ErrNotFound)
	}
	if d.EventPrefixes, err = eventPrefixes(ctx, db, inbox.Source); err != nil {
		return d, err
	}
	d.RecentDigests, err = recentDigests(ctx, db, inbox.Source, d.Head)
	return d, err
}

func recentDigests(ctx context.Context, db *storage.DB, source string, head int64) ([]string, error) {
	payloads, err := query.Collect(ctx, db, query.Bind(`
		SELECT l.payload FROM {waybill_log} AS l WHERE l.position > @after AND l.source = @source AND NOT l.erased AND l.size <= @most
		ORDER BY l.position DESC LIMIT 32`, query.Args{"after": head - MaxScanPositions, "source": source, "most": 64 << 10}),
		func(payload *buffer) []any { return []any{payload} })
	return query.Map(payloads, func(payload *buffer) string { return digestOf(*payload) }), err
}

// eventPrefixes skips through the receipts' index. After a CloudEvent's id it jumps past that
// event source, and after any other id it jumps to the next initial character.
func eventPrefixes(ctx context.Context, db *storage.DB, source string) ([]string, error) {
	const maxSteps = 100
	prefixes, from := []string{}, ""
	for range maxSteps {
		var id string
		found, err := query.ScanOne(ctx, db, query.Bind(`
			SELECT id FROM {waybill_receipts} WHERE source = @source AND id >= @from ORDER BY source, id LIMIT 1`,
			query.Args{"source": source, "from": from}), &id)
		if err != nil || !found || id == "" || id[0] >= utf8.RuneSelf-1 {
			return prefixes, err
		}
		if eventSource, _, isEvent := strings.Cut(id, "#"); isEvent {
			prefixes, from = append(prefixes, eventSource+"#"), eventSource+string('#'+1)
		} else {
			from = string(rune(id[0] + 1))
		}
	}
	return prefixes, nil
}

// Scan implements [Receiver].
func (l Local) Scan(ctx context.Context, inbox Inbox, span messagelog.Span, withTopic bool) (Fingerprints, error) {
	db, takers, err := l.open(ctx, inbox)
	if err != nil {
		return nil, err
	}
	held := map[int64]bool{}
	where := query.Bind(`l.source = @source`, query.Args{"source": inbox.Source})
	if inbox.Scope != "" {
		where = query.Bind(`@from_source AND `+query.Some(`{waybill_receipts} AS r WHERE r.source = l.source AND r.id = l.id AND r.scope = @scope`),
			query.Args{"from_source": where, "scope": inbox.Scope})
	} else {
		for _, route := range takers {
			if err := eachHold(ctx, db, route, span.Contains("h.position"), func(position int64, _ holds.State) { held[position] = true }); err != nil {
				return nil, err
			}
		}
	}
	found := Fingerprints{}
	err = scan{span: span, where: where, withTopic: withTopic}.run(ctx, db, func(position int64, one fingerprint) {
		if one != 0 && !held[position] {
			found.add(one)
		}
	})
	return found, err
}

// eachHold calls each for those of a route's holds, under the alias h, that meet a condition.
func eachHold(ctx context.Context, db *storage.DB, route routes.Route, where query.SQL, each func(int64, holds.State)) error {
	return db.Query(ctx, query.Bind(`SELECT h.position, `+holds.VisibleState+` FROM {waybill_holds} AS h WHERE @route AND @where`,
		query.Args{"route": route.Owns("h.route"), "where": where}),
		func(row query.Row) error {
			var (
				position int64
				state    string
			)
			err := row.Scan(&position, &state)
			each(position, holds.State(state))
			return err
		})
}
