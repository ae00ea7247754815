package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/display"
	"github.com/waybill/waybill/internal/phrase"
	"github.com/waybill/waybill/internal/service/config"
)

type tenantsReport struct {
	Tenants []tenantStatus `json:"tenants"`
}

type tenantStatus struct {
	display.TenantSummary
	// Status is nil if the tenant could not be read.
	Status *admin.Status `json:"status"`
}

// showTenants fails only if a tenant cannot be read, as status does for one database.
func showTenants(s *settings, c config.Config, asJSON bool) error {
	answers, err := askTenants(s, c, (*admin.Admin).Status)
	if err != nil {
		return err
	}
	var (
		report tenantsReport
		unread int
	)
	for _, a := range answers {
		tenant := tenantStatus{display.SummarizeTenant(a.tenant, a.result, a.err), &a.result}
		if a.err != nil {
			tenant.Status, unread = nil, unread+1
		}
		report.Tenants = append(report.Tenants, tenant)
	}
	slices.SortStableFunc(report.Tenants, func(a, b tenantStatus) int { return a.Compare(b.TenantSummary) })
	write := writeTenantTable
	if asJSON {
		write = writeJSON
	}
	if err := write(s.cmd.OutOrStdout(), report); err != nil || unread == 0 {
		return err
	}
	return fmt.Errorf("%s could not be read", fractionOfTenants(unread, len(answers)))
}

func writeTenantTable(out io.Writer, report tenantsReport) error {
	table := newTable(out)
	fmt.Fprintln(table, "TENANT\tHEALTH\tPENDING\tUNSENT\tOLDEST\tDEAD\tNOTE")
	var healths []display.TenantHealth
	counts := map[display.TenantHealth]int64{}
	for _, t := range report.Tenants {
		if counts[t.Health]++; counts[t.Health] == 1 {
			healths = append(healths, t.Health)
		}
		figures, note := "-\t-\t-\t-", t.Cause
		if t.Status != nil {
			figures = fmt.Sprintf("%d\t%d\t%s\t%d", t.Pending, t.Unsent, ageOf(t.OldestAgeSeconds), t.Dead)
		}
		if note == "" && t.Asleep {
			note = "asleep"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", printable(t.Name), t.Health, figures, cell(note))
	}
	totals := make([]string, len(healths))
	for i, health := range healths {
		totals[i] = humanize.Comma(counts[health]) + " " + string(health)
	}
	fmt.Fprintf(table, "\n%s: %s. Add --tenant NAME to see one tenant's routes.\n", phrase.Count(len(report.Tenants), "tenant"), strings.Join(totals, ", "))
	return table.Flush()
}
