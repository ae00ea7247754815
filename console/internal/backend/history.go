package backend

import (
	"slices"
	"time"
)

const (
	// HistoryLength is how far back the charts can go.
	HistoryLength = 15 * time.Minute
	// Gap is the time between samples beyond which nobody was watching. A tab in the
	// background may be woken only once a minute.
	Gap = 90 * time.Second
	// rateWindow evens out the steps in which routes save their progress.
	rateWindow = 5 * time.Second
	sampleGap  = 900 * time.Millisecond
)

// Sample is a point of the charts. Rates are messages a second.
type Sample struct {
	At time.Time
	// Rated is false where there was no earlier sample to take rates from.
	Rated  bool
	Intake float64
	Routes map[string]RouteSample

	position int64
}

// RouteSample is one route's part of a [Sample].
type RouteSample struct {
	Rate float64
	// Lag counts what the route owes, less the dead.
	Lag int64

	sent int64
}

// history belongs to whoever is loading a snapshot. It only appends, so the slices
// that it has handed out stay as they were.
type history struct{ samples []Sample }

func (h *history) add(now time.Time, s Snapshot) []Sample {
	for len(h.samples) > 0 && now.Sub(h.samples[0].At) > HistoryLength {
		h.samples = h.samples[1:]
	}
	base, rated := h.base(now)
	rate := func(count, before int64) float64 {
		if !rated {
			return 0
		}
		// A restore can put a counter back.
		return float64(max(count-before, 0)) / now.Sub(base.At).Seconds()
	}
	sample := Sample{At: now, Rated: rated, Intake: rate(s.Position, base.position), position: s.Position, Routes: map[string]RouteSample{}}
	for _, route := range s.Routes {
		point := RouteSample{Lag: route.Owed() - route.Dead, sent: route.Sent}
		if before, known := base.Routes[route.Name]; known {
			point.Rate = rate(route.Sent, before.sent)
		}
		sample.Routes[route.Name] = point
	}
	// Changes make snapshots come faster than they are worth keeping.
	if n := len(h.samples); n > 0 && now.Sub(h.samples[n-1].At) < sampleGap {
		return append(slices.Clip(h.samples), sample)
	}
	h.samples = append(h.samples, sample)
	return slices.Clip(h.samples)
}

// base returns the sample to measure rates from.
func (h *history) base(now time.Time) (base Sample, found bool) {
	for _, sample := range slices.Backward(h.samples) {
		if now.Sub(sample.At) > Gap {
			break
		}
		if base, found = sample, true; now.Sub(sample.At) >= rateWindow {
			break
		}
	}
	return base, found && now.Sub(base.At) >= sampleGap
}
