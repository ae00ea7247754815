package natsjs

import (
	"testing"

	"github.com/nats-io/nats.go"
)

func TestOnlyAStreamsAcknowledgementCountsAsDelivery(t *testing.T) {
	for reply, delivered := range map[string]bool{
		`{"stream":"EVENTS","seq":12}`:                                    true,
		`{"stream":"EVENTS","domain":"hub","seq":12}`:                     true,
		`{"stream":"EVENTS","seq":12,"duplicate": true}`:                  true,
		`{"error":{"code":503,"err_code":10077},"stream":"EVENTS"}`:       false,
		`{"stream":"EVENTS","seq":0,"error":{"code":503,"err_code":100}}`: false,
		`{"stream":"","seq":12}`:                                          false,
		`{"stream":"EVENTS","seq":12`:                                     false,
		`{"stream":"EVENTS`:                                               false,
		`{}`:                                                              false,
		`thank you`:                                                       false,
		``:                                                                false,
	} {
		if err := replyError(&nats.Msg{Data: []byte(reply)}, "events"); (err == nil) != delivered {
			t.Errorf("the reply %s gave the error %v", reply, err)
		}
	}
}
