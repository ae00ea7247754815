// Package lease runs each job in one process at a time, and moves it to another
// when that process stops or dies.
package lease

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/internal/plaintext"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/relay/internal/health"
)

const (
	// lifetime survives two missed renewals, and still fails over within 5 seconds.
	lifetime   = 3500 * time.Millisecond
	renewEvery = time.Second
	// lookEvery is how soon a standby notices that a lease is free.
	lookEvery = 200 * time.Millisecond
	// healthyAfter is how long a job must last for its next failure to count as a first.
	healthyAfter = 10 * time.Second
)

var errLost = errors.New("another relay took the lease")

// Job is work that needs a lease.
type Job struct {
	Name storage.Job
	// Eligible, if set, says whether this process may take the job now.
	Eligible func() bool
	// Work runs until it is told to stop or fails. Its context ends when the lease
	// is lost.
	Work func(ctx context.Context, tenure *Tenure) error
	// Quiet leaves the job's start out of the log.
	Quiet bool
}

// Keeper takes, renews and releases one process's leases.
type Keeper struct {
	DB     *storage.DB
	Holder storage.Holder
	Logger *slog.Logger
	Health *health.Board

	posts     []*post
	vacated   chan *post
	renewedAt time.Time
}

// post is a job and this process's standing with it.
type post struct {
	Job
	// tenure is nil unless the job is running here.
	tenure    *Tenure
	failures  int
	notBefore time.Time
}

// Run works the jobs until stopping closes, and returns once they have all ended.
// Ending ctx cuts them short.
func (k *Keeper) Run(ctx context.Context, stopping <-chan struct{}, jobs []Job) {
	k.vacated = make(chan *post)
	for _, job := range jobs {
		k.posts = append(k.posts, &post{Job: job})
	}
	var trouble backoff.Trouble
	for stop, stopped := stopping, false; !stopped || len(k.held()) > 0; {
		pause, err := k.tend(ctx, stopping, stopped)
		if ctx.Err() == nil {
			k.Health.Report("leases", err)
			trouble.Note(k.Logger, "keep the leases", err)
		}
		select {
		case <-stop:
			stop, stopped = nil, true
		case p := <-k.vacated:
			p.tenure = nil
		case <-time.After(pause):
		}
	}
}

func (k *Keeper) held() []*post {
	return slices.DeleteFunc(slices.Clone(k.posts), func(p *post) bool { return p.tenure == nil })
}

// tend does what is due and says when to come back. It takes no new lease once stopped.
func (k *Keeper) tend(ctx context.Context, stopping <-chan struct{}, stopped bool) (time.Duration, error) {
	if time.Since(k.renewedAt) >= renewEvery {
		if err := k.renew(ctx); err != nil {
			return lookEvery, err
		}
	}
	if stopped || len(k.held()) == len(k.posts) {
		return renewEvery - time.Since(k.renewedAt), nil
	}
	return lookEvery, k.takeFree(ctx, stopping)
}

func (k *Keeper) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lifetime)
	defer cancel()
	asked, held := time.Now(), k.held()
	var names []storage.Job
	for _, p := range held {
		names = append(names, p.Name)
	}
	var leases map[storage.Job]storage.Lease
	if len(names) > 0 {
		kept, err := k.DB.Renew(ctx, names, k.Holder, lifetime)
		if err == nil && kept < len(names) {
			leases, err = k.DB.Leases(ctx)
		}
		if err != nil {
			return err
		}
	}
	for _, p := range held {
		if leases == nil || leases[p.Name].HolderID == k.Holder.ID {
			p.tenure.extend(asked)
		} else {
			p.tenure.cancel(errLost)
		}
	}
	k.renewedAt = asked
	return nil
}

func (k *Keeper) takeFree(ctx context.Context, stopping <-chan struct{}) error {
	callCtx, cancel := context.WithTimeout(ctx, lifetime)
	defer cancel()
	leases, err := k.DB.Leases(callCtx)
	if err != nil {
		return err
	}
	for _, p := range k.posts {
		if p.tenure != nil {
			continue
		}
		if current := leases[p.Name]; current.Live && current.HolderID != k.Holder.ID || p.Eligible != nil && !p.Eligible() {
			k.Health.Report(string(p.Name), nil)
			continue
		}
		if time.Now().Before(p.notBefore) {
			continue
		}
		asked := time.Now()
		taken, err := k.DB.Acquire(callCtx, p.Name, k.Holder, lifetime)
		if err != nil {
			return err
		}
		if taken {
			workCtx, cancel := context.WithCancelCause(ctx)
			p.tenure = &Tenure{Stopping: stopping, cancel: cancel}
			p.tenure.extend(asked)
			go k.work(ctx, workCtx, p, p.tenure)
		}
		if time.Since(k.renewedAt) >= renewEvery {
			break
		}
	}
	return nil
}

// work runs one tenure. A job that fails gives its lease up too, so that a process
// which is better placed can take it.
func (k *Keeper) work(ctx, workCtx context.Context, p *post, tenure *Tenure) {
	defer func() { k.vacated <- p }()
	defer tenure.cancel(nil)
	logger := k.Logger.With("job", string(p.Name))
	if !p.Quiet {
		logger.Info("started")
	}
	began := time.Now()
	recovered := time.AfterFunc(renewEvery, func() { k.Health.Report(string(p.Name), nil) })
	err := p.Work(workCtx, tenure)
	recovered.Stop()
	if cause := context.Cause(workCtx); errors.Is(cause, errLost) {
		err = cause
	}
	if k.Health.Report(string(p.Name), err); err != nil {
		logger.Warn("interrupted; nothing is lost", "error", plaintext.Error(err))
	}

	if time.Since(began) > healthyAfter {
		p.failures = 0
	}
	p.failures++
	p.notBefore = time.Now().Add(backoff.Background.After(p.failures))

	ctx, cancel := context.WithTimeout(ctx, lifetime)
	defer cancel()
	if err := k.DB.Release(ctx, p.Name, k.Holder); err != nil {
		logger.Debug("the lease is left to expire", "error", plaintext.Error(err))
	}
}
