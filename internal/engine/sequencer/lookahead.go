package sequencer

import (
	"context"
	"slices"

	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// scanNumbers is how much of the outbox one merge searches for commands.
const scanNumbers = 200_000

// lookahead finds the commands behind a full batch that were written before its timers fell due.
// The outbox is nearly in the order of time, so there are few. But a writer can stall between
// taking its number and reading the clock, and clocks can differ.
//
// Not every database has an index for them. So one scan notes the earliest command
// in each range of numbers, and serves until the backlog that it saw has been moved.
type lookahead struct {
	// The ranges cover every command that committed before readAt, once next has passed last.
	readAt     int64
	next, last int64
	ranges     []commandRange
	// unused means that no merge has used the scan yet.
	unused bool
}

type commandRange struct{ first, last, count, earliest int64 }

// laterCommands returns the commands behind the batch that can concern the timers which it
// releases. It reports false if the scan needs another merge.
func (m *merger) laterCommands(ctx context.Context, b *batch, now int64) (later []*outboxRow, ready bool, err error) {
	ahead := m.lookahead
	if !b.full {
		*ahead = lookahead{}
		return nil, true, nil
	}
	if due, err := m.anyDue(ctx, b); err != nil || !due {
		return nil, true, err
	}
	if b.until > ahead.readAt && !ahead.unused {
		*ahead = lookahead{readAt: now, next: b.rows[0].n, unused: true}
		if ahead.last, err = query.ScanInt(ctx, m.tx, query.New(`SELECT coalesce(`+query.Highest("n", "{waybill_outbox}")+`, 0)`)); err != nil {
			return nil, false, err
		}
	}
	if err := ahead.scan(ctx, m.tx); err != nil || ahead.next <= ahead.last {
		return nil, false, err
	}
	ahead.unused, b.until = false, min(b.until, ahead.readAt)
	later, err = m.readCommands(ctx, b, ahead.rangesFor(b))
	return later, true, err
}

// anyDue reports whether the merge can release a timer.
func (m *merger) anyDue(ctx context.Context, b *batch) (due bool, err error) {
	if slices.ContainsFunc(b.rows, func(r *outboxRow) bool {
		return r.topic == storage.RescheduleTopic || r.timer != nil && r.timer.deliverAt <= b.until
	}) {
		return true, nil
	}
	_, err = query.ScanOne(ctx, m.tx, query.Bind(`SELECT coalesce(`+query.Lowest("deliver_at", "{waybill_scheduled}")+` <= @until, false)`,
		query.Args{"until": b.until}), &due)
	return due, err
}

func (l *lookahead) scan(ctx context.Context, tx *storage.DB) error {
	if l.next > l.last {
		return nil
	}
	through := l.next + min(scanNumbers, l.last-l.next)
	found, err := query.Collect(ctx, tx, query.Bind(`
		SELECT min(n), max(n), count(*), min(created_at) FROM (@outbox) AS o WHERE n BETWEEN @next AND @through AND @is_command
		GROUP BY n - n % 1024 ORDER BY 1`,
		query.Args{"outbox": tx.Outbox(), "next": l.next, "through": through, "is_command": storage.IsTimerCommand(tx)}),
		func(r *commandRange) []any { return []any{&r.first, &r.last, &r.count, &r.earliest} })
	if err != nil {
		return err
	}
	if l.ranges, l.next = append(l.ranges, found...), through+1; through < l.last {
		// The numbers can have long gaps.
		_, err = query.ScanOne(ctx, tx, query.Bind(`SELECT coalesce(`+query.Lowest("n", "{waybill_outbox} WHERE n > @through")+`, @end)`,
			query.Args{"end": l.last + 1, "through": through}), &l.next)
	}
	return err
}

// rangesFor returns about a move's worth of the ranges that matter to a batch. If there are
// more, it keeps the batch from releasing the timers that those could concern.
func (l *lookahead) rangesFor(b *batch) (chosen []commandRange) {
	var count int64
	for _, r := range l.ranges {
		switch {
		case r.last <= b.rows[len(b.rows)-1].n || r.earliest > b.until:
		case count < storage.MoveRows:
			chosen, count = append(chosen, r), count+r.count
		default:
			b.until = r.earliest - 1
		}
	}
	return chosen
}

// readCommands returns the commands to apply ahead of their turn. They stay in the outbox, because
// they may also concern timers that are still there, and applying one again does no harm.
func (m *merger) readCommands(ctx context.Context, b *batch, ranges []commandRange) (commands []*outboxRow, err error) {
	for _, r := range ranges {
		err = m.tx.Query(ctx, query.Bind(`
			SELECT @columns FROM (@outbox) AS o WHERE n BETWEEN @first AND @last AND created_at <= @until AND @is_command ORDER BY n`,
			query.Args{
				"columns": storage.WaitingColumns(m.tx), "outbox": m.tx.Outbox(), "is_command": storage.IsTimerCommand(m.tx),
				"first": max(r.first, b.rows[len(b.rows)-1].n+1), "last": r.last, "until": b.until,
			}), func(row query.Row) error {
			command, err := scanOutboxRow(row)
			commands = append(commands, command)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return commands, nil
}
