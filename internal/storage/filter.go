package storage

import (
	"fmt"
	"slices"
	"strings"
)

// Filter selects a route's messages.
type Filter struct {
	// Source is empty for messages that were enqueued locally.
	Source string
	// Topics are patterns, of which a message must match one.
	Topics []string
}

// Normal returns the filter in a spelling that does not depend on the order or
// repetition of its patterns. No pattern at all means every topic.
func (f Filter) Normal() Filter {
	topics := slices.Compact(slices.Sorted(slices.Values(f.Topics)))
	if len(topics) == 0 || slices.Contains(topics, "*") {
		topics = []string{"*"}
	}
	return Filter{Source: f.Source, Topics: topics}
}

func (f Filter) String() string {
	topics := strings.Join(f.Topics, ", ")
	if f.Source == "" {
		return topics
	}
	return fmt.Sprintf("%s from %s", topics, f.Source)
}

func (f Filter) equal(other Filter) bool {
	return f.Source == other.Source && slices.Equal(f.Topics, other.Topics)
}

// condition is true for the matching rows of the table with the alias l.
func (f Filter) condition(dialect Dialect) SQL {
	if slices.Contains(f.Topics, "*") {
		return Q(`(l.source = ?)`, f.Source)
	}
	matches := pluck(f.Topics, func(pattern *string) SQL { return dialect.Match("l.topic", *pattern) })
	return Q(`(l.source = ? AND (?))`, f.Source, Join(" OR ", matches))
}
