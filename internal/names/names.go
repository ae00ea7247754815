// Package names checks the names of routes, sources and scopes, and topic patterns, and
// makes message ids.
package names

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/google/uuid"

	"github.com/waybill/waybill"
)

var validName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)

// Check limits the name of a route, source or scope to what can be typed in a
// command, a URL and a metric's label without quoting.
func Check(kind, name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("the %s name %.80q must be 1 to 64 letters, digits, dots, dashes or underscores", kind, name)
	}
	return nil
}

var (
	joinedPatterns = regexp.MustCompile(`, |\*,|,.*\*`)
	brokerWildcard = regexp.MustCompile(`(^|\.)[>#](\.|$)`)
)

// CheckPattern limits a route's pattern to what a topic can be. It also refuses other
// systems' wildcards and lists, which would silently match nothing.
func CheckPattern(pattern string) error {
	switch {
	case (waybill.Message{Topic: pattern}).Validate() != nil:
		return fmt.Errorf("a pattern must be 1 to %d bytes of text; * matches every topic", waybill.MaxNameBytes)
	case joinedPatterns.MatchString(pattern):
		return errors.New("write several patterns as a list: topics: [order.*, user.*] in a config file, or relay.Topics in Go")
	case brokerWildcard.MatchString(pattern):
		return errors.New("the only wildcard in a pattern is *, which matches dots too: write it in place of > or #")
	}
	return nil
}

// NewID returns a unique, time-ordered message id.
func NewID() string {
	return uuid.Must(uuid.NewV7()).String()
}

// CheckTopic reports why a setting cannot be the topic of the messages that Waybill enqueues.
func CheckTopic(topic string) error {
	if (waybill.Message{Topic: topic}).Validate() != nil || strings.Contains(topic, "*") || strings.HasPrefix(topic, "waybill:") {
		return errors.New("must be a topic of 1 to 255 bytes, without * and not beginning with waybill:, such as order.dead")
	}
	return nil
}

// CheckConflictPolicy returns an error unless the policy is empty or one of the constants.
func CheckConflictPolicy(policy waybill.ConflictPolicy) error {
	switch policy {
	case "", waybill.QuarantineConflicts, waybill.DropConflicts, waybill.AdmitConflicts:
		return nil
	}
	return fmt.Errorf("%.80q must be one of quarantine, drop, admit", string(policy))
}
