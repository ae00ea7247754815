package reconcile

import (
	"context"
	"maps"
	"slices"

	"github.com/waybill/waybill/internal/engine/holds"
	"github.com/waybill/waybill/internal/engine/quarantine"
	"github.com/waybill/waybill/internal/engine/receipts"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// lookup is one call of [Local.Lookup].
type lookup struct {
	db       *storage.DB
	inbox    Inbox
	takers   []routes.Route
	arrivals map[string]*Arrival
}

// Lookup implements [Receiver]. It reads the tables in the order in which a message passes through
// them, with the cursors first and the handler's receipts last, so a message that moves on
// meanwhile is never overlooked.
func (l Local) Lookup(ctx context.Context, inbox Inbox, ids []string) ([]Arrival, error) {
	db, takers, err := l.open(ctx, inbox)
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	k := lookup{db: db, inbox: inbox, takers: takers, arrivals: map[string]*Arrival{}}
	for _, step := range []func(context.Context, []string) error{k.readReceipts, k.readContent, k.readHolds, k.readApplied, k.readQuarantine} {
		if err := step(ctx, ids); err != nil {
			return nil, err
		}
	}
	found := make([]Arrival, 0, len(k.arrivals))
	for _, id := range slices.Sorted(maps.Keys(k.arrivals)) {
		found = append(found, *k.arrivals[id])
	}
	return found, nil
}

func (k lookup) applied(ctx context.Context, ids []string) ([]string, error) {
	return query.Collect(ctx, k.db, query.Bind(`SELECT id FROM {waybill_receipts} WHERE source = @source AND @chosen AND scope = @scope`,
		query.Args{"source": k.inbox.Source, "chosen": oneOfTexts("id", ids), "scope": k.inbox.Scope}),
		func(id *string) []any { return []any{id} })
}

func (k lookup) readReceipts(ctx context.Context, ids []string) error {
	wanted := query.Map(ids, func(id *string) receipts.Identity { return receipts.Identity{Source: k.inbox.Source, ID: *id} })
	marks, err := receipts.Marks(ctx, k.db, receipts.InboxScope, wanted)
	for received, mark := range marks {
		arrival := &Arrival{ID: received.ID, State: Pruned}
		if k.arrivals[received.ID] = arrival; mark == receipts.Erased {
			arrival.State = Erased
		}
	}
	return err
}

// readContent tries the log first, because the outbox has no index on ids.
func (k lookup) readContent(ctx context.Context, _ []string) error {
	logged := query.New(`SELECT l.position, l.erased, l.id, l.topic, l.payload FROM {waybill_log} AS l` +
		k.db.UsingIndex("waybill_log_by_id") + ` WHERE l.replay IS NULL AND`)
	waiting := query.Bind(`SELECT 0, false, l.id, l.topic, l.payload FROM (@outbox) AS l WHERE`, query.Args{"outbox": storage.OutboxMessages(k.db)})
	scheduled := query.New(`SELECT 0, false, l.id, l.topic, l.payload FROM {waybill_scheduled} AS l WHERE l.replay IS NULL AND`)
	if err := k.readFrom(ctx, logged, nil); err != nil {
		return err
	}
	// A message that has been applied has left the outbox.
	var applied []string
	if ids := k.withoutContent(nil); k.inbox.Scope != "" && len(ids) > 0 {
		var err error
		if applied, err = k.applied(ctx, ids); err != nil {
			return err
		}
	}
	for _, selection := range []query.SQL{waiting, scheduled} {
		if err := k.readFrom(ctx, selection, applied); err != nil {
			return err
		}
	}
	return k.readFrom(ctx, logged, nil)
}

// withoutContent lists the arrivals that have not been found in any table yet.
func (k lookup) withoutContent(except []string) (ids []string) {
	for id, arrival := range k.arrivals {
		if arrival.State == Pruned && !slices.Contains(except, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (k lookup) readFrom(ctx context.Context, selection query.SQL, except []string) error {
	ids := k.withoutContent(except)
	if len(ids) == 0 {
		return nil
	}
	return k.db.Query(ctx, query.Bind(`@selection l.source = @source AND @chosen`,
		query.Args{"selection": selection, "source": k.inbox.Source, "chosen": oneOfTexts("l.id", ids)}), k.scanContent)
}

func (k lookup) scanContent(row query.Row) error {
	var (
		a       Arrival
		erased  bool
		payload buffer
	)
	if err := row.Scan(&a.Position, &erased, &a.ID, &a.Topic, &payload); err != nil {
		return err
	}
	if a.State = Erased; !erased {
		a.State, a.Digest = k.stateWithoutHold(a), digestOf(payload)
	}
	k.arrivals[a.ID] = &a
	return nil
}

// stateWithoutHold assumes that the handler has no receipt, which readApplied corrects.
func (k lookup) stateWithoutHold(a Arrival) State {
	if k.inbox.Scope == "" {
		return Matched
	}
	state := Filtered
	if len(k.takers) == 0 {
		state = Unapplied
	}
	for _, route := range k.takers {
		switch {
		case !route.Filter.MatchesTopic(a.Topic):
		case a.Position == 0 || a.Position > route.Cursor:
			return Processing
		default:
			state = Unapplied
		}
	}
	return state
}

func (k lookup) readHolds(ctx context.Context, _ []string) error {
	byPosition := map[int64]*Arrival{}
	for _, arrival := range k.arrivals {
		if arrival.Position != 0 && arrival.State != Erased {
			byPosition[arrival.Position] = arrival
		}
	}
	if len(byPosition) == 0 {
		return nil
	}
	states := map[holds.State]State{holds.Discarded: Discarded, holds.Retrying: retrying, holds.Dead: Unapplied}
	if k.inbox.Scope != "" {
		states[holds.Waiting] = Processing
	}
	// If several routes hold a message, the state that is latest in this list is reported.
	ranking := []State{Discarded, Processing, retrying, Unapplied}
	worst := map[int64]State{}
	chosen := k.db.OneOf("h.position", slices.Collect(maps.Keys(byPosition)))
	for _, route := range k.takers {
		err := eachHold(ctx, k.db, route, chosen, func(position int64, held holds.State) {
			if state := states[held]; slices.Index(ranking, state) > slices.Index(ranking, worst[position]) {
				worst[position], byPosition[position].State = state, state
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (k lookup) readApplied(ctx context.Context, ids []string) error {
	if k.inbox.Scope == "" {
		return nil
	}
	applied, err := k.applied(ctx, ids)
	for _, id := range applied {
		switch arrival := k.arrivals[id]; {
		case arrival == nil && len(k.takers) == 0:
			// The consumer only claims, so the receipt is all that there ever was.
			k.arrivals[id] = &Arrival{ID: id, State: Matched}
		case arrival == nil:
			// The inbox's receipt has expired before the handler's, or the message has only just arrived.
			k.arrivals[id] = &Arrival{ID: id, State: Pruned}
		case arrival.Digest != "":
			arrival.State = Matched
		}
	}
	for id, arrival := range k.arrivals {
		if arrival.State == Pruned && !slices.Contains(applied, id) {
			arrival.State = prunedUnapplied
		}
	}
	return err
}

func (k lookup) readQuarantine(ctx context.Context, ids []string) error {
	absent := map[string]bool{}
	for _, id := range ids {
		if k.arrivals[id] == nil {
			absent[id] = true
		}
	}
	if len(absent) == 0 {
		return nil
	}
	_, err := quarantine.Find(ctx, k.db, func(entry quarantine.Entry) bool {
		msg := entry.Message
		if msg.Source == k.inbox.Source && absent[msg.ID] {
			k.arrivals[msg.ID] = &Arrival{ID: msg.ID, State: Quarantined}
		}
		return false
	})
	return err
}
