package admin

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/storage"
)

// Intake is where a store's messages come from.
type Intake struct {
	// Position is the log's newest, so it counts the messages that have ever entered.
	Position int64          `json:"position"`
	Sources  []SourceStatus `json:"sources"`
}

// SourceStatus is the state of one source or hook.
type SourceStatus struct {
	Name string `json:"name"`
	// Leased means that one relay at a time reads it, as from a broker. Hooks are not.
	Leased bool `json:"leased"`
	// Owner is the process that reads a leased source, or empty if none does.
	Owner string `json:"owner"`
}

// Intake reports on the log's head and, in order of name, on the sources that a
// relay is reading or that a route names.
func (a *Admin) Intake(ctx context.Context) (_ Intake, err error) {
	defer wrap(&err, "intake")
	head, err := a.db.Head(ctx)
	if err != nil {
		return Intake{}, err
	}
	routes, err := a.db.Routes(ctx)
	if err != nil {
		return Intake{}, err
	}
	leases, err := a.db.Leases(ctx)
	if err != nil {
		return Intake{}, err
	}
	names := map[string]bool{}
	for _, route := range routes {
		if source := route.Filter.Source; source != "" {
			names[source] = true
		}
	}
	for job, lease := range leases {
		if name, isSource := strings.CutPrefix(string(job), string(storage.SourceJob(""))); isSource && lease.Live {
			names[name] = true
		}
	}
	intake := Intake{Position: head.Position, Sources: []SourceStatus{}}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		lease, leased := leases[storage.SourceJob(name)]
		intake.Sources = append(intake.Sources, SourceStatus{Name: name, Leased: leased, Owner: lease.LiveOwner()})
	}
	return intake, nil
}
