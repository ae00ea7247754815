package cli

import (
	"regexp"
	"strings"

	"github.com/waybill/waybill/internal/plaintext"
)

const maxLineBytes = 2000

// printable returns text as one line that cannot control a terminal.
func printable(text string) string {
	return plaintext.Line(text, maxLineBytes)
}

var shellSafe = regexp.MustCompile(`^[\w./:-]+$`)

func shellQuote(word string) string {
	if shellSafe.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
