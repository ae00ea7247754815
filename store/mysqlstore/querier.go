package mysqlstore

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/waybill/waybill/internal/storage"
)

// maxLiteral is the longest value that is written into a statement.
const maxLiteral = 16 << 10

func querier(runner storage.SQLRunner) storage.Querier {
	return storage.SQLQuerier{Runner: runner, Render: render}
}

// render writes arguments into the statement, which saves the round trip that prepares
// it. Text goes as hexadecimal, which needs no escaping and means the same bytes in
// every character set and SQL mode.
func render(statement storage.SQL) storage.SQL {
	var (
		text  = make([]byte, 0, 2*len(statement.Text))
		rest  = statement.Text
		bound []any
	)
	for _, arg := range statement.Args {
		before, after, _ := strings.Cut(rest, "?")
		text, rest = append(text, before...), after
		if literal := appendLiteral(text, arg); literal != nil {
			text = literal
		} else {
			text, bound = append(text, '?'), append(bound, arg)
		}
	}
	return storage.SQL{Text: string(append(text, rest...)), Args: bound}
}

// appendLiteral returns nil for a value that is better left as an argument.
func appendLiteral(text []byte, arg any) []byte {
	switch value := arg.(type) {
	case int:
		return strconv.AppendInt(text, int64(value), 10)
	case int64:
		return strconv.AppendInt(text, value, 10)
	case bool:
		return strconv.AppendBool(text, value)
	case string:
		// An argument would be converted from the connection's character set.
		return appendBytes(text, []byte(value))
	case []byte:
		if value == nil {
			return append(text, "NULL"...)
		}
		if len(value) <= maxLiteral {
			return appendBytes(text, value)
		}
	}
	return nil
}

func appendBytes(text, value []byte) []byte {
	return append(hex.AppendEncode(append(text, "x'"...), value), '\'')
}
