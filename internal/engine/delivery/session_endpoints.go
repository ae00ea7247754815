package delivery

import (
	"context"
	"maps"
	"slices"

	"github.com/waybill/waybill/internal/engine/audit"
	"github.com/waybill/waybill/internal/engine/endpoints"
	"github.com/waybill/waybill/internal/engine/holds"
	"github.com/waybill/waybill/internal/engine/sharedlog"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

const (
	// maxCachedCustomers bounds the index, which also remembers the customers without an endpoint.
	maxCachedCustomers = 200_000
	// maxPageItems ends a page early if its messages go to many endpoints each.
	maxPageItems = 4000
)

// endpointIndex is what a session knows about endpoints. A customer's are read when their first
// message is, so idle ones cost nothing.
type endpointIndex struct {
	// started means that the endpoints with holds have been read.
	started    bool
	byCustomer map[string][]*endpoints.Endpoint
	// known has the endpoints that the worker may have been given, and so must hear about.
	known map[int64]bool
	// held has the endpoints that may have holds, and removed the known ones that were removed.
	held, removed map[int64]bool
	// changed waits to be taken by the worker.
	changed []*endpoints.Endpoint
	// replays has the endpoint that each replay is for, or zero if it is for all.
	replays map[int64]int64
}

func newEndpointIndex() *endpointIndex {
	return &endpointIndex{
		byCustomer: map[string][]*endpoints.Endpoint{}, known: map[int64]bool{}, held: map[int64]bool{}, removed: map[int64]bool{},
		replays: map[int64]int64{},
	}
}

func (x *endpointIndex) report(changed []*endpoints.Endpoint) {
	for _, e := range changed {
		if x.known[e.Number] = true; e.RemovedAt != 0 {
			x.removed[e.Number] = true
		}
	}
	x.changed = append(x.changed, changed...)
}

// takeChangedEndpoints returns the endpoints that have changed since the last call. The first
// result also has every endpoint with holds.
func (s *Session) takeChangedEndpoints() (changed []*endpoints.Endpoint) {
	if s.endpoints != nil {
		changed, s.endpoints.changed = s.endpoints.changed, nil
	}
	return changed
}

// syncEndpoints takes in every change that has committed.
func (s *Session) syncEndpoints(ctx context.Context) error {
	x := s.endpoints
	if !x.started {
		held, err := endpoints.WithHolds(ctx, s.db)
		if err != nil {
			return err
		}
		for _, e := range held {
			x.held[e.Number] = true
		}
		x.report(held)
		x.started = true
	}
	for {
		changes, err := endpoints.ReadChanges(ctx, s.db, s.rowsPerWrite())
		if err == nil && len(changes) > 0 {
			err = s.applyChanges(ctx, changes)
		}
		if err != nil || len(changes) < s.rowsPerWrite() {
			return err
		}
	}
}

func (s *Session) applyChanges(ctx context.Context, changes []endpoints.Change) error {
	x := s.endpoints
	var known []int64
	for _, change := range changes {
		if delete(x.byCustomer, change.Customer); x.known[change.Endpoint] {
			known = append(known, change.Endpoint)
		}
	}
	if len(known) > 0 {
		changed, err := endpoints.ByNumber(ctx, s.db, known)
		if err != nil {
			return err
		}
		x.report(changed)
	}
	// Under the fence, so that an old session cannot take a change from the current one.
	return s.db.Transact(ctx, func(tx *storage.DB) error {
		if err := s.lock(ctx, tx); err != nil {
			return err
		}
		return endpoints.DeleteChanges(ctx, tx, changes)
	})
}

// readForEndpoints turns a batch into a page with an item for each endpoint that takes a message.
func (s *Session) readForEndpoints(ctx context.Context, batch sharedlog.Batch) (Page, error) {
	if !batch.Verified || !s.server.Is(batch.Server) {
		if err := s.Verify(ctx); err != nil {
			return Page{}, err
		}
	}
	if batch.Through.Position > s.read.Position {
		if err := s.syncEndpoints(ctx); err != nil {
			return Page{}, err
		}
	}
	if err := s.indexCustomers(ctx, batch.Rows); err != nil {
		return Page{}, err
	}
	page := Page{More: batch.More}
	for _, row := range batch.Rows {
		if err := s.addItems(ctx, &page, row); err != nil {
			return Page{}, err
		}
		if len(page.Items) >= maxPageItems {
			batch.Through, page.More = row.Mark(), true
			break
		}
	}
	if err := s.markHeldLanes(ctx, page.Items); err != nil {
		return Page{}, err
	}
	s.read, page.Through = batch.Through, batch.Through.Position
	return page, nil
}

// indexCustomers reads the endpoints of the rows' customers, unless they are in memory.
func (s *Session) indexCustomers(ctx context.Context, rows []*sharedlog.Row) error {
	x := s.endpoints
	if len(x.byCustomer) > maxCachedCustomers {
		clear(x.byCustomer)
	}
	missing := map[string][]*endpoints.Endpoint{}
	for _, row := range rows {
		customer := endpoints.CustomerOf(&row.Message)
		if _, found := x.byCustomer[customer]; !found && endpoints.CheckCustomer(customer) == nil {
			missing[customer] = nil
		}
	}
	found, err := endpoints.OfCustomers(ctx, s.db, slices.Collect(maps.Keys(missing)))
	if err != nil {
		return err
	}
	for _, e := range found {
		missing[e.Customer], x.known[e.Number] = append(missing[e.Customer], e), true
	}
	maps.Copy(x.byCustomer, missing)
	return nil
}

func (s *Session) addItems(ctx context.Context, page *Page, row *sharedlog.Row) (err error) {
	msg := &row.Message
	candidates := s.endpoints.byCustomer[endpoints.CustomerOf(msg)]
	only := endpoints.TestOf(msg)
	if msg.Replay != 0 && len(candidates) > 0 {
		if only, err = s.replayedFor(ctx, msg.Replay); err != nil {
			return err
		}
	}
	for _, e := range candidates {
		if e.Number == only || only == 0 && e.Takes(row.Position, msg) {
			item := &Item{Record: row.Record, To: e}
			s.setDeadline(item, 0)
			page.Items = append(page.Items, item)
		}
	}
	return nil
}

func (s *Session) replayedFor(ctx context.Context, replay int64) (int64, error) {
	const maxReplays = 1000
	replays := s.endpoints.replays
	if endpoint, found := replays[replay]; found {
		return endpoint, nil
	}
	o, err := audit.Get(ctx, s.db, replay)
	if err != nil {
		return 0, err
	}
	if len(replays) == maxReplays {
		clear(replays)
	}
	replays[replay] = endpoints.ParseID(o.Endpoint)
	return replays[replay], nil
}

// markHeldLanes sets KeyHeld. It also notes which endpoints have no holds left.
func (s *Session) markHeldLanes(ctx context.Context, items []*Item) error {
	x := s.endpoints
	held := map[holds.Lane]bool{}
	for _, item := range items {
		if lane := item.lane(); lane.Key != "" && x.held[lane.Endpoint] {
			held[lane] = false
		}
	}
	for lanes := range slices.Chunk(slices.Collect(maps.Keys(held)), s.rowsPerWrite()) {
		err := s.db.Query(ctx, query.Bind(`
			SELECT given.endpoint, given.message_key, (@first) IS NOT NULL,
				`+query.Some(`{waybill_holds} AS h WHERE h.route = given.route`)+`
			FROM (@lanes) AS given`, query.Args{"first": holds.FirstInLane(s.db), "lanes": holds.EndpointLanes(s.db, lanes)}),
			func(row query.Row) error {
				var (
					lane              holds.Lane
					laneHeld, anyHeld bool
				)
				err := row.Scan(&lane.Endpoint, &lane.Key, &laneHeld, &anyHeld)
				if held[lane] = laneHeld; err == nil && !anyHeld {
					delete(x.held, lane.Endpoint)
				}
				return err
			})
		if err != nil {
			return err
		}
	}
	if len(held) == 0 {
		return nil
	}
	for _, item := range items {
		item.KeyHeld = held[item.lane()]
	}
	// Another session may have changed the holds, unless the fence still holds now.
	return s.Verify(ctx)
}

// saveForEndpoints is Save for a checkpoint that must not be applied twice, because it appends to the
// attempt log and may enqueue messages.
func (s *Session) saveForEndpoints(ctx context.Context, c Checkpoint, advance query.SQL) error {
	for _, change := range c.Held {
		s.endpoints.held[change.Endpoint] = true
	}
	return s.db.Transact(ctx, func(tx *storage.DB) error {
		written, err := tx.Exec(ctx, query.Bind(`UPDATE {waybill_routes} SET @advance WHERE @fence`,
			query.Args{"advance": advance, "fence": s.fence(s.step)}).Routine())
		if err != nil {
			return err
		}
		if written == 0 {
			return s.verify(ctx, tx, s.step+1)
		}
		if err := s.saveHolds(ctx, tx, c); err != nil {
			return err
		}
		if err := endpoints.AddAttempts(ctx, tx, c.Attempts); err != nil {
			return err
		}
		return endpoints.SaveHealth(ctx, tx, c.Health)
	})
}
