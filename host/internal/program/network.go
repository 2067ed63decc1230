package program

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/sandbox"
	"github.com/frockhost/frockhost/internal/text"
)

const maxLogged = 512

// resolverSettings is a program's /etc/resolv.conf. The option keeps a resolver from first trying a short name with
// the machine's domain added.
const resolverSettings = "nameserver 127.0.0.1\noptions ndots:0\n"

var (
	proxyVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"}
	// trustVariables name a file of certificates that takes the place of the system's: in OpenSSL and Go, Python's
	// requests, curl, git, cargo and Amazon's libraries.
	trustVariables = []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE"}
	// extraTrustVariables name a file of certificates that Node.js, Bun and Deno trust beside their own.
	extraTrustVariables = []string{"NODE_EXTRA_CA_CERTS", "DENO_CERT"}
	// systemBundles are the places where systems keep all their certificate authorities in one file.
	systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}
)

// newProxy returns the proxy that enforces the package's http and tcp grants, or nil if it has none and is not
// watched either.
func (s *Spec) newProxy() (*egress.Proxy, error) {
	grants := s.Package.Grants
	if len(grants.HTTP)+len(grants.TCP) == 0 && !s.isWatched() {
		return nil, nil
	}
	proxy, err := egress.NewProxy(egress.ProxyConfig{
		HTTP: grants.HTTP, TCP: grants.TCP, Network: s.network, ReadOnly: s.ReadOnly,
		Secret: s.secret, Vault: s.Vault, Log: s.logUse,
	})
	if err != nil {
		return nil, s.problem(err.Error())
	}
	return proxy, nil
}

// isWatched reports whether the host is to learn of every connection that the program tries, so that it can advise.
// A command is not watched, since the tests that it runs may rely on a name that does not resolve.
func (s *Spec) isWatched() bool { return !s.OneCall && !s.Sealed && s.Sandbox != sandbox.Off }

func (s *Spec) logUse(ctx context.Context, use egress.Use) error {
	operation := journal.OperationProxy
	if use.TCP {
		operation = journal.OperationTunnel
	}
	return s.Log(ctx, journal.BindingUsed{
		Package: s.Package.Manifest.ID, Operation: operation,
		Target: s.loggable(use.Target), Effect: use.Effect, Refused: s.loggable(use.Refused),
	})
}

// loggable masks and shortens text that comes from the program.
func (s *Spec) loggable(untrusted string) string {
	return text.Cut(s.Vault.For(s.Package.Grants).Mask(untrusted), maxLogged)
}

// giveNetwork leads p's connections to proxy, and returns the variables that p needs for that. It writes the files
// that p needs into the new folder dir, where p can only read them.
func (s *Spec) giveNetwork(p *sandbox.Program, proxy *egress.Proxy, dir string) (map[string]string, error) {
	env := map[string]string{}
	if proxy == nil {
		return env, nil
	}
	set := func(names []string, value string) {
		for _, name := range names {
			env[name] = value
		}
	}
	if len(s.Package.Grants.HTTP) > 0 {
		set(proxyVariables, "http://"+sandbox.ProxyAddress)
		// Node.js ignores the proxy variables unless this one is set.
		env["NODE_USE_ENV_PROXY"] = "1"
		// A library such as axios addresses the proxy itself, and Node.js would send that request through the proxy too.
		set([]string{"NO_PROXY", "no_proxy"}, sandbox.ProxyAddress)
	}
	// A machine whose name cannot be read needs no line for it.
	self, _ := os.Hostname()
	files := map[string][]byte{"hosts": proxy.Hosts(self), "resolv.conf": []byte(resolverSettings)}
	p.Ports, p.ProxyLogin = proxy.Ports(), proxy.Login()
	p.Replaced = map[string]string{"/etc/hosts": filepath.Join(dir, "hosts"), "/etc/resolv.conf": filepath.Join(dir, "resolv.conf")}
	if certificate := proxy.Certificate(); certificate != nil {
		// The system's authorities are still needed for the grants that are tunnels.
		files["authority.pem"], files["bundle.pem"] = certificate, slices.Concat(certificate, systemAuthorities())
		set(extraTrustVariables, filepath.Join(dir, "authority.pem"))
		set(trustVariables, filepath.Join(dir, "bundle.pem"))
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return nil, err
		}
		p.Read = append(p.Read, path)
	}
	return env, nil
}

// systemAuthorities returns the certificates that the system trusts, in PEM form, or nil if it has no such file.
func systemAuthorities() []byte {
	for _, path := range systemBundles {
		if bundle, err := os.ReadFile(path); err == nil {
			return bundle
		}
	}
	return nil
}
