package main

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/relay"
)

// The table has no unique key, so an event that took effect twice would show.
const warehouseTables = `CREATE TABLE tasks (order_id text NOT NULL, action text NOT NULL)`

// Warehouse is the service that ships an accepted order and restocks a rejected one.
type Warehouse struct {
	// Store is a *sqlitestore.Store or a *pgstore.SQLStore.
	Store interface {
		relay.Store
		Once(scope string, fn func(context.Context, *sql.Tx, waybill.Message) error) waybill.SizedSink
	}
}

// Run turns each event into one task, until ctx ends. The broker can be
// natsjs.NewSource(consumer).
func (w Warehouse) Run(ctx context.Context, broker waybill.Source) error {
	r := relay.New(w.Store)
	r.Receive("payments", broker)
	r.Route("tasks", "order.accepted", w.Store.Once("create-task", createTask),
		relay.Topics("order.rejected"), relay.Source("payments"))
	return r.Run(ctx)
}

func createTask(ctx context.Context, tx *sql.Tx, msg waybill.Message) error {
	var event struct{ OrderID string }
	if err := json.Unmarshal(msg.Payload, &event); err != nil {
		return waybill.Permanent(err)
	}
	action := "restock"
	if msg.Topic == "order.accepted" {
		action = "ship"
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO tasks (order_id, action) VALUES ($1, $2)`, event.OrderID, action)
	return err
}
