package service

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/test/system/campaign/internal/history"
)

const (
	// WebhookTopicPrefix begins the topic of each webhook's message.
	WebhookTopicPrefix = "webhook-"

	webhookEvery = 150 * time.Millisecond
	// Rows of the table "accounts" that have no entries serve as locks: one for each key, and one for each customer.
	firstKeyLock, firstCustomerLock = 700, 800
)

var webhookKeys = []string{history.AfterChangeKey, "", "key-1", "key-2", "key-3"}

// declareWebhooks ignores the count of partitions, which a route to endpoints cannot have.
func (p *process) declareWebhooks(to declarer) {
	sink, err := endpoint.NewSink(endpoint.AllowNetworks("127.0.0.1", "::1"))
	if err != nil {
		panic(err)
	}
	to.Route(history.Webhooks, WebhookTopicPrefix+"*", sink, routeOptions(1)...)
}

func (p *process) writeWebhooks(ctx context.Context) {
	random := rand.New(rand.NewPCG(p.Seed, sessions))
	for !StopWriting.Exists(p.Dir) && backoff.Sleep(ctx, p.Workflows.pause(webhookEvery)) {
		webhook := history.Webhook{
			Customer: history.Customers[random.IntN(len(history.Customers))], Key: webhookKeys[1+random.IntN(len(webhookKeys)-1)],
			RolledBack: random.IntN(10) == 0,
		}
		if err := p.commitWebhooks(ctx, webhook, random.IntN(4) == 0); err != nil && !errors.Is(err, errRollBack) {
			p.logger.Warn("a transaction failed", "error", err)
		}
	}
}

func (p *process) commitWebhooks(ctx context.Context, like history.Webhook, late bool) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return p.db.Transact(ctx, func(tx *sql.Tx) error {
		if p.db.limitIdling != "" {
			if _, err := tx.ExecContext(ctx, p.db.limitIdling); err != nil {
				return err
			}
		}
		webhooks, err := p.db.EnqueueWebhooks(ctx, tx, like)
		if err != nil {
			return err
		}
		// Meanwhile an endpoint may be created or changed, after these were enqueued and before they commit.
		if late {
			backoff.Sleep(ctx, 40*time.Millisecond)
		}
		if err := RecordActions(ctx, tx, webhooks...); err != nil || !like.RolledBack {
			return err
		}
		return errRollBack
	})
}

// EnqueueWebhooks locks a key and enqueues two webhooks of each topic with it, and one for nobody. It returns
// the actions to record.
func (db *DB) EnqueueWebhooks(ctx context.Context, tx *sql.Tx, like history.Webhook) (actions []history.CustomerAction, err error) {
	customer := slices.Index(history.Customers, like.Customer)
	if err := lockAccount(ctx, tx, firstKeyLock+customer*len(webhookKeys)+slices.Index(webhookKeys, like.Key)); err != nil {
		return nil, err
	}
	msgs := []waybill.Message{webhookMessage(history.Webhook{Topic: history.FirstTopic})}
	for _, like.Topic = range []string{history.FirstTopic, history.SecondTopic, history.FirstTopic, history.SecondTopic} {
		msg := webhookMessage(like)
		msgs, actions = append(msgs, msg), append(actions, history.CustomerAction{Customer: like.Customer, Action: history.Announce, Subject: msg.ID})
	}
	return actions, db.Enqueue(ctx, tx, msgs...)
}

func webhookMessage(webhook history.Webhook) waybill.Message {
	webhook.Nonce = rand.Int64N(1 << 48)
	msg := waybill.Message{ID: webhook.String(), Topic: WebhookTopicPrefix + webhook.Topic, Key: webhook.Key, Payload: []byte(webhook.String())}
	if webhook.Customer != "" {
		msg.Headers = map[string]string{endpoint.CustomerHeader: webhook.Customer}
	}
	return msg
}

func lockAccount(ctx context.Context, tx *sql.Tx, account int) error {
	_, err := tx.ExecContext(ctx, fmt.Sprintf(`UPDATE accounts SET seq = seq + 1 WHERE id = %d`, account))
	return err
}

// LockCustomer keeps the customer's other transactions from committing until this one has ended.
func LockCustomer(ctx context.Context, tx *sql.Tx, customer string) error {
	return lockAccount(ctx, tx, firstCustomerLock+slices.Index(history.Customers, customer))
}

// RecordActions locks a customer and records its actions. The values need no escaping, since the campaign
// generates them.
func RecordActions(ctx context.Context, tx *sql.Tx, actions ...history.CustomerAction) error {
	if err := LockCustomer(ctx, tx, actions[0].Customer); err != nil {
		return err
	}
	rows := make([]string, len(actions))
	for i, a := range actions {
		rows[i] = fmt.Sprintf(`('%s', '%s', '%s')`, a.Customer, a.Action, a.Subject)
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO customer_actions (customer, action, subject) VALUES `+strings.Join(rows, ", "))
	return err
}

// CountChanges returns how many changes to a customer's endpoints have committed.
func CountChanges(ctx context.Context, tx *sql.Tx, customer string) (count int, err error) {
	err = tx.QueryRowContext(ctx, fmt.Sprintf(`SELECT count(*) FROM customer_actions WHERE customer = '%s' AND action <> '%s'`,
		customer, history.Announce)).Scan(&count)
	return count, err
}

// CustomerActions returns the rows of the table "customer_actions", in the order of their insertion.
func (db *DB) CustomerActions(ctx context.Context) (actions []history.CustomerAction, err error) {
	rows, err := db.SQL.QueryContext(ctx, `SELECT customer, action, subject FROM customer_actions ORDER BY n`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var a history.CustomerAction
		if err := rows.Scan(&a.Customer, &a.Action, &a.Subject); err != nil {
			return nil, err
		}
		actions = append(actions, a)
	}
	return actions, rows.Err()
}
