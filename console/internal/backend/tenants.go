package backend

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/display"
	"github.com/waybill/waybill/relay"
)

const (
	// refreshInterval and rereadsPerGroup bound the list's load, whatever the number of tenants.
	refreshInterval = 2 * time.Second
	rereadsPerGroup = 20
	// summaryLifetime is how long a summary may be shown before the tenant counts as unchecked.
	summaryLifetime = 5 * time.Minute
	// A refresh starts no read after refreshBudget. With tenantTimeout, it stays within loadTimeout.
	refreshBudget = 4 * time.Second
	tenantTimeout = 4 * time.Second
	tenantsAtOnce = 4
)

// TenantList keeps a summary of each tenant. It reads the database only while someone asks for it.
type TenantList struct {
	list      func() []relay.Tenant
	summaries *cached[[]display.TenantSummary]

	mu    sync.Mutex
	known map[string]knownTenant
}

type knownTenant struct {
	display.TenantSummary
	// state is the relay's view of the tenant when the summary was read.
	state relay.TenantState
}

// NewTenantList takes a function that lists the tenants from memory.
func NewTenantList(list func() []relay.Tenant) *TenantList {
	l := &TenantList{list: list, known: map[string]knownTenant{}}
	l.summaries = newCached(refreshInterval, l.refresh)
	return l
}

// Summaries returns every tenant, the unhealthy first. Viewers share the result, so it must not be modified.
func (l *TenantList) Summaries(ctx context.Context) ([]display.TenantSummary, error) {
	return l.summaries.get(ctx)
}

// forget makes the next list read a tenant again, because an operator has changed it.
func (l *TenantList) forget(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.known, name)
	l.summaries.invalidate()
}

func (l *TenantList) refresh(ctx context.Context) ([]display.TenantSummary, error) {
	tenants, began := l.list(), time.Now()
	var reads errgroup.Group
	reads.SetLimit(tenantsAtOnce)
	for _, tenant := range l.due(tenants) {
		reads.Go(func() error {
			if time.Since(began) < refreshBudget {
				l.read(ctx, tenant)
			}
			return nil
		})
	}
	err := reads.Wait()
	return l.summarize(tenants), err
}

// due returns every tenant without a summary, and then those that were read longest ago in each
// of two groups, so that busy and unhealthy tenants need not take turns with all the quiet ones.
func (l *TenantList) due(tenants []relay.Tenant) []relay.Tenant {
	l.mu.Lock()
	defer l.mu.Unlock()
	var unread, changing, quiet []relay.Tenant
	kept := make(map[string]knownTenant, len(tenants))
	for _, tenant := range tenants {
		known := l.known[tenant.Name]
		switch {
		case tenant.Store == nil || tenant.Err != nil:
			continue
		case time.Since(known.CheckedAt) > summaryLifetime:
			unread = append(unread, tenant)
			continue
		case known.Health != display.TenantHealthy || !known.Asleep || known.state != tenant.State:
			changing = append(changing, tenant)
		default:
			quiet = append(quiet, tenant)
		}
		kept[tenant.Name] = known
	}
	l.known = kept
	oldest := func(group []relay.Tenant) []relay.Tenant {
		slices.SortFunc(group, func(a, b relay.Tenant) int { return kept[a.Name].CheckedAt.Compare(kept[b.Name].CheckedAt) })
		return group[:min(len(group), rereadsPerGroup)]
	}
	return slices.Concat(unread, oldest(changing), oldest(quiet))
}

func (l *TenantList) read(ctx context.Context, tenant relay.Tenant) {
	ctx, cancel := context.WithTimeout(ctx, tenantTimeout)
	defer cancel()
	status, err := admin.New(tenant.Store).Status(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.known[tenant.Name] = knownTenant{display.SummarizeTenant(tenant.Name, status, err), tenant.State}
}

func (l *TenantList) summarize(tenants []relay.Tenant) []display.TenantSummary {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := make([]display.TenantSummary, len(tenants))
	for i, tenant := range tenants {
		switch known, found := l.known[tenant.Name]; {
		case tenant.Err != nil:
			all[i] = display.SummarizeTenant(tenant.Name, admin.Status{}, tenant.Err)
		case found:
			all[i] = known.TenantSummary
		default:
			all[i] = display.TenantSummary{Name: tenant.Name, Health: display.TenantUnchecked}
			// The next request continues at once, instead of letting the database rest.
			l.summaries.invalidate()
		}
	}
	slices.SortFunc(all, display.TenantSummary.Compare)
	return all
}

// IsTenantList reports whether the backend is that of the pages above all tenants.
func (s Settings) IsTenantList() bool { return s.Tenants != nil && s.Tenant == "" }
