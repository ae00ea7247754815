package delivery

import (
	"maps"
	"slices"

	"github.com/waybill/waybill/internal/storage"
)

// window is the messages that a worker has in hand, in lanes by key.
//
// One rule keeps a key in order: its lane's queue is always the first of its owed
// messages, and all of them unless the lane is parked. A lane lives until the
// database knows what it knows, and from then on [storage.Item.KeyHeld] speaks
// for it.
type window struct {
	progress
	limits        limits
	lanes         map[string]*lane
	read, resumed budget
	ready         readyQueue
	// inHand is the stored entries that are not settled.
	inHand map[int64]*entry
}

func newWindow(cursor int64, limits limits) *window {
	return &window{
		progress: progress{cursor: cursor, through: cursor},
		limits:   limits,
		lanes:    map[string]*lane{},
		read:     budget{limit: limits.read},
		resumed:  budget{limit: limits.resumed},
		inHand:   map[int64]*entry{},
	}
}

func (w *window) canRead() bool {
	return w.read.hasRoom(w.limits.page) && len(w.ahead) < w.limits.ahead
}

func (w *window) canResume() bool { return w.resumed.hasRoom(w.limits.page) }

// admit takes in the next page of the log.
func (w *window) admit(page storage.Page) {
	for _, item := range page.Items {
		e := &entry{position: item.Position, item: item, lane: w.laneOf(item.Message.Key, item.KeyHeld)}
		w.ahead = append(w.ahead, e)
		if e.lane.parked {
			w.hold(e, e.holdAs(storage.Waiting))
			e.item = nil
		} else {
			w.enqueue(e, &w.read)
		}
	}
	w.through = page.Through
}

// resume takes in held messages whose turn has come.
func (w *window) resume(run storage.Run) {
	key, loose := run.Key, run.Key == ""
	if loose {
		// It still shares its key's lane, since a sink never sees a key twice at once.
		key = run.Items[0].Message.Key
	}
	l := w.laneOf(key, true)
	if !loose {
		l.parked = !run.Whole || l.unsaved > 0
	}
	for _, item := range run.Items {
		e := &entry{position: item.Position, item: item, lane: l, stored: true, loose: loose}
		w.inHand[e.position] = e
		w.enqueue(e, &w.resumed)
	}
}

// unsettled returns every entry whose message is in memory.
func (w *window) unsettled() []*entry {
	entries := slices.Collect(maps.Values(w.inHand))
	for _, e := range w.ahead {
		if e.item != nil {
			entries = append(entries, e)
		}
	}
	return entries
}

// laneOf returns the key's lane. Held says whether a new one starts out parked.
func (w *window) laneOf(key string, held bool) *lane {
	if key == "" {
		return &lane{}
	}
	l := w.lanes[key]
	if l == nil {
		l = &lane{key: key, parked: held}
		w.lanes[key] = l
	}
	return l
}

func (w *window) enqueue(e *entry, budget *budget) {
	e.budget = budget
	budget.charge(e.item)
	if e.lane.queue = append(e.lane.queue, e); len(e.lane.queue) == 1 {
		w.ready.push(e)
	}
}

// finish settles the head of a lane, which is owed no longer.
func (w *window) finish(e *entry) {
	w.release(e)
	w.unload(e)
	w.advance(e.lane)
}

// fail settles the head of a lane as a hold.
func (w *window) fail(e *entry, change storage.HoldChange) {
	if change.Key != "" {
		w.spill(e.lane)
		e.lane.parked = true
	}
	w.hold(e, change)
	w.unload(e)
	w.advance(e.lane)
}

// spillAll makes room by leaving every lane only its head.
func (w *window) spillAll() {
	for _, l := range w.lanes {
		w.spill(l)
	}
}

// spill moves the messages behind a lane's head out of memory and into holds.
func (w *window) spill(l *lane) {
	if len(l.queue) < 2 {
		return
	}
	for _, e := range l.queue[1:] {
		if !e.stored {
			w.hold(e, e.holdAs(storage.Waiting))
		}
		w.unload(e)
	}
	l.queue, l.parked = []*entry{l.queue[0]}, true
}

func (w *window) unload(e *entry) {
	e.budget.refund(e.item)
	e.item = nil
	if e.stored {
		delete(w.inHand, e.position)
	}
}

func (w *window) advance(l *lane) {
	l.queue[0] = nil
	if l.queue = l.queue[1:]; len(l.queue) > 0 {
		w.ready.push(l.queue[0])
		return
	}
	w.urgent = w.urgent || l.parked && l.touched
	w.retire(l)
}

func (w *window) retire(l *lane) {
	if len(l.queue) == 0 && l.unsaved == 0 && !l.touched {
		delete(w.lanes, l.key)
	}
}
