package sharedlog_test

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/engine/sharedlog"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/test/storetest"
)

// newHandoffFixture returns a route that has read the session's first move, which is never handed off.
func newHandoffFixture(t *testing.T) (*fixture, *route) {
	f := newFixture(t, storetest.Postgres(t))
	f.sequencer.Log = f.Reader
	r := f.subscribe("r")
	f.append(waybill.Message{Topic: "t"})
	r.readAll()
	f.statements.Store(0)
	return f, r
}

func TestHandedOffRowsAreThoseOfTheLogAndNeedNoRead(t *testing.T) {
	f, r := newHandoffFixture(t)
	start, grew := r.read, f.logGrew.Next()
	f.store.Exec(`INSERT INTO waybill_outbox (topic, payload, headers) VALUES ('plain', 'é', '{"n": 1}')`)
	f.append(waybill.Message{Topic: "bare"},
		waybill.Message{ID: "id", Topic: "full", Key: "k", ContentType: "a/b", Headers: map[string]string{"h": "v"}, Payload: []byte{0, 255}})
	select {
	case <-grew:
	default:
		t.Error("the routes were not woken")
	}
	handed := r.next(sharedlog.PageBounds)
	if len(handed.Rows) != 3 || !handed.Verified || handed.More || f.statements.Load() != 0 {
		t.Fatalf("%d reads gave %+v", f.statements.Load(), handed)
	}
	r.Forget()
	r.read = start
	if read := r.next(sharedlog.PageBounds); f.statements.Load() != 1 || !reflect.DeepEqual(handed, read) {
		t.Errorf("the move returned %+v, and the log has %+v", handed, read)
	}
}

func TestAHandedOffPageSaysThatThereIsMoreAfterTheNextMove(t *testing.T) {
	f, r := newHandoffFixture(t)
	f.append(waybill.Message{Topic: "t"})
	f.append(waybill.Message{Topic: "t"})
	if first, second := r.next(sharedlog.PageBounds), r.next(sharedlog.PageBounds); !first.More || second.More || f.statements.Load() != 0 {
		t.Errorf("%d reads gave %+v and %+v", f.statements.Load(), first, second)
	}
}

func TestFewPagesAreKeptForARouteThatDoesNotRead(t *testing.T) {
	f, r := newHandoffFixture(t)
	for range 20 {
		f.append(waybill.Message{Topic: "t"})
	}
	if f.BeginHandoff(r.read) != nil {
		t.Error("another page would be kept")
	}
	if rows := r.readAll(); len(rows) != 20 {
		t.Errorf("the route got %d rows", len(rows))
	}
}

func TestAHandoffChecksTheFence(t *testing.T) {
	f, r := newHandoffFixture(t)
	f.store.Exec(`UPDATE waybill_routes SET token = 'successor'`)
	f.append(waybill.Message{Topic: "t"})
	if batch := r.next(sharedlog.PageBounds); batch.Verified || f.statements.Load() != 0 {
		t.Errorf("%d reads gave a replaced session %+v", f.statements.Load(), batch)
	}
	f.append(waybill.Message{Topic: "t"})
	r.read.Stamp++
	if _, err := r.Next(t.Context(), r.read, sharedlog.PageBounds); !errors.Is(err, storage.ErrFenced) {
		t.Errorf("reading on from a row of another history gave %v", err)
	}
}

func TestAHandoffFollowsAMoveThatOnlyScheduled(t *testing.T) {
	f, r := newHandoffFixture(t)
	f.append(waybill.Message{Topic: "t", DeliverAt: time.Now().Add(time.Hour)})
	for range 20 { // After these, the sequencer tries a plain move again.
		f.append()
	}
	f.append(waybill.Message{Topic: "t"})
	if batch := r.next(sharedlog.PageBounds); len(batch.Rows) != 1 || f.statements.Load() != 0 {
		t.Errorf("%d reads gave %+v", f.statements.Load(), batch)
	}
}

func TestARouteThatForgetsDuringAMoveReadsForItself(t *testing.T) {
	f, r := newHandoffFixture(t)
	handoff := f.BeginHandoff(r.read)
	r.Forget()
	handoff.Commit(1)
	if r.next(sharedlog.PageBounds); f.statements.Load() != 1 {
		t.Error("the route took a page that was begun before it forgot")
	}
}
