package delivery

import (
	"container/heap"
	"sort"
)

// readyQueue is the heads of lanes that are not in flight.
type readyQueue struct {
	// untried go oldest first, which keeps the cursor moving.
	untried byPosition
	// retries have failed before, and refused met an unavailable destination. Both
	// take turns.
	retries, refused []*entry
}

func (q *readyQueue) empty() bool { return len(q.untried)+len(q.retries)+len(q.refused) == 0 }

func (q *readyQueue) push(e *entry) {
	if e.item.Failures > 0 {
		q.retries = append(q.retries, e)
	} else {
		heap.Push(&q.untried, e)
	}
}

// restoreRefused gives the refused their places back.
func (q *readyQueue) restoreRefused() {
	for _, e := range q.refused {
		q.push(e)
	}
	q.refused = nil
}

// A picker removes one entry from the queue, or returns nil.
type picker func() *entry

func (q *readyQueue) oldest() *entry {
	if len(q.untried) == 0 {
		return nil
	}
	e, _ := heap.Pop(&q.untried).(*entry)
	return e
}

// newestFirst returns a picker for the far end. A sorted slice is still a heap.
func (q *readyQueue) newestFirst() picker {
	sort.Sort(q.untried)
	return func() *entry {
		if len(q.untried) == 0 {
			return nil
		}
		e, _ := q.untried.Pop().(*entry)
		return e
	}
}

// nextRetries returns a picker that sends a suspect message alone, so that one which
// hangs or spoils its batch cannot go on costing the others their attempts.
func (q *readyQueue) nextRetries() picker {
	picked, closed := 0, false
	return func() *entry {
		if closed || len(q.retries) == 0 {
			return nil
		}
		if closed = q.retries[0].item.Attempts > 0; closed && picked > 0 {
			return nil
		}
		picked++
		return shift(&q.retries)
	}
}

func (q *readyQueue) nextRefused() *entry { return shift(&q.refused) }

func shift(queue *[]*entry) *entry {
	if len(*queue) == 0 {
		return nil
	}
	first := (*queue)[0]
	(*queue)[0], *queue = nil, (*queue)[1:]
	return first
}

// byPosition implements [heap.Interface].
type byPosition []ranked

// ranked repeats an entry's position, so that comparing follows no pointer.
type ranked struct {
	position int64
	entry    *entry
}

func (h byPosition) Len() int           { return len(h) }
func (h byPosition) Less(i, j int) bool { return h[i].position < h[j].position }
func (h byPosition) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }

func (h *byPosition) Push(x any) {
	e, _ := x.(*entry)
	*h = append(*h, ranked{e.position, e})
}

func (h *byPosition) Pop() any {
	last := len(*h) - 1
	e := (*h)[last].entry
	(*h)[last], *h = ranked{}, (*h)[:last]
	return e
}
