package main

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/relay"
)

const accountTables = `CREATE TABLE accounts (id text PRIMARY KEY, email text NOT NULL UNIQUE)`

// Account is a customer, and the payload of account.created.
type Account struct {
	ID    string `json:"id"`
	Email string `json:"email"`
}

// Accounts is the service that signs people up.
type Accounts struct {
	// Store is a *sqlitestore.Store or a *pgstore.SQLStore.
	Store interface {
		relay.Store
		Transact(ctx context.Context, fn func(*sql.Tx) error) error
		Enqueue(ctx context.Context, tx waybill.SQLTx, msgs ...waybill.Message) error
	}
}

// SignUp creates the account and its event in one transaction: both, or neither.
// It never talks to the broker.
func (a Accounts) SignUp(ctx context.Context, account Account) error {
	payload, err := json.Marshal(account)
	if err != nil {
		return err
	}
	return a.Store.Transact(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO accounts (id, email) VALUES ($1, $2)`, account.ID, account.Email)
		if err != nil {
			return err
		}
		return a.Store.Enqueue(ctx, tx, waybill.Message{Topic: "account.created", Key: account.ID, Payload: payload})
	})
}

// Run publishes the committed events until ctx ends. It can run beside SignUp or
// in other processes, and broker can be natsjs.NewSink(js).
func (a Accounts) Run(ctx context.Context, broker waybill.Sink) error {
	r := relay.New(a.Store)
	r.Route("events", "account.*", broker)
	return r.Run(ctx)
}
