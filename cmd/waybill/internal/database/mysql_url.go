package database

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// The parser's own errors quote the URL.
var errMySQLURL = errors.New("the MySQL URL is not valid: write mysql://USER:PASSWORD@HOST:PORT/DATABASE, " +
	"and percent-encode any of @/?#% in the password")

var mysqlParameters = []string{"tls", "ca_file", "cert_file", "key_file", "socket"}

func parseMySQL(afterScheme, schema string) (Database, error) {
	if schema != "" {
		return nil, errors.New("MySQL keeps the tables in the URL's database: leave out --schema and the schema key")
	}
	parsed, err := url.Parse("mysql:" + afterScheme)
	if err != nil || !strings.HasPrefix(afterScheme, "//") || parsed.Fragment != "" || strings.Contains(parsed.Path, "@") {
		return nil, errMySQLURL
	}
	query, err := url.ParseQuery(parsed.RawQuery)
	if err != nil {
		return nil, errMySQLURL
	}
	for name, values := range query {
		if !slices.Contains(mysqlParameters, name) {
			return nil, fmt.Errorf("the MySQL URL has an unknown parameter; it takes %s", strings.Join(mysqlParameters, ", "))
		}
		if len(values) > 1 || values[0] == "" {
			return nil, fmt.Errorf("the MySQL URL's parameter %s needs exactly one value", name)
		}
	}

	config := mysql.NewConfig()
	config.User, config.DBName = parsed.User.Username(), strings.TrimPrefix(parsed.Path, "/")
	config.Passwd, _ = parsed.User.Password()
	config.Net, config.Addr = "tcp", net.JoinHostPort(cmp.Or(parsed.Hostname(), "localhost"), cmp.Or(parsed.Port(), "3306"))
	if query.Has("socket") {
		config.Net, config.Addr = "unix", query.Get("socket")
	}
	config.Timeout, config.ConnectionAttributes = connectTimeout, "program_name:waybill"
	// Zero asks the server. The driver's log repeats its errors, outside of ours.
	config.MaxAllowedPacket, config.Logger = 0, &mysql.NopLogger{}
	return mysqlDatabase{config}, secureMySQL(config, query, cmp.Or(parsed.Hostname(), "localhost"))
}

// secureMySQL by default encrypts where the server can, as MySQL's own client does.
func secureMySQL(config *mysql.Config, query url.Values, host string) error {
	caFile, certFile, keyFile := query.Get("ca_file"), query.Get("cert_file"), query.Get("key_file")
	hasFiles, mode := caFile+certFile+keyFile != "", "preferred"
	if hasFiles {
		mode = "true"
	}
	mode = strings.ToLower(cmp.Or(query.Get("tls"), mode))
	switch {
	case !slices.Contains([]string{"true", "false", "preferred", "skip-verify"}, mode):
		return errors.New("the MySQL URL's tls must be true, skip-verify, preferred or false")
	case caFile != "" && mode != "true", hasFiles && mode == "false":
		return errors.New("ca_file, cert_file and key_file need tls=true")
	case mode == "false":
		return nil
	}
	config.TLS = &tls.Config{MinVersion: tls.VersionTLS12, ServerName: host, InsecureSkipVerify: mode != "true"} //nolint:gosec // The URL chooses.
	config.AllowFallbackToPlaintext = mode == "preferred"
	// PAM, LDAP and cloud tokens need the password itself, which only a verified server gets.
	config.AllowCleartextPasswords = mode == "true"
	// A file's name stays out of errors, since it may be a key pasted in its place.
	if caFile != "" {
		authorities, err := os.ReadFile(caFile)
		if config.TLS.RootCAs = x509.NewCertPool(); err != nil || !config.TLS.RootCAs.AppendCertsFromPEM(authorities) {
			return errors.New("ca_file must name a readable file of PEM certificates")
		}
	}
	if certFile+keyFile != "" {
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return errors.New("cert_file and key_file must name readable PEM files, of a certificate and its key")
		}
		config.TLS.Certificates = []tls.Certificate{certificate}
	}
	return nil
}
