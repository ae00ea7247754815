package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/engine/instances"
	"github.com/waybill/waybill/internal/plaintext"
	"github.com/waybill/waybill/internal/storage"
)

// InstanceDetails is all that is known about one instance.
type InstanceDetails struct {
	Instance
	// Version is that of the workflow which last wrote the state.
	Version int64 `json:"version"`
	// State is JSON text, which may be cut. StateBytes is the size of all of it.
	State      string `json:"state"`
	StateBytes int64  `json:"state_bytes"`
	Erased     bool   `json:"erased,omitempty"`
	// Done lists the steps that may have taken effect, and have not been undone.
	Done []string `json:"done,omitempty"`
	// FailingID and FailingRoute name the message that causes the Error, if any.
	FailingID    string `json:"failing_id,omitempty"`
	FailingRoute string `json:"failing_route,omitempty"`
	// TraceParent is the W3C header of the instance's trace, if it has one.
	TraceParent string `json:"traceparent,omitempty"`
	// Timers are pending, the earliest first.
	Timers []InstanceTimer `json:"timers"`
	// Kept are the events that the instance cannot apply yet.
	Kept []KeptEvent `json:"kept"`
	// History has at least the last 1,000 entries, oldest first.
	History []HistoryEntry `json:"history"`
}

// InstanceTimer is a pending timer. A step's deadline has the name waybill:deadline, and the end of
// the wait for a start has the name waybill:start.
type InstanceTimer struct {
	Name      string    `json:"name"`
	DueAt     time.Time `json:"due_at"`
	MessageID string    `json:"message_id"`
}

// KeptEvent is an event that came before its instance could apply it.
type KeptEvent struct {
	ID        string    `json:"id"`
	Source    string    `json:"source,omitempty"`
	Topic     string    `json:"topic"`
	CreatedAt time.Time `json:"created_at"`
}

// HistoryEntry is one thing that has happened to an instance.
type HistoryEntry struct {
	Number int64     `json:"number"`
	At     time.Time `json:"at"`
	// Kind is started, event, kept, late, ignored, sent, timer-set, timer, awaiting, step-done,
	// step-undone, error, retried, status or erased.
	Kind string `json:"kind"`
	// Name is the topic, step, timer or status that the entry is about.
	Name string `json:"name,omitempty"`
	// Source and MessageID name the message that it is about, if any.
	Source    string `json:"source,omitempty"`
	MessageID string `json:"message_id,omitempty"`
	// Detail is a reason or an error.
	Detail string `json:"detail,omitempty"`
}

// Instance returns one instance, with at most stateBytes of its state.
func (a *Admin) Instance(ctx context.Context, workflow, key string, stateBytes int) (_ InstanceDetails, err error) {
	defer wrap(&err, "show instance")
	if err := cmp.Or(a.connect(), checkInstance(workflow, key)); err != nil {
		return InstanceDetails{}, err
	}
	i, now, err := instances.Find(ctx, a.db, workflow, key)
	if err != nil {
		return InstanceDetails{}, err
	}
	kept, err := instances.KeptEvents(ctx, a.db, instances.EventsOf(workflow, key))
	if err != nil {
		return InstanceDetails{}, err
	}
	history, err := instances.History(ctx, a.db, i)
	if err != nil {
		return InstanceDetails{}, err
	}
	d := InstanceDetails{
		Instance: instanceOf(i, now), Version: i.Version, Erased: i.IsErased(), Done: i.Progress.Done,
		State: string(plaintext.Truncate([]byte(i.State), max(stateBytes, 0))), StateBytes: int64(len(i.State)),
		FailingID: i.Progress.Failing.ID, FailingRoute: i.Progress.Failing.Route, TraceParent: i.Progress.Trace["traceparent"],
		Timers: []InstanceTimer{}, Kept: make([]KeptEvent, len(kept)), History: make([]HistoryEntry, len(history)),
	}
	for name, timer := range i.Progress.Timers {
		d.Timers = append(d.Timers, InstanceTimer{Name: name, DueAt: storage.Time(timer.Due), MessageID: timer.ID})
	}
	slices.SortFunc(d.Timers, func(a, b InstanceTimer) int { return cmp.Or(a.DueAt.Compare(b.DueAt), cmp.Compare(a.Name, b.Name)) })
	for n, e := range kept {
		d.Kept[n] = KeptEvent{ID: e.ID, Source: e.Source, Topic: e.Topic, CreatedAt: storage.Time(e.CreatedAt)}
	}
	for n, e := range history {
		d.History[n] = HistoryEntry{Number: e.N, At: storage.Time(e.At), Kind: string(e.Kind), Name: e.Name, Source: e.Source, MessageID: e.MessageID, Detail: e.Detail}
	}
	return d, nil
}

func checkInstance(workflow, key string) error {
	if workflow == "" || key == "" {
		return invalid("name both the workflow and the instance's key")
	}
	return InstanceQuery{Workflow: workflow, Key: key}.check()
}
