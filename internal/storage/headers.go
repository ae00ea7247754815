package storage

import (
	"encoding/json"
	"fmt"
	"strings"
)

// encodeHeaders writes the JSON whose size Message.Validate measured, or nothing
// when there are no headers.
func encodeHeaders(headers map[string]string) string {
	if len(headers) == 0 {
		return ""
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(headers) // A map of strings always encodes.
	return strings.TrimSuffix(text.String(), "\n")
}

// decodeHeaders reads a JSON object. A value that is no string becomes its JSON
// text, so a long number keeps every digit.
func decodeHeaders(text []byte) (map[string]string, error) {
	var values map[string]json.RawMessage
	if err := json.Unmarshal(text, &values); err != nil {
		return nil, fmt.Errorf("the headers cannot be read: %w", err)
	}
	headers := make(map[string]string, len(values))
	for name, raw := range values {
		value := string(raw)
		if raw[0] == '"' {
			if err := json.Unmarshal(raw, &value); err != nil {
				return nil, fmt.Errorf("the header %q cannot be read: %w", name, err)
			}
		}
		headers[name] = value
	}
	return headers, nil
}
