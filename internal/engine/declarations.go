package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/engine/delivery"
	"github.com/waybill/waybill/internal/engine/reconcile"
	"github.com/waybill/waybill/internal/field"
	"github.com/waybill/waybill/internal/names"
	"github.com/waybill/waybill/internal/storage"
)

// Kind is what an [Item] is.
type Kind string

// The kinds of item.
const (
	KindRoute          Kind = "route"
	KindSource         Kind = "source"
	KindReconciliation Kind = "reconciliation"
)

// Item names one declaration.
type Item struct {
	Kind Kind
	Name string
}

// Declarations are routes, sources and continuous reconciliations.
type Declarations struct {
	routes          []delivery.Settings
	sources         []source
	reconciliations []reconcile.Continuous
	// ignored has the patterns of ignored topics, by source.
	ignored map[string][]string
	errors  []error
}

type source struct {
	name string
	waybill.Source
	onConflict waybill.ConflictPolicy
	// idField is nil if the transport gives the ids.
	idField *field.Locations
}

// featureSink is a sink that another of Waybill's packages has made.
type featureSink interface {
	// Declare sets what the sink needs of its route, or says what is wrong with the sink.
	Declare(route *delivery.Settings) error
}

// AddRoute declares a route. If its settings failed validation, pass that error as invalid.
func (d *Declarations) AddRoute(route delivery.Settings, invalid error) {
	if sink, ok := route.Sink.(featureSink); ok {
		invalid = errors.Join(invalid, sink.Declare(&route))
	}
	if _, found := d.route(route.Name); found {
		invalid = errors.New("it is declared twice")
	}
	if invalid != nil {
		d.errors = append(d.errors, fmt.Errorf("route %.80q: %w", route.Name, invalid))
	}
	d.routes = append(d.routes, route)
}

// AddSource declares a source.
func (d *Declarations) AddSource(name string, from waybill.Source) {
	err := names.Check("source", name)
	switch {
	case from == nil:
		err = fmt.Errorf("the source %.80q is nil", name)
	case name == storage.InternalSource:
		err = fmt.Errorf("the source name %q is reserved", name)
	case d.source(name) != nil:
		err = fmt.Errorf("the source %.80q is declared twice", name)
	}
	if err != nil {
		d.errors = append(d.errors, err)
	}
	d.sources = append(d.sources, source{name: name, Source: from})
}

var errSourceUndeclared = errors.New("declare the source with Receive first")

// SetConflictPolicy sets the policy of a source that has been declared.
func (d *Declarations) SetConflictPolicy(name string, policy waybill.ConflictPolicy) {
	err := names.CheckConflictPolicy(policy)
	if s := d.source(name); s != nil {
		s.onConflict = policy
	} else {
		err = errSourceUndeclared
	}
	if err != nil {
		d.errors = append(d.errors, fmt.Errorf("the conflict policy of the source %.80q: %w", name, err))
	}
}

// SetIDField says where the ids of a declared source's messages are.
func (d *Declarations) SetIDField(name, location string) {
	at, err := field.Parse(location)
	switch s := d.source(name); {
	case s == nil:
		err = errSourceUndeclared
	case s.idField != nil:
		err = errors.New("it is set twice")
	case err == nil:
		s.idField = &at
	}
	if err != nil {
		d.errors = append(d.errors, fmt.Errorf("the id of the source %.80q: %w", name, err))
	}
}

// AddReconciliation declares a continuous reconciliation.
func (d *Declarations) AddReconciliation(c reconcile.Continuous) {
	err := c.Check()
	if slices.ContainsFunc(d.reconciliations, func(other reconcile.Continuous) bool { return other.Name == c.Name }) {
		err = errors.New("it is declared twice")
	}
	if err != nil {
		d.errors = append(d.errors, fmt.Errorf("reconciliation %.80q: %w", c.Name, err))
	}
	d.reconciliations = append(d.reconciliations, c)
}

func (d *Declarations) route(name string) (delivery.Settings, bool) {
	if i := slices.IndexFunc(d.routes, func(route delivery.Settings) bool { return route.Name == name }); i >= 0 {
		return d.routes[i], true
	}
	return delivery.Settings{}, false
}

func (d *Declarations) source(name string) *source {
	if i := slices.IndexFunc(d.sources, func(s source) bool { return s.name == name }); i >= 0 {
		return &d.sources[i]
	}
	return nil
}

func (d *Declarations) items() (items []Item) {
	for _, route := range d.routes {
		items = append(items, Item{KindRoute, route.Name})
	}
	for _, s := range d.sources {
		items = append(items, Item{KindSource, s.name})
	}
	for _, c := range d.reconciliations {
		items = append(items, Item{KindReconciliation, c.Name})
	}
	return items
}

// with returns a copy that lacks the dropped items, and has the added ones.
func (d *Declarations) with(dropped []Item, added Declarations) Declarations {
	ignored := added.ignoredTopics()
	for name, patterns := range d.ignored {
		if _, replaced := ignored[name]; !replaced {
			ignored[name] = patterns
		}
	}
	return Declarations{
		ignored: ignored,
		routes: append(slices.DeleteFunc(slices.Clone(d.routes), func(route delivery.Settings) bool {
			return slices.Contains(dropped, Item{KindRoute, route.Name})
		}), added.routes...),
		sources: append(slices.DeleteFunc(slices.Clone(d.sources), func(s source) bool {
			return slices.Contains(dropped, Item{KindSource, s.name})
		}), added.sources...),
		reconciliations: append(slices.DeleteFunc(slices.Clone(d.reconciliations), func(c reconcile.Continuous) bool {
			return slices.Contains(dropped, Item{KindReconciliation, c.Name})
		}), added.reconciliations...),
	}
}
