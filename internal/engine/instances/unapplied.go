package instances

import (
	"context"
	"slices"

	"github.com/waybill/waybill/internal/engine/holds"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/internal/query"
)

// Unapplied selects the events that a workflow's routes have yet to apply.
type Unapplied struct {
	Routes []string
	Scope  string
	// By is the latest time at which an event was stored.
	By int64
	// Key is the messages' key. Held includes its messages that are waiting or retrying.
	Key  string
	Held bool
	// AnyKey are the events that may be the instance's, whatever their key.
	AnyKey []routes.Filter
}

// HasUnapplied reports whether there is such an event.
func (l *Locked) HasUnapplied(ctx context.Context, u Unapplied) (bool, error) {
	all, err := routes.List(ctx, l.tx)
	if err != nil {
		return false, err
	}
	var searches []query.SQL
	search := func(index query.Text, where query.SQL) {
		searches = append(searches, query.Bind(`EXISTS (SELECT 1 FROM {waybill_log} AS l`+l.tx.UsingIndex(index)+`
			WHERE @where AND l.created_at <= @by AND coalesce(l.replay, 0) = 0 AND NOT l.erased
				AND `+query.None(`{waybill_receipts} AS r WHERE r.source = l.source AND r.id = l.id AND r.scope = @scope`)+`)`,
			query.Args{"where": where, "by": u.By, "scope": u.Scope}))
	}
	for _, route := range all {
		if !slices.Contains(u.Routes, route.Name) {
			continue
		}
		unread := query.Bind(`l.position > @cursor`, query.Args{"cursor": route.Cursor})
		for _, filter := range u.AnyKey {
			if filter.Source == route.Filter.Source {
				search("PRIMARY", query.Join(" AND ", []query.SQL{unread, filter.Condition(l.tx)}))
			}
		}
		if u.Held {
			unread = query.Bind(`(@unread OR `+query.Some(`{waybill_holds} AS h WHERE h.position = l.position
				AND @of_route AND h.state IN ('waiting', 'retrying')`)+`)`,
				query.Args{"unread": unread, "of_route": holds.OfRoute(l.tx, "h.route", route.ID)})
		}
		search("waybill_log_by_key", query.Join(" AND ", []query.SQL{l.tx.SameKey("l.message_key", query.Value(u.Key)), route.Filter.Condition(l.tx), unread}))
	}
	if len(searches) == 0 {
		return false, nil
	}
	var found bool
	_, err = query.ScanOne(ctx, l.tx, query.Bind(`SELECT @any`, query.Args{"any": query.Join(" OR ", searches)}), &found)
	return found, err
}
