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
	"github.com/waybill/waybill/test/system/campaign/internal/service"
)

const (
	// httpCost is about how many messages a broker takes in the time of one HTTP request.
	httpCost = 10
	// laterSize multiplies the parts after the first round, so that less of their time goes to starting and ending.
	laterSize = 2
)

// Soak is a number of rounds. The first has a part for each combination, and the others for those that are repeated.
type Soak struct {
	Seed uint64
	// Faults and Messages are the size of each part of the first round.
	Faults, Messages int
	// TotalFaults and TotalMessages say when to stop. If both are zero, there is one round.
	TotalFaults, TotalMessages int
	// Snapshot is the least time for which the old snapshots stay open.
	Snapshot time.Duration
	// AtOnce is how many parts run side by side, besides the old snapshots.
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
	for round := 1; !s.reached(totals.FaultCount(), totals.CommittedEntries); round++ {
		passedBefore := totals.Passed
		if err := s.runRound(s.needed(s.round(round), &totals), run, &totals); err != nil {
			return totals, err
		}
		if !s.hasTotals() || totals.Failed != nil || totals.Passed == passedBefore {
			break
		}
	}
	return totals, nil
}

// runRound starts the lasting parts first. They mostly wait, so they do not count towards AtOnce.
func (s Soak) runRound(parts []Part, run func(Part) *Result, totals *Totals) error {
	var (
		lasting, others errgroup.Group
		mu              sync.Mutex
	)
	others.SetLimit(max(s.AtOnce, 1))
	for _, group := range []*errgroup.Group{&lasting, &others} {
		for _, part := range parts {
			if (part.Plan.Lasting > 0) != (group == &lasting) {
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
	return errors.Join(others.Wait(), lasting.Wait())
}

func (s Soak) hasTotals() bool { return s.TotalFaults+s.TotalMessages > 0 }

func (s Soak) reached(faults, messages int) bool {
	return s.hasTotals() && faults >= s.TotalFaults && messages >= s.TotalMessages
}

// needed returns as many of a round's parts as the totals need. It goes by their plans, so that a
// resumed soak has the same parts.
func (s Soak) needed(parts []Part, before *Totals) []Part {
	faults, messages := before.FaultCount(), before.CommittedEntries
	for i, part := range parts {
		if s.reached(faults, messages) {
			return parts[:i]
		}
		faults, messages = faults+part.Plan.Faults, messages+part.Plan.Messages
	}
	return parts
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
		name, size := plan.Name(), 1
		if number > 1 {
			if !isRepeated(plan) {
				continue
			}
			name, size = fmt.Sprintf("%s.%d", name, number), laterSize
			// Sagas and customers are left to the first round, to save time.
			plan.Workflows, plan.WithEndpoints = service.NoWorkflows, false
		}
		plan.Seed, plan.Faults, plan.Messages = SeedOf(s.Seed, name), size*s.Faults, size*s.Messages
		if plan.Broker == "http" {
			plan.Messages = max(plan.Messages/httpCost, 1)
		}
		if plan.Scenario == cluster.OldSnapshot {
			plan.Lasting = s.Snapshot
		}
		parts = append(parts, Part{name, plan})
	}
	return parts
}

// SeedOf gives each named campaign a seed of its own.
func SeedOf(seed uint64, name string) uint64 {
	return seed<<32 | uint64(crc32.ChecksumIEEE([]byte(name)))
}
