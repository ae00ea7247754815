package storage

import (
	"context"
	"time"

	"github.com/waybill/waybill"
)

// Bounds limit what one call loads. A call always returns at least one message
// if there is any.
type Bounds struct {
	Rows  int
	Bytes int64
}

// Item is a message on its way along a route.
type Item struct {
	Position int64
	Size     int64
	Message  waybill.Message
	// Flaw is set if the stored message cannot be sent at all.
	Flaw error
	// Withdrawn means that an operator has discarded or erased it.
	Withdrawn bool
	// KeyHeld means that the route has a hold on the message's key.
	KeyHeld bool
	History
}

// Page is the route's share of a stretch of the log.
type Page struct {
	Items []*Item
	// Through is the end of the stretch, whether or not that message matched.
	Through int64
	// More means that the log goes on after it.
	More bool
}

// Read returns the next page of the log.
func (t *Term) Read(ctx context.Context, bounds Bounds) (Page, error) {
	var (
		page    Page
		scanner itemScanner
		matched bool
		head    int64
		last    = t.read
	)
	fields := append(scanner.fields(), &last.Stamp, &matched, &scanner.item.KeyHeld, &head)
	with, through, err := t.db.driver.Bound(ctx, t.db.conn, Q(`
		SELECT max(position) FROM (
			SELECT position, sum(size) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) - size AS bytes_before
			FROM (SELECT position, size FROM waybill_log WHERE position > ? ORDER BY position LIMIT ?) AS next
		) AS sized WHERE bytes_before < ?`, t.read.Position, bounds.Rows, bounds.Bytes))
	if err != nil {
		return Page{}, err
	}
	// The stretch's last row is returned even if it does not match, for its stamp.
	err = t.db.conn.Query(ctx, Q(`
		? SELECT `+itemColumns+`, CASE WHEN ? THEN l.payload END, l.stamp, ?,
			CASE WHEN EXISTS (SELECT 1 FROM waybill_holds WHERE route = ?) THEN (?) IS NOT NULL ELSE false END,
			(SELECT max(position) FROM waybill_log)
		FROM waybill_log AS l
		WHERE l.position > ? AND l.position <= ?
			AND (? OR l.position = ?)
			AND EXISTS (SELECT 1 FROM waybill_routes WHERE ?)
		ORDER BY l.position`,
		with, t.matches, t.matches, t.route, t.lowestHold("l.message_key"),
		t.read.Position, through, t.matches, through, t.fence(t.step)).Routinely(),
		func(row Row) error {
			if err := row.Scan(fields...); err != nil {
				return err
			}
			last.Position = scanner.item.Position
			if matched {
				page.Items = append(page.Items, scanner.take())
			}
			return nil
		})
	if err == nil && last.Position == t.read.Position {
		err = t.verify(ctx, t.db.conn, t.step)
	}
	if err != nil {
		return Page{}, err
	}
	t.read = last
	page.Through, page.More = last.Position, last.Position < head
	return page, nil
}

// itemColumns, followed by the payload, are what an itemScanner reads from the
// log under the alias l.
const itemColumns = `l.position, l.size, l.created_at, coalesce(l.deliver_at, 0), l.source, l.id, l.topic,
	coalesce(l.message_key, ''), coalesce(l.content_type, ''), l.headers, coalesce(l.replay, 0), coalesce(l.reapply, false), l.erased`

// itemScanner is reused from row to row, which saves building its field list.
type itemScanner struct {
	item                 Item
	createdAt, deliverAt int64
	headers              []byte
}

func (s *itemScanner) fields() []any {
	msg := &s.item.Message
	return []any{
		&s.item.Position, &s.item.Size, &s.createdAt, &s.deliverAt, &msg.Source, &msg.ID, &msg.Topic,
		&msg.Key, &msg.ContentType, &s.headers, &msg.Replay, &msg.Reapply, &s.item.Withdrawn, &msg.Payload,
	}
}

func (s *itemScanner) take() *Item {
	item := s.item
	item.Message.CreatedAt = time.UnixMicro(s.createdAt).UTC()
	if s.deliverAt != 0 && item.Message.Replay == 0 {
		item.Message.DeliverAt = time.UnixMicro(s.deliverAt).UTC()
	}
	if len(s.headers) > 0 {
		item.Message.Headers, item.Flaw = decodeHeaders(s.headers)
	}
	return &item
}
