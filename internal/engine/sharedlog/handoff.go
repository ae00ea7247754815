package sharedlog

import (
	"cmp"
	"slices"

	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

const (
	// noPosition keeps routes from waiting for a page whose move may be slow, or return nothing.
	noPosition = -1
	// maxPagesAhead keeps pages from piling up for a route that is paused or has a full window.
	maxPagesAhead = 8
)

// Handoff is a page that the sequencer's move fills, which saves the routes a read. It checks their
// fencing tokens as a read does. It implements [storage.MoveReader], and must be committed or aborted.
type Handoff struct {
	reader *Reader
	page   *page
	request

	rows            []*Row
	scanner         messagelog.Scanner
	server, current int64
}

// BeginHandoff prepares for the rows after the last one in the log. It returns nil if no route is
// near that row. It must be called before the move, so that [Subscription.Forget] covers the page.
func (r *Reader) BeginHandoff(last storage.Mark) *Handoff {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := &Handoff{
		reader: r, page: &page{after: noPosition, readFor: map[*Subscription]bool{}, done: make(chan struct{})},
		rows: []*Row{{Record: messagelog.Record{Position: last.Position}, stamp: last.Stamp}},
	}
	for s := range r.subscriptions {
		if s.isNear(last.Position) && s.pagesAhead() < maxPagesAhead && len(h.subscriptions) < r.db.MaxRows() {
			h.page.readFor[s], h.subscriptions = true, append(h.subscriptions, s)
		}
	}
	if len(h.subscriptions) == 0 {
		return nil
	}
	r.pages = append(r.pages, h.page)
	return h
}

// pagesAhead counts the pages that are kept for the route. It needs the reader's lock.
func (s *Subscription) pagesAhead() (count int) {
	for _, p := range s.reader.pages {
		if p.readFor[s] {
			count++
		}
	}
	return count
}

// Columns implements [storage.MoveReader].
func (h *Handoff) Columns() query.SQL {
	db := h.reader.db
	return query.Bind(messagelog.Columns+`, @payload, l.logged_at, @server, (@count_current)`,
		query.Args{"payload": messagelog.SmallPayload, "server": db.ServerID(), "count_current": h.countCurrent(db)})
}

// Fields implements [storage.MoveReader].
func (h *Handoff) Fields() []any {
	return append(h.scanner.Fields(), h.scanner.LoggedAtField(), &h.server, &h.current)
}

// Keep implements [storage.MoveReader].
func (h *Handoff) Keep() { h.rows = append(h.rows, &Row{Record: h.scanner.Record(), wanted: true}) }

// Commit gives the routes the page, and fires the signal that the log has grown. Stamp is the move's.
func (h *Handoff) Commit(stamp int64) {
	slices.SortFunc(h.rows, func(a, b *Row) int { return cmp.Compare(a.Position, b.Position) })
	for _, row := range h.rows[1:] {
		row.stamp = stamp
	}
	r, p := h.reader, h.page
	r.mu.Lock()
	defer r.mu.Unlock()
	p.after = h.rows[0].Position
	p.contents = contents{rows: h.rows, server: h.server, tokensCurrent: h.current == int64(len(h.subscriptions))}
	p.markFilled()
	close(p.done)
	r.evict()
	// In this order, so that the page is stale only after the next move.
	r.logGrew.Notify()
	p.logGrew = r.logGrew.Next()
}

// Abort drops the page.
func (h *Handoff) Abort() {
	h.reader.mu.Lock()
	defer h.reader.mu.Unlock()
	clear(h.page.readFor)
	h.reader.evict()
}
