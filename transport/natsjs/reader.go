package natsjs

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/waybill/waybill"
)

var (
	batchLimit    = load{count: 1000, bytes: 8 << 20}
	readAhead     = load{count: 2000, bytes: 16 << 20}
	recoveryLimit = load{count: 20_000, bytes: 64 << 20}
)

const (
	// pullWait is short because a stopping reader lets its last pull run out:
	// cancelling it would strand the messages that are on their way.
	pullWait = 250 * time.Millisecond
	// longestPullWait is for a slow link. The client drops whatever has not arrived
	// a second after the wait.
	longestPullWait = 10 * time.Second
	// overdue is how far a pull outlasts its wait only if its end never arrived.
	overdue = 750 * time.Millisecond
	// restInterval spaces out the pulls that fail, or that only probe.
	restInterval = 100 * time.Millisecond
	// maxFailedPulls in a row are an error; fewer may be a change of leader.
	maxFailedPulls = 3
)

// reader pulls messages and keeps them alive while the receiver works. One
// goroutine owns its state; the channels are the way in and out.
type reader struct {
	offers   chan []waybill.Message // one batch at a time
	accepted chan int               // how many more of it were taken; closed to stop the reader
	failed   chan error

	consumer jetstream.Consumer
	config   jetstream.ConsumerConfig
	held     held
	// nextDelivery is the consumer sequence that follows if nothing is lost.
	nextDelivery uint64
	recovery     *recovery // nil while every unacknowledged message is held
	broken       bool

	pull        *pull
	rest        <-chan time.Time
	failedPulls int
	wait        time.Duration
	// single is set when the next message may be larger than a pull's byte limit.
	single bool
}

// pull is one request for messages, which arrive as soon as the server has them.
type pull struct {
	jetstream.MessageBatch
	messages <-chan jetstream.Msg
	asked    time.Time
	wait     time.Duration
	received int
}

func newReader(consumer jetstream.Consumer, info *jetstream.ConsumerInfo) *reader {
	r := &reader{
		offers: make(chan []waybill.Message, 1),
		// There is room for a whole batch, so the receiver never waits for the network.
		accepted:     make(chan int, batchLimit.count),
		failed:       make(chan error, 1),
		consumer:     consumer,
		config:       info.Config,
		held:         held{bySequence: map[uint64]*delivery{}},
		wait:         pullWait,
		nextDelivery: info.Delivered.Consumer + 1,
	}
	if info.NumAckPending > 0 {
		r.suspectLoss()
	}
	return r
}

func (r *reader) run(ctx context.Context) {
	keepAlive := time.NewTicker(max(slices.Min(r.ackWaits())/3, time.Millisecond))
	defer keepAlive.Stop()
	for {
		if ctx.Err() == nil && !r.broken {
			r.startPull()
			r.offerIfReady()
		}
		var arrivals <-chan jetstream.Msg
		if r.pull != nil {
			arrivals = r.pull.messages
		}
		select {
		case handle, open := <-arrivals:
			if open {
				r.take(handle)
			} else {
				r.endPull(ctx)
			}
		case n, open := <-r.accepted:
			if !open {
				r.release(ctx)
				return
			}
			r.held.acknowledge(n)
		case <-keepAlive.C:
			r.held.keepAlive()
		case <-r.rest:
			r.rest = nil
		}
	}
}

// ackWaits lists the times after which the server may redeliver.
func (r *reader) ackWaits() []time.Duration {
	return append([]time.Duration{r.config.AckWait}, r.config.BackOff...)
}

func (r *reader) offerIfReady() {
	moreHasArrived := r.pull != nil && len(r.pull.messages) > 0 && len(r.held.waiting) < batchLimit.count
	if r.recovery == nil && len(r.held.offered) == 0 && len(r.held.waiting) > 0 && !moreHasArrived {
		r.offers <- r.held.offer(batchLimit)
	}
}

