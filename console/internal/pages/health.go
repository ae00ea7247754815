package pages

import (
	"slices"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/display"
)

// health is a state in a word or two. Its Tone is good, warn, bad, busy or idle.
type health struct{ Tone, Label string }

// routeHealth labels the route's state. A running route is labelled by its worst backlog.
func routeHealth(r admin.RouteStatus) health {
	switch {
	case r.State == admin.RouteStopped:
		return health{"bad", "Stopped"}
	case r.State == admin.RoutePaused:
		return health{"idle", "Paused"}
	case r.State == admin.RouteDown:
		return health{"bad", "Destination down"}
	case r.TopicDown:
		return health{"bad", "Topic down"}
	case r.EndpointsBlocked():
		return health{"bad", "Blocked"}
	case r.Dead > 0 && !r.ToEndpoints:
		return health{"bad", "Dead messages"}
	case r.Retrying > 0 && !r.ToEndpoints:
		return health{"warn", "Retrying"}
	case display.Behind(r):
		return health{"warn", "Behind"}
	}
	return health{"good", "Healthy"}
}

func outboxHealth(s admin.Status, findings []admin.Finding) health {
	switch {
	case s.SequencerError != "":
		return health{"bad", "Not moving"}
	case s.Sequencer == "":
		return health{"bad", "No relay"}
	case slices.ContainsFunc(findings, func(f admin.Finding) bool { return f.Check == "outbox-behind" }):
		return health{"warn", "Behind"}
	}
	return health{"good", "Moving to the log"}
}

func sourceHealth(s admin.SourceStatus, quarantinedSources []string) health {
	switch {
	case s.Leased && s.Owner == "":
		return health{"bad", "Not being read"}
	case slices.Contains(quarantinedSources, s.Name):
		return health{"warn", "Quarantine"}
	case s.Leased:
		return health{"good", "Reading"}
	}
	// The database cannot tell whether anyone is listening for a hook.
	return health{"good", "Nothing quarantined"}
}

func progressOf(o admin.Operation) health {
	switch {
	case display.ProgressOf(o) == display.OperationStopped:
		return health{"warn", "Stopped"}
	case display.ProgressOf(o) == display.OperationRunning:
		return health{"busy", "Running"}
	case o.Dead > 0:
		return health{"bad", "Dead messages"}
	case o.Held > 0:
		return health{"warn", "Not all delivered"}
	default:
		return health{"good", "Done"}
	}
}

// finding is one of the doctor's findings, with a link to the page where it can be fixed.
type finding struct {
	admin.Finding
	Link, LinkText string
}

func findingOf(f admin.Finding) finding {
	switch f.Check {
	case "dead", "retrying", "blocked-key", "endpoints-dead":
		return finding{f, link("failures", "route", f.Route), "See failures"}
	case "endpoints-failing":
		return finding{f, link("endpoints", "state", "failing"), "See endpoints"}
	case "endpoints-disabled":
		return finding{f, link("endpoints", "state", "disabled"), "See endpoints"}
	case "endpoints-no-route", "endpoints-expired":
		return finding{f, "endpoints", "See endpoints"}
	case "quarantine":
		return finding{f, "quarantine", "Open quarantine"}
	case "operation-under-way":
		return finding{f, "audit", "See progress"}
	}
	if f.Workflow != "" {
		return finding{f, link("instances", "workflow", f.Workflow, "stuck", "true"), "See instances"}
	}
	if f.Route != "" {
		return finding{f, link("route", "name", f.Route), "Open route"}
	}
	return finding{Finding: f}
}
