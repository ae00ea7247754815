package email

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// decodePayload returns what the templates see.
func decodePayload(payload []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(payload, []byte("\ufeff"))))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return nil, fmt.Errorf("the payload of a mail must be JSON: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("the payload of a mail must be JSON, with nothing after it")
	}
	return withNumbers(value), nil
}

// withNumbers gives numbers types that templates can compare, and that print an
// order's number in full rather than as 1.2e+07.
func withNumbers(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			value[name] = withNumbers(member)
		}
	case []any:
		for i, element := range value {
			value[i] = withNumbers(element)
		}
	case json.Number:
		if n, err := value.Int64(); err == nil {
			return integer(n)
		}
		if n, err := value.Float64(); err == nil && strings.Contains(value.String(), ".") {
			return decimal(n)
		}
	}
	return value
}

type decimal float64

func (d decimal) String() string { return strconv.FormatFloat(float64(d), 'f', -1, 64) }

type integer int64

// Format lets printf "%.2f" work on a price that happens to be whole.
func (n integer) Format(state fmt.State, verb rune) {
	if format := fmt.FormatString(state, verb); verb == 'f' {
		_, _ = fmt.Fprintf(state, format, float64(n))
	} else {
		_, _ = fmt.Fprintf(state, format, int64(n))
	}
}
