package email_test

import (
	"log"
	"os"

	"github.com/waybill/waybill/relay"
	"github.com/waybill/waybill/transport/email"
)

func ExampleNewSink() {
	var store relay.Store // From pgstore.Open, for example.
	r := relay.New(store)

	sink, err := email.NewSink(
		email.Server{Addr: "smtp.shop.example:587", Username: "shop", Password: os.Getenv("SMTP_PASSWORD")},
		email.Template{
			From:    "Shop <hello@shop.example>",
			To:      "{{.email}}",
			ToName:  "{{.name}}",
			Subject: "Welcome, {{.name}}",
			Text:    "Hello {{.name}}, your account is ready.",
			HTML:    "<p>Hello <b>{{.name}}</b>, your account is ready.</p>",
		},
	)
	if err != nil {
		log.Fatal(err)
	}
	defer sink.Close()
	r.Route("welcome", "account.created", sink)
}
