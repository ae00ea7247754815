package admin

import (
	"strings"
	"testing"
)

func TestRouteStateAndDoctorsFindingInEveryCombination(t *testing.T) {
	for _, c := range []struct {
		route RouteStatus
		state RouteState
		check string
	}{
		{RouteStatus{Owner: "relay"}, RouteRunning, ""},
		{RouteStatus{Owner: "relay", Down: true}, RouteDown, "destination-down"},
		{RouteStatus{Owner: "relay", TopicDown: true}, RouteRunning, "topic-down"},
		{RouteStatus{Owner: "relay", Paused: true}, RoutePaused, "paused"},
		{RouteStatus{Owner: "relay", Paused: true, Down: true}, RoutePaused, "paused"},
		{RouteStatus{}, RouteStopped, "route-not-run"},
		{RouteStatus{Down: true}, RouteStopped, "route-not-run"},
		{RouteStatus{Paused: true}, RoutePaused, "route-not-run"},
		{RouteStatus{Paused: true, Down: true}, RoutePaused, "route-not-run"},
	} {
		c.route.State = routeStateOf(c.route)
		d := diagnosis{status: Status{Sequencer: "relay"}}
		d.checkSending(c.route)
		var names []string
		for _, finding := range d.findings {
			names = append(names, finding.Check)
		}
		checks := strings.Join(names, " ")
		if c.route.State != c.state || checks != c.check {
			t.Errorf("%+v has the finding %q; want the state %q and the finding %q", c.route, checks, c.state, c.check)
		}
	}
}

func TestTheDoctorTellsSomePartitionsWithoutARelayFromAll(t *testing.T) {
	for owner, want := range map[string]string{
		"relay": `Some partitions of the route "main" are run by no relay. It has 3 undelivered messages.`,
		"":      `No relay runs the route "main".`,
	} {
		d := diagnosis{status: Status{Sequencer: "relay"}}
		d.checkSending(RouteStatus{Name: "main", State: RouteStopped, Lag: 3, Partitions: []PartitionStatus{{}, {Number: 1, Owner: owner}}})
		if len(d.findings) != 1 || !strings.HasPrefix(d.findings[0].Cause, want) {
			t.Errorf("the findings are %+v, want %q", d.findings, want)
		}
	}
}
