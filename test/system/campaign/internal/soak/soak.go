// Package soak runs the long campaign in parts, and saves each result so that it can be resumed.
package soak

import (
	"errors"
	"fmt"
	"hash/crc32"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/waybill/waybill/test/system/campaign/internal/cluster"
)

// Soak is a number of rounds. A round has one part for each combination, but only the first has the slow ones.
type Soak struct {
	Seed uint64
	// Faults and Messages are the size of each part.
	Faults, Messages int
	// TotalFaults and TotalMessages say when to stop. If both are zero, there is one round.
	TotalFaults, TotalMessages int
	// Snapshot is the least time for which the old snapshots stay open.
	Snapshot time.Duration
	// AtOnce is how many parts run side by side, besides the slow ones.
	AtOnce  int
	Results Results
}

// Part is one campaign of a soak.
type Part struct {
	Name string
	Plan cluster.Plan
}

// Totals sums up the parts that have ended, in this run or an earlier one.
type Totals struct {
	// Stats counts only the parts that passed.
	cluster.Stats
	Passed, Resumed int
	// Failed lists the files of the parts that failed.
	Failed []string
}

// Run calls run for each part that has no saved result, from several goroutines. That function returns nil
// if it left the part out. No round begins after a failure, or after a round in which every part was left out.
func (s Soak) Run(run func(Part) *Result) (totals Totals, err error) {
	for round := 1; !s.reached(&totals, 0); round++ {
		passedBefore := totals.Passed
		if err := s.runRound(s.round(round), run, &totals); err != nil {
			return totals, err
		}
		if !s.hasTotals() || totals.Failed != nil || totals.Passed == passedBefore {
			break
		}
	}
	return totals, nil
}

// runRound starts the slow parts first. They mostly wait, so they do not count towards AtOnce.
func (s Soak) runRound(parts []Part, run func(Part) *Result, totals *Totals) error {
	var (
		slow, others errgroup.Group
		mu           sync.Mutex
	)
	others.SetLimit(max(s.AtOnce, 1))
	// The totals before the round decide, so that a resumed soak has the same parts.
	before := Totals{}
	before.Add(totals.Stats)
	for _, group := range []*errgroup.Group{&slow, &others} {
		for i, part := range parts {
			if s.reached(&before, i) || part.Plan.IsSlow() != (group == &slow) {
				continue
			}
			group.Go(func() error {
				result, resumed, err := s.runPart(part, run)
				mu.Lock()
				defer mu.Unlock()
				totals.add(result, resumed, s.Results.path(part))
				return err
			})
		}
	}
	return errors.Join(others.Wait(), slow.Wait())
}

func (s Soak) hasTotals() bool { return s.TotalFaults+s.TotalMessages > 0 }

// reached reports whether the totals will have been reached after some more parts.
func (s Soak) reached(totals *Totals, more int) bool {
	return s.hasTotals() && totals.FaultCount()+more*s.Faults >= s.TotalFaults && totals.CommittedEntries+more*s.Messages >= s.TotalMessages
}

// runPart saves a failure too, or running the soak again would hide it.
func (s Soak) runPart(part Part, run func(Part) *Result) (result *Result, resumed bool, err error) {
	if result, err = s.Results.load(part); result != nil || err != nil {
		return result, true, err
	}
	if result = run(part); result == nil {
		return nil, false, nil
	}
	return result, false, s.Results.save(part, result)
}

func (t *Totals) add(result *Result, resumed bool, file string) {
	if result == nil {
		return
	}
	if resumed {
		t.Resumed++
	}
	if result.Passed {
		t.Passed++
		t.Add(result.Stats)
	} else {
		t.Failed = append(t.Failed, file)
	}
}

func (s Soak) round(number int) (parts []Part) {
	for _, plan := range combinations() {
		plan.Faults, plan.Messages = s.Faults, s.Messages
		if plan.Scenario == cluster.OldSnapshot {
			plan.Lasting = s.Snapshot
		}
		name := plan.Name()
		if number > 1 {
			if plan.IsSlow() {
				continue
			}
			name = fmt.Sprintf("%s.%d", name, number)
		}
		plan.Seed = SeedOf(s.Seed, name)
		parts = append(parts, Part{name, plan})
	}
	return parts
}

// SeedOf gives each named campaign a seed of its own.
func SeedOf(seed uint64, name string) uint64 {
	return seed<<32 | uint64(crc32.ChecksumIEEE([]byte(name)))
}
