package storage

import (
	"context"
	"errors"
	"slices"
	"time"
)

const (
	// maxResumedKeys bounds the subqueries in one statement.
	maxResumedKeys = 256
	// maxRun keeps one key from filling a route's memory.
	maxRun = 1000
)

var errMissingFromLog = errors.New("the message was deleted from the log while it was held")

// Run is the first held messages of one key, in order, or one without a key.
type Run struct {
	// Key is the key that the holds block, if any.
	Key   string
	Items []*Item
	// Whole means that the key has no further holds.
	Whole bool
}

// Resumed is the held work that a route may try now.
type Resumed struct {
	Runs []Run
	// Again means that more will fall due, after the time given by In.
	Again bool
	In    time.Duration
}

// hold is what choosing among holds needs to know.
type hold struct {
	position, size int64
	key            string
	// wait is the microseconds until the hold is due, if it has a due time.
	wait      int64
	discarded bool
	History
}

const holdColumns = `h.position, h.size, coalesce(h.message_key, '') AS message_key, h.failures, h.attempts, h.delivered_before,
	h.discarded`

func (h *hold) fields() []any {
	return []any{&h.position, &h.size, &h.key, &h.Failures, &h.Attempts, &h.DeliveredBefore, &h.discarded}
}

// Resume loads held messages that are due, each with some of those that wait
// behind it. It passes over the positions that the caller already has in hand.
func (t *Term) Resume(ctx context.Context, bounds Bounds, inHand map[int64]bool) (Resumed, error) {
	var resumed Resumed
	err := t.db.conn.Transact(ctx, func(tx Querier) error {
		if err := t.verify(ctx, tx, t.step); err != nil {
			return err
		}
		// One more than can be used, to learn when to come back.
		next, err := collect(ctx, tx, Q(`SELECT `+holdColumns+`, h.due_at - ? ? LIMIT ?`,
			t.db.driver.Now(), t.db.timedHolds(Q("?", t.route)), len(inHand)+maxResumedKeys+1),
			func(h *hold) []any { return append(h.fields(), &h.wait) })
		if err != nil {
			return err
		}
		next = slices.DeleteFunc(next, func(h hold) bool { return inHand[h.position] })
		due := 0
		for ; due < min(len(next), maxResumedKeys) && next[due].wait <= 0 && bounds.allow(); due++ {
			bounds.spend(next[due].size)
		}
		if due < len(next) {
			resumed.Again, resumed.In = true, time.Duration(max(next[due].wait, 0))*time.Microsecond
		}
		if due > 0 {
			resumed.Runs, err = t.loadRuns(ctx, tx, next[:due], bounds)
		}
		return err
	})
	return resumed, err
}

func (b *Bounds) allow() bool { return b.Rows > 0 && b.Bytes > 0 }

func (b *Bounds) spend(size int64) {
	b.Rows--
	b.Bytes -= size
}

// loadRuns loads the due holds, and shares what is left of the bounds among the
// holds behind them.
func (t *Term) loadRuns(ctx context.Context, tx Querier, due []hold, bounds Bounds) ([]Run, error) {
	depth := min(1+bounds.Rows/len(due), maxRun)
	queues, err := t.firstHolds(ctx, tx, due, depth+1)
	if err != nil {
		return nil, err
	}
	runs := make([]Run, len(due))
	items := map[int64]*Item{}
	for i, first := range due {
		queue := queues[first.key]
		if first.key == "" {
			queue = []hold{first}
		}
		run := Run{Key: first.key}
		for rank, h := range queue[:min(len(queue), depth)] {
			if rank > 0 {
				if !bounds.allow() {
					break
				}
				bounds.spend(h.size)
			}
			item := &Item{Position: h.position, History: h.History, Withdrawn: h.discarded, Flaw: errMissingFromLog}
			items[h.position] = item
			run.Items = append(run.Items, item)
		}
		run.Whole = len(run.Items) == len(queue)
		runs[i] = run
	}
	return runs, t.fillItems(ctx, tx, items)
}

// firstHolds returns, by key, the lowest holds on the keys of the given ones.
func (t *Term) firstHolds(ctx context.Context, tx Querier, of []hold, limit int) (map[string][]hold, error) {
	var perKey []SQL
	for _, h := range of {
		if h.key != "" {
			perKey = append(perKey, Q(`SELECT * FROM (SELECT `+holdColumns+` ? LIMIT ?) AS queue`,
				t.holdsOfKey(Q("?", h.key)), limit))
		}
	}
	queues := map[string][]hold{}
	if len(perKey) == 0 {
		return queues, nil
	}
	holds, err := collect(ctx, tx, Q(`? ORDER BY 1`, Join(" UNION ALL ", perKey)), (*hold).fields)
	for _, h := range holds {
		queues[h.key] = append(queues[h.key], h)
	}
	return queues, err
}

// fillItems reads each item's message from the log.
func (t *Term) fillItems(ctx context.Context, tx Querier, items map[int64]*Item) error {
	positions := make([]int64, 0, len(items))
	for position := range items {
		positions = append(positions, position)
	}
	var scanner itemScanner
	fields := scanner.fields()
	return tx.Query(ctx,
		Q(`SELECT `+itemColumns+`, l.payload FROM waybill_log AS l WHERE ?`, t.db.driver.OneOf("l.position", positions)),
		func(row Row) error {
			if err := row.Scan(fields...); err != nil {
				return err
			}
			item, stored := items[scanner.item.Position], scanner.take()
			item.Size, item.Message, item.Flaw = stored.Size, stored.Message, stored.Flaw
			item.Withdrawn = item.Withdrawn || stored.Withdrawn
			return nil
		})
}
