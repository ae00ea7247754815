package conformance

import (
	"errors"
	"time"

	"github.com/waybill/waybill/internal/storage"
)

var sequencerTests = suite{
	"ManyMessagesInOneCallKeepTheirOrder": manyMessagesInOneCallKeepTheirOrder,
	"ReplacedSequencerMovesNothing":       replacedSequencerMovesNothing,
	"OnlyTheLeaseholderBeginsToSequence":  onlyTheLeaseholderBeginsToSequence,
}

func manyMessagesInOneCallKeepTheirOrder(f *Fixture) {
	want := Numbered("k", 0, storage.MoveRows+1)
	f.Enqueue(want...)
	_, more, err := f.reader().sequence.Advance(f.Context())
	Must(f, err)
	if !more {
		f.Error("a full move did not ask for another")
	}
	f.ExpectRows("waybill_outbox", 1)
	ExpectMessages(f, f.Drain(), want)
}

func replacedSequencerMovesNothing(f *Fixture) {
	reader := f.reader()
	replaced := reader.sequence
	var err error
	reader.sequence, err = reader.db.BeginSequence(f.Context(), holder)
	Must(f, err)
	f.Enqueue(Numbered("k", 0, 2)...)
	if _, _, err := replaced.Advance(f.Context()); !errors.Is(err, storage.ErrFenced) {
		f.Errorf("the replaced sequencer got %v, want ErrFenced", err)
	}
	f.ExpectRows("waybill_log", 0)
	ExpectIDs(f, f.Drain(), "k0", "k1")
}

func onlyTheLeaseholderBeginsToSequence(f *Fixture) {
	db, rival := f.reader().db, storage.Holder{ID: "rival"}
	if taken, err := db.Acquire(f.Context(), storage.SequencerJob, rival, time.Hour); taken || err != nil {
		f.Errorf("acquiring a live lease: %t, %v", taken, err)
	}
	if _, err := db.BeginSequence(f.Context(), rival); !errors.Is(err, storage.ErrFenced) {
		f.Errorf("a relay without the lease got %v, want ErrFenced", err)
	}
	f.Enqueue(Numbered("k", 0, 1)...)
	ExpectIDs(f, f.Drain(), "k0")
}
