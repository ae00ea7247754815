package main

import (
	"fmt"
	"strconv"
	"testing"
)

type delivery struct{ key, payload string }

// audit checks that each key's first deliveries count from 1 up to its committed
// version, and returns how many deliveries were repeats.
func audit(deliveries []delivery, committed map[string]int) (repeats int, err error) {
	reached := map[string]int{}
	for _, d := range deliveries {
		switch version, err := strconv.Atoi(d.payload); {
		case err != nil || version > committed[d.key]:
			return 0, fmt.Errorf("key %s: %q was never committed", d.key, d.payload)
		case version <= reached[d.key]:
			repeats++
		case version == reached[d.key]+1:
			reached[d.key]++
		default:
			return 0, fmt.Errorf("key %s: version %d came before %d", d.key, version, reached[d.key]+1)
		}
	}
	for key, last := range committed {
		if reached[key] != last {
			return 0, fmt.Errorf("key %s: version %d was lost", key, reached[key]+1)
		}
	}
	return repeats, nil
}

func mustAudit(t *testing.T, deliveries []delivery, committed map[string]int) (repeats int) {
	t.Helper()
	repeats, err := audit(deliveries, committed)
	must(t, err)
	t.Logf("%d deliveries, of which %d were repeats", len(deliveries), repeats)
	return repeats
}

func TestTheAuditNoticesEachBrokenPromise(t *testing.T) {
	committed := map[string]int{"a": 2}
	for name, deliveries := range map[string][]delivery{
		"lost":         {{"a", "1"}},
		"out of order": {{"a", "2"}, {"a", "1"}, {"a", "2"}},
		"rolled back":  {{"a", "1"}, {"a", "rolled back"}, {"a", "2"}},
		"invented":     {{"a", "1"}, {"a", "2"}, {"b", "1"}},
	} {
		if _, err := audit(deliveries, committed); err == nil {
			t.Errorf("%s: the audit passed", name)
		}
	}
	if repeats := mustAudit(t, []delivery{{"a", "1"}, {"a", "2"}, {"a", "1"}}, committed); repeats != 1 {
		t.Errorf("counted %d repeats, want 1", repeats)
	}
}
