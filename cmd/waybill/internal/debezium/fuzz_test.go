package debezium

import (
	"strings"
	"testing"
)

func FuzzAnyNameCanBeQuoted(f *testing.F) {
	f.Add("shop", "outbox")
	f.Add(`a"."b`, "`c``.\n")
	f.Fuzz(func(t *testing.T, schema, name string) {
		if got, err := ParseName(name); err == nil && got.name == "" {
			t.Errorf("%q names nothing", name)
		}
		for _, quote := range []string{`"`, "`"} {
			quoted := func(part string) string { return quote + strings.ReplaceAll(part, quote, quote+quote) + quote }
			got, err := ParseName(quoted(schema) + "." + quoted(name))
			if valid := schema != "" && name != ""; valid != (err == nil) || valid && got != (Name{schema, name}) {
				t.Errorf("got %#v, %v", got, err)
			}
		}
	})
}

func FuzzMappingUsesAllOfItsOptions(f *testing.F) {
	f.Add(Defaults().Topic, "type")
	f.Add("{type}{id}'--", "event=type")
	f.Add("${routedByValue}", "type:header:event")
	f.Add("{{type}}", "id")
	columns := table{columns: []column{{name: "id"}, {name: "aggregateid"}, {name: "aggregatetype"}, {name: "type"}, {name: "payload"}}}
	f.Fuzz(func(t *testing.T, topic, header string) {
		options := Defaults()
		if options.Topic, options.Headers = topic, []string{header}; options.Check() != nil {
			return
		}
		m, err := options.mapTo(columns)
		if err != nil {
			return
		}
		var rebuilt strings.Builder
		for _, part := range m.topic {
			if rebuilt.WriteString(part.text); part.text == "" {
				rebuilt.WriteString("{" + part.column.name + "}")
			}
		}
		added := m.headers[1]
		if !strings.EqualFold(rebuilt.String(), topic) || added.name == idHeader ||
			added.name != header && !strings.EqualFold(added.name+"="+added.column.name, header) {
			t.Errorf("got %+v", m)
		}
	})
}