func (r *reader) startPull() {
	if r.pull != nil || r.rest != nil {
		return
	}
	size := 0
	if r.recovery != nil {
		if size = r.recovery.pullSize(r.held.load()); size == 0 {
			r.rest = time.After(restInterval)
		}
	} else if r.held.load().isBelow(readAhead) {
		size = batchLimit.count
	}
	if size == 0 {
		return
	}

	wait := capped(r.wait, r.config.MaxRequestExpires)
	options := []jetstream.FetchOpt{jetstream.FetchMaxWait(wait)}
	if r.single {
		size = 1
	} else {
		options = append(options, jetstream.FetchMaxBytes(capped(batchLimit.bytes, r.config.MaxRequestMaxBytes)))
	}
	asked := time.Now()
	batch, err := r.consumer.Fetch(capped(size, r.config.MaxRequestBatch), options...)
	if err != nil {
		r.fail(err)
		return
	}
	r.pull = &pull{MessageBatch: batch, messages: batch.Messages(), asked: asked, wait: wait}
}

// capped applies one of a consumer's limits, where zero means none.
func capped[T int | time.Duration](want, limit T) T {
	return min(want, cmp.Or(max(limit, 0), want))
}

func (r *reader) take(handle jetstream.Msg) {
	r.pull.received++
	meta, err := handle.Metadata()
	if err == nil {
		err = r.held.add(newDelivery(handle, meta))
	}
	if err != nil {
		r.fail(err)
		return
	}
	r.noteDelivered(meta.Sequence.Consumer - 1)
	r.nextDelivery++
	if r.recovery != nil {
		r.recovery.flowing = meta.NumDelivered > 1
	}
}

// noteDelivered compares the server's count of deliveries with the reader's.
func (r *reader) noteDelivered(count uint64) {
	if count+1 != r.nextDelivery {
		r.nextDelivery = count + 1
		r.suspectLoss()
	}
}

func (r *reader) suspectLoss() {
	if r.recovery == nil {
		r.recovery = newRecovery(slices.Max(r.ackWaits()))
	}
	r.recovery.prolong()
}

func (r *reader) endPull(ctx context.Context) {
	ended, lasted := r.pull, time.Since(r.pull.asked)
	r.pull = nil
	if err := ended.Error(); err != nil {
		// The client drops whatever was still on its way.
		r.suspectLoss()
		r.rest = time.After(restInterval)
		if r.failedPulls++; r.failedPulls >= maxFailedPulls {
			r.fail(err)
		}
		return
	}
	r.failedPulls = 0
	silent := lasted > ended.wait+overdue
	if silent {
		r.wait = min(2*lasted, longestPullWait)
	} else if lasted >= ended.wait && r.recovery == nil {
		r.wait = pullWait
	}
	// The client hides why a pull ended. The byte limit ends one empty, and also early
	// unless the link is slow.
	r.single = !r.single && ended.received == 0
	if limited := r.single && lasted < ended.wait; !limited && (r.recovery != nil || silent) {
		r.reconcile(ctx, ended)
	}
}

// reconcile compares what is held with what the server is owed. The two can
// only agree between pulls, when nothing is on its way.
func (r *reader) reconcile(ctx context.Context, ended *pull) {
	info, err := consumerInfo(ctx, r.consumer)
	if err != nil {
		r.fail(err)
		return
	}
	r.noteDelivered(info.Delivered.Consumer)
	if r.recovery == nil {
		return
	}
	r.recovery.missing = info.NumAckPending - r.held.countAbove(info.AckFloor.Stream)
	r.recovery.flowing = r.recovery.flowing && ended.received > 0
	if r.recovery.isOver(r.held.load(), ended.asked) {
		r.recovery = nil
	} else if !r.recovery.flowing {
		r.rest = time.After(restInterval)
	}
}

// fail stops pulling. What the receiver is working on is still kept alive.
func (r *reader) fail(err error) {
	if !r.broken {
		r.broken = true
		r.failed <- err
	}
}

// release hands everything back, so that the next reader need not wait for it.
func (r *reader) release(ctx context.Context) {
	if r.pull != nil {
		for handle := range r.pull.messages {
			r.take(handle)
		}
	}
	r.held.release()
	// A round trip gets the last replies out before the process can exit.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = r.consumer.Info(ctx)
}
