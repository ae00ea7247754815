package admin

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/internal/tuning"
)

const (
	// searchTime bounds one call of a search that no index can serve.
	searchTime = time.Second
	tailPoll   = 200 * time.Millisecond
)

// Query asks for a page of messages.
type Query struct {
	Selection
	// Limit is the most messages to return: 50 by default, and at most 1,000.
	Limit int
	// Page is the Next of the page before, or empty for the first.
	Page string
}

// Page is a part of a list.
type Page struct {
	Messages []Message `json:"messages"`
	// Next is empty at the end. A page can be short, or even empty, and still have
	// one after it, because each call searches for only about a second.
	Next string `json:"next,omitempty"`
}

func pageSize(limit, byDefault int) (int, error) {
	if limit < 0 || limit > tuning.MaxPage {
		return 0, invalid("the limit is %d; it must be between 1 and %d", limit, tuning.MaxPage)
	}
	return cmp.Or(limit, byDefault), nil
}

// List returns messages, newest first and without payloads. Delayed ones are listed
// only when asked for by state, id or key.
func (a *Admin) List(ctx context.Context, query Query) (_ Page, err error) {
	defer wrap(&err, "list")
	search, err := a.search(ctx, query.Selection)
	if err != nil {
		return Page{}, err
	}
	return a.list(ctx, query, search)
}

func (s Selection) shelves() []storage.Shelf {
	switch {
	case s.State == Scheduled && s.Error == "":
		return []storage.Shelf{storage.ScheduledShelf}
	case s.State != "" && s.State != Pending || s.Error != "":
		return []storage.Shelf{storage.LogShelf}
	case s.State == "" && (s.ID != "" || s.Key != ""):
		return []storage.Shelf{storage.OutboxShelf, storage.ScheduledShelf, storage.LogShelf}
	}
	return []storage.Shelf{storage.OutboxShelf, storage.LogShelf}
}

// list searches in the direction that messages travel, so that one which moves on
// meanwhile is found twice rather than not at all.
func (a *Admin) list(ctx context.Context, query Query, search storage.Search) (Page, error) {
	limit, err := pageSize(query.Limit, tuning.DefaultPage)
	if err != nil {
		return Page{}, err
	}
	shelves, through, err := resumeAt(query.shelves(), query.Page)
	if err != nil {
		return Page{}, err
	}
	page, deadline := Page{Messages: []Message{}}, time.Now().Add(searchTime)
	for _, shelf := range shelves {
		span, err := a.db.Extent(ctx, shelf, search.Selection)
		if err != nil {
			return Page{}, err
		}
		span.Through, through = min(span.Through, through), math.MaxInt64
		// A message that no route takes is still pending or scheduled.
		onShelf := search
		if shelf != storage.LogShelf {
			onShelf.Standing = ""
		}
		for searched := false; !span.Empty(); searched = true {
			if len(page.Messages) == limit || searched && time.Now().After(deadline) {
				page.Next = fmt.Sprintf("%s.%d", shelf, span.Through)
				return page, nil
			}
			var found []storage.Found
			if found, span, err = a.db.Newest(ctx, shelf, onShelf, span, limit-len(page.Messages)); err != nil {
				return Page{}, err
			}
			for _, f := range found {
				page.Messages = append(page.Messages, messageOf(f))
			}
		}
	}
	return page, nil
}

func resumeAt(shelves []storage.Shelf, page string) ([]storage.Shelf, int64, error) {
	if page == "" {
		return shelves, math.MaxInt64, nil
	}
	shelf, number, _ := strings.Cut(page, ".")
	through, err := strconv.ParseInt(number, 10, 64)
	i := slices.Index(shelves, storage.Shelf(shelf))
	if err != nil || i < 0 {
		return nil, 0, invalid("%.40q is not a page of this list", page)
	}
	return shelves[i:], through, nil
}

// Show returns the messages with an id, newest first, each with up to payloadBytes
// of its payload. There are several if sources share the id, if it was reused, or
// if the message was replayed; it returns the newest 50 at most.
func (a *Admin) Show(ctx context.Context, id string, payloadBytes int) (_ []Message, err error) {
	defer wrap(&err, "show")
	query := Query{Selection: Selection{ID: id}}
	if id == "" {
		return nil, invalid("the id is empty")
	}
	search, err := a.search(ctx, query.Selection)
	if err != nil {
		return nil, err
	}
	search.Copies, search.PayloadBytes = true, payloadBytes
	page, err := a.list(ctx, query, search)
	if err == nil && len(page.Messages) == 0 {
		err = fmt.Errorf("a message with the id %q %w, or it has been pruned", id, ErrNotFound)
	}
	return page.Messages, err
}

// Tail calls each for every selected message that enters the log, in order, with up
// to payloadBytes of its payload. It begins with what is new from now on, or from
// the selection's Since. It returns nil once ctx ends, or the first error.
func (a *Admin) Tail(ctx context.Context, s Selection, payloadBytes int, each func(Message) error) (err error) {
	defer wrap(&err, "tail")
	if s.State != "" || s.Error != "" {
		return invalid("a new message has no state or error yet")
	}
	if err := a.tail(ctx, s, payloadBytes, each); ctx.Err() == nil {
		return err
	}
	return nil
}

func (a *Admin) tail(ctx context.Context, s Selection, payloadBytes int, each func(Message) error) error {
	if err := s.check(); err != nil {
		return err
	}
	span, err := a.db.Extent(ctx, storage.LogShelf, s.stored())
	if err != nil {
		return err
	}
	if s.Since.IsZero() {
		span.After = span.Through
	}
	batch := min(max(storage.MoveBytes/max(payloadBytes, 1), 4), tuning.MaxPage)
	for {
		search, err := a.search(ctx, s)
		if err != nil {
			return err
		}
		search.PayloadBytes = payloadBytes
		for !span.Empty() {
			var found []storage.Found
			if found, span, err = a.db.Oldest(ctx, search, span, batch); err != nil {
				return err
			}
			for _, f := range found {
				if err := each(messageOf(f)); err != nil {
					return err
				}
			}
		}
		backoff.Sleep(ctx, tailPoll)
		head, err := a.db.Head(ctx)
		if err != nil {
			return err
		}
		span = storage.Span{After: min(span.After, head.Position), Through: head.Position}
	}
}
