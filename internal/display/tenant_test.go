package display_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/display"
)

func TestATenantIsSummedUpByItsWorstRoute(t *testing.T) {
	served := func(routes ...admin.RouteStatus) admin.Status {
		return admin.Status{Sequencer: "relay", Routes: routes}
	}
	paused := admin.RouteStatus{Name: "a", State: admin.RoutePaused}
	for _, c := range []struct {
		status admin.Status
		err    error
		health display.TenantHealth
		cause  string
	}{
		{served(admin.RouteStatus{State: admin.RouteRunning, Lag: 5}), nil, display.TenantHealthy, ""},
		{admin.Status{Asleep: true}, nil, display.TenantHealthy, ""},
		{admin.Status{}, nil, display.TenantUnhealthy, "no relay serves it"},
		{admin.Status{Sequencer: "relay", SequencerError: "disk full"}, nil, display.TenantUnhealthy, "disk full"},
		{served(), errors.New("waybill: no\nway"), display.TenantFailing, "way"},
		{admin.Status{Asleep: true, Pending: 1, PendingAgeSeconds: 3600}, nil, display.TenantDelayed, "the outbox is behind"},
		{admin.Status{Asleep: true, Routes: []admin.RouteStatus{{Name: "b", State: admin.RouteStopped}}}, nil, display.TenantUnhealthy, "no relay runs the route b"},
		{served(admin.RouteStatus{Name: "b", State: admin.RouteRunning, TopicDown: true}), nil, display.TenantUnhealthy, "a topic of the route b"},
		{served(paused), nil, display.TenantDelayed, "a is paused"},
		{served(paused, admin.RouteStatus{Name: "b", State: admin.RouteDown}), nil, display.TenantUnhealthy, "route b is down"},
		{served(admin.RouteStatus{Name: "b", State: admin.RouteStopped}), nil, display.TenantUnhealthy, "no relay runs the route b"},
		{admin.Status{Asleep: true, Routes: []admin.RouteStatus{{Name: "b", Dead: 2}}}, nil, display.TenantUnhealthy, "2 dead messages"},
		{served(admin.RouteStatus{State: admin.RouteRunning, Retrying: 1}), nil, display.TenantDelayed, "retrying 1 message"},
		{served(admin.RouteStatus{State: admin.RouteRunning, QueuedAgeSeconds: 3600}), nil, display.TenantDelayed, "is behind"},
		{admin.Status{Asleep: true, Quarantined: 1}, nil, display.TenantUnhealthy, "in quarantine"},
	} {
		got := display.SummarizeTenant("acme", c.status, c.err)
		if got.Health != c.health || !strings.Contains(got.Cause, c.cause) || (got.Cause == "") != (c.cause == "") || strings.Contains(got.Cause, "\n") {
			t.Errorf("got %s (%s), want %s (%s)", got.Health, got.Cause, c.health, c.cause)
		}
	}
}
