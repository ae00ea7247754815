package endpoint

import (
	"net/url"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/transport/webhook"
)

func httpSink(parsed *url.URL) (Sink, error) {
	sink, err := webhook.NewSink(parsed.String())
	if err != nil {
		return nil, err
	}
	return func(Env) (waybill.Sink, func(), error) { return sink, nothingToClose, nil }, nil
}
