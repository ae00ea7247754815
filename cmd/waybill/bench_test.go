package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/internal/testenv/natstest"
	"github.com/waybill/waybill/internal/testenv/storetest"
)

// BenchmarkDrainToJetStream times the binary from its start until a stream holds a
// whole backlog, beside the NATS client publishing as many messages by itself.
func BenchmarkDrainToJetStream(b *testing.B) {
	for _, backlog := range []int{200_000, 2_000_000} {
		b.Run(strconv.Itoa(backlog), func(b *testing.B) {
			var bare, relayed time.Duration
			var peak float64
			for b.Loop() {
				bare += publishBare(b, backlog)
				took, megabytes := drainBacklog(b, backlog)
				relayed, peak = relayed+took, max(peak, megabytes)
			}
			b.ReportMetric(float64(b.N*backlog)/bare.Seconds(), "bare-msg/s")
			b.ReportMetric(float64(b.N*backlog)/relayed.Seconds(), "relay-msg/s")
			b.ReportMetric(bare.Seconds()/relayed.Seconds(), "ratio")
			b.ReportMetric(peak, "peak-MB")
		})
	}
}

func publishBare(b *testing.B, count int) time.Duration {
	server := natstest.Start(b)
	defer server.Stop()
	js := natstest.Connect(b, server.URL())
	stream, prefix := natstest.NewStream(b, js)
	payload, began := make([]byte, 256), time.Now()
	for i := range count {
		msg := &nats.Msg{Subject: prefix + "bench", Data: payload}
		_, err := js.PublishMsgAsync(msg, jetstream.WithMsgID(strconv.Itoa(i)), jetstream.WithStallWait(time.Minute))
		storetest.Must(b, err)
	}
	<-js.PublishAsyncComplete()
	awaitStored(b, stream, count)
	return time.Since(began)
}

func drainBacklog(b *testing.B, count int) (took time.Duration, peakMegabytes float64) {
	postgres, server := testenv.StartPostgres(b, "fsync=on"), natstest.Start(b)
	defer postgres.Stop()
	defer server.Stop()
	db := storetest.PostgresAt(b, postgres.URL())
	stream, prefix := natstest.NewStream(b, natstest.Connect(b, server.URL()))
	db.Exec(fmt.Sprintf(`INSERT INTO waybill_outbox (topic, message_key, payload)
		SELECT '%sbench', 'key-' || n %% 10000, repeat('x', 256) FROM generate_series(1, %d) AS n`, prefix, count))
	db.Exec(`CHECKPOINT`)

	cmd, began := exec.Command(binary, "run", "--db", db.URL, "--admin", "off", "--route", "*="+server.URL()), time.Now()
	relay := testenv.Start(b, cmd)
	awaitStored(b, stream, count)
	took = time.Since(began)
	if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)); err == nil {
		kibibytes, _ := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)
		peakMegabytes = kibibytes * 1024 / 1e6
	}
	_ = cmd.Process.Kill()
	relay.Wait(b)
	return took, peakMegabytes
}

func awaitStored(b *testing.B, stream jetstream.Stream, count int) {
	for stored := uint64(0); stored < uint64(count); {
		testenv.Eventually(b, "the stream grows", func() bool {
			info, err := stream.Info(b.Context())
			storetest.Must(b, err)
			grew := info.State.Msgs > stored
			stored = info.State.Msgs
			return grew
		})
		time.Sleep(10 * time.Millisecond) // Asking costs the server time.
	}
}
