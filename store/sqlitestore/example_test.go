package sqlitestore_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/relay"
	"github.com/waybill/waybill/store/sqlitestore"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	store, remove := temporaryStore(ctx)
	defer remove()

	check(store.Transact(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `INSERT INTO accounts (name, credit) VALUES ('ada', 0)`); err != nil {
			return err
		}
		return store.Enqueue(ctx, tx, waybill.Message{Topic: "account.created", Key: "ada"})
	}))

	r := relay.New(store, relay.Logger(slog.New(slog.DiscardHandler)))
	r.Route("print", "account.*", waybill.HandlerFunc(func(_ context.Context, msg waybill.Message) error {
		fmt.Println(msg.Topic, msg.Key)
		stop()
		return nil
	}))
	check(r.Run(ctx))
	// Output: account.created ada
}

func ExampleStore_Once() {
	ctx := context.Background()
	store, remove := temporaryStore(ctx)
	defer remove()

	grant := store.Once("welcome-credit", func(ctx context.Context, tx *sql.Tx, msg waybill.Message) error {
		fmt.Println("crediting", msg.Key)
		_, err := tx.ExecContext(ctx, `UPDATE accounts SET credit = credit + 500 WHERE name = ?`, msg.Key)
		return err
	})

	// A route does the sending, and may repeat itself after a crash.
	for range 2 {
		results := grant.Send(ctx, []waybill.Message{{ID: "1", Topic: "account.created", Key: "ada"}})
		fmt.Println("acknowledged:", results[0].Err() == nil)
	}
	// Output:
	// crediting ada
	// acknowledged: true
	// acknowledged: true
}

func ExampleStore_OnceBatch() {
	ctx := context.Background()
	store, remove := temporaryStore(ctx)
	defer remove()

	open := store.OnceBatch("open-account", 500, func(ctx context.Context, tx *sql.Tx, msgs []waybill.Message) error {
		for _, msg := range msgs {
			if _, err := tx.ExecContext(ctx, `INSERT INTO accounts (name, credit) VALUES (?, 0)`, msg.Key); err != nil {
				return err
			}
		}
		return nil
	})

	// The repeat of message 1 is dropped. Message 3 is new, and breaks the primary key.
	open.Send(ctx, []waybill.Message{{ID: "1", Key: "ada"}, {ID: "2", Key: "bob"}})
	for _, result := range open.Send(ctx, []waybill.Message{{ID: "1", Key: "ada"}, {ID: "3", Key: "bob"}, {ID: "4", Key: "cy"}}) {
		fmt.Println("acknowledged:", result.Err() == nil)
	}
	// Output:
	// acknowledged: true
	// acknowledged: false
	// acknowledged: true
}

func ExampleStore_Claim() {
	ctx := context.Background()
	store, remove := temporaryStore(ctx)
	defer remove()

	apply := func(ctx context.Context, msg waybill.Message) error {
		return store.Transact(ctx, func(tx *sql.Tx) error {
			first, err := store.Claim(ctx, tx, "open-account", msg)
			if err != nil || !first {
				return err
			}
			_, err = tx.ExecContext(ctx, `INSERT INTO accounts (name, credit) VALUES (?, 0)`, msg.Key)
			return err
		})
	}

	// Applied twice, the message would break the primary key.
	for range 2 {
		fmt.Println(apply(ctx, waybill.Message{ID: "1", Topic: "account.created", Key: "ada"}))
	}
	// Output:
	// <nil>
	// <nil>
}

func temporaryStore(ctx context.Context) (store *sqlitestore.Store, remove func()) {
	dir, err := os.MkdirTemp("", "waybill")
	check(err)
	db, err := sqlitestore.OpenDB(filepath.Join(dir, "app.db"))
	check(err)
	_, err = db.ExecContext(ctx, `CREATE TABLE accounts (name TEXT PRIMARY KEY, credit INTEGER)`)
	check(err)
	check(sqlitestore.Migrate(ctx, db))
	store, err = sqlitestore.Open(ctx, db)
	check(err)
	return store, func() {
		check(db.Close())
		check(os.RemoveAll(dir))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
