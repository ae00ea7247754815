package redisstream_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/internal/testenv/redistest"
	"github.com/waybill/waybill/transport/internal/conformance"
	"github.com/waybill/waybill/transport/redisstream"
)

func destination(t *testing.T, s stream, options ...redisstream.SinkOption) conformance.Destination {
	proxy, url := testenv.ProxyURL(t, s.url)
	return conformance.Destination{
		Sink:    must(redisstream.NewSink(redistest.Connect(t, url), options...)),
		Topic:   s.name,
		Arrived: func() []waybill.Message { return s.all(t) },
		SetDown: func(down bool) {
			if down {
				proxy.Refuse()
			} else {
				proxy.Resume()
			}
		},
		Stall: proxy.Freeze,
	}
}

func TestSinkConforms(t *testing.T) {
	t.Parallel()
	url := redistest.URL(t)
	conformance.TestSink(t, func(t *testing.T) conformance.Destination { return destination(t, newStream(t, url)) })
}

func TestDeduplicationAbsorbsRetriesOrNamesTheVersionItNeeds(t *testing.T) {
	t.Parallel()
	s := newStream(t, redistest.URL(t))
	if !s.knows("xcfgset") {
		sink := s.sink(redisstream.Deduplicate())
		expectMention(t, conformance.Expect(t, conformance.Unavailable, sink, conformance.Numbered(s.name, 0, 1)...), "needs Redis 8.6")
		return
	}
	conformance.TestSink(t, func(t *testing.T) conformance.Destination {
		d := destination(t, newStream(t, s.url), redisstream.Deduplicate(), redisstream.MaxLen(10_000))
		d.Deduplicates = true
		return d
	})
}

func TestAPayloadOverTheServersLimitFailsAlone(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		settings []string
		want     []conformance.Outcome
	}{
		"BulkLength":  {[]string{"proto-max-bulk-len 1mb"}, []conformance.Outcome{conformance.Permanent}},
		"QueryBuffer": {[]string{"client-query-buffer-limit 1mb"}, []conformance.Outcome{conformance.Permanent}},
		// The reason is known only if it is read before the server hangs up.
		"ConfigForbidden": {
			[]string{"proto-max-bulk-len 1mb", "user default on nopass ~* +@all -config"},
			[]conformance.Outcome{conformance.Permanent, conformance.Failed},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStream(t, redistest.Start(t, test.settings...).URL())
			messages := conformance.Numbered(s.name, 0, 5)
			messages[1].Payload, messages[3].Payload = make([]byte, 1<<20+1), make([]byte, 8<<20)
			errs := conformance.Send(t.Context(), t, s.sink(), messages...)
			for i, err := range errs {
				if i%2 == 0 && err != nil || i%2 == 1 && !slices.Contains(test.want, conformance.OutcomeOf(err)) {
					t.Errorf("message %d: %s (%v)", i, conformance.OutcomeOf(err), err)
				}
			}
			conformance.ExpectSame(t, s.all(t), []waybill.Message{messages[0], messages[2], messages[4]})
		})
	}
}

func TestOnlyTheRefusedEntriesOfAPipelineFail(t *testing.T) {
	t.Parallel()
	s := newStream(t, redistest.URL(t))
	taken := redistest.Stream(t, s.client)
	must(s.client.Set(t.Context(), taken, "a string", 0).Result())
	messages := conformance.Numbered(s.name, 0, 4)
	messages[0].Topic, messages[2].Topic = taken, taken
	for i, err := range conformance.Send(t.Context(), t, s.sink(), messages...) {
		if want := [...]conformance.Outcome{conformance.Unavailable, conformance.Acknowledged}[i%2]; conformance.OutcomeOf(err) != want {
			t.Errorf("message %d: %v, want %s", i, err, want)
		}
	}
	conformance.ExpectSame(t, s.all(t), []waybill.Message{messages[1], messages[3]})
}

func TestAServerThatTakesNoWritesIsAnOutage(t *testing.T) {
	t.Parallel()
	for setting, reply := range map[string]string{
		"maxmemory 1":                         "OOM",
		"min-replicas-to-write 1":             "NOREPLICAS",
		"requirepass s3cret":                  "NOAUTH",
		"user default on nopass ~other +@all": "NOPERM",
	} {
		s := newStream(t, redistest.Start(t, setting).URL())
		expectMention(t, conformance.Expect(t, conformance.Unavailable, s.sink(), conformance.Numbered(s.name, 0, 3)...), reply)
	}
}

func TestAPlainConsumerSeesOrdinaryFields(t *testing.T) {
	t.Parallel()
	s := newStream(t, redistest.URL(t))
	conformance.Expect(t, conformance.Acknowledged, s.sink(), waybill.Message{
		ID: "1", Topic: "order.paid", MappedTopic: s.name, Key: "order-42", ContentType: "application/json",
		Payload: []byte("{}"), Headers: map[string]string{"trace": "7"},
	})
	const want = "map[Content-Type:application/json payload:{} trace:7 waybill-id:1 waybill-key:order-42 waybill-topic:order.paid]"
	if got := fmt.Sprint(must(s.client.XRange(t.Context(), s.name, "-", "+").Result())[0].Values); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAHeaderCannotReplaceThePayload(t *testing.T) {
	t.Parallel()
	s := newStream(t, redistest.URL(t))
	messages := conformance.Numbered(s.name, 0, 1)
	messages[0].Headers = map[string]string{"payload": "forged"}
	conformance.Expect(t, conformance.Acknowledged, s.sink(), messages...)
	conformance.ExpectSame(t, s.all(t), messages)
}

func TestMaxLenTrimsTheOldest(t *testing.T) {
	t.Parallel()
	s := newStream(t, redistest.URL(t))
	messages := conformance.Numbered(s.name, 0, 1000)
	conformance.Expect(t, conformance.Acknowledged, s.sink(redisstream.MaxLen(100)), messages...)
	if s.length() < 100 || s.length() > 300 {
		t.Fatalf("the stream has %d entries", s.length())
	}
	conformance.ExpectSame(t, s.all(t), messages[1000-s.length():])
}

func TestACutPipelineIsLeftToTheRelayToRetry(t *testing.T) {
	t.Parallel()
	s := newStream(t, redistest.URL(t))
	proxy, url := testenv.ProxyURL(t, s.url)
	sink := must(redisstream.NewSink(redistest.Connect(t, url, func(o *redis.Options) { o.MaxRetries = 3 })))
	messages := conformance.Numbered(s.name, 0, 2)
	conformance.Expect(t, conformance.Acknowledged, sink, messages[0])
	proxy.BlackHole()
	returned := make(chan error)
	go func() { returned <- sink.Send(context.Background(), messages[1:])[0].Err() }()
	testenv.Eventually(t, "the send is stuck", proxy.Stalled)
	proxy.Cut()
	if err := <-returned; conformance.OutcomeOf(err) != conformance.Unavailable {
		t.Errorf("got %v, want an outage", err)
	}
	conformance.ExpectSame(t, s.all(t), messages[:1])
}
