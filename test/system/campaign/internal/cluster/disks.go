package cluster

import (
	"context"
	"regexp"
	"time"

	"github.com/waybill/waybill/test/testenv"
)

var diskError = regexp.MustCompile(`(?i)no space left|disk (is )?full|table .* is full`)

// newDataDir returns a directory for one server's data, and its disk if the campaign fills that.
func (c *cluster) newDataDir() (string, *testenv.Disk) {
	if c.Scenario != FullDisks {
		return c.t.TempDir(), nil
	}
	disk := c.newDisk()
	return disk.Dir, disk
}

// newDisk returns nil unless the campaign fills disks. A disk takes only as much memory as is written to it.
func (c *cluster) newDisk() *testenv.Disk {
	if c.Scenario != FullDisks {
		return nil
	}
	return testenv.NewDisk(c.t, 512<<20+4<<10*uint64(c.Messages))
}

func (c *cluster) diskFaults() []kind {
	const longest = 4 * time.Second
	kinds := []kind{{name: "full database disk", weight: 6, longest: longest, onDatabase: fillDatabaseDisk}}
	if c.hook != nil {
		return append(kinds, kind{name: "full spool disk", weight: 3, longest: longest, onBroker: c.fillSpoolDisk})
	}
	return append(kinds, kind{name: "full broker disk", weight: 3, longest: longest, onBroker: fillBrokerDisk})
}

// fillDatabaseDisk restarts the server only if it has exited.
func fillDatabaseDisk(d *database, duration time.Duration) {
	d.disk.Fill()
	time.Sleep(duration)
	d.disk.Free()
	mustRetry(d.t, func(ctx context.Context) error {
		if d.postgres != nil && d.postgres.Exited() {
			d.postgres.Restart(d.t)
		} else if d.mysql != nil && d.mysql.Exited() {
			d.mysql.Restart(d.t)
		}
		_, err := d.SQL.ExecContext(ctx, `SELECT 1`)
		return err
	})
}

// rebuildCorruptTables follows the manual's advice after a full disk, which can leave an index of
// MariaDB's with an entry too many.
func (c *cluster) rebuildCorruptTables() {
	if c.Scenario != FullDisks || c.shop.mysql == nil {
		return
	}
	for _, d := range c.databases() {
		for _, table := range d.tables() {
			var verdict string
			mustRetry(c.t, func(ctx context.Context) (err error) { verdict, err = d.checkTable(ctx, table); return err })
			if verdict != "OK" {
				c.TablesRebuilt++
				d.exec(`OPTIMIZE TABLE ` + table)
			}
		}
	}
}

// fillBrokerDisk ends with a restart, since Redis exits and NATS stops storing.
func fillBrokerDisk(b *broker, duration time.Duration) {
	b.disk.Fill()
	time.Sleep(duration)
	b.disk.Free()
	crashBroker(b, 0)
}

// fillSpoolDisk fills the disk in the middle of a database outage, and frees it well after the end.
func (c *cluster) fillSpoolDisk(b *broker, duration time.Duration) {
	resume := c.cutOffHook()
	time.Sleep(duration / 4)
	b.disk.Fill()
	time.Sleep(duration / 2)
	resume()
	time.Sleep(duration / 2)
	b.disk.Free()
}
