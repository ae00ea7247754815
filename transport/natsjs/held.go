package natsjs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/wire"
)

// load is an amount of messages.
type load struct{ count, bytes int }

func (l load) isBelow(limit load) bool { return l.count < limit.count && l.bytes < limit.bytes }

// delivery is a message that the server has sent and nobody has acknowledged.
type delivery struct {
	handle   jetstream.Msg
	message  waybill.Message
	sequence uint64
	storedAt int64
	bytes    int
}

func newDelivery(handle jetstream.Msg, meta *jetstream.MsgMetadata) *delivery {
	d := &delivery{
		handle:   handle,
		message:  wire.NATS.Decode(handle.Headers()),
		sequence: meta.Sequence.Stream,
		storedAt: meta.Timestamp.UnixNano(),
		bytes:    len(handle.Data()),
	}
	d.message.Payload = handle.Data()
	d.message.Topic = cmp.Or(d.message.Topic, handle.Subject())
	d.message.ID = cmp.Or(d.message.ID, handle.Headers().Get(jetstream.MsgIDHeader))
	if d.message.ID == "" {
		// A recreated stream reuses sequence numbers, but not with the same times.
		d.message.ID = fmt.Sprintf("%.50s:%d:%d", meta.Stream, d.sequence, d.storedAt)
	}
	for name, values := range handle.Headers() {
		for _, value := range values {
			d.bytes += len(name) + len(value)
		}
	}
	return d
}

// held is every delivery that a reader answers for.
type held struct {
	bySequence map[uint64]*delivery
	offered    []*delivery // with the receiver
	waiting    []*delivery
	bytes      int
}

func (h *held) load() load { return load{count: len(h.bySequence), bytes: h.bytes} }

var errStreamReplaced = errors.New("the stream was replaced while it was being read")

func (h *held) add(d *delivery) error {
	known := h.bySequence[d.sequence]
	switch {
	case known == nil:
		h.bySequence[d.sequence] = d
		h.waiting = append(h.waiting, d)
		h.bytes += d.bytes
	case known.storedAt == d.storedAt:
		known.handle = d.handle
	default:
		// Acknowledging the old messages would now acknowledge their namesakes.
		clear(h.bySequence)
		return errStreamReplaced
	}
	return nil
}

// countAbove counts the deliveries after a stream sequence.
func (h *held) countAbove(floor uint64) int {
	count := 0
	for sequence := range h.bySequence {
		if sequence > floor {
			count++
		}
	}
	return count
}

// offer returns the oldest waiting messages, up to limit.
func (h *held) offer(limit load) []waybill.Message {
	slices.SortFunc(h.waiting, inStreamOrder)
	batch := make([]waybill.Message, 0, min(len(h.waiting), limit.count))
	for size := (load{}); size.count < len(h.waiting) && size.isBelow(limit); size.count++ {
		batch = append(batch, h.waiting[size.count].message)
		size.bytes += h.waiting[size.count].bytes
	}
	h.offered = slices.Clone(h.waiting[:len(batch)])
	h.waiting = slices.Delete(h.waiting, 0, len(batch))
	return batch
}

// The replies below ignore errors: one that is lost only causes a redelivery.

// acknowledge settles the first n offered messages.
func (h *held) acknowledge(n int) {
	for _, d := range h.offered[:n] {
		if h.bySequence[d.sequence] == d {
			_ = d.handle.Ack()
			delete(h.bySequence, d.sequence)
			h.bytes -= d.bytes
		}
	}
	clear(h.offered[:n])
	h.offered = h.offered[n:]
}

func (h *held) keepAlive() {
	for _, d := range h.bySequence {
		_ = d.handle.InProgress()
	}
}

// release asks the server to redeliver everything at once, oldest first.
func (h *held) release() {
	for _, d := range slices.SortedFunc(maps.Values(h.bySequence), inStreamOrder) {
		_ = d.handle.Nak()
	}
}

func inStreamOrder(a, b *delivery) int { return cmp.Compare(a.sequence, b.sequence) }
