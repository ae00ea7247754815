package sequencer

import (
	"time"

	"github.com/waybill/waybill/internal/storage"
)

const (
	// The bounds of the pause between two polls.
	busyPoll = 2 * time.Millisecond
	idlePoll = 200 * time.Millisecond
	// armedPoll only finds what came without a ring, as when triggers are switched off.
	armedPoll = time.Second

	// crowdedAfter moves in a row, the sequencer stops answering each commit. It lets
	// them gather instead, until they come at less than crowdRate a second.
	crowdedAfter = 3
	crowdRate    = 400
	// The pause for gathering is busyPoll at that rate, and grows with it: a move costs
	// much the same whatever it carries, and busy writers need the database most.
	longestGather = 15 * time.Millisecond
)

// pace decides when to move next. Traffic is heavy when it comes faster than this
// database can commit a move.
type pace struct {
	activeAt time.Time
	// rate is the messages a second that the last move found to have come.
	rate float64
	// streak counts the moves in a row whose messages did not find the sequencer
	// asleep and waiting for them.
	streak int
}

func (p *pace) crowded() bool { return p.streak >= crowdedAfter }

// note takes in a move. Roused means that a wake-up ended a real wait before it.
func (p *pace) note(step storage.Step, roused bool) {
	if step.Appended > 0 {
		p.rate, p.activeAt = float64(step.Appended)/time.Since(p.activeAt).Seconds(), time.Now()
	}
	if step.Appended == 0 || roused || p.crowded() && p.rate < crowdRate {
		p.streak = 0
	} else {
		p.streak++
	}
}

func (p *pace) pause(step storage.Step, armed bool) time.Duration {
	switch {
	case step.More:
		return 0
	case p.crowded():
		return time.Duration(min(max(p.rate/crowdRate, 1)*float64(busyPoll), float64(longestGather)))
	case !armed:
		return pollPause(p.activeAt)
	case step.DueIn > 0:
		return min(max(step.DueIn, busyPoll), armedPoll)
	}
	return armedPoll
}

// pollPause grows with the silence, so a wait adds little to the gap between two
// messages, and an idle relay costs little.
func pollPause(activeAt time.Time) time.Duration {
	return min(max(time.Since(activeAt)/8, busyPoll), idlePoll)
}
