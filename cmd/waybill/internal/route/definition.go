package route

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// DefaultName is the name of a route that was given none.
const DefaultName = "default"

// Definition describes a route as plain data. A zero field takes the engine's
// default.
type Definition struct {
	Name string
	// Topics are patterns. None means every topic.
	Topics []string
	// To is the sink URL.
	To          string
	From        Start
	Revision    int
	Concurrency int
	Timeout     time.Duration
	MaxAttempts int
	OnDead      OnDead
}

// WithSpec returns d with the name, pattern and sink of "[NAME:]PATTERN=SINK_URL".
// The first = ends the pattern, so the URL may hold any character.
func (d Definition) WithSpec(spec string) (Definition, error) {
	filter, to, _ := strings.Cut(spec, "=")
	name, pattern, named := strings.Cut(filter, ":")
	if !named {
		name, pattern = DefaultName, filter
	}
	d.Name, d.Topics, d.To = strings.TrimSpace(name), []string{strings.TrimSpace(pattern)}, to
	if d.Name == "" || d.Topics[0] == "" || to == "" || strings.Contains(filter, "://") {
		return Definition{}, errors.New("write [NAME:]PATTERN=SINK_URL, as in 'events:order.*=nats://localhost:4222'")
	}
	return d, nil
}

// Start says where in the log a new route begins.
type Start string

// The places to start.
const (
	FromOldest Start = "oldest"
	FromNow    Start = "now"
)

// UnmarshalText accepts "oldest" or "now".
func (s *Start) UnmarshalText(text []byte) error { return choose(s, text, FromOldest, FromNow) }

// MarshalText returns the word.
func (s Start) MarshalText() ([]byte, error) { return []byte(s), nil }

// OnDead says what a dead message does to the later ones with its key.
type OnDead string

// What a dead message can do.
const (
	Block OnDead = "block"
	Skip  OnDead = "skip"
)

// UnmarshalText accepts "block" or "skip".
func (o *OnDead) UnmarshalText(text []byte) error { return choose(o, text, Block, Skip) }

// MarshalText returns the word.
func (o OnDead) MarshalText() ([]byte, error) { return []byte(o), nil }

func choose[Word ~string](into *Word, text []byte, one, other Word) error {
	word := Word(strings.ToLower(string(text)))
	if word != one && word != other {
		return fmt.Errorf("must be %s or %s", one, other)
	}
	*into = word
	return nil
}
