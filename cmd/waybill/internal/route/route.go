// Package route turns plain definitions into a relay's routes.
package route

import (
	"fmt"

	"github.com/waybill/waybill/cmd/waybill/internal/sink"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/relay"
)

// Route is a definition that has been checked.
type Route struct {
	Definition
	openSink sink.Opener
}

// Check finds what is wrong with the definitions, without contacting anything.
func Check(definitions []Definition) ([]Route, error) {
	var routes []Route
	seen := map[string]bool{}
	for _, d := range definitions {
		if err := storage.CheckName("route", d.Name); err != nil {
			return nil, err
		}
		if seen[d.Name] {
			return nil, fmt.Errorf("two routes are named %q: give each its own NAME: before the pattern", d.Name)
		}
		seen[d.Name] = true
		openSink, err := sink.Parse(d.To)
		if err != nil {
			return nil, fmt.Errorf("route %q: %w", d.Name, err)
		}
		routes = append(routes, Route{Definition: d, openSink: openSink})
	}
	return routes, nil
}

// AddTo opens the route's sink and gives the route to a relay.
func (r Route) AddTo(engine *relay.Relay, env sink.Env) (closeSink func(), err error) {
	env.Logger = env.Logger.With("route", r.Name)
	destination, closeSink, err := r.openSink(env)
	if err != nil {
		return nil, fmt.Errorf("route %q: %w", r.Name, err)
	}
	patterns := r.Topics
	if len(patterns) == 0 {
		patterns = []string{"*"}
	}
	engine.Route(r.Name, patterns[0], destination, append(r.options(), relay.Topics(patterns[1:]...))...)
	return closeSink, nil
}

func (d Definition) options() []relay.RouteOption {
	var options []relay.RouteOption
	add := func(wanted bool, option relay.RouteOption) {
		if wanted {
			options = append(options, option)
		}
	}
	add(d.From == FromOldest, relay.FromOldest())
	add(d.From == FromNow, relay.FromNow())
	add(d.Revision != 0, relay.Revision(d.Revision))
	add(d.Concurrency != 0, relay.Concurrency(d.Concurrency))
	add(d.Timeout != 0, relay.Timeout(d.Timeout))
	add(d.MaxAttempts != 0, relay.MaxAttempts(d.MaxAttempts))
	add(d.OnDead == Skip, relay.SkipDead())
	return options
}
