package instances

import (
	"context"
	"fmt"

	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// Stuck says why an instance is stuck.
type Stuck string

// The causes, in the order in which they decide StuckAt.
const (
	UndoFailed   Stuck = "undo-failed"
	Failing      Stuck = "failing"
	TaskOverdue  Stuck = "task-overdue"
	NeverStarted Stuck = "never-started"
	TimerOverdue Stuck = "timer-overdue"
	LongWait     Stuck = "long-wait"
)

// Explanation completes the sentence "It is stuck, because".
func (s Stuck) Explanation() string {
	switch s {
	case UndoFailed:
		return "a step could not be undone"
	case Failing:
		return "a step or handler keeps failing"
	case TaskOverdue:
		return "the next step is overdue"
	case TimerOverdue:
		return "a timer or deadline is overdue"
	case NeverStarted:
		return "events have come, but the start has not"
	case LongWait:
		return "no event has come for a long time, and no timer is set"
	default:
		return string(s)
	}
}

// WhyStuck is empty for an instance that is not stuck at that time.
func (i *Instance) WhyStuck(now int64) Stuck {
	switch {
	case i.StuckAt == 0 || i.StuckAt > now:
		return ""
	case i.Status == Failed:
		return UndoFailed
	case i.Error != "":
		return Failing
	case i.Progress.Next != "":
		return TaskOverdue
	case i.Status == Unstarted:
		return NeverStarted
	case len(i.Progress.Timers) > 0:
		return TimerOverdue
	}
	return LongWait
}

// Find is [Read] for an operator. A missing instance is an error that wraps [storage.ErrNotFound].
func Find(ctx context.Context, db *storage.DB, workflow, key string) (i *Instance, now int64, err error) {
	used, err := InUse(ctx, db)
	if used {
		i, now, err = Read(ctx, db, workflow, key)
	}
	if err == nil && i == nil {
		err = notFound(workflow, key)
	}
	return i, now, err
}

func notFound(workflow, key string) error {
	return fmt.Errorf("the instance %q of the workflow %q %w: no relay has started it yet, or it has been pruned", key, workflow, storage.ErrNotFound)
}

// Recorded is an entry that has been stored.
type Recorded struct {
	Entry
	N, At int64
}

// History returns the entries that an instance had when it was read, oldest first.
func History(ctx context.Context, db *storage.DB, i *Instance) ([]Recorded, error) {
	return query.Collect(ctx, db, query.Bind(`
		SELECT n, recorded_at, kind, name, source, message_id, detail FROM {waybill_workflow_history} WHERE @chosen AND n <= @last ORDER BY n`,
		query.Args{"chosen": Chosen(i.Workflow, i.Key), "last": i.Entries}), func(r *Recorded) []any {
		return []any{&r.N, &r.At, (*string)(&r.Kind), &r.Name, &r.Source, &r.MessageID, &r.Detail}
	})
}

// KeptEvent is a row of waybill_workflow_events, without its content.
type KeptEvent struct {
	Workflow, Key, Source, ID, Topic string
	N, CreatedAt                     int64
}

// KeptEvents returns the rows, under the alias l, that meet a condition.
func KeptEvents(ctx context.Context, db *storage.DB, where query.SQL) ([]KeptEvent, error) {
	return query.Collect(ctx, db, query.Bind(`
		SELECT workflow, instance_key, source, id, topic, n, created_at FROM {waybill_workflow_events} AS l WHERE @where ORDER BY n`,
		query.Args{"where": where}), func(e *KeptEvent) []any {
		return []any{&e.Workflow, &e.Key, &e.Source, &e.ID, &e.Topic, &e.N, &e.CreatedAt}
	})
}
