package delivery

import "github.com/waybill/waybill/internal/storage"

// entry is one message in a window.
type entry struct {
	position int64
	// item is nil once the message is settled: delivered, or left to a hold.
	item   *storage.Item
	lane   *lane
	budget *budget
	// stored means that the message has a hold in the database.
	stored bool
	// loose means that it does not block its key: it died and was skipped, and an
	// operator has asked for it again.
	loose bool
	// hold is written when the cursor passes the message.
	hold *storage.HoldChange
	// refused means that the destination was unavailable for it, after the route had
	// made refusedAfter deliveries.
	refused      bool
	refusedAfter int64
}

// holdAs describes the message's hold in the given state.
func (e *entry) holdAs(state storage.HoldState) storage.HoldChange {
	change := storage.HoldChange{Position: e.position, Size: e.item.Size, State: state, History: e.item.History}
	if !e.loose {
		change.Key = e.lane.key
	}
	return change
}

// lane is one key's messages. A message without a key has a lane to itself.
type lane struct {
	key string
	// queue is the first of the key's owed messages, in order. Only its head is sent.
	queue []*entry
	// parked means that more of them wait in holds, so later ones must too.
	parked bool
	// unsaved counts the key's holds that the cursor has yet to pass.
	unsaved int
	// touched means that the next checkpoint changes the key's holds.
	touched bool
}

// budget bounds the messages in memory.
type budget struct {
	limit, used storage.Bounds
}

// weight lets a few huge messages be in memory with room to spare, so that one of
// them cannot hold back every other key.
func (b *budget) weight(item *storage.Item) int64 { return min(item.Size, b.limit.Bytes/4) }

func (b *budget) charge(item *storage.Item) {
	b.used.Rows++
	b.used.Bytes += b.weight(item)
}

func (b *budget) refund(item *storage.Item) {
	b.used.Rows--
	b.used.Bytes -= b.weight(item)
}

func (b *budget) hasRoom(page storage.Bounds) bool {
	return b.used.Rows+page.Rows <= b.limit.Rows && b.used.Bytes+page.Bytes <= b.limit.Bytes
}

// limits are the sizes of a window.
type limits struct {
	// page is one read of the log or of the holds.
	page storage.Bounds
	// read and resumed bound what each kind of read keeps in memory. They are apart
	// so that neither new nor held messages can crowd out the other.
	read, resumed storage.Bounds
	// ahead bounds the messages above the cursor, settled or not.
	ahead int
	// holds bounds the new holds in one checkpoint.
	holds int
}

var standardLimits = limits{
	page:    storage.Bounds{Rows: 2000, Bytes: 4 << 20},
	read:    storage.Bounds{Rows: 16000, Bytes: 32 << 20},
	resumed: storage.Bounds{Rows: 6000, Bytes: 16 << 20},
	ahead:   48000,
	holds:   4000,
}
