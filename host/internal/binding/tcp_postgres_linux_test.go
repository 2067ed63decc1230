package binding_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/frockhost/frockhost/host"
	"github.com/frockhost/frockhost/host/internal/hosttest"
	"github.com/frockhost/frockhost/internal/store/storetest"
	"github.com/frockhost/frockhost/sdk"
)

func init() {
	asks := map[string]any{"permissions": []string{"secrets", "tcp"}}
	builtins = append(builtins, host.Builtin{Manifest: hosttest.Manifest(hosttest.Package("pg", "query"), asks), Main: postgresPlugin})
}

// newPool returns a pool that has no connection yet. Each connection is made during the tool call that first
// needs it.
func newPool(ctx context.Context, url string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.ConnConfig.DialFunc = sdk.Dial
	config.ConnConfig.LookupFunc = func(_ context.Context, host string) ([]string, error) {
		// The name is passed on unresolved, because the host resolves it.
		return []string{host}, nil
	}
	config.BeforeConnect = func(ctx context.Context, c *pgx.ConnConfig) (err error) {
		c.Password, err = sdk.Secret(ctx, "db")
		return err
	}
	return pgxpool.NewWithConfig(ctx, config)
}

type query struct {
	SQL      string
	Patience time.Duration
}

func postgresPlugin() {
	p := sdk.New("pg", "1.0.0")
	var pool *pgxpool.Pool
	p.OnStart(func(ctx context.Context) error {
		config, err := sdk.Config[struct{ URL string }](ctx)
		if err == nil {
			pool, err = newPool(ctx, config.URL)
		}
		return err
	})
	sdk.AddTool(p, hosttest.Tool("query"), func(ctx context.Context, in query) (answer string, err error) {
		if in.Patience > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, in.Patience)
			defer cancel()
		}
		err = pool.QueryRow(ctx, in.SQL).Scan(&answer)
		return answer, err
	})
	p.Serve()
}

const password = "canary-5d41402abc"

func TestPostgres(t *testing.T) {
	t.Setenv("FROCK_TEST_PASSWORD", password)
	port := storetest.StartPostgres(t, password)
	start := func(granted int) *hosttest.Run {
		return hosttest.New(t, fmt.Sprintf(`
packages:
  - source: builtin:pg
    config: {URL: "postgres://frock@localhost:%d/postgres?pool_max_conns=4"}
    limits: {memory: 4GiB, deadline: 1m, cpu: 1m}
    grants: {tcp: ["localhost:%d"], secrets: [db]}
secrets: {db: {env: FROCK_TEST_PASSWORD}}`, port, granted)).Start().Run(nil)
	}
	start(port-1).Call("query", query{SQL: "select 'a'"}).Fails(sdk.KindRecoverable, "not in the tcp grant")

	run := start(port)
	backend := query{SQL: "select pg_backend_pid()::text"}
	// Both calls see the same backend process, which shows that one connection serves them.
	run.Call("query", backend).Is(run.Call("query", backend).OK())

	backends := make([]string, 32)
	var calls sync.WaitGroup
	for i := range backends {
		calls.Go(func() { backends[i] = run.Call("query", query{SQL: backend.SQL + " from pg_sleep(0.02)"}).OK() })
	}
	calls.Wait()
	slices.Sort(backends)
	if n := len(slices.Compact(backends)); n > 4 {
		t.Errorf("%d connections served a pool of 4", n)
	}

	if got := run.Call("query", query{SQL: "select repeat('x', 3000000)"}).OK(); len(got) != 3000000 {
		t.Errorf("got %d bytes", len(got))
	}
	run.Call("query", query{SQL: "select 'a' from pg_sleep(60)", Patience: 50 * time.Millisecond}).Fails(sdk.KindRecoverable, "deadline exceeded")
	run.Call("query", query{SQL: "select (6 * 7)::text"}).Is("42")
}
