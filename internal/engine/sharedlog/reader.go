// Package sharedlog reads the log for all routes of one store in one process.
//
// Routes that are close together in the log share each statement and each copy of a payload.
// A route that has fallen behind reads for itself, and shares again once it is close to others.
// A page never has a large payload. That is read just before it is sent (payloads.go).
package sharedlog

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/waybill/waybill/internal/engine/memory"
	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/internal/wake"
)

// PageBounds are those of one read of the log.
var PageBounds = messagelog.Bounds{Rows: 2000, Bytes: 4 << 20}

const (
	// The cache keeps pages only until the routes that they were read for have taken them.
	maxCachedBytes = 16 << 20
	maxCachedPages = 256
	// maxRowsBehind is how far behind a route may be for a page to be read for it too.
	maxRowsBehind = 16_000
)

// Reader is safe for concurrent use.
type Reader struct {
	db      *storage.DB
	logGrew *wake.Signal
	budget  *memory.Budget
	// reserving is held by the call that is waiting for memory for large payloads.
	reserving *memory.Semaphore

	mu            sync.Mutex
	subscriptions map[*Subscription]bool
	// pages are oldest first, and include those that are still being read.
	pages []*page
	// halvings makes reads smaller after one has failed, as on a slow link.
	halvings int
	payloads map[payloadID]*payload
}

// New returns a reader. LogGrew must fire after the log has grown.
func New(db *storage.DB, logGrew *wake.Signal, budget *memory.Budget) *Reader {
	return &Reader{
		db: db, logGrew: logGrew, budget: budget, reserving: memory.NewSemaphore(1),
		subscriptions: map[*Subscription]bool{}, payloads: map[payloadID]*payload{},
	}
}

// Subscription is one session of a route. Its Next must be called one at a time.
type Subscription struct {
	reader *Reader
	route  routes.Route
	// token is the session's fencing token.
	token string
	takes func(*Row) bool
	// filterKey is the same for routes with the same filter.
	filterKey string
	// sending bounds the large payloads that the route has in flight.
	sending *memory.Semaphore
	// position is how far the route has read. The reader's lock guards it.
	position int64
}

// Subscribe registers a session that reads on from a partition's cursor. Close it when it ends.
func (r *Reader) Subscribe(route routes.Route, partition int, token string) *Subscription {
	takes := route.Matcher()
	s := &Subscription{
		reader: r, route: route, token: token, position: route.Partitions[partition].Cursor, filterKey: fmt.Sprintf("%q %t", route.Filter.Topics, route.ToEndpoints) + route.Filter.Source,
		sending: memory.NewSemaphore(maxSendingBytes),
		takes: func(row *Row) bool {
			return row.wanted && routes.PartitionOf(row.Message.Key, row.Position, len(route.Partitions)) == partition &&
				takes(&row.Message, row.replayRoute)
		},
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.subscriptions[s] = true
	return s
}

// Subscribers returns how many sessions there are.
func (r *Reader) Subscribers() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.subscriptions)
}

// Close ends the subscription.
func (s *Subscription) Close() {
	s.Forget()
	s.reader.mu.Lock()
	defer s.reader.mu.Unlock()
	delete(s.reader.subscriptions, s)
}

// Forget keeps the route from taking any page that has been read so far, because a message in
// one may since have been erased.
func (s *Subscription) Forget() {
	r := s.reader
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.pages {
		delete(p.readFor, s)
	}
	r.evict()
}

// Batch is a route's messages in a range of the log.
type Batch struct {
	// Rows are shared with other routes, and must not be changed.
	Rows []*Row
	// Through is the end of the range, whether or not that message is the route's.
	Through storage.Mark
	// More means that the log may go on after it.
	More bool
	// Verified means that the read saw the session's fencing token and the row that the range
	// follows, on the server Server. Otherwise the caller must check its fence.
	Verified bool
	Server   int64
}

// Next returns the route's messages after a mark, within the bounds. A stamp of zero is unknown.
// It returns [storage.ErrFenced] if the log has another row at that position.
func (s *Subscription) Next(ctx context.Context, after storage.Mark, bounds messagelog.Bounds) (Batch, error) {
	for {
		p, toRead := s.findPage(after.Position, bounds)
		if toRead != nil {
			s.reader.fill(ctx, p, toRead)
		}
		select {
		case <-p.done:
		case <-ctx.Done():
			return Batch{}, ctx.Err()
		}
		switch {
		case p.err == nil:
			return s.take(p, after, bounds)
		case toRead != nil:
			return Batch{}, p.err
		}
		// Another route's read has failed, perhaps only because that route was stopped.
	}
}

// findPage returns a page that goes on from a position. If that is a new one, it also returns
// the request that the caller must fill it with.
func (s *Subscription) findPage(after int64, bounds messagelog.Bounds) (*page, *request) {
	r := s.reader
	r.mu.Lock()
	defer r.mu.Unlock()
	s.position = after
	var found *page
	for _, p := range r.pages {
		if p.readFor[s] && p.continues(after) {
			found = p
		} else if p.filled && p.through <= after {
			delete(p.readFor, s)
		}
	}
	if r.evict(); found != nil {
		return found, nil
	}

	p := &page{after: after, readFor: map[*Subscription]bool{s: true}, done: make(chan struct{}), logGrew: r.logGrew.Next()}
	toRead := &request{subscriptions: []*Subscription{s}, bounds: bounds}
	for other := range r.subscriptions {
		if other != s && other.isNear(after) && len(p.readFor) < r.db.MaxRows() {
			p.readFor[other], toRead.subscriptions, toRead.bounds = true, append(toRead.subscriptions, other), PageBounds
		}
	}
	if len(p.readFor) > 1 {
		r.pages = append(r.pages, p)
	}
	toRead.bounds.Rows = min(toRead.bounds.Rows, max(PageBounds.Rows>>r.halvings, 1))
	toRead.bounds.Bytes = min(toRead.bounds.Bytes, max(PageBounds.Bytes>>r.halvings, 1))
	return p, toRead
}

// isNear reports whether the route will soon need the page after a position. It needs the lock.
func (s *Subscription) isNear(after int64) bool {
	distance := after - s.position
	return distance < maxRowsBehind && -distance < int64(PageBounds.Rows)
}

// evict drops the pages that no route can use, and the oldest of too many. It needs the lock.
func (r *Reader) evict() {
	var bytes int64
	for i, p := range slices.Backward(r.pages) {
		if bytes += p.bytes; bytes > maxCachedBytes || len(r.pages)-i > maxCachedPages {
			clear(p.readFor)
		}
	}
	r.pages = slices.DeleteFunc(r.pages, func(p *page) bool { return len(p.readFor) == 0 })
}

func (s *Subscription) take(p *page, after storage.Mark, bounds messagelog.Bounds) (Batch, error) {
	batch := Batch{Through: after, More: p.more || p.stale(), Server: p.server}
	next, found := p.search(after.Position)
	if found {
		if after.Stamp != 0 && p.rows[next].stamp != after.Stamp {
			return Batch{}, storage.ErrFenced
		}
		next++
	}
	batch.Verified = found && p.tokensCurrent
	for _, row := range p.rows[next:] {
		if s.takes(row) {
			if !bounds.HasRoom() {
				batch.More = true
				break
			}
			bounds.Take(messagelog.Weight(row.Size))
			batch.Rows = append(batch.Rows, row)
		}
		batch.Through = row.Mark()
	}
	return batch, nil
}
