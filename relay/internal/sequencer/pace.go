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
	// them gather instead, until a move finds no more than a few.
	crowdedAfter = 3
	gatherFor    = 5 * time.Millisecond
	few          = 2
)

// pace decides when to move next. It has no rate to tune: traffic is heavy when it
// comes faster than this database can commit a move.
type pace struct {
	activeAt time.Time
	// streak counts the moves in a row whose messages did not find the sequencer
	// asleep and waiting for them.
	streak int
}

func (p *pace) crowded() bool { return p.streak >= crowdedAfter }

// note takes in a move. Roused means that a wake-up ended a real wait before it.
func (p *pace) note(step storage.Step, roused bool) {
	if step.Appended > 0 {
		p.activeAt = time.Now()
	}
	if step.Appended == 0 || roused || p.crowded() && step.Appended <= few {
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
		return gatherFor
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
