package mount

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"

	"github.com/frockhost/frockhost/host/internal/binding"
	"github.com/frockhost/frockhost/host/internal/egress"
	"github.com/frockhost/frockhost/host/internal/failure"
	"github.com/frockhost/frockhost/host/internal/instance"
	"github.com/frockhost/frockhost/host/internal/mcpclient"
	"github.com/frockhost/frockhost/host/internal/oauth"
	"github.com/frockhost/frockhost/internal/journal"
	"github.com/frockhost/frockhost/internal/text"
	"github.com/frockhost/frockhost/internal/wire"
)

// A remoteServer is the starter of an MCP server that runs elsewhere. Where a wrapped server has a process, a remote
// one has a session. The rest is the same for both: tools that change are withdrawn, and a change of grants ends every
// session.
type remoteServer struct{ *server }

// Start connects to the server. Every failure is temporary, since none can be the fault of pinned code.
func (s remoteServer) Start(ctx context.Context, spec *instance.Spec, callers *instance.Callers) (instance.Process, failure.List) {
	if err := s.cleared(); err != nil {
		return nil, spec.Subject().FailedWith(failure.Resolve, err)
	}
	session, err := s.connect(ctx, spec, callers)
	if err != nil {
		return nil, connectFailure(spec, err).MarkTemporary()
	}
	return session, nil
}

func (s remoteServer) connect(ctx context.Context, spec *instance.Spec, callers *instance.Callers) (*mcpclient.Remote, error) {
	account, client, err := s.account(spec, callers)
	if err != nil {
		return nil, err
	}
	var sent []string
	for _, g := range spec.Package.Grants.HTTP {
		sent = append(sent, egress.SecretsOf(g)...)
	}
	ctx, cancel := instance.WithPhaseTimeout(ctx)
	defer cancel()
	session, err := mcpclient.Connect(ctx, mcpclient.Address{
		Endpoint: account, Mask: s.env.Vault.With(sent...).MaskBytes, Logger: spec.Logger, Closed: client.Close,
	}, s.clientConfig(spec, callers))
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%w: %w", os.ErrDeadlineExceeded, err)
	}
	return session, err
}

// account returns the way to the server for callers, under the grants that are in force now. The caller must close
// the client, through which the account sends its requests.
func (s remoteServer) account(spec *instance.Spec, callers *instance.Callers) (*oauth.Account, *egress.Client, error) {
	p, _ := s.grants.InForce()
	client, err := egress.NewClient(egress.ClientConfig{
		Grants: p.Grants.HTTP, Network: egress.System(), Secret: s.secret, Log: requestLog{callers, spec}.record,
	})
	if err != nil {
		return nil, nil, err
	}
	return &oauth.Account{StateDir: s.env.loginsIn, ID: p.Manifest.ID, URL: p.Manifest.Runtime.URL, Grant: client, Vault: &s.env.Vault}, client, nil
}

// secret returns the present value of a secret that the file in force declares.
func (s remoteServer) secret(name string) (string, error) {
	_, file := s.grants.InForce()
	return (&binding.Env{File: file, Vault: &s.env.Vault}).Secret(name)
}

// connectFailure returns the failure to connect to a remote server, with its remedy.
func connectFailure(spec *instance.Spec, err error) failure.List {
	status, answered := errors.AsType[*mcpclient.StatusError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, unreachable := errors.AsType[net.Error](err)
	var remedy []string
	switch {
	case answered && (status.Status == http.StatusUnauthorized || status.Status == http.StatusForbidden):
		remedy = []string{"Check the token in the headers of the package's http grant, or the rights of the user who logged in."}
	case answered && status.Status < 500 && status.Status != http.StatusTooManyRequests:
		remedy = []string{"Check that the URL is the server's address for streamable HTTP, which often ends in /mcp."}
	case untrusted:
		remedy = []string{"If the server has a certificate authority of its own, name its file as caFile in the http grant."}
	case answered || unreachable:
		remedy = []string{"Check the URL and the network. To verify without remote servers, run: frockhost verify --offline"}
	}
	message := fmt.Sprintf("it cannot be used at %s: %v", spec.Package.Manifest.Runtime.URL, err)
	return spec.Subject().Failed(failure.Mount, message, remedy...)
}

// A requestLog records the HTTP requests of one session with a remote server.
type requestLog struct {
	callers *instance.Callers
	spec    *instance.Spec
}

// record stores a request in the log of the call that it is made for, before it leaves. A request that is for no
// call, such as a handshake, goes to the host's own log.
func (l requestLog) record(ctx context.Context, method, target string, refusal error) error {
	use := journal.BindingUsed{
		CallID: mcpclient.CallID(ctx), Package: l.spec.Package.Manifest.ID, Operation: wire.MethodHTTPDo,
		Target: text.Cut(l.spec.Mask(method+" "+target), 512),
	}
	if refusal != nil {
		use.Refused = l.spec.Mask(refusal.Error())
	}
	calls := slices.DeleteFunc(l.callers.InFlight(), func(c *binding.Call) bool { return c.ID != use.CallID })
	if len(calls) == 0 {
		l.spec.Logger.Info("a request was made outside a call", "target", use.Target, "refused", use.Refused)
	}
	for _, call := range calls {
		use.Effect = refusal == nil && method == http.MethodPost && !call.ReadOnly
		call.Run.Log(use)
		if err := call.Depart(ctx); err != nil {
			return err
		}
	}
	return nil
}
