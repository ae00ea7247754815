package pgstore_test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/engine/quarantine"
	"github.com/waybill/waybill/test/conformance"
	"github.com/waybill/waybill/test/testenv"
)

// Logical replication copies no sequences, so they start again after a cutover.
func TestRestartedSequencesStopNothingAndKeepTheOrder(t *testing.T) {
	t.Parallel()
	f, ctx := setup(t, testenv.Postgres(t)), t.Context()
	db := testenv.Backend(f.Store).Shared()
	delayed, later := numbered("delayed", 0, 10), time.Now().Add(time.Hour)
	for i := range delayed {
		delayed[i].DeliverAt = later
	}
	addToQuarantine := func(token string) {
		call := quarantine.Callback{Message: waybill.Message{ID: token, Source: "hook", CreatedAt: time.Now()}, Token: token}
		_, err := quarantine.AddCalls(ctx, db, "hook", []quarantine.Callback{call}, quarantine.Usage{Calls: 10, Bytes: 1 << 20})
		must(t, errors.Join(err, quarantine.AddInvalid(ctx, db, call.Message, errors.New("invalid"))))
	}
	addToQuarantine("before")
	var sink conformance.Recorder
	stop := f.Relay(&sink)
	f.Enqueue(append(delayed[:8:8], numbered("k", 0, 1)...)...)
	sink.Await(t, 1)
	stop()
	f.Enqueue(numbered("k", 1, 4)...)

	for _, table := range []string{"waybill_outbox", "waybill_scheduled", "waybill_quarantine"} {
		f.Exec(`ALTER TABLE ` + table + ` ALTER COLUMN n RESTART`)
	}
	addToQuarantine("after")
	f.ExpectRows("waybill_quarantine", 4)
	f.Enqueue(append(delayed[8:], numbered("k", 4, 6)...)...)
	f.Relay(&sink)
	conformance.ExpectMessages(t, sink.Await(t, 6), numbered("k", 0, 6))
	f.Exec(`UPDATE waybill_scheduled SET deliver_at = 1`)
	conformance.ExpectMessages(t, sink.Await(t, 16)[6:], delayed)
}

func TestFullMovesAndReadsNeedNoTemporaryFiles(t *testing.T) {
	t.Parallel()
	f := setup(t, with(testenv.Postgres(t), "temp_file_limit=0"))
	msgs := numbered("k", 0, 4000)
	for i := range msgs {
		msgs[i].Payload = bytes.Repeat([]byte("x"), 1500)
	}
	insert := func(deliverAt string) {
		f.Exec(`INSERT INTO waybill_outbox (id, topic, message_key, payload, deliver_at)
			SELECT 'k' || i, 't', 'k', repeat('x', 1500), ` + deliverAt + ` FROM generate_series(0, 3999) AS i`)
	}
	insert(`NULL`)
	conformance.ExpectMessages(t, f.Drain(), msgs)

	insert(`'infinity'`)
	f.Drain()
	f.Exec(`UPDATE waybill_scheduled SET deliver_at = 1`)
	insert(`clock_timestamp() + interval '1 millisecond'`)
	f.Exec(`SELECT pg_sleep_until(max(deliver_at)) FROM waybill_outbox`)
	conformance.ExpectMessages(t, f.Drain(), append(msgs, msgs...))
}

// The sizes are those at which a plain move is fullest, and just too full.
func TestMovesOfSmallMessagesNeedNoTemporaryFiles(t *testing.T) {
	t.Parallel()
	f := setup(t, with(testenv.Postgres(t), "temp_file_limit=0"))
	for _, size := range []struct{ key, payload int }{{1, 285}, {1, 500}, {255, 250}} {
		f.Exec(`INSERT INTO waybill_outbox (topic, message_key, content_type, payload)
			SELECT 't', repeat('k', ?), repeat('c', ?), repeat('x', ?) FROM generate_series(1, 4000)`, size.key, size.key, size.payload)
		if moved := len(f.Drain()); moved != 4000 {
			t.Errorf("%d messages of the size %v were moved", moved, size)
		}
		for range 20 { // After these, the sequencer tries a plain move again.
			f.Drain()
		}
	}
}

func TestMoveThatTheDatabaseRefusesIsRepeatedWithFewerMessages(t *testing.T) {
	t.Parallel()
	f := setup(t, testenv.Postgres(t))
	f.Exec(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN IF (SELECT count(*) FROM added) > 20 THEN RAISE query_canceled; END IF; RETURN NULL; END $$`)
	f.Exec(`CREATE TRIGGER refuse AFTER INSERT ON waybill_log REFERENCING NEW TABLE AS added EXECUTE FUNCTION refuse()`)
	f.Enqueue(numbered("k", 0, 100)...)
	var sink conformance.Recorder
	f.Relay(&sink)
	conformance.ExpectMessages(t, sink.Await(t, 100), numbered("k", 0, 100))
}
