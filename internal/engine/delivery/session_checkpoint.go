package delivery

import (
	"context"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/engine/endpoints"
	"github.com/waybill/waybill/internal/engine/holds"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// Checkpoint is a route's progress since the last one.
type Checkpoint struct {
	Cursor     int64
	Delivered  int64
	LastError  string
	Probing    bool
	Bottleneck routes.Bottleneck
	// Held are the holds to write or rewrite. None is above Cursor.
	Held []HoldChange
	// Released are the holds that are no longer needed.
	Released []holds.Ref
	// Lanes are those with a key whose holds are changed.
	Lanes []holds.Lane
	// Attempts and Health are about endpoints.
	Attempts []endpoints.Attempt
	Health   []endpoints.HealthChange
}

// HoldChange is the new content of a hold.
type HoldChange struct {
	Endpoint int64
	Position int64
	Size     int64
	// Key is the key that the hold blocks, if any.
	Key   string
	State holds.State
	// RetryIn is when a retrying message is next due.
	RetryIn time.Duration
	// Parked, if set, is the destination that a waiting message is parked for.
	Parked holds.Tag
	Error  string
	holds.History
}

// Save records a checkpoint in one transaction.
func (s *Session) Save(ctx context.Context, c Checkpoint) error {
	// The fence accepts the next checkpoint number too, in case this is the repeat of a call whose
	// commit was not confirmed.
	next := s.step + 1
	s.mayHaveHolds = s.mayHaveHolds || len(c.Held) > 0
	s.mayHaveParked = s.mayHaveParked || slices.ContainsFunc(c.Held, func(change HoldChange) bool { return change.Parked != 0 })
	advance := query.Bind(`cursor_position = @cursor, step = @step, delivered = @delivered, last_error = @last_error, probing = @probing,
		bottleneck = @bottleneck`,
		query.Args{
			"cursor": c.Cursor, "step": next, "delivered": c.Delivered, "last_error": c.LastError, "probing": c.Probing,
			"bottleneck": query.JSON(c.Bottleneck),
		})
	var err error
	switch {
	case len(c.Held)+len(c.Released)+len(c.Attempts)+len(c.Health) == 0:
		err = s.update(ctx, s.db, advance, next)
	case s.endpoints != nil:
		err = s.saveForEndpoints(ctx, c, advance)
		if slices.ContainsFunc(c.Health, func(change endpoints.HealthChange) bool { return change.JustDisabled }) {
			s.db.Backend.Committed.Notify()
		}
	default:
		err = s.db.Transact(ctx, func(tx *storage.DB) error {
			if err := s.update(ctx, tx, advance, next); err != nil {
				return err
			}
			return s.saveHolds(ctx, tx, c)
		})
	}
	if err == nil {
		s.step = next
		s.announceNotices(slices.ContainsFunc(c.Held, func(change HoldChange) bool { return change.State == holds.Dead }))
	}
	return err
}

func (s *Session) saveHolds(ctx context.Context, tx *storage.DB, c Checkpoint) error {
	rows := s.rowsPerWrite()
	var writes []query.SQL
	for changes := range slices.Chunk(c.Held, rows) {
		if err := s.enqueueNotices(ctx, tx, changes); err != nil {
			return err
		}
		writes = append(writes, s.writeHolds(changes))
	}
	for refs := range slices.Chunk(c.Released, rows) {
		for _, released := range holds.Chosen(tx, s.route, refs) {
			writes = append(writes, query.Bind(`DELETE FROM {waybill_holds} WHERE @released`, query.Args{"released": released}))
		}
	}
	if err := query.ExecAll(ctx, tx, writes...); err != nil {
		return err
	}
	for lanes := range slices.Chunk(c.Lanes, rows) {
		if err := holds.MakeLanesDue(ctx, tx, s.route, lanes); err != nil {
			return err
		}
	}
	return nil
}

// enqueueNotices must run before the holds are written. It leaves out a message that an operator has
// discarded, and one that is dead already because this checkpoint is a repeat.
func (s *Session) enqueueNotices(ctx context.Context, tx *storage.DB, changes []HoldChange) error {
	if s.notices.Topic == "" {
		return nil
	}
	causes := map[int64]map[int64]string{}
	for _, change := range changes {
		if change.State != holds.Dead {
			continue
		}
		if causes[change.Endpoint] == nil {
			causes[change.Endpoint] = map[int64]string{}
		}
		causes[change.Endpoint][change.Position] = change.Error
	}
	for endpoint, byPosition := range causes {
		sender := s.notices
		if endpoint != 0 {
			sender.Endpoint = endpoints.ID(endpoint)
		}
		err := sender.Enqueue(ctx, tx, byPosition, query.Bind(query.None(`{waybill_holds} AS h
			WHERE h.route = @route AND h.position = l.position AND (h.state = 'dead' OR h.discarded)`),
			query.Args{"route": holds.Queue(s.route, endpoint)}))
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) announceNotices(anyDied bool) {
	if anyDied && s.notices.Topic != "" {
		s.db.Backend.Committed.Notify()
	}
}

func (s *Session) rowsPerWrite() int { return min(s.db.MaxRows(), 4000) }

// writeHolds keeps what an operator has done meanwhile: a discarded message becomes
// due at once, to be dropped, and an erased one gets no error text.
func (s *Session) writeHolds(changes []HoldChange) query.SQL {
	columns := []query.Column{
		query.Ints("position", changes, func(c *HoldChange) int64 { return c.Position }),
		query.Texts("message_key", changes, func(c *HoldChange) string { return c.Key }),
		query.Ints("size", changes, func(c *HoldChange) int64 { return c.Size }),
		query.Texts("state", changes, func(c *HoldChange) string { return string(c.State) }),
		query.Ints("retry_in", changes, func(c *HoldChange) int64 { return c.RetryIn.Microseconds() }),
		query.Ints("parked", changes, func(c *HoldChange) int64 { return int64(c.Parked) }),
		query.Ints("failures", changes, func(c *HoldChange) int64 { return int64(c.Failures) }),
		query.Ints("attempts", changes, func(c *HoldChange) int64 { return int64(c.Attempts) }),
		query.Ints("delivered_before", changes, func(c *HoldChange) int64 { return c.DeliveredBefore }),
		query.Texts("error", changes, func(c *HoldChange) string { return c.Error }),
	}
	owner := query.Bind(`@route AS route, nullif(0, 0) AS endpoint`, query.Args{"route": s.route})
	if s.endpoints != nil {
		owner, columns = query.New(`route, endpoint`), append(columns,
			query.Texts("route", changes, func(c *HoldChange) string { return holds.QueueOf(c.Endpoint) }),
			query.Ints("endpoint", changes, func(c *HoldChange) int64 { return c.Endpoint }))
	}
	rows := query.Bind(`
		SELECT @owner, position, nullif(message_key, '') AS message_key, size, state, erased OR state = 'discarded' AS discarded,
			CASE WHEN erased AND (state IN ('retrying', 'dead') OR parked <> 0) THEN @now
				WHEN parked <> 0 THEN parked
				WHEN state = 'retrying' OR state = 'waiting' AND message_key = '' THEN @now + retry_in END AS due_at,
			failures, attempts, delivered_before, CASE WHEN erased THEN '' ELSE error END AS error,
			CASE WHEN state IN ('retrying', 'dead') THEN @now END AS failed_at
		FROM (
			SELECT c.*, coalesce((SELECT l.erased FROM {waybill_log} AS l WHERE l.position = c.position), false) AS erased FROM (@given) AS c
		) AS changed`, query.Args{"owner": owner, "now": s.db.Now(), "given": s.db.Rows(columns...)})
	return s.db.Upsert("waybill_holds", holds.Key,
		"route, endpoint, position, message_key, size, state, discarded, due_at, failures, attempts, delivered_before, error, failed_at", rows, query.Bind(`
		due_at = CASE WHEN {waybill_holds}.discarded AND (excluded.state IN ('retrying', 'dead') OR excluded.due_at < 0) THEN @now ELSE excluded.due_at END,
		error = CASE WHEN {waybill_holds}.discarded THEN {waybill_holds}.error ELSE excluded.error END,
		discarded = {waybill_holds}.discarded OR excluded.discarded, message_key = excluded.message_key, state = excluded.state,
		failures = excluded.failures, attempts = excluded.attempts, delivered_before = excluded.delivered_before,
		failed_at = coalesce({waybill_holds}.failed_at, excluded.failed_at)`, query.Args{"now": s.db.Now()}))
}
