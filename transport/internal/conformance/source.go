package conformance

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/waybill/waybill"
)

// Queue is a broker's queue, with a way in and ways out.
type Queue struct {
	// Sink publishes messages with Topic to the queue, keeping a batch in order.
	Sink  waybill.Sink
	Topic string
	// NewReader returns a source, and a way to cut it off as if it were killed.
	NewReader func() (source waybill.Source, kill func())
	// Unacknowledged counts the messages that the broker has not seen acknowledged.
	Unacknowledged func() int
	// Backlog is the length of a long queue, where the usual 5,000 would be too slow.
	Backlog int
}

// TestSource runs the source suite, with a new queue from open for each test.
func TestSource(t *testing.T, open func(*testing.T) Queue) {
	for name, test := range map[string]func(Queue, *testing.T){
		"AwkwardMessagesSurviveSinkToSource":  Queue.awkwardMessagesSurviveSinkToSource,
		"CloudEventsArriveWithTheirIdentity":  Queue.cloudEventsArriveWithTheirIdentity,
		"BacklogArrivesInOrderOnce":           Queue.backlogArrivesInOrderOnce,
		"RefusedMessagesComeFirstNextTime":    Queue.refusedMessagesComeFirstNextTime,
		"KilledReadersMessagesComeFirst":      Queue.killedReadersMessagesComeFirst,
		"MiscountingReceiverAcknowledgesNone": Queue.miscountingReceiverAcknowledgesNone,
	} {
		t.Run(name, func(t *testing.T) { test(open(t), t) })
	}
}

// BatchFunc makes a function a [waybill.Receiver] of whole batches.
type BatchFunc func(ctx context.Context, batch []waybill.Message) (int, error)

// Accept calls f.
func (f BatchFunc) Accept(ctx context.Context, batch []waybill.Message) (int, error) {
	return f(ctx, batch)
}

// Start receives in the background until stop is called or the test ends. Stop
// returns what Receive did.
func Start(t *testing.T, source waybill.Source, receiver waybill.Receiver) (stop func() error) {
	ctx, cancel := context.WithCancel(t.Context())
	returned := make(chan error, 1)
	go func() { returned <- source.Receive(ctx, receiver) }()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-returned
	})
	t.Cleanup(func() { _ = stop() })
	return stop
}

// Take receives exactly count messages and then stops the source.
func Take(t *testing.T, source waybill.Source, count int) []waybill.Message {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	var taken []waybill.Message
	err := source.Receive(ctx, BatchFunc(func(_ context.Context, batch []waybill.Message) (int, error) {
		n := min(len(batch), count-len(taken))
		if taken = append(taken, batch[:n]...); len(taken) == count {
			cancel()
		}
		return n, nil
	}))
	if err != nil || len(taken) != count {
		t.Fatalf("received %d of %d messages; Receive returned %v", len(taken), count, err)
	}
	return taken
}

func (q Queue) publish(t *testing.T, messages []waybill.Message) []waybill.Message {
	t.Helper()
	Expect(t, Acknowledged, q.Sink, messages...)
	return messages
}

func (q Queue) expectToDrain(t *testing.T, want []waybill.Message) {
	t.Helper()
	source, _ := q.NewReader()
	ExpectSame(t, Take(t, source, len(want)), want)
	Eventually(t, "everything is acknowledged", func() bool { return q.Unacknowledged() == 0 })
}

func (q Queue) awkwardMessagesSurviveSinkToSource(t *testing.T) {
	q.expectToDrain(t, q.publish(t, awkward(q.Topic)))
}

func (q Queue) backlogArrivesInOrderOnce(t *testing.T) {
	q.expectToDrain(t, q.publish(t, Numbered(q.Topic, 0, cmp.Or(q.Backlog, 5000))))
}

func (q Queue) refusedMessagesComeFirstNextTime(t *testing.T) {
	messages := q.publish(t, Numbered(q.Topic, 0, 20))
	refusal := errors.New("the database is down")
	source, _ := q.NewReader()
	err := source.Receive(t.Context(), waybill.HandlerFunc(func(_ context.Context, msg waybill.Message) error {
		if msg.ID == messages[7].ID {
			return refusal
		}
		return nil
	}))
	if !errors.Is(err, refusal) {
		t.Fatalf("Receive returned %v, want the receiver's error", err)
	}
	q.expectToDrain(t, slices.Concat(messages[7:], q.publish(t, Numbered(q.Topic, 20, 40))))
}

func (q Queue) killedReadersMessagesComeFirst(t *testing.T) {
	older := q.publish(t, Numbered(q.Topic, 0, 50))
	source, kill := q.NewReader()
	busy := make(chan struct{})
	Start(t, source, waybill.HandlerFunc(func(ctx context.Context, _ waybill.Message) error {
		close(busy)
		<-ctx.Done()
		return ctx.Err()
	}))
	<-busy
	kill()
	q.expectToDrain(t, slices.Concat(older, q.publish(t, Numbered(q.Topic, 50, 100))))
}

func (q Queue) miscountingReceiverAcknowledgesNone(t *testing.T) {
	messages := q.publish(t, Numbered(q.Topic, 0, 3))
	source, _ := q.NewReader()
	for _, count := range []int{-1, 0, len(messages) + 1} {
		ctx, cancel := context.WithTimeout(t.Context(), Patience)
		err := source.Receive(ctx, BatchFunc(func(context.Context, []waybill.Message) (int, error) { return count, nil }))
		cancel()
		if err == nil {
			t.Fatalf("Receive let a receiver accept %d messages", count)
		}
	}
	q.expectToDrain(t, messages)
}
