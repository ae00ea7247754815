package pgstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/internal/plaintext"
	"github.com/waybill/waybill/internal/storage"
)

// These must agree with the function waybill_ring.
const (
	doorbellLock    = `hashtextextended('waybill doorbell ' || $1::text, 0)`
	doorbellChannel = `'waybill_' || md5($1::text)`
)

const (
	// The server ends the session of a frozen relay, whose lock would keep writers
	// notifying. A live one shows itself more often than that.
	doorbellTimeout = `SET idle_session_timeout = '10s'`
	heartbeatEvery  = 3 * time.Second
	reconnectPause  = 2 * time.Second
)

var errUnsuitable = errors.New("this connection cannot have one")

// doorbell is armed by holding an advisory lock. The outbox's trigger tries for a share
// of that lock, and sends NOTIFY only if it fails. NOTIFY makes commits queue, one flush
// each, so it must be off while they are many.
//
// A writer that has its share will not ring, but keeps the doorbell from arming until
// it ends. So no commit falls between the two. Nobody ever waits for the lock.
type doorbell struct {
	conn  *conn
	rings chan struct{}
	armed atomic.Bool

	mu sync.Mutex
	// asked means that the listener has yet to act on wanted.
	wanted, asked bool
	interrupt     context.CancelFunc
}

func (c *conn) Doorbell(ctx context.Context, logger *slog.Logger) (storage.Doorbell, func()) {
	d := &doorbell{conn: c, rings: make(chan struct{}, 1), interrupt: func() {}}
	ctx, cancel := context.WithCancel(ctx)
	var listener sync.WaitGroup
	listener.Go(func() { d.keep(ctx, logger) })
	return d, func() {
		cancel()
		listener.Wait()
	}
}

func (d *doorbell) Armed() bool            { return d.armed.Load() }
func (d *doorbell) Rings() <-chan struct{} { return d.rings }

func (d *doorbell) Arm(wanted bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if wanted != d.wanted || wanted != d.Armed() {
		d.wanted, d.asked = wanted, true
		d.interrupt()
	}
}

func (d *doorbell) ring() {
	select {
	case d.rings <- struct{}{}:
	default:
	}
}

func (d *doorbell) setArmed(armed bool) {
	if d.armed.Swap(armed) != armed {
		d.ring()
	}
}

func (d *doorbell) keep(ctx context.Context, logger *slog.Logger) {
	for {
		err := d.attend(ctx)
		d.setArmed(false)
		if errors.Is(err, errUnsuitable) {
			logger.Debug("polling without a doorbell", "reason", plaintext.Error(err))
			return
		}
		if !backoff.Sleep(ctx, reconnectPause) {
			return
		}
		logger.Debug("reconnecting the doorbell", "error", plaintext.Error(err))
	}
}

// attend works one session until it fails.
func (d *doorbell) attend(ctx context.Context) error {
	pooled, err := storage.Call(ctx, d.conn.pool.Acquire)
	if err != nil {
		return err
	}
	if !isDirect(pooled.Conn()) {
		pooled.Release()
		return fmt.Errorf("%w: a pooler would strand its lock", errUnsuitable)
	}
	session := pooled.Hijack()
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 100*time.Millisecond)
		defer cancel()
		_ = session.Close(ctx)
	}()
	if err := d.listen(ctx, session); err != nil {
		return err
	}
	for heartbeat := time.Now().Add(heartbeatEvery); ctx.Err() == nil; {
		if d.await(ctx, session, heartbeat) || !time.Now().Before(heartbeat) {
			if err := d.apply(ctx, session); err != nil {
				return err
			}
			heartbeat = time.Now().Add(heartbeatEvery)
		}
		if session.IsClosed() {
			return errors.New("the connection was lost")
		}
	}
	return ctx.Err()
}

// listen subscribes, and proves that another session's ring arrives.
func (d *doorbell) listen(ctx context.Context, session *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, heartbeatEvery)
	defer cancel()
	var (
		channel               string
		canPrepare, canExpire bool
	)
	err := session.QueryRow(ctx, `SELECT `+doorbellChannel+`, current_setting('max_prepared_transactions') <> '0',
		current_setting('idle_session_timeout', true) IS NOT NULL`, string(d.conn.schema)).Scan(&channel, &canPrepare, &canExpire)
	switch {
	case err != nil:
		return err
	case canPrepare:
		return fmt.Errorf("%w: prepared transactions are enabled, and one that has rung cannot be prepared", errUnsuitable)
	case !canExpire:
		return fmt.Errorf("%w: the server cannot end a frozen relay's session", errUnsuitable)
	}
	if _, err := session.Exec(ctx, doorbellTimeout+`; LISTEN `+pgx.Identifier{channel}.Sanitize()); err != nil {
		return err
	}
	if _, err := d.conn.Exec(ctx, storage.Q(`SELECT pg_notify(?, '')`, channel)); err != nil {
		return err
	}
	_, err = session.WaitForNotification(ctx)
	return err
}

// await passes on rings until the deadline, or a call to Arm. It reports whether Arm
// had been called before it began.
func (d *doorbell) await(ctx context.Context, session *pgx.Conn, deadline time.Time) (asked bool) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	d.mu.Lock()
	asked, d.asked, d.interrupt = d.asked, false, cancel
	d.mu.Unlock()
	if asked {
		cancel() // Rings that came with the last statement are still to be had.
	}
	for {
		// An error is the end of the wait, or else has closed the session.
		if ring, _ := session.WaitForNotification(ctx); ring == nil {
			return asked
		}
		d.ring()
	}
}

// apply takes or drops the lock as wanted, or else only shows that the session lives.
func (d *doorbell) apply(ctx context.Context, session *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, heartbeatEvery)
	defer cancel()
	d.mu.Lock()
	wanted := d.wanted
	d.mu.Unlock()
	if wanted == d.Armed() {
		_, err := session.Exec(ctx, `SELECT`)
		return err
	}
	change := `SELECT pg_try_advisory_lock(` + doorbellLock + `)`
	if !wanted {
		change = `SELECT NOT pg_advisory_unlock(` + doorbellLock + `)`
	}
	var armed bool
	err := session.QueryRow(ctx, change, string(d.conn.schema)).Scan(&armed)
	d.setArmed(armed)
	return err
}
