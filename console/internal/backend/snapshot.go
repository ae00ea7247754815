package backend

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/callback"
	"github.com/waybill/waybill/internal/display"
	"github.com/waybill/waybill/internal/names"
	"github.com/waybill/waybill/internal/plaintext"
)

// Snapshot is a recent status of the store. Viewers share it, so it must not be modified.
type Snapshot struct {
	admin.Status
	// At is when the status was read.
	At time.Time
	// History ends with the sample of this snapshot.
	History []Sample
}

// Snapshot returns the store's state, from about a second ago at most.
func (b *Backend) Snapshot(ctx context.Context) (Snapshot, error) { return b.snapshot.get(ctx) }

func (b *Backend) loadSnapshot(ctx context.Context, a *admin.Admin) (s Snapshot, err error) {
	if s.Status, err = a.Status(ctx); err != nil {
		return s, err
	}
	for _, hook := range b.Hooks {
		if !slices.ContainsFunc(s.Sources, func(source admin.SourceStatus) bool { return source.Name == hook.Name }) {
			s.Sources = append(s.Sources, admin.SourceStatus{Name: hook.Name})
		}
	}
	slices.SortFunc(s.Sources, func(a, b admin.SourceStatus) int { return strings.Compare(a.Name, b.Name) })
	s.At = time.Now()
	s.History = b.history.add(s.At, s)
	return s, nil
}

// Route finds a route by name.
func (s Snapshot) Route(name string) (admin.RouteStatus, error) {
	for _, route := range s.Routes {
		if route.Name == name {
			return route, nil
		}
	}
	return admin.RouteStatus{}, fmt.Errorf("the route %.80q %w", name, admin.ErrNotFound)
}

// Diagnosis is one run of the doctor.
type Diagnosis struct {
	// At is when the checks finished.
	At       time.Time
	Findings []admin.Finding
	// QuarantinedSources names the sources that have something in quarantine.
	QuarantinedSources []string
}

// Diagnosis returns the doctor's findings, from about ten seconds ago at most.
func (b *Backend) Diagnosis(ctx context.Context) (Diagnosis, error) { return b.diagnosis.get(ctx) }

func (b *Backend) loadDiagnosis(ctx context.Context, a *admin.Admin) (c Diagnosis, err error) {
	if c.Findings, err = a.Doctor(ctx, admin.Thresholds{}); err != nil {
		return c, err
	}
	c.Findings = append(display.CheckSpoolDisk(b.SpoolDir), c.Findings...)
	for i, f := range c.Findings {
		if b.Tenant != "" && strings.HasPrefix(f.Command, "waybill ") {
			c.Findings[i].Command += " --tenant " + plaintext.ShellWord(b.Tenant)
		}
	}
	c.At = time.Now()
	snapshot, err := b.Snapshot(ctx)
	if err != nil || snapshot.Quarantined == 0 {
		return c, err
	}
	for _, source := range snapshot.Sources {
		if names.Check("source", source.Name) != nil {
			continue
		}
		first, err := a.ListQuarantine(ctx, admin.QuarantineQuery{Source: source.Name, Limit: 1})
		if err != nil {
			return c, err
		}
		if len(first) > 0 {
			c.QuarantinedSources = append(c.QuarantinedSources, source.Name)
		}
	}
	return c, nil
}

// Failures returns the failure groups of a route, or of all if the name is empty.
func (b *Backend) Failures(ctx context.Context, route string) ([]admin.FailureGroup, error) {
	if route != "" {
		snapshot, err := b.Snapshot(ctx)
		if err == nil {
			_, err = snapshot.Route(route)
		}
		if err != nil {
			return nil, err
		}
	}
	all, err := b.failures.get(ctx)
	return slices.DeleteFunc(slices.Clone(all), func(g admin.FailureGroup) bool { return route != "" && g.Route != route }), err
}

// Hook finds one of the hooks that the console was given.
func (b *Backend) Hook(name string) (callback.Hook, bool) {
	i := slices.IndexFunc(b.Hooks, func(hook callback.Hook) bool { return hook.Name == name })
	if i < 0 {
		return callback.Hook{}, false
	}
	return b.Hooks[i], true
}
