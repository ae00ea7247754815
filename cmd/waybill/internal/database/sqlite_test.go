package database

import (
	"strings"
	"testing"
)

func TestSQLiteURLTakesNoParameters(t *testing.T) {
	if _, err := Parse("sqlite:shop.db?_busy_timeout=5000", ""); err == nil || !strings.Contains(err.Error(), "leave out the parameters") {
		t.Errorf("got %v", err)
	}
	if db, err := Parse("sqlite:why?.db", ""); err != nil || db.Name() != "why?.db" {
		t.Errorf("got %v, %v", db, err)
	}
}
