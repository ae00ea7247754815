package config

import (
	"strings"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/field"
	"github.com/waybill/waybill/internal/names"
	"github.com/waybill/waybill/internal/service/route"
	"github.com/waybill/waybill/internal/setting"
	"github.com/waybill/waybill/internal/transporturl"
)

func readSource(name string, v value, transports transporturl.Schemes, ignoreTopics reader) Source {
	source := Source{Name: name}
	id := checked(func(location string) error {
		source.ID = location
		_, err := field.Parse(location)
		return err
	})
	from := func(v value) {
		checked(func(url string) (err error) {
			if source.From, err = transports.ParseSourceFrom(url, v.reread()); err == nil {
				v.file.recordFiles(url)
			}
			return err
		})(v)
	}
	v.mapping(keys{"id": id, "url": from, "on_conflict": conflictPolicy(&source.OnConflict), "ignore_topics": ignoreTopics}, "url")
	return source
}

func (c *Config) ignoreTopics(source string) reader {
	return list(checked(func(pattern string) error {
		if c.IgnoredTopics == nil {
			c.IgnoredTopics = map[string][]string{}
		}
		c.IgnoredTopics[source] = append(c.IgnoredTopics[source], strings.TrimSpace(pattern))
		return names.CheckPattern(pattern)
	}))
}

func conflictPolicy(into *waybill.ConflictPolicy) func(value) {
	return checked(func(text string) error {
		*into = waybill.ConflictPolicy(text)
		return names.CheckConflictPolicy(*into)
	})
}

func readRoute(name string, v value, options Options) route.Definition {
	d := options.RouteDefaults
	d.Name = name
	known := keys{
		"topics": list(checked(func(pattern string) error {
			d.Topics = append(d.Topics, strings.TrimSpace(pattern))
			return names.CheckPattern(pattern)
		})),
		"source": checked(func(source string) error {
			d.Source = source
			return names.Check("source", source)
		}),
		"backoff": func(v value) { readBackoff(v, &d) },
	}
	for _, s := range d.Settings() {
		known[s.Key] = parsed(s.Value)
	}
	to := destination{transports: options.Transports}
	to.addKeys(known)
	v.mapping(known, "to")
	d.To, d.EndpointKeys = to.sink(v), to.extras.Endpoints.EncryptionKeys
	return d
}

func readBackoff(v value, d *route.Definition) {
	v.mapping(keys{
		"first":   parsed(setting.Period(&d.FirstBackoff, 30*setting.Day)),
		"longest": parsed(setting.Period(&d.LongestBackoff, 30*setting.Day)),
	}, "first", "longest")
	if d.LongestBackoff != 0 && d.LongestBackoff < d.FirstBackoff {
		v.at("longest").fail("must be no shorter than first")
	}
}
