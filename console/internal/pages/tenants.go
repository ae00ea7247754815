package pages

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/waybill/waybill/internal/display"
)

const tenantsPerPage = 100

var tenantTones = map[display.TenantHealth]string{
	display.TenantFailing: "bad", display.TenantUnhealthy: "bad", display.TenantDelayed: "warn", display.TenantUnchecked: "idle", display.TenantHealthy: "good",
}

type tenantRow struct {
	display.TenantSummary
	Badge health
	Link  string
}

type healthCount struct {
	health
	Count int64
}

type tenantsView struct {
	frame
	Search string
	// Counts cover all tenants, whatever the search.
	Counts         []healthCount
	Rows           []tenantRow
	Previous, Next string
}

func tenantPath(name string) string { return "tenants/" + url.PathEscape(name) + "/" }

func (p *pageRequest) tenants() error {
	view := tenantsView{frame: p.bareFrame("Tenants"), Search: p.query.Text("q")}
	view.Live = true
	skipped := p.query.Int("skip", 1<<30)
	if err := p.query.Err(); err != nil {
		return err
	}
	all, err := p.backend.Tenants.Summaries(p.r.Context())
	if err != nil {
		return err
	}
	var matches int64
	for _, tenant := range all {
		badge := health{tenantTones[tenant.Health], string(tenant.Health)}
		if last := len(view.Counts) - 1; last < 0 || view.Counts[last].health != badge {
			view.Counts = append(view.Counts, healthCount{health: badge})
		}
		view.Counts[len(view.Counts)-1].Count++
		if !strings.Contains(strings.ToLower(tenant.Name), strings.ToLower(strings.TrimSpace(view.Search))) {
			continue
		}
		if matches++; matches > skipped && len(view.Rows) < tenantsPerPage {
			view.Rows = append(view.Rows, tenantRow{tenant, health{badge.Tone, capital(badge.Label)}, tenantPath(tenant.Name)})
		}
	}
	if skipped > 0 {
		view.Previous = link("./", "q", view.Search, "skip", decimal(max(skipped-tenantsPerPage, 0)))
	}
	if matches > skipped+tenantsPerPage {
		view.Next = link("./", "q", view.Search, "skip", decimal(skipped+tenantsPerPage))
	}
	return render(p, http.StatusOK, "tenants", view)
}

// withoutTenant removes tenants/NAME/ from the start of a relative address.
func withoutTenant(address string) string {
	if below, found := strings.CutPrefix(address, "tenants/"); found {
		if _, page, found := strings.Cut(below, "/"); found {
			return page
		}
	}
	return address
}
