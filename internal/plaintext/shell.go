package plaintext

import (
	"fmt"
	"regexp"
	"strings"
)

var bareWord = regexp.MustCompile(`^[\w./:@+-]+$`)

// ShellWord quotes text as one word of a command that is printed for someone to
// paste. Text that is not safe to print uses the $'…' form of bash and zsh.
func ShellWord(text string) string {
	switch {
	case bareWord.MatchString(text):
		return text
	case Line(text, len(text)) == text:
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	var word strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' {
			fmt.Fprintf(&word, `\x%02x`, b)
		} else {
			word.WriteByte(b)
		}
	}
	return "$'" + word.String() + "'"
}
