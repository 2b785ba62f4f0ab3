package sigmill

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	_ "google.golang.org/grpc/health" // so that round robin leaves out a replica that is not ready
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
)

// Config says how to reach a server. What it leaves empty comes from the environment.
type Config struct {
	// HOST:PORT, several of those with commas, dns:///NAME:PORT or unix:PATH; or $SIGMILL_SERVER.
	Address string

	// A bearer token; or $SIGMILL_TOKEN.
	Token string

	// A file with the token, in place of Token. Like the next three, it is read again as it changes.
	TokenFile string

	// Or the files $SIGMILL_TLS_CA, $SIGMILL_TLS_CERT and $SIGMILL_TLS_KEY; or else no TLS.
	TLS *tls.Config

	// Whether a token may leave this machine without TLS.
	AllowInsecure bool

	// A call gives up after this long without any answer, by default a minute. A wait that the
	// server asks for does not count. A context's deadline holds in any case.
	Timeout time.Duration
}

const roundRobin = `{"loadBalancingConfig": [{"round_robin": {}}],
	"healthCheckConfig": {"serviceName": "sigmill.v1.Signer"}}`

func (c *Config) complete() error {
	c.Address = strings.TrimSpace(cmp.Or(c.Address, os.Getenv("SIGMILL_SERVER")))
	c.Timeout = cmp.Or(c.Timeout, time.Minute)
	switch {
	case c.Address == "":
		return invalid("give the server's address, or set SIGMILL_SERVER")
	case c.Token != "" && c.TokenFile != "":
		return invalid("give Token or TokenFile, not both")
	case c.Timeout < 0:
		return invalid("the timeout is negative")
	}
	c.Token = cmp.Or(c.Token, os.Getenv("SIGMILL_TOKEN"))
	return nil
}

func (c *Config) dial() (*grpc.ClientConn, error) {
	list, byDNS := strings.CutPrefix(c.Address, "dns:///")
	var addresses []resolver.Address
	local := true
	if !strings.HasPrefix(list, "unix:") {
		for address := range strings.SplitSeq(list, ",") {
			address = strings.TrimSpace(address)
			host, port, err := net.SplitHostPort(address)
			if err != nil || host == "" || port == "" || strings.Trim(port, "0123456789") != "" {
				return nil, invalid("%q is neither HOST:PORT nor unix:PATH", address)
			}
			number, _ := netip.ParseAddr(host)
			local = local && (host == "localhost" || number.IsLoopback())
			addresses = append(addresses, resolver.Address{Addr: address})
		}
	}

	security := insecure.NewCredentials()
	if c.TLS != nil {
		security = credentials.NewTLS(c.TLS)
	} else if c.Token != "" && !local && !c.AllowInsecure {
		return nil, invalid("the token would leave this machine without TLS; set TLS, or else AllowInsecure")
	}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(security),
		grpc.WithDisableServiceConfig(),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: 20 * time.Second,
		}),
		// A replica that has frozen keeps its connections, and only a ping finds that out.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
	}
	if local || len(addresses) > 1 {
		options = append(options, grpc.WithNoProxy())
	}
	if byDNS || len(addresses) > 1 {
		options = append(options, grpc.WithDefaultServiceConfig(roundRobin))
	}
	switch len(addresses) {
	case 0:
		return grpc.NewClient(c.Address, options...)
	case 1:
		return grpc.NewClient("dns:///"+addresses[0].Addr, options...)
	}
	replicas := manual.NewBuilderWithScheme("replicas")
	replicas.InitialState(resolver.State{Addresses: addresses})
	return grpc.NewClient("replicas:///"+addresses[0].Addr, append(options, grpc.WithResolvers(replicas))...)
}
