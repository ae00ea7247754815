// Command waybill migrates, runs and inspects a transactional outbox.
package main

import (
	"os"

	"github.com/waybill/waybill/cmd/waybill/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
