package waybill_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/waybill/waybill"
)

var errRefused = errors.New("refused")

func TestOnlyAnExplicitResultAcknowledges(t *testing.T) {
	if (waybill.Result{}).Err() == nil {
		t.Error("the zero Result is an acknowledgement")
	}
	for _, err := range []error{nil, errRefused} {
		if got := waybill.ResultOf(err).Err(); !errors.Is(got, err) {
			t.Errorf("ResultOf(%v) has the error %v", err, got)
		}
	}
}

func TestKindsOfFailureKeepTheirCauseAndSurviveWrapping(t *testing.T) {
	for _, marked := range []error{waybill.Permanent(errRefused), waybill.Unavailable(errRefused)} {
		if !errors.Is(marked, errRefused) || marked.Error() != errRefused.Error() {
			t.Errorf("%v has lost its cause", marked)
		}
	}
	if _, ok := errors.AsType[*waybill.PermanentError](fmt.Errorf("send: %w", waybill.Permanent(errRefused))); !ok {
		t.Error("a wrapped permanent error is not permanent")
	}
	wrapped := fmt.Errorf("send: %w", waybill.RetryAfter(errRefused, time.Minute))
	if outage, ok := errors.AsType[*waybill.UnavailableError](wrapped); !ok || outage.RetryAfter != time.Minute {
		t.Errorf("a wrapped outage became %+v", outage)
	}
	if err := errors.Join(waybill.Permanent(nil), waybill.Unavailable(nil), waybill.RetryAfter(nil, time.Minute)); err != nil {
		t.Errorf("marking a success made the error %#v", err)
	}
}

// refusingBad returns a handler that notes each id, and fails for "bad".
func refusingBad(handled *[]string) waybill.HandlerFunc {
	return func(_ context.Context, msg waybill.Message) error {
		if *handled = append(*handled, msg.ID); msg.ID == "bad" {
			return errRefused
		}
		return nil
	}
}

func TestHandlerFuncGivesEachMessageItsOwnResult(t *testing.T) {
	var handled []string
	results := refusingBad(&handled).Send(t.Context(), []waybill.Message{{ID: "a"}, {ID: "bad"}, {ID: "b"}})
	if !slices.Equal(results, []waybill.Result{waybill.ResultOf(nil), waybill.ResultOf(errRefused), waybill.ResultOf(nil)}) ||
		!slices.Equal(handled, []string{"a", "bad", "b"}) {
		t.Errorf("handled %q with the results %v", handled, results)
	}
}

func TestHandlerFuncAcceptsOnlyWhatItHasHandled(t *testing.T) {
	var handled []string
	batch := []waybill.Message{{ID: "a"}, {ID: "bad"}}
	for i, want := range []struct {
		n   int
		err error
	}{{1, nil}, {0, errRefused}, {0, nil}} {
		if n, err := refusingBad(&handled).Accept(t.Context(), batch[i:]); n != want.n || !errors.Is(err, want.err) {
			t.Errorf("from message %d: accepted %d with %v, want %+v", i, n, err, want)
		}
	}
	if !slices.Equal(handled, []string{"a", "bad"}) {
		t.Errorf("handled %q", handled)
	}
}
