package display

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/phrase"
	"github.com/waybill/waybill/internal/plaintext"
	"github.com/waybill/waybill/internal/tuning"
)

// TenantHealth sums up a tenant in one word.
type TenantHealth string

// The healths of a tenant, worst first.
const (
	// TenantFailing means that the tenant cannot be read or run, for example because it is not migrated.
	TenantFailing TenantHealth = "failing"
	// TenantUnhealthy means that some messages will not be delivered until someone acts.
	TenantUnhealthy TenantHealth = "unhealthy"
	// TenantDelayed means that a route is paused, retrying or behind, or that the outbox is behind.
	TenantDelayed TenantHealth = "delayed"
	// TenantUnchecked means that the tenant's status has not been read yet.
	TenantUnchecked TenantHealth = "unchecked"
	// TenantHealthy means that a relay serves the tenant, and nothing is held up.
	TenantHealthy TenantHealth = "healthy"
)

var worstFirst = []TenantHealth{TenantFailing, TenantUnhealthy, TenantDelayed, TenantUnchecked, TenantHealthy}

// TenantSummary is one line of a list of tenants.
type TenantSummary struct {
	Name   string       `json:"name"`
	Health TenantHealth `json:"health"`
	// Cause is the worst thing that was found, on one line. It is empty for a healthy tenant.
	Cause  string `json:"cause,omitempty"`
	Asleep bool   `json:"asleep"`
	// Pending is [admin.Status.Pending]. Unsent and Dead add up all routes, and no message is in both.
	Pending int64 `json:"pending"`
	Unsent  int64 `json:"unsent"`
	Dead    int64 `json:"dead"`
	// OldestAgeSeconds is the age of the oldest unsent message.
	OldestAgeSeconds float64   `json:"oldest_age_seconds"`
	CheckedAt        time.Time `json:"checked_at,omitzero"`
}

// SummarizeTenant sums up what [admin.Admin.Status] has just returned for a tenant.
func SummarizeTenant(name string, status admin.Status, err error) TenantSummary {
	s := TenantSummary{Name: name, Health: TenantHealthy, CheckedAt: time.Now()}
	if err != nil {
		s.worsen(TenantFailing, strings.TrimPrefix(plaintext.Error(err), "waybill: "))
		return s
	}
	s.Asleep, s.Pending = status.Asleep, status.Pending
	if status.SequencerError != "" {
		s.worsen(TenantUnhealthy, "the sequencer is failing: "+status.SequencerError)
	} else if status.Sequencer == "" && !status.Asleep {
		s.worsen(TenantUnhealthy, "no relay serves it")
	}
	for _, route := range status.Routes {
		s.addRoute(route)
	}
	if status.PendingAgeSeconds >= tuning.DefaultBehind.Seconds() {
		s.worsen(TenantDelayed, "the outbox is behind")
	}
	if status.Quarantined > 0 {
		s.worsen(TenantUnhealthy, phrase.Count(status.Quarantined, "message")+" in quarantine")
	}
	return s
}

func (s *TenantSummary) addRoute(r admin.RouteStatus) {
	s.Unsent, s.Dead = s.Unsent+r.Owed()-r.Dead, s.Dead+r.Dead
	s.OldestAgeSeconds = max(s.OldestAgeSeconds, r.OldestAgeSeconds)
	note := func(health TenantHealth, format string) { s.worsen(health, fmt.Sprintf(format, r.Name)) }
	switch {
	case r.State == admin.RouteStopped:
		note(TenantUnhealthy, "no relay runs the route %s")
	case r.State == admin.RouteDown:
		note(TenantUnhealthy, "the destination of the route %s is down")
	case r.TopicDown:
		note(TenantUnhealthy, "a topic of the route %s is down")
	case r.EndpointsBlocked():
		note(TenantUnhealthy, "the route %s cannot make its requests")
	case r.Dead > 0 && !r.ToEndpoints:
		note(TenantUnhealthy, "the route %s has "+phrase.Count(r.Dead, "dead message"))
	case r.State == admin.RoutePaused:
		note(TenantDelayed, "the route %s is paused")
	case r.Retrying > 0 && !r.ToEndpoints:
		note(TenantDelayed, "the route %s is retrying "+phrase.Count(r.Retrying, "message"))
	case Behind(r):
		note(TenantDelayed, "the route %s is behind")
	}
}

// worsen keeps the first cause of the worst health.
func (s *TenantSummary) worsen(health TenantHealth, cause string) {
	if slices.Index(worstFirst, health) < slices.Index(worstFirst, s.Health) {
		s.Health, s.Cause = health, plaintext.Line(cause, 500)
	}
}

// Compare sorts the unhealthy first, and tenants of one health by name.
func (s TenantSummary) Compare(other TenantSummary) int {
	return cmp.Or(cmp.Compare(slices.Index(worstFirst, s.Health), slices.Index(worstFirst, other.Health)), cmp.Compare(s.Name, other.Name))
}
