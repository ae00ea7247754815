package delivery

import (
	"math"
	"time"

	"golang.org/x/time/rate"

	"github.com/waybill/waybill/internal/backoff"
)

const (
	// slowAfter is how many messages must fail in a row to look like an outage.
	slowAfter     = 16
	maxRetryAfter = time.Hour
)

var (
	whileDown = backoff.Schedule{First: 100 * time.Millisecond, Longest: 10 * time.Second}
	whileSlow = backoff.Schedule{First: 10 * time.Millisecond, Longest: time.Second}
)

// pace decides when a route may send.
type pace struct {
	// limiter is nil unless the route has a rate.
	limiter *rate.Limiter
	down    bool
	// failing is some of the messages that have failed since the last success, each
	// once, so that a lone poison message never looks like an outage.
	failing   map[int64]bool
	probes    int
	nextProbe time.Time
	// quietUntil is what the destination asked for.
	quietUntil time.Time
}

func newPace(perSecond float64) pace {
	if perSecond == 0 {
		return pace{failing: map[int64]bool{}}
	}
	// A burst of 20 ms makes up for timers that fire late.
	burst := int(min(1+math.Ceil(perSecond/50), math.MaxInt32))
	return pace{failing: map[int64]bool{}, limiter: rate.NewLimiter(rate.Limit(perSecond), burst)}
}

// probing reports whether the route makes only a call now and then.
func (p *pace) probing() bool { return p.down || len(p.failing) >= slowAfter }

// allowance returns how many messages may go now, or else how long to wait.
func (p *pace) allowance(now time.Time) (int, time.Duration) {
	wait := p.quietUntil.Sub(now)
	if p.probing() {
		wait = max(wait, p.nextProbe.Sub(now))
	}
	if wait > 0 {
		return 0, wait
	}
	if p.limiter == nil {
		return math.MaxInt, 0
	}
	tokens := p.limiter.TokensAt(now)
	if tokens < 1 {
		return 0, time.Duration(min((1-tokens)/float64(p.limiter.Limit()), 60)*float64(time.Second)) + 1
	}
	return int(tokens), 0
}

func (p *pace) sent(now time.Time, messages int) {
	if p.limiter != nil {
		p.limiter.ReserveN(now, messages)
	}
	if p.probing() {
		p.probes++
		p.scheduleProbe(now)
	}
}

// tally is what one call says about the destination.
type tally struct {
	delivered int
	// refused counts new messages for which the destination was unavailable, and
	// answered means that it took a new one and failed it.
	refused  int
	answered bool
	// held is the positions of the messages that were set aside to be retried.
	held       []int64
	retryAfter time.Duration
}

func (p *pace) answered(now time.Time, t tally) {
	if until := now.Add(min(t.retryAfter, maxRetryAfter)); until.After(p.quietUntil) {
		p.quietUntil = until
	}
	wasProbing := p.probing()
	if t.delivered > 0 {
		p.down, p.probes = false, 0
		clear(p.failing)
		return
	}
	p.down = t.refused > 0 || p.down && !t.answered
	for _, position := range t.held {
		if len(p.failing) < slowAfter {
			p.failing[position] = true
		}
	}
	if p.probing() && !wasProbing {
		p.scheduleProbe(now)
	}
}

func (p *pace) scheduleProbe(now time.Time) {
	schedule := whileSlow
	if p.down {
		schedule = whileDown
	}
	p.nextProbe = now.Add(schedule.After(p.probes + 1))
}
