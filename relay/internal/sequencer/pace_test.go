package sequencer

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/waybill/waybill/internal/storage"
)

func TestMessagesGatherOnlyWhileTheyOutrunTheMoves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p pace
		move := func(appended int64, roused, wantCrowded bool) {
			t.Helper()
			time.Sleep(10 * time.Millisecond)
			if p.note(storage.Step{Appended: appended}, roused); p.crowded() != wantCrowded {
				t.Fatalf("crowded is %v", p.crowded())
			}
		}
		for range 10 {
			move(100, true, false)
			move(1, false, false)
			move(1, false, false)
		}
		move(1, false, true)
		move(crowdRate/100+1, false, true)
		move(crowdRate/100-1, false, false)
	})
}

func TestPause(t *testing.T) {
	idle := pace{activeAt: time.Now().Add(-time.Hour)}
	for name, c := range map[string]struct{ got, want time.Duration }{
		"a backlog":          {(&pace{streak: crowdedAfter}).pause(storage.Step{More: true}, false), 0},
		"a crowd":            {(&pace{streak: crowdedAfter, rate: 2 * crowdRate}).pause(storage.Step{}, true), 2 * busyPoll},
		"a huge crowd":       {(&pace{streak: crowdedAfter, rate: math.Inf(1)}).pause(storage.Step{}, true), longestGather},
		"no doorbell":        {idle.pause(storage.Step{}, false), idlePoll},
		"a doorbell":         {idle.pause(storage.Step{}, true), armedPoll},
		"something due soon": {idle.pause(storage.Step{DueIn: 30 * time.Millisecond}, true), 30 * time.Millisecond},
		"something due late": {idle.pause(storage.Step{DueIn: time.Hour}, true), armedPoll},
	} {
		if c.got != c.want {
			t.Errorf("with %s the pause is %v, want %v", name, c.got, c.want)
		}
	}
}
