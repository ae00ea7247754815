package waybillotel_test

import (
	"log"

	"github.com/waybill/waybill/store/pgstore"
	"github.com/waybill/waybill/waybillotel"
)

func ExampleInstrument() {
	var store *pgstore.Store // from pgstore.Open

	stop, err := waybillotel.Instrument(store)
	if err != nil {
		log.Fatal(err)
	}
	defer stop()
}
