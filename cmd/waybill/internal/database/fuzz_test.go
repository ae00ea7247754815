package database

import (
	"net/url"
	"regexp"
	"strings"
	"testing"
)

// namesAFile finds the parameters that would make a parser read one.
var namesAFile = regexp.MustCompile(`file|ssl|service|%[5-7]`)

func FuzzPasswordIsReadExactlyOrNeverShown(f *testing.F) {
	for _, start := range []string{"", "1/", "1?", "1#", "%", "@", "é: ", "1,"} {
		f.Add(start, "db/shop")
		f.Add(start, "[::1]:1/shop?tls=false")
	}
	const secret = "hunter2"
	f.Fuzz(func(t *testing.T, start, rest string) {
		if strings.Contains(start+rest, secret) || namesAFile.MatchString(start+rest) || strings.Contains(start, "\x00") {
			t.Skip()
		}
		password := start + secret
		for _, scheme := range []string{"postgres://", "mysql://"} {
			db, err := Parse(scheme+url.UserPassword("app", password).String()+"@db/shop", "")
			if err != nil || passwordOf(db) != password {
				t.Errorf("%s reads the encoded password as %q, %v", scheme, passwordOf(db), err)
			}
			db, err = Parse(scheme+"app:"+password+"@"+rest, "")
			if err != nil && strings.Contains(err.Error(), secret) || err == nil && strings.Contains(db.Name(), secret) {
				t.Errorf("%s shows the password: %v", scheme, err)
			}
		}
	})
}

func passwordOf(db Database) string {
	switch db := db.(type) {
	case postgres:
		return db.config.ConnConfig.Password
	case mysqlDatabase:
		return db.config.Passwd
	}
	return ""
}
