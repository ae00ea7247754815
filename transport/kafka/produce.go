package kafka

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/waybill/waybill"
)

// parcel is a message and the place for its result.
type parcel struct {
	msg    *waybill.Message
	result *waybill.Result
}

// isolate finds the messages to blame for a rejection, and delivers the others.
// When a broker rejects one record, the client fails all that it holds for that
// partition, whoever sent them. So only a message rejected alone is guilty.
func (s *Sink) isolate(ctx context.Context, suspects []parcel) {
	if len(suspects) == 0 {
		return
	}
	for half := range slices.Chunk(suspects, (len(suspects)+1)/2) {
		rejected := s.produce(ctx, half, alone)
		if len(half) > 1 {
			s.isolate(ctx, rejected)
		} else if len(rejected) == 1 {
			*half[0].result = waybill.ResultOf(verdict(half[0].result.Err(), half[0].msg.Address()))
		}
	}
}

// produce sets the result of every parcel, and returns those that were rejected
// for the content of some record.
func (s *Sink) produce(ctx context.Context, parcels []parcel, turn int64) (rejected []parcel) {
	errs := s.await(ctx, parcels, turn)
	for i, p := range parcels {
		switch err := errs[i]; {
		case err == nil:
			*p.result = waybill.ResultOf(nil)
		case isRejection(err):
			*p.result = waybill.ResultOf(err)
			rejected = append(rejected, p)
		default:
			*p.result = waybill.ResultOf(s.outage(err, p.msg.Address()))
		}
	}
	return rejected
}

// await returns the client's answer for each parcel, or why there is none.
func (s *Sink) await(ctx context.Context, parcels []parcel, turn int64) []error {
	if len(parcels) == 0 {
		return nil
	}
	if err := s.turns.Acquire(ctx, turn); err != nil {
		return slices.Repeat([]error{err}, len(parcels))
	}
	// The client may answer after this call has given up. It never blocks in doing
	// so, and the turn lasts until its last answer.
	type answer struct {
		index int
		err   error
	}
	answers, done := make(chan answer, len(parcels)), make(chan struct{})
	var answered atomic.Int64
	for i, p := range parcels {
		s.client.Produce(ctx, encode(*p.msg), func(_ *kgo.Record, err error) {
			answers <- answer{i, err}
			if answered.Add(1) == int64(cap(answers)) {
				s.turns.Release(turn)
				close(done)
			}
		})
	}
	select {
	case <-done:
	case <-ctx.Done():
	}
	errs := slices.Repeat([]error{errNoAnswer}, len(parcels))
	for range len(answers) {
		a := <-answers
		errs[a.index] = a.err
	}
	return errs
}
