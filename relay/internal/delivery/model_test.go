package delivery

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/storage"
)

const (
	modelAttempts = 2
	modelTimeout  = 1500 * time.Millisecond
	retryAfter    = 700 * time.Millisecond
)

// fate is what has really happened to a message, whatever the worker believes.
type fate struct {
	scripted
	tries int
	// failures leaves out refusals, and sends that a stop or a crash cut short.
	failures     int
	firstFailure time.Time
	rejected     bool
	acknowledged bool
	// crashesBefore is the count of crashes at the acknowledgement.
	crashesBefore int
	// discardedDead means that it was discarded when no worker could have it in hand.
	discarded, discardedDead bool
}

// model is the destination, and the judge of every promise.
type model struct {
	schedule
	mu         sync.Mutex
	complaints []string
	log        []*fate
	// calm ends the faults other than poison, and mended ends that too.
	calm, mended, down bool
	crashes            int
	lastSuccess        time.Time
	sending            int
	keysInFlight       map[string]bool
	// silences are the reasons to start no send.
	silences map[string]span
}

// span leaves out its ends, at which two events can happen in either order.
type span struct{ from, to time.Time }

func (m *model) complain(format string, args ...any) {
	m.complaints = append(m.complaints, time.Now().Format("04:05.000 ")+fmt.Sprintf(format, args...))
}

func (m *model) Capacity() waybill.Capacity { return m.schedule.Capacity }

func (m *model) Send(ctx context.Context, batch []waybill.Message) []waybill.Result {
	fates, answers, takes := m.beginSend(batch)
	answered := elapse(ctx, takes)

	m.mu.Lock()
	defer m.mu.Unlock()
	m.sending--
	panicked := false
	for i, f := range fates {
		delete(m.keysInFlight, f.Key)
		panicked = panicked || answers[i] == panics
	}
	results := make([]waybill.Result, len(batch))
	for i, f := range fates {
		switch {
		case ctx.Err() == context.Canceled:
		case !answered || panicked:
			m.answer(f, overlook)
		default:
			results[i] = m.answer(f, answers[i])
		}
	}
	if panicked && answered {
		panic(errFlaky)
	}
	return results
}

func (m *model) beginSend(batch []waybill.Message) (fates []*fate, answers []answer, takes time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sending++; m.sending > m.schedule.Capacity.Calls || len(batch) > m.schedule.Capacity.Batch {
		m.complain("%d calls at once, one with %d messages", m.sending, len(batch))
	}
	for reason, silence := range m.silences {
		if now := time.Now(); now.After(silence.from) && now.Before(silence.to) {
			m.complain("a send began in spite of %s", reason)
		}
	}
	takes = m.SendTime
	for _, msg := range batch {
		position, _ := strconv.Atoi(msg.ID)
		m.checkMayBeSent(position)
		f := m.log[position-1]
		next := m.nextAnswer(f)
		fates, answers = append(fates, f), append(answers, next)
		takes = max(takes, map[answer]time.Duration{slowly: modelTimeout - time.Millisecond, hang: time.Hour}[next])
	}
	return fates, answers, takes
}

func (m *model) nextAnswer(f *fate) answer {
	if m.down {
		return refuse
	}
	switch f.tries++; {
	case f.Poison && !m.mended:
		return f.Answers[0]
	case !m.calm && f.tries <= len(f.Answers):
		return f.Answers[f.tries-1]
	}
	return acknowledge
}

func (m *model) answer(f *fate, given answer) waybill.Result {
	now := time.Now()
	switch given {
	case acknowledge, slowly:
		f.acknowledged, f.crashesBefore, m.lastSuccess = true, m.crashes, now
		return waybill.ResultOf(nil)
	case refuse:
		return waybill.ResultOf(waybill.Unavailable(errFlaky))
	case throttle:
		m.silences["Retry-After"] = span{now, now.Add(retryAfter)}
		return waybill.ResultOf(waybill.RetryAfter(errFlaky, retryAfter))
	case reject:
		f.rejected = true
		return waybill.ResultOf(waybill.Permanent(errFlaky))
	default:
		if f.failures++; f.failures == 1 {
			f.firstFailure = now
		}
		if given == fail {
			return waybill.ResultOf(errFlaky)
		}
		return waybill.Result{}
	}
}

func (f *fate) owed() bool { return !f.Foreign && !f.acknowledged && !f.discarded }

func (m *model) mayBeDead(f *fate) bool {
	return f.rejected || f.failures >= modelAttempts && !m.lastSuccess.Before(f.firstFailure)
}

func (m *model) checkMayBeSent(position int) {
	f := m.log[position-1]
	switch {
	case f.acknowledged && f.crashesBefore == m.crashes:
		m.complain("message %d is repeated, though nothing has crashed", position)
	case f.discardedDead:
		m.complain("message %d is sent, though it was discarded", position)
	case f.Key == "":
		return
	case m.keysInFlight[f.Key]:
		m.complain("the key %s is in flight twice", f.Key)
	}
	m.keysInFlight[f.Key] = true
	for i, earlier := range m.log[:position-1] {
		if earlier.Key == f.Key && earlier.owed() && (!m.SkipDead || !m.mayBeDead(earlier)) {
			m.complain("message %d overtakes %d", position, i+1)
		}
	}
}

func (m *model) checkNothingIsLost(cursor int64, holds map[int64]*modelHold) {
	for position := int64(1); position <= cursor; position++ {
		if h := holds[position]; m.log[position-1].owed() && (h == nil || h.State == storage.Discarded) {
			m.complain("message %d is lost", position)
		}
	}
}

func (m *model) checkBlame(change storage.HoldChange) {
	f := m.log[change.Position-1]
	if change.Attempts > f.failures {
		m.complain("message %d has spent %d attempts on %d failures", change.Position, change.Attempts, f.failures)
	}
	if change.State == storage.Dead && !m.mayBeDead(f) {
		m.complain("message %d is dead, though the fault may not be its own", change.Position)
	}
}

func (m *model) checkReadAhead(cursor, through int64) {
	ahead := 0
	for _, f := range m.log[cursor:through] {
		if !f.Foreign {
			ahead++
		}
	}
	if ahead >= tinyLimits.ahead+tinyLimits.page.Rows {
		m.complain("%d messages are read ahead of the cursor", ahead)
	}
}
