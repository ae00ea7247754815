package delivery

import (
	"time"

	"pgregory.net/rapid"

	"github.com/waybill/waybill"
)

// schedule is everything that is left to chance in one simulation.
type schedule struct {
	Capacity waybill.Capacity
	SkipDead bool
	// SendTime and StoreTime are how long an ordinary call takes.
	SendTime, StoreTime time.Duration
	// StoreFailsEvery makes every so many storage calls fail, unless it is zero.
	StoreFailsEvery int
	// Run is the most holds of one key that are resumed together.
	Run   int
	Steps []step
}

// step is one event, and the quiet that follows it.
type step struct {
	Event event
	// Messages are what a commit adds, Copies times over.
	Messages []scripted
	Copies   int
	// Hold picks the one that a discard is for.
	Hold int
	Then time.Duration
}

type event string

const (
	commit      event = "commit"
	stop        event = "stop and start"
	crash       event = "crash and start"
	outage      event = "destination goes down or returns"
	pause       event = "pause or resume"
	leaseLapses event = "lease lapses or is renewed"
	retryDead   event = "retry the dead"
	discard     event = "discard a hold"
)

// scripted is a message, and what the destination will make of it.
type scripted struct {
	Key string
	// Foreign means that the route's filter leaves it out.
	Foreign bool
	Size    int
	// Answers are those to its first tries. Poison repeats the first until it is mended.
	Answers []answer
	Poison  bool
}

type answer string

const (
	acknowledge answer = "acknowledge"
	slowly      answer = "acknowledge slowly"
	fail        answer = "fail"
	overlook    answer = "give no result"
	hang        answer = "hang"
	panics      answer = "panic"
	reject      answer = "permanent"
	refuse      answer = "unavailable"
	throttle    answer = "retry after"
)

func oneOf[T any](t *rapid.T, label string, choices ...T) T {
	return choices[rapid.IntRange(0, len(choices)-1).Draw(t, label)]
}

var (
	answers = rapid.SliceOfN(rapid.SampledFrom([]answer{fail, slowly, refuse, reject, overlook, hang, throttle, panics}), 1, 3)

	messages = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) scripted {
		msg := scripted{Key: oneOf(t, "key", "a", "b", "", "c", "d"), Size: oneOf(t, "size", 1, 1, 60, 900)}
		switch oneOf(t, "kind", "plain", "troubled", "plain", "troubled", "poison", "foreign") {
		case "troubled":
			msg.Answers = answers.Draw(t, "answers")
		case "poison":
			kinds := []answer{fail, overlook, hang}
			if msg.Key != "" {
				// A window of refused messages without keys cannot be told from an outage.
				kinds = append(kinds, refuse)
			}
			msg.Answers, msg.Poison = []answer{oneOf(t, "answer", kinds...)}, true
		case "foreign":
			msg.Foreign = true
		}
		return msg
	}), 1, 4)

	steps = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
		const ms = time.Millisecond
		s := step{
			Event: oneOf(t, "event", commit, commit, stop, crash, retryDead, discard, commit, outage, pause, leaseLapses),
			Then:  oneOf(t, "then", 0, 60*ms, 5*ms, 1200*ms, 25*ms, 300*ms),
		}
		if s.Event == commit {
			s.Messages, s.Copies = messages.Draw(t, "messages"), oneOf(t, "copies", 1, 2, 1, 6)
		}
		if s.Event == discard {
			s.Hold = rapid.IntRange(0, 5).Draw(t, "hold")
		}
		return s
	}), 3, 14)
)

func drawSchedule(t *rapid.T) schedule {
	return schedule{
		Capacity:        waybill.Capacity{Batch: oneOf(t, "batch", 1, 4), Calls: oneOf(t, "calls", 1, 2, 4)},
		SkipDead:        oneOf(t, "skip dead", false, false, true),
		SendTime:        oneOf(t, "send time", 0, 3*time.Millisecond, 20*time.Millisecond),
		StoreTime:       oneOf(t, "store time", 0, 2*time.Millisecond, 17*time.Millisecond),
		StoreFailsEvery: oneOf(t, "store fails every", 0, 7, 0, 3),
		Run:             oneOf(t, "run", 4, 1, 2),
		Steps:           steps.Draw(t, "steps"),
	}
}
