package cluster

import (
	"context"
	"strings"
	"sync"

	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/store/mysqlstore"
	"github.com/waybill/waybill/test/storetest"
	"github.com/waybill/waybill/test/testenv"
)

func (c *cluster) startMySQL(disk *testenv.Disk) *testenv.MySQLServer {
	// These restore the server's defaults. On a tmpfs, a kill can otherwise lose a commit or tear a page.
	options := []string{"--innodb-flush-log-at-trx-commit=1", "--innodb-doublewrite=1"}
	if disk != nil {
		// One shared file would grow too seldom to notice a full disk.
		return disk.StartMySQL(c.t, append(options, "--innodb-file-per-table=1")...)
	}
	return testenv.StartMySQL(c.t, options...)
}

func (d *database) setUpMySQL(server *testenv.MySQLServer, serverLock *sync.Mutex) {
	d.mysql, d.server = server, serverLock
	d.inventory = `
		SELECT concat('table ', table_name) FROM information_schema.tables WHERE table_schema = database()
		UNION ALL SELECT concat('trigger ', trigger_name) FROM information_schema.triggers WHERE trigger_schema = database()
		UNION ALL SELECT concat('routine ', routine_name) FROM information_schema.routines WHERE routine_schema = database()
		UNION ALL SELECT concat('plugin ', plugin_name) FROM information_schema.plugins`
	// InnoDB updates these statistics at most every ten seconds.
	d.sizes = `
		SELECT table_name, concat(table_name, '.', index_name), stat_value * @@innodb_page_size FROM mysql.innodb_index_stats
		WHERE database_name = database() AND table_name LIKE 'waybill%' AND stat_name = 'size'`
	root, err := testenv.OpenMySQL(server.URL())
	storetest.Must(d.t, err)
	defer root.Close()
	_, err = root.ExecContext(d.t.Context(), `CREATE DATABASE `+d.name)
	storetest.Must(d.t, err)

	url := strings.TrimSuffix(server.URL(), "app") + d.name
	d.migrate = func() {
		db, err := testenv.OpenMySQL(url)
		storetest.Must(d.t, err)
		defer db.Close()
		storetest.Must(d.t, mysqlstore.Migrate(d.t.Context(), db))
	}
	d.createSchema(url)
	d.open(url, "bigint AUTO_INCREMENT PRIMARY KEY")
	// A crash can leave the statistics of an empty table, and an UPDATE then locks every account.
	d.exec(`ANALYZE TABLE accounts`)
	d.exec(`CREATE USER IF NOT EXISTS writer, relay`,
		`GRANT SELECT, UPDATE ON accounts TO writer`, `GRANT INSERT ON entries TO writer`, `GRANT INSERT ON facts TO writer`,
		`GRANT INSERT ON customer_actions TO writer`, `GRANT INSERT ON waybill_outbox TO writer`, `GRANT SELECT ON waybill_migrations TO writer`,
		`GRANT SELECT, INSERT, UPDATE, DELETE ON `+d.name+`.* TO relay`)
}

// tables lists the tables of a MySQL database.
func (d *database) tables() (names []string) {
	mustRetry(d.t, func(ctx context.Context) (err error) {
		names, err = query.Collect(ctx, d.storage(), query.New(`SELECT table_name FROM information_schema.tables WHERE table_schema = database()`),
			func(name *string) []any { return []any{name} })
		return err
	})
	return names
}

// checkTable returns the last message of CHECK TABLE, which is its verdict.
func (d *database) checkTable(ctx context.Context, table string) (verdict string, err error) {
	rows, err := d.SQL.QueryContext(ctx, `CHECK TABLE `+table)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	for rows.Next() {
		var unused string
		if err := rows.Scan(&unused, &unused, &unused, &verdict); err != nil {
			return "", err
		}
	}
	return verdict, rows.Err()
}
