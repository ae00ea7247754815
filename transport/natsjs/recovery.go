package natsjs

import "time"

// maxRecoveryRounds bounds how often further lost deliveries prolong a recovery.
// They never stop if the consumer has a second reader.
const maxRecoveryRounds = 3

// recovery is the wait for deliveries that went to a dead reader, or were lost
// on the way. The server sends those again only after AckWait and sends newer
// messages meanwhile, so a reader hands nothing over until it has them all.
type recovery struct {
	// patience is how long a redelivery can take.
	patience time.Duration
	// due is when everything missing will be on offer again.
	due, latestDue time.Time
	// missing is how many unacknowledged messages the reader does not hold.
	missing int
	// flowing is set while pulls bring redeliveries. The server sends those
	// first, so a new message means that none is ready.
	flowing bool
}

func newRecovery(ackWait time.Duration) *recovery {
	patience := ackWait + ackWait/10 + time.Second
	now := time.Now()
	return &recovery{patience: patience, due: now.Add(patience), latestDue: now.Add(maxRecoveryRounds * patience)}
}

func (r *recovery) prolong() {
	if r.due = time.Now().Add(r.patience); r.due.After(r.latestDue) {
		r.due = r.latestDue
	}
}

// pullSize is how many messages to ask for now. New messages only use up
// memory, so it probes with one until redeliveries flow.
func (r *recovery) pullSize(holding load) int {
	switch {
	case r.flowing:
		return min(max(r.missing, 1), readAhead.count)
	case holding.isBelow(readAhead) || time.Now().After(r.due):
		return 1
	}
	return 0
}

// isOver reports whether to hand over what is held, after a pull that began at
// asked. Messages that are overdue were deleted, or are with another reader.
func (r *recovery) isOver(holding load, asked time.Time) bool {
	return r.missing <= 0 || !holding.isBelow(recoveryLimit) || !r.flowing && asked.After(r.due)
}
