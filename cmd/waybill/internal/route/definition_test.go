package route

import (
	"reflect"
	"testing"
)

func TestASpecEndsItsPatternAtTheFirstEqualsSign(t *testing.T) {
	for spec, want := range map[string][3]string{
		"*=stdout:":                        {"default", "*", "stdout:"},
		"order.*=nats://u:p@host:4222":     {"default", "order.*", "nats://u:p@host:4222"},
		"hook:order.*=https://h/a?b=c:d=e": {"hook", "order.*", "https://h/a?b=c:d=e"},
		"urns:urn:order:*=stdout:":         {"urns", "urn:order:*", "stdout:"},
		"spaced: order.* =stdout:":         {"spaced", "order.*", "stdout:"},
	} {
		got, err := Definition{Revision: 3}.WithSpec(spec)
		if err != nil || !reflect.DeepEqual(got, Definition{Name: want[0], Topics: want[1:2], To: want[2], Revision: 3}) {
			t.Errorf("%s gave %+v, %v", spec, got, err)
		}
	}
}

func TestAnIncompleteSpecIsRefused(t *testing.T) {
	for _, spec := range []string{"", "stdout:", "=stdout:", "name:=stdout:", ":*=stdout:", "*=", "https://h/?next=https://other"} {
		if got, err := (Definition{}).WithSpec(spec); err == nil {
			t.Errorf("%q gave %+v", spec, got)
		}
	}
}
