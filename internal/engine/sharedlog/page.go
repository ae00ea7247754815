package sharedlog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

const (
	// maxFilters bounds the statement. With more different filters, every message is read.
	maxFilters = 16
	// After failures, reads grow again while each takes less than quickRead.
	quickRead   = storage.CallTimeout / 8
	maxHalvings = 12
)

// Row is a row of the log.
type Row struct {
	messagelog.Record
	stamp, replayRoute int64
	// wanted is false for a row that was read only for its stamp.
	wanted bool
}

// Mark returns the row's place in the log.
func (r *Row) Mark() storage.Mark { return storage.Mark{Position: r.Position, Stamp: r.stamp} }

// page is one read of the log.
type page struct {
	after int64
	// logGrew closes if the log has grown since the read began.
	logGrew <-chan struct{}
	// done closes when contents and err are set.
	done chan struct{}
	contents
	err error

	// The reader's lock guards the rest. readFor has the routes that may still take the page.
	readFor        map[*Subscription]bool
	filled         bool
	through, bytes int64
}

type contents struct {
	// rows begin with the row at the page's after, unless it has been pruned. They end with the
	// last row of the range, even if no route wants it.
	rows []*Row
	// more means that the log went on after the range.
	more          bool
	tokensCurrent bool
	server        int64
}

func (p *page) stale() bool {
	select {
	case <-p.logGrew:
		return true
	default:
		return false
	}
}

func (p *page) search(position int64) (int, bool) {
	return slices.BinarySearchFunc(p.rows, position, func(row *Row, position int64) int { return cmp.Compare(row.Position, position) })
}

// continues reports whether a route that has read up to a position can go on with this page.
func (p *page) continues(position int64) bool {
	switch {
	case !p.filled:
		return position == p.after
	case position < p.after || position > p.through:
		return false
	case position == p.through:
		// The page shows that there is nothing more to read.
		return !p.more && !p.stale() && p.after == p.through
	}
	_, found := p.search(position)
	return found || position == p.after
}

// request says what to read into a page.
type request struct {
	subscriptions []*Subscription
	bounds        messagelog.Bounds
}

func (r *Reader) fill(ctx context.Context, p *page, toRead *request) {
	defer close(p.done)
	began := time.Now()
	read, err := r.read(ctx, p.after, toRead)

	r.mu.Lock()
	defer r.mu.Unlock()
	if p.contents, p.err = read, err; err != nil {
		r.halvings = min(r.halvings+2, maxHalvings)
		clear(p.readFor)
		return
	}
	if time.Since(began) < quickRead {
		r.halvings = max(r.halvings-1, 0)
	}
	p.markFilled()
}

// markFilled needs the reader's lock.
func (p *page) markFilled() {
	p.filled, p.through = true, p.after
	for _, row := range p.rows {
		if p.through = row.Position; row.wanted {
			p.bytes += messagelog.Weight(row.Size) + messagelog.RecordOverhead
		}
	}
}

func (r *Reader) read(ctx context.Context, after int64, toRead *request) (read contents, err error) {
	with, last, err := r.db.ScanBound(ctx, r.db, query.Bind(`
		SELECT max(position) FROM (
			SELECT position, sum(weight) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) - weight AS bytes_before
			FROM (SELECT position, @weight AS weight FROM {waybill_log} WHERE position > @after ORDER BY position LIMIT @rows) AS next
		) AS sized WHERE bytes_before < @bytes`,
		query.Args{"weight": messagelog.WeightOfSize, "after": after, "rows": toRead.bounds.Rows, "bytes": toRead.bounds.Bytes}))
	if err != nil {
		return read, err
	}
	statement := query.Bind(`
		@with SELECT `+messagelog.Columns+`, CASE WHEN l.position > @after AND @wanted THEN @payload END, l.logged_at,
			l.stamp, coalesce(l.replay_route, 0), l.position > @after AND @wanted,
			`+query.Highest("position", "{waybill_log}")+`, (SELECT @server), (@count_current)
		FROM {waybill_log} AS l
		WHERE l.position >= @after AND l.position <= coalesce(@last, @after) AND (@wanted OR l.position = @after OR l.position = @last)
		ORDER BY l.position`,
		query.Args{
			"with": with, "after": after, "last": last, "wanted": toRead.wanted(r.db), "payload": messagelog.SmallPayload,
			"server": r.db.ServerID(), "count_current": toRead.countCurrent(r.db),
		})
	var (
		scanner       messagelog.Scanner
		row           Row
		head, current int64
	)
	fields := append(scanner.Fields(), scanner.LoggedAtField(), &row.stamp, &row.replayRoute, &row.wanted, &head, &read.server, &current)
	err = r.db.Query(ctx, statement.Routine(), func(result query.Row) error {
		if err := result.Scan(fields...); err != nil {
			return err
		}
		row.Record = scanner.Record()
		read.rows, read.more = append(read.rows, new(row)), row.Position < head
		return nil
	})
	read.tokensCurrent = current == int64(len(toRead.subscriptions))
	return read, err
}

// wanted is true for at least the rows that one of the routes takes.
func (toRead *request) wanted(dialect storage.Dialect) query.SQL {
	if len(toRead.subscriptions) == 1 {
		return toRead.subscriptions[0].route.Condition(dialect)
	}
	filters := map[string]*Subscription{}
	for _, s := range toRead.subscriptions {
		if filters[s.filterKey] = s; len(filters) > maxFilters {
			return query.New(`true`)
		}
	}
	conditions := []query.SQL{query.New(`l.replay_route IS NOT NULL`)}
	// In a fixed order, so that the same routes make the same statement.
	for _, key := range slices.Sorted(maps.Keys(filters)) {
		conditions = append(conditions, filters[key].route.Takes(dialect))
	}
	return query.Bind(`(@any)`, query.Args{"any": query.Join(" OR ", conditions)})
}

// countCurrent counts the sessions whose fencing token is still on their route's row.
func (toRead *request) countCurrent(dialect storage.Dialect) query.SQL {
	tokens := query.Map(toRead.subscriptions, func(s **Subscription) string { return (*s).token })
	return query.Bind(`SELECT count(*) FROM {waybill_routes} WHERE @current`, query.Args{"current": dialect.OneOfTexts("token", tokens)})
}
