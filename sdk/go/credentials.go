package sigmill

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// secrets holds the paths of a client's credentials, or their contents.
type secrets struct{ token, ca, certificate, key string }

func (s *secrets) each() []*string { return []*string{&s.token, &s.ca, &s.certificate, &s.key} }

// renewer follows the files of the credentials. One that is faulty, as while it is being replaced,
// leaves all as it was.
type renewer struct {
	given Config
	paths secrets

	mutex             sync.Mutex
	contents          secrets
	current           Config
	readAt, changedAt time.Time
}

func newRenewer(config Config) (*renewer, error) {
	r := &renewer{given: config, paths: secrets{token: config.TokenFile}, readAt: time.Now()}
	if config.TLS == nil {
		r.paths.ca, r.paths.certificate, r.paths.key = os.Getenv("SIGMILL_TLS_CA"), os.Getenv("SIGMILL_TLS_CERT"), os.Getenv("SIGMILL_TLS_KEY")
	}
	var err error
	for _, path := range r.paths.each() {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	if err == nil {
		r.contents, r.current, err = r.read()
	}
	return r, err
}

func (r *renewer) read() (contents secrets, config Config, err error) {
	for i, path := range r.paths.each() {
		if *path == "" {
			continue
		}
		text, err := os.ReadFile(*path)
		if err != nil {
			return contents, config, invalid("%v", err)
		}
		if *contents.each()[i] = strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")); *contents.each()[i] == "" {
			return contents, config, invalid("%s is empty", *path)
		}
	}
	config = r.given
	if contents.token != "" {
		config.Token, _, _ = strings.Cut(contents.token, "\n")
	}
	config.Token = strings.TrimSpace(config.Token)
	if strings.ContainsFunc(config.Token, func(r rune) bool { return r < '!' || r > '~' }) {
		return contents, config, invalid("the token has a space, or a character that is not ASCII")
	}
	if contents.ca+contents.certificate+contents.key != "" {
		config.TLS, err = contents.tls()
	}
	return contents, config, err
}

func (s *secrets) tls() (*tls.Config, error) {
	config := &tls.Config{}
	if s.ca != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(s.ca)) {
			return nil, invalid("SIGMILL_TLS_CA has no certificate in PEM")
		}
	}
	if s.certificate+s.key != "" {
		pair, err := tls.X509KeyPair([]byte(s.certificate), []byte(s.key))
		if err != nil {
			return nil, invalid("SIGMILL_TLS_CERT and SIGMILL_TLS_KEY: %v", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// renew reads the files again, unless that has been done since then.
func (r *renewer) renew(since time.Time, channels *pool) (token string, changedAt time.Time) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.readAt.Before(since) {
		r.readAt = time.Now()
		r.reread(channels)
	}
	return r.current.Token, r.changedAt
}

func (r *renewer) reread(channels *pool) {
	for _, path := range r.paths.each() {
		if info, err := os.Stat(*path); *path != "" && (err != nil || !info.Mode().IsRegular()) {
			return
		}
	}
	contents, config, err := r.read()
	if err != nil || contents == r.contents {
		return
	}
	// A connection shows its certificate only once, so a new one needs new channels.
	r.contents.token = contents.token
	if contents != r.contents && channels.replace(config.dial) != nil {
		return
	}
	r.contents, r.current, r.changedAt = contents, config, time.Now()
}
