package storage

import (
	"fmt"
	"regexp"

	"github.com/waybill/waybill"
)

var validName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,64}$`)

// CheckName holds the name of a route, source or scope to what can be typed in a
// command, a URL and a metric's label without quoting.
func CheckName(kind, name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("the %s name %.80q must be 1 to 64 letters, digits, dots, dashes or underscores", kind, name)
	}
	return nil
}

// CheckPattern holds a route's pattern to what a topic can be.
func CheckPattern(pattern string) error {
	if (waybill.Message{Topic: pattern}).Validate() != nil {
		return fmt.Errorf("a pattern must be 1 to %d bytes of text; * matches every topic", waybill.MaxNameBytes)
	}
	return nil
}
