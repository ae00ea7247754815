package storage

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/waybill/waybill"
)

// Headers that a table's CHECK accepts must be readable, or their message would be stuck.
func FuzzAnyJSONObjectIsReadAsHeaders(f *testing.F) {
	for _, seed := range []string{
		`{}`, ` {"a" : "b\n" , "n": 12345678901234567890, "o": {"x": [null]}, "z": null}`, `{"a": "\ud800", "a": 1e999}`, `[]`, `{"a":`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		headers, err := decodeHeaders([]byte(text))
		if err != nil && json.Valid([]byte(text)) && strings.HasPrefix(strings.TrimSpace(text), "{") {
			t.Fatal(err)
		}
		if len(headers) == 0 || (waybill.Message{Topic: "t", Headers: headers}).Validate() != nil {
			return
		}
		if again, err := decodeHeaders([]byte(encodeHeaders(headers))); err != nil || !maps.Equal(again, headers) {
			t.Errorf("%q came back as %q, %v", headers, again, err)
		}
	})
}

func FuzzQuarantineKeepsAnyMetadata(f *testing.F) {
	f.Add("id", "a&key=b", "header.x", "%zz+ ", "salt:proof")
	f.Add("\xff\x00", "", "", "=", "")
	f.Fuzz(func(t *testing.T, id, key, name, value, proof string) {
		want := Callback{Proof: proof, Message: waybill.Message{ID: id, Topic: value, Key: key, ContentType: name, Headers: map[string]string{name: value}}}
		var got Callback
		if decodeMetadata(encodeMetadata(want.Message, proof), &got); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
