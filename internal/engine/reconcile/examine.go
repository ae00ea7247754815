package reconcile

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/engine/audit"
	"github.com/waybill/waybill/internal/engine/holds"
	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// message is one of the sender's messages, without its content.
type message struct {
	position, loggedAt, size int64
	id, topic, key, digest   string
	// eventID is the id that the message's own CloudEvent attributes give it, if it has any.
	eventID string
	state   State
}

// batches divides messages so that neither end reads too many payloads in one statement.
func batches(messages []*message) iter.Seq[[]*message] {
	return func(yield func([]*message) bool) {
		for rest := messages; len(rest) > 0; {
			count := 0
			for bounds := (messagelog.Bounds{Rows: MaxLookupIDs, Bytes: storage.MoveBytes}); count < len(rest) && bounds.HasRoom(); count++ {
				bounds.Take(rest[count].size)
			}
			if !yield(rest[:count]) {
				return
			}
			rest = rest[count:]
		}
	}
}

func positionsOf(messages []*message) []int64 {
	return query.Map(messages, func(m **message) int64 { return (*m).position })
}

// load reads the messages at up to MaxLookupIDs positions, in order. It leaves out any that
// has been pruned.
func (r *run) load(ctx context.Context, positions []int64) ([]*message, error) {
	if len(positions) == 0 {
		return nil, nil
	}
	rows, err := storage.Call(ctx, func(ctx context.Context) ([]message, error) {
		return query.Collect(ctx, r.db, query.Bind(`
			SELECT position, logged_at, size, id, topic, coalesce(message_key, '') FROM {waybill_log} WHERE @chosen ORDER BY position`,
			query.Args{"chosen": r.db.OneOf("position", positions)}),
			func(m *message) []any { return []any{&m.position, &m.loggedAt, &m.size, &m.id, &m.topic, &m.key} })
	})
	if err != nil {
		return nil, err
	}
	// Each is copied, so that one open message does not keep its whole batch in memory.
	messages := query.Map(rows, func(m *message) *message { return new(*m) })
	for batch := range batches(messages) {
		if err := storage.Do(ctx, func(ctx context.Context) error { return r.loadContent(ctx, batch) }); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(messages, func(m *message) bool { return m.digest == "" }), nil
}

func byPosition(messages []*message) map[int64]*message {
	index := make(map[int64]*message, len(messages))
	for _, m := range messages {
		index[m.position] = m
	}
	return index
}

func (r *run) loadContent(ctx context.Context, batch []*message) error {
	var (
		position         int64
		erased           bool
		headers, payload buffer
	)
	index := byPosition(batch)
	return r.db.Query(ctx, query.Bind(`SELECT position, erased, headers, payload FROM {waybill_log} WHERE @chosen`,
		query.Args{"chosen": r.db.OneOf("position", positionsOf(batch))}),
		func(row query.Row) error {
			if err := row.Scan(&position, &erased, &headers, &payload); err != nil {
				return err
			}
			m := index[position]
			if m.digest, m.eventID = digestOf(payload), eventIDOf(m.id, headers); erased {
				m.state = Erased
			}
			return nil
		})
}

// examine decides the state of the messages at some positions, which are in order.
func (r *run) examine(ctx context.Context, positions []int64) error {
	for chunk := range slices.Chunk(positions, MaxLookupIDs) {
		messages, err := r.load(ctx, chunk)
		if err != nil {
			return err
		}
		if len(messages) < len(chunk) {
			r.report.Next.Unchecked += int64(len(chunk) - len(messages))
			r.cannotCheck("The sender pruned some messages before they were known to have arrived.")
		}
		if err := storage.Do(ctx, func(ctx context.Context) error { return r.markUnsent(ctx, messages) }); err != nil {
			return err
		}
		sent := slices.DeleteFunc(slices.Clone(messages), func(m *message) bool { return m.state != "" })
		if err := r.classify(ctx, sent); err != nil {
			return err
		}
		if err := storage.Do(ctx, func(ctx context.Context) error { return r.markResending(ctx, sent) }); err != nil {
			return err
		}
		r.report.Checked += int64(len(sent))
		for _, m := range messages {
			if r.keep(m) {
				r.open = append(r.open, m)
			}
			if m.state == InTransit && r.hadHolds {
				r.quietSince = time.Now()
			}
		}
	}
	return nil
}

// keep reports whether a message stays open, and otherwise counts it.
func (r *run) keep(m *message) bool {
	switch m.state {
	case Matched:
		r.report.Matched++
		return false
	case Filtered, Discarded, Erased:
	case Pruned, Expired, NotComparable:
		r.report.Next.Unchecked++
	case Pending, Held, Repairing, Quarantined:
		if r.From != nil {
			return true
		}
	default:
		return true
	}
	r.count(m.state, m.id)
	return false
}

func (r *run) markUnsent(ctx context.Context, messages []*message) error {
	for _, m := range messages {
		if m.state == "" && m.position > r.route.CursorOf(m.key, m.position) {
			m.state = Pending
		}
	}
	index := byPosition(messages)
	return eachHold(ctx, r.db, r.route, r.db.OneOf("h.position", positionsOf(messages)), func(position int64, held holds.State) {
		switch m := index[position]; {
		case m.state == Erased:
		case held == holds.Discarded:
			m.state = Discarded
		default:
			m.state = Held
		}
	})
}

// markResending finds the absent messages of which a replay's copy has yet to be sent, so that
// a second repair does not send them again.
func (r *run) markResending(ctx context.Context, messages []*message) error {
	var ids []string
	for _, m := range messages {
		if m.state == InTransit {
			ids = append(ids, m.id)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	resending, err := query.Collect(ctx, r.db, query.Bind(`
		SELECT l.id FROM {waybill_scheduled} AS l WHERE @chosen AND l.replay_route = @route_id
		UNION SELECT l.id FROM {waybill_log} AS l WHERE @chosen AND l.replay_route = @route_id AND (l.position > @cursor
			OR `+query.Some(`{waybill_holds} AS h WHERE @route AND h.position = l.position AND NOT h.discarded`)+`)`,
		query.Args{"chosen": oneOfTexts("l.id", ids), "route_id": r.route.ID, "route": r.route.Owns("h.route"), "cursor": r.route.Cursor}),
		func(id *string) []any { return []any{id} })
	for _, m := range messages {
		if m.state == InTransit && (slices.Contains(resending, m.id) || r.willRepair(m)) {
			m.state = Repairing
		}
	}
	return err
}

func (r *run) willRepair(m *message) bool {
	return slices.ContainsFunc(r.repairs, func(o audit.Operation) bool {
		_, listed := slices.BinarySearch(o.Positions, m.position)
		return listed && o.RouteID == r.route.ID
	})
}

// classify asks the receiver about messages that were sent, and sets their state.
func (r *run) classify(ctx context.Context, messages []*message) error {
	arrivals, err := r.find(ctx, messages)
	if err != nil {
		return err
	}
	for _, m := range messages {
		if arrival, found := arrivals[m]; found {
			m.state, r.lastArrived = r.stateOfArrived(m, arrival), max(r.lastArrived, m.position)
		} else {
			m.state = r.stateOfAbsent(m)
		}
	}
	return nil
}

func (r *run) stateOfArrived(m *message, arrival Arrival) State {
	if arrival.Digest != "" && (arrival.Digest != m.digest || r.receiver.Broker && arrival.Topic != m.topic) {
		return Changed
	}
	if arrival.State == Matched && arrival.Digest == "" {
		r.note("The receiver only claims messages and does not store them, so only their ids were compared.")
	}
	switch arrival.State {
	case Matched, Unapplied, Processing, Filtered, Discarded, Erased, Quarantined, Pruned, retrying:
		return arrival.State
	case prunedUnapplied:
		if r.isFiltered(m) {
			return Filtered
		}
		r.note("Some messages have no receipt from the handler, and the receiver has pruned them. They may have been discarded there.")
		return NotComparable
	default:
		r.note("The receiver reports a state that this release does not know.")
		return NotComparable
	}
}

func (r *run) stateOfAbsent(m *message) State {
	switch {
	case r.isFiltered(m):
		return Filtered
	case r.now-m.loggedAt >= r.receiver.KeepReceipts.Microseconds():
		return Expired
	case m.position <= r.route.RevisedAfter:
		r.note("The route passed some messages under an earlier filter, so it may never have sent them.")
		return NotComparable
	}
	return InTransit
}

// isFiltered does not apply to a hook, whose topics are not the sender's.
func (r *run) isFiltered(m *message) bool {
	return r.receiver.Broker && len(r.receiver.Topics) > 0 && !routes.Filter{Topics: r.receiver.Topics}.MatchesTopic(m.topic)
}
