// Package service is the programs that a campaign runs as child processes: a shop that
// writes and relays entries, an inbox that applies them to a ledger, and a NATS server.
package service

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/test/system/campaign/internal/history"
)

const specVariable = "WAYBILL_TEST_CHILD_CAMPAIGN"

// timeout bounds a send, a writer's transaction and an attempt to connect.
const timeout = 3 * time.Second

// Spec says what a process does. The released version's processes read it too, so no field may be renamed.
type Spec struct {
	Name string
	// Dir holds the journal and the flag files.
	Dir  string
	Seed uint64
	// Broker has the URL of a proxy for each server, with commas between them. It is empty for an inbox
	// that gets callbacks.
	Database, Broker string
	// BrokerServers are the URLs behind those proxies.
	BrokerServers []string

	// Rate is how many entries a second it writes.
	Rate float64
	// Bulk is how many bulk accounts each transaction has.
	Bulk int
	// Enqueuer is how it writes their messages.
	Enqueuer Enqueuer
	// Routes are the shop's routes that it runs.
	Routes []string
	Inbox  bool
	// Hook makes an inbox receive callbacks.
	Hook *Hook
	// Workflows makes a writer also write sagas and timers, and a relay with [history.Books] run them.
	Workflows Workload
	// Webhooks makes a writer also write those, and a relay with [history.Books] send them to endpoints.
	Webhooks bool
	// ServeNATS is an address. If it is set, the process only runs a NATS server there.
	ServeNATS string
}

// FlagFile is a file by which the campaign tells its processes something.
type FlagFile string

// The flag files.
const (
	StopWriting FlagFile = "stop-writing"
	StopBulk    FlagFile = "stop-bulk"
	FixNotices  FlagFile = "fix-notices"
	FixHandler  FlagFile = "fix-handler"
)

// Create creates the file for the processes that share a directory.
func (f FlagFile) Create(dir string) error {
	return os.WriteFile(filepath.Join(dir, string(f)), nil, 0o600)
}

// Exists reports whether the file is there.
func (f FlagFile) Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, string(f)))
	return err == nil
}

// Command returns a command that runs this program again, as the process that s describes.
func (s Spec) Command() *exec.Cmd {
	text, _ := json.Marshal(s) // Every field can be encoded.
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), specVariable+"="+string(text))
	return cmd
}

// RunIfChild does not return in a process that [Spec.Command] has started.
func RunIfChild() {
	text := os.Getenv(specVariable)
	if text == "" {
		return
	}
	if err := run(text); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// process is a running Spec.
type process struct {
	Spec
	journal *history.Journal
	logger  *slog.Logger
	db      *DB
}

func run(spec string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	var p process
	if err := json.Unmarshal([]byte(spec), &p.Spec); err != nil {
		return err
	}
	if p.ServeNATS != "" {
		return serveNATS(ctx, p.ServeNATS, p.Dir)
	}
	if p.journal, err = history.OpenJournal(p.Dir, p.Name); err != nil {
		return err
	}
	p.logger = slog.New(slog.NewTextHandler(p.journal, &slog.HandlerOptions{Level: slog.LevelWarn}))
	if !p.retry(ctx, func(ctx context.Context) (err error) { p.db, err = open(ctx, p.Database); return err }) {
		return nil
	}

	var writing sync.WaitGroup
	if p.Rate > 0 {
		writing.Go(func() { p.write(ctx) })
	}
	if p.Inbox || len(p.Routes) > 0 {
		return p.relay(ctx)
	}
	<-ctx.Done()
	writing.Wait()
	return nil
}

// retry tries until it succeeds, and reports false if ctx ends first.
func (p *process) retry(ctx context.Context, try func(context.Context) error) bool {
	for {
		tryCtx, cancel := context.WithTimeout(ctx, timeout)
		err := try(tryCtx)
		cancel()
		if err == nil {
			return true
		}
		if p.logger.Warn("cannot start", "error", err); !backoff.Sleep(ctx, 100*time.Millisecond) {
			return false
		}
	}
}
