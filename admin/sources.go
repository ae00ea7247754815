package admin

import (
	"maps"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/storage"
)

// SourceStatus is the state of one source or hook.
type SourceStatus struct {
	Name string `json:"name"`
	// Leased means that one relay at a time reads it, as from a broker. Hooks are not.
	Leased bool `json:"leased"`
	// Owner is the process that reads a leased source, or empty if none does.
	Owner string `json:"owner"`
}

func sourcesOf(routes []storage.Route, leases map[storage.Job]storage.Lease) []SourceStatus {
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
	sources := []SourceStatus{}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		lease, leased := leases[storage.SourceJob(name)]
		sources = append(sources, SourceStatus{Name: name, Leased: leased, Owner: lease.LiveOwner()})
	}
	return sources
}
