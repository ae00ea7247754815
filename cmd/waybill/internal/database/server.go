package database

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill/waybill/internal/service/config"
	"github.com/waybill/waybill/relay"
	"github.com/waybill/waybill/store/mysqlstore"
	"github.com/waybill/waybill/store/pgstore"
	"github.com/waybill/waybill/store/sqlitestore"
)

const (
	// postgresServerPool is a default. The relay adds its own connections.
	postgresServerPool = 4
	// mysqlServerPool is the smallest from which the relay takes all the connections that it can use.
	mysqlServerPool = 24
)

// Server has many tenants behind one pool: the schemas of a PostgreSQL database, the databases
// of a MySQL server, or the SQLite files of a directory.
type Server struct {
	Stores Stores
	Close  func()
	open   func(ctx context.Context, schema string) (relay.Store, error)
	// ping says in the command line's words why the server cannot be used.
	ping func(context.Context) error
	// database returns a tenant with connections of its own.
	database func(schema string) Database
}

// Stores is what the Server types of the store packages have in common.
type Stores interface {
	relay.Server
	List(ctx context.Context, pattern string) ([]string, error)
	Migrate(ctx context.Context, schema string) error
}

// NewServer validates a URL without connecting. The file is as for [ParseFrom].
func NewServer(url, file string) (*Server, error) {
	db, err := ParseFrom(url, file, "")
	if err != nil {
		return nil, err
	}
	return db.server()
}

// Locate returns the server and the schema of a database that is one tenant.
func (URLs) Locate(url, schema string) (config.Selection, error) {
	db, err := Parse(url, schema)
	if err != nil {
		return config.Selection{}, err
	}
	return db.locate(strings.TrimSpace(url))
}

func asStore[Store relay.Store](open func(context.Context, string) (Store, error)) func(context.Context, string) (relay.Store, error) {
	return func(ctx context.Context, schema string) (relay.Store, error) { return open(ctx, schema) }
}

func (p postgres) server() (*Server, error) {
	settings := p.config.Copy()
	if !strings.Contains(settings.ConnString(), "pool_max_conns=") {
		settings.MaxConns = postgresServerPool
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), settings)
	if err != nil {
		return nil, err
	}
	stores := pgstore.NewServer(pool)
	return &Server{
		Stores: stores, Close: pool.Close, open: asStore(stores.Open),
		ping:     explained(pool.Ping, p.explainConnect),
		database: func(schema string) Database { return postgres{config: p.config, schema: schema} },
	}, nil
}

func (p postgres) locate(url string) (config.Selection, error) {
	conn := p.config.ConnConfig
	searchPath := conn.RuntimeParams["search_path"]
	if p.schema == "" && strings.ContainsAny(searchPath, `,"$`) {
		return config.Selection{}, errors.New("the URL's search_path is not one plain name: add a schema key")
	}
	schema := cmp.Or(p.schema, strings.ToLower(searchPath))
	return config.Selection{URL: url, Pattern: cmp.Or(schema, "public"), Name: cmp.Or(schema, conn.Database, conn.User)}, nil
}

func (m mysqlDatabase) server() (*Server, error) {
	connector, err := mysql.NewConnector(m.config)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(mysqlServerPool)
	db.SetMaxIdleConns(tenantsAtOnce)
	stores := mysqlstore.NewServer(db)
	return &Server{
		Stores: stores, Close: func() { _ = db.Close() }, open: asStore(stores.Open),
		ping: explained(db.PingContext, m.explainConnect),
		database: func(schema string) Database {
			settings := m.config.Clone()
			settings.DBName = schema
			return mysqlDatabase{config: settings}
		},
	}, nil
}

// locate takes the database out of the URL, so that the databases of one server share a pool.
func (m mysqlDatabase) locate(string) (config.Selection, error) {
	if m.config.DBName == "" {
		return config.Selection{}, errors.New("the MySQL URL must name a database, or come with a schemas key")
	}
	return config.Selection{URL: m.serverURL, Pattern: m.config.DBName, Name: m.config.DBName}, nil
}

func (s sqlite) server() (*Server, error) {
	// A missing directory may yet be mounted, but waiting does not turn a file into one.
	if err := s.checkDirectory(); err != nil && !isMissing(s.path) {
		return nil, err
	}
	stores := sqlitestore.NewServer(s.path)
	return &Server{
		Stores: stores, Close: func() { _ = stores.Close() }, open: asStore(stores.Open),
		ping:     func(context.Context) error { return s.checkDirectory() },
		database: func(file string) Database { return sqlite{path: filepath.Join(s.path, file)} },
	}, nil
}

func (s sqlite) checkDirectory() error {
	if info, err := os.Stat(s.path); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a directory: on SQLite, the URL names the directory that holds the tenants' files", s.path)
	}
	return nil
}

func (s sqlite) locate(string) (config.Selection, error) {
	return config.Selection{URL: "sqlite:" + filepath.Dir(s.path), Pattern: s.Name(), Name: s.Name()}, nil
}

func explained(ping func(context.Context) error, explain func(error) error) func(context.Context) error {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		if err := ping(ctx); err != nil {
			return explain(err)
		}
		return nil
	}
}
