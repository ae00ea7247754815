package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/internal/engine/audit"
	"github.com/waybill/waybill/test/system/campaign/internal/history"
	"github.com/waybill/waybill/test/system/campaign/internal/service"
)

var liveRoutes = []string{history.Events, history.Books}

// operator retries and replays on the shop's database.
type operator struct {
	*admin.Admin
	*cluster
	// started lists the replays that were started. Each has its index as its reason, since a
	// promotion can lose one and give its number to another.
	started []history.Replay
}

// work runs until ctx ends. It ignores errors, and may leave operations unfinished.
func (o *operator) work(ctx context.Context) {
	random := rand.New(rand.NewPCG(o.Seed, 1))
	attempt := func(task func(context.Context) error) {
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		_ = task(ctx)
	}
	for backoff.Sleep(ctx, o.stretch(time.Second)) {
		if !o.isMigrated() {
			continue
		}
		attempt(o.samplePlacement)
		attempt(o.retryDead)
		// A replay keeps the log from its oldest message on, so overlapping replays would stop all pruning.
		if o.Scenario == Retention {
			continue
		}
		attempt(func(ctx context.Context) error {
			busy := history.Entry{Account: random.IntN(service.BusyAccounts)}
			return o.replayKey(ctx, busy.Routes()[random.IntN(len(busy.Routes()))], busy.Key())
		})
	}
}

func (o *operator) samplePlacement(ctx context.Context) error {
	status, err := o.Status(ctx)
	for _, route := range status.Routes {
		switch {
		case route.Name == history.Notices || route.Owner == "" || status.Sequencer == "":
		case route.Owner == status.Sequencer:
			o.SameProcess++
		default:
			o.OtherProcess++
		}
	}
	return err
}

func (o *operator) retryDead(ctx context.Context) error {
	for _, route := range liveRoutes {
		request := admin.Request{Kind: admin.Retry, Selection: admin.Selection{Route: route, State: admin.Dead}}
		if count, err := o.Count(ctx, request); err != nil || count == 0 {
			continue
		}
		retry, err := o.Start(ctx, request)
		if err == nil {
			o.Retries++
			_, err = o.Wait(ctx, retry.Number, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// replayKey races with pruning. What was sent before the replay began, and was still in
// the log afterwards, must be in the replay.
func (o *operator) replayKey(ctx context.Context, route, key string) error {
	promotions, sent := o.shop.promotions.Load(), admin.Selection{Route: route, Key: key, State: admin.Sent}
	before, err := o.list(ctx, sent)
	if err != nil {
		return err
	}
	replay, err := o.startReplay(ctx, admin.Selection{Route: route, Key: key}, 0)
	if err != nil {
		return err
	}
	after, err := o.list(ctx, sent)
	if err != nil || o.shop.promotions.Load() != promotions {
		return err
	}
	for _, msg := range before {
		if msg.Replay == 0 && slices.ContainsFunc(after, func(kept admin.Message) bool { return kept.Position == msg.Position }) {
			replay.Expected = append(replay.Expected, history.EntryOf(msg.ID))
		}
	}
	return nil
}

func (o *operator) startReplay(ctx context.Context, selection admin.Selection, eventIndex int) (*history.Replay, error) {
	o.started = append(o.started, history.Replay{Route: selection.Route, EventIndex: eventIndex})
	index := len(o.started) - 1
	_, err := o.Start(ctx, admin.Request{Kind: admin.Replay, Selection: selection, By: admin.By{Reason: strconv.Itoa(index)}})
	return &o.started[index], err
}

func (o *operator) survivingReplays() (replays []history.Replay) {
	var trail []admin.Operation
	mustRetry(o.t, func(ctx context.Context) (err error) { trail, err = o.trail(ctx); return err })
	for _, operation := range slices.Backward(trail) {
		if index, err := strconv.Atoi(operation.Reason); err == nil {
			o.started[index].Number = operation.Number
			replays = append(replays, o.started[index])
		}
	}
	return replays
}

// trail returns every operation, newest first.
func (o *operator) trail(ctx context.Context) (all []admin.Operation, err error) {
	for below := int64(0); ; below = all[len(all)-1].Number {
		page, err := o.Operations(ctx, below, 1000)
		if all = append(all, page...); err != nil || len(page) < 1000 {
			return all, err
		}
	}
}

func (o *operator) list(ctx context.Context, selection admin.Selection) (all []admin.Message, err error) {
	for query := (admin.Query{Selection: selection, Limit: 1000}); ; {
		page, err := o.List(ctx, query)
		if all, query.Page = append(all, page.Messages...), page.Next; err != nil || page.Next == "" {
			return all, err
		}
	}
}

func (o *operator) operationsFinished(ctx context.Context) error {
	underWay, err := audit.Unfinished(ctx, o.shop.storage())
	if len(underWay) > 0 {
		return errors.New("a " + string(underWay[0].Kind) + " is under way")
	}
	return err
}
