package delivery

import "github.com/waybill/waybill/internal/storage"

// progress is what a window has yet to tell the database.
type progress struct {
	// cursor is as of the last checkpoint, and through is the end of the last page.
	cursor, through int64
	// ahead is the entries between the two, in order.
	ahead []*entry
	// highestSettled is the furthest of them that is settled.
	highestSettled int64
	// overtake is how far the cursor may go even past entries that are not settled,
	// which then become waiting holds.
	overtake int64

	// held and released are changes to the holds of stored entries.
	held     []storage.HoldChange
	released []int64
	touched  []*lane
	// urgent means that a key cannot go on until the next checkpoint.
	urgent bool
}

// hold records that a message is left to a hold.
func (p *progress) hold(e *entry, change storage.HoldChange) {
	if e.stored {
		p.held = append(p.held, change)
		p.touch(e.lane)
		return
	}
	e.hold = &change
	e.lane.unsaved++
	p.highestSettled = max(p.highestSettled, e.position)
}

// release records that a message is owed no longer.
func (p *progress) release(e *entry) {
	if e.stored {
		p.released = append(p.released, e.position)
		p.touch(e.lane)
		return
	}
	p.highestSettled = max(p.highestSettled, e.position)
}

func (p *progress) touch(l *lane) {
	if !l.touched {
		l.touched = true
		p.touched = append(p.touched, l)
	}
}

func (p *progress) canPass(e *entry) bool { return e.item == nil || e.position <= p.overtake }

// unsaved reports whether a checkpoint would record anything.
func (p *progress) unsaved() bool {
	if len(p.touched) > 0 {
		return true
	}
	if len(p.ahead) > 0 {
		return p.canPass(p.ahead[0])
	}
	return p.cursor < p.through
}

// checkpoint returns the progress so far, and whether it may make a hold due. The
// window counts it as saved from here on, so nothing may be read until it is.
func (w *window) checkpoint() (c storage.Checkpoint, wakes bool) {
	w.held = append(w.held, w.moveCursor()...)
	c.Cursor, c.Held, c.Released = w.cursor, w.held, w.released
	for _, change := range c.Held {
		wakes = wakes || change.State == storage.Retrying
	}
	for _, l := range w.touched {
		if l.key != "" {
			c.Keys = append(c.Keys, l.key)
		}
		wakes = wakes || l.parked && len(l.queue) == 0
		l.touched = false
		w.retire(l)
	}
	w.held, w.released, w.touched, w.urgent = nil, nil, nil, false
	return c, wakes
}

// moveCursor goes as far as it can, and returns the holds for what it has passed.
func (w *window) moveCursor() (holds []storage.HoldChange) {
	for len(w.ahead) > 0 && len(holds) < w.limits.holds && w.canPass(w.ahead[0]) {
		switch e := w.ahead[0]; {
		case e.item != nil:
			e.stored, w.inHand[e.position] = true, e
			holds = append(holds, e.holdAs(storage.Waiting))
			w.touch(e.lane)
		case e.hold != nil:
			e.lane.unsaved--
			holds = append(holds, *e.hold)
			w.touch(e.lane)
		}
		w.ahead[0], w.ahead = nil, w.ahead[1:]
	}
	w.cursor = w.through
	if len(w.ahead) > 0 {
		w.cursor = w.ahead[0].position - 1
	}
	return holds
}
