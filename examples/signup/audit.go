package main

import (
	"context"

	"github.com/waybill/waybill/examples/internal/demo"
)

// audit shows that the faults happened, and then that the ledger is right.
func (s *scenario) audit(ctx context.Context) ([]demo.Check, error) {
	// The inbox acknowledges only what it has been handed.
	_, received, err := s.stream.Counts(ctx)
	if err != nil {
		return nil, err
	}
	ledger, err := auditLedger(ctx, s.accountsDB, s.creditsDB, s.Accounts)
	return append([]demo.Check{
		demo.AtLeast("sign-ups rolled back", int(s.rolledBack.Load()), 1),
		demo.Exactly("relays killed", int(s.kills.Load()), 2),
		demo.AtLeast("duplicates that got past NATS and reached the inbox", received-s.Accounts, 1),
	}, ledger...), err
}

// auditLedger compares the two services' own tables, and asks Waybill nothing.
func auditLedger(ctx context.Context, accountsDB, creditsDB *demo.Database, signedUp int) ([]demo.Check, error) {
	accounts, err := demo.Rows(ctx, accountsDB, `SELECT id FROM accounts`, func(id *string) []any { return []any{id} })
	if err != nil {
		return nil, err
	}
	type credit struct {
		account string
		cents   int
	}
	credits, err := demo.Rows(ctx, creditsDB, `SELECT account_id, cents FROM credits`,
		func(c *credit) []any { return []any{&c.account, &c.cents} })
	if err != nil {
		return nil, err
	}

	times, cents := map[string]int{}, 0
	for _, c := range credits {
		times[c.account]++
		cents += c.cents
	}
	var missed, repeated, strangers []string
	for _, id := range accounts {
		if times[id] == 0 {
			missed = append(missed, id)
		} else if times[id] > 1 {
			repeated = append(repeated, id)
		}
		delete(times, id)
	}
	for id := range times {
		strangers = append(strangers, id)
	}
	return []demo.Check{
		demo.Exactly("accounts in one database", len(accounts), signedUp),
		demo.Exactly("credits in the other", len(credits), signedUp),
		demo.Exactly("cents granted", cents, signedUp*welcomeCents),
		demo.None("accounts without a credit", missed),
		demo.None("accounts credited more than once", repeated),
		demo.None("credits without an account", strangers),
	}, nil
}
