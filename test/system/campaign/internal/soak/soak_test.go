package soak

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/waybill/waybill/test/storetest"
	"github.com/waybill/waybill/test/system/campaign/internal/cluster"
)

func pass(part Part) *Result {
	return &Result{Passed: true, Stats: cluster.Stats{
		Injected: map[string]int{"cut": part.Plan.Faults}, Changes: map[string]int{"reload": 1000}, CommittedEntries: part.Plan.Messages,
	}}
}

// runCounting returns the totals and the parts that were not resumed.
func runCounting(t *testing.T, s Soak, run func(Part) *Result) (Totals, []Part) {
	t.Helper()
	var (
		ran []Part
		mu  sync.Mutex
	)
	s.AtOnce = 3
	totals, err := s.Run(func(part Part) *Result {
		mu.Lock()
		defer mu.Unlock()
		ran = append(ran, part)
		return run(part)
	})
	storetest.Must(t, err)
	return totals, ran
}

func TestASoakRunsUntilBothTotalsAndResumes(t *testing.T) {
	s := Soak{Faults: 10, Messages: 100, TotalFaults: 400, TotalMessages: 100, Results: Results(t.TempDir())}
	totals, ran := runCounting(t, s, pass)
	seeds := map[uint64]bool{}
	for _, part := range ran {
		seeds[part.Plan.Seed] = true
	}
	// The first round has 32 parts, and the second has parts of twice the size.
	if len(ran) != 36 || len(seeds) != 36 || totals.FaultCount() != 400 {
		t.Fatalf("%d parts with %d seeds had %d faults", len(ran), len(seeds), totals.FaultCount())
	}

	s.TotalMessages = totals.CommittedEntries + 450
	if totals, ran = runCounting(t, s, pass); len(ran) != 3 || totals.Resumed != 36 || totals.CommittedEntries != s.TotalMessages+150 {
		t.Errorf("the second run had %d new parts, and the totals %+v", len(ran), totals)
	}
	s.Seed++
	if totals, _ = runCounting(t, s, pass); totals.Resumed != 0 {
		t.Errorf("another seed resumed %d parts", totals.Resumed)
	}
}

func TestAFailureEndsTheSoakWithItsRoundAndIsRemembered(t *testing.T) {
	s := Soak{Faults: 1, TotalFaults: 1000, Results: Results(t.TempDir())}
	first, ran := runCounting(t, s, func(part Part) *Result {
		result := pass(part)
		result.Passed = part.Name != "mysql-nats"
		return result
	})
	if len(first.Failed) != 1 || len(ran) != len(combinations()) || first.FaultCount() != len(ran)-1 {
		t.Fatalf("%d parts had the totals %+v", len(ran), first)
	}
	if second, ran := runCounting(t, s, pass); !slices.Equal(second.Failed, first.Failed) || ran != nil {
		t.Errorf("the second run had %d new parts, and the failures %q", len(ran), second.Failed)
	}
}

func TestASoakEndsIfItHasNoTotalsOrEveryPartIsLeftOut(t *testing.T) {
	if _, ran := runCounting(t, Soak{Faults: 1, Results: Results(t.TempDir())}, pass); len(ran) != len(combinations()) {
		t.Errorf("there were %d parts without totals", len(ran))
	}
	s := Soak{Faults: 1, TotalFaults: 5, Results: Results(t.TempDir())}
	runCounting(t, s, func(Part) *Result { return nil })
	if totals, _ := runCounting(t, s, pass); totals.Resumed != 0 {
		t.Errorf("%d parts that were left out have results", totals.Resumed)
	}
}

func TestEachBuildHasItsOwnResults(t *testing.T) {
	parent := t.TempDir()
	resultsOf := func(build string) Results {
		program := filepath.Join(t.TempDir(), "program")
		storetest.Must(t, os.WriteFile(program, []byte(build), 0o600))
		results, err := ResultsOfBuild(parent, program)
		storetest.Must(t, err)
		return results
	}
	if first, same, other := resultsOf("one"), resultsOf("one"), resultsOf("two"); first != same || first == other {
		t.Errorf("the directories are %s, %s and %s", first, same, other)
	}
}
