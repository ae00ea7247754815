package cluster

import (
	"github.com/waybill/waybill/internal/testenv/storetest"
)

func (d *database) setUpSQLite() {
	d.inventory = `SELECT type || ' ' || name FROM sqlite_schema`
	d.open(storetest.SQLite(d.t).URL, "integer PRIMARY KEY")
}
