package console_test

import (
	"log"
	"net/http"
	"os"

	"github.com/waybill/waybill/console"
	"github.com/waybill/waybill/store/pgstore"
)

var (
	store *pgstore.Store
	mux   = http.NewServeMux()
)

func Example() {
	handler, err := console.New(store, console.Token(os.Getenv("CONSOLE_TOKEN")))
	if err != nil {
		log.Fatal(err)
	}
	mux.Handle("/ops/waybill/", http.StripPrefix("/ops/waybill", handler))
}

type employee struct {
	Email  string
	OnCall bool
}

// signedIn stands for the application's own sessions.
var signedIn func(*http.Request) (employee, bool)

func ExampleAuthorize() {
	access := console.Authorize(func(r *http.Request) (console.User, bool) {
		who, ok := signedIn(r)
		return console.User{Name: who.Email, ReadOnly: !who.OnCall}, ok
	})
	handler, err := console.New(store, access)
	if err != nil {
		log.Fatal(err)
	}
	mux.Handle("/ops/waybill/", http.StripPrefix("/ops/waybill", handler))
}
