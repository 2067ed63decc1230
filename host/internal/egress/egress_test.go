package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
)

func rule(t *testing.T, pattern string, ranges ...netip.Prefix) Rule {
	t.Helper()
	r, err := NewRule(pattern, ranges)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestMatches(t *testing.T) {
	for _, tc := range []struct {
		pattern, target string
		want            bool
	}{
		{"api.test", "API.test.:443", true},
		{"api.test", "api.test:8443", false},
		{"api.test", "x.api.test:443", false},
		{"api.test:8443", "api.test:8443", true},
		{"api.test:8443", "api.test:443", false},
		{"*.api.test", "a.b.api.test:443", true},
		{"*.api.test", "api.test:443", false},
		{"*.api.test", "myapi.test:443", false},
		{"*.api.test:81", "a.api.test:81", true},
		{"*.0.1", "10.0.0.1:443", false},
		{"::1", "[0:0::1]:443", true},
		{"[::1]", "[::1]:443", true},
		{"[::1]:81", "[::1]:443", false},
	} {
		target, err := ParseTarget(tc.target)
		if got := rule(t, tc.pattern).Matches(target, 443); err != nil || got != tc.want {
			t.Errorf("%+v: got %v, %v", tc, got, err)
		}
	}
}

func TestBadTargets(t *testing.T) {
	for _, s := range []string{"", "a", "a:0", "a:65536", "a:http", ":1", "a..b:1", "a b:1", "\u212aey.test:1", "[fe80::1%eth0]:1"} {
		if target, err := ParseTarget(s); err == nil {
			t.Errorf("%q was read as %v", s, target)
		}
	}
}

func FuzzParseTarget(f *testing.F) {
	for _, s := range []string{"Api.test.:443", "[::ffff:1.2.3.4]:1", "1.2.3.4.:80"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if target, err := ParseTarget(s); err == nil {
			if again, err := ParseTarget(target.String()); err != nil || again != target {
				t.Errorf("%q is %v, and then %v, %v", s, target, again, err)
			}
		}
	})
}

func TestAdmits(t *testing.T) {
	plain := rule(t, "api.test")
	for _, s := range []string{
		"127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "0.1.2.3", "224.0.0.1",
		"255.255.255.255", "::", "::1", "fe80::1", "fd00::1", "fec0::1", "::ffff:127.0.0.1", "::ffff:10.0.0.1", "::10.0.0.1",
		"64:ff9b::10.0.0.1", "2002:a00:1::1",
	} {
		addr := netip.MustParseAddr(s)
		if plain.Admits(addr) {
			t.Errorf("%s is admitted", s)
		}
		listed := rule(t, "api.test", netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()))
		if !listed.Admits(addr) || !rule(t, s).Admits(addr) {
			t.Errorf("%s is refused by a rule that names it", s)
		}
	}
	for _, s := range []string{"203.0.113.1", "::ffff:203.0.113.1", "2001:db8::1", "64:ff9b::203.0.113.1"} {
		if !plain.Admits(netip.MustParseAddr(s)) {
			t.Errorf("%s is refused", s)
		}
	}
	if local := rule(t, "localhost:81"); !local.Admits(netip.IPv6Loopback()) || local.Admits(netip.MustParseAddr("10.0.0.1")) {
		t.Error("localhost must admit loopback alone")
	}
}

func TestDialSkipsWhatIsRefusedFailsOrHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		want, _ := net.Pipe()
		n := Network{
			Resolve: func(context.Context, string) (addrs []netip.Addr, _ error) {
				for _, s := range []string{"10.0.0.1", "203.0.113.1", "203.0.113.2", "::ffff:203.0.113.3"} {
					addrs = append(addrs, netip.MustParseAddr(s))
				}
				return addrs, nil
			},
			Connect: func(ctx context.Context, _, address string) (net.Conn, error) {
				switch address {
				case "203.0.113.1:81":
					<-ctx.Done()
				case "203.0.113.2:81":
				case "203.0.113.3:81":
					return want, nil
				default:
					t.Errorf("%s was dialled", address)
				}
				return nil, errors.New("no answer")
			},
		}
		target := Target{"api.test", 81}
		if got, err := n.Dial(t.Context(), target, rule(t, "api.test").Admits); got != want {
			t.Errorf("got %v, %v", got, err)
		}
		if _, err := n.Dial(t.Context(), target, netip.Addr.IsLoopback); !errors.As(err, new(*RefusedError)) {
			t.Errorf("got %v, want a refusal", err)
		}
	})
}
