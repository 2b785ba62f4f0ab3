//go:build go1.27

package caller

import (
	"crypto"
	"crypto/mldsa"
	"crypto/sha3"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"net"
	"slices"
	"testing"
	"time"

	"sigmill"
)

func TestTheStandardLibraryTakesAKey(t *testing.T) {
	key := must(serve(t, "127.0.0.1:0").as(t, "all").Key(t.Context(), "k65"))
	public, options := key.Public().(*mldsa.PublicKey), &mldsa.Options{Context: "c"}
	must(0, mldsa.Verify(public, []byte("m"), must(key.Sign(nil, []byte("m"), options)), options))
	mu := sha3.SumSHAKE256(slices.Concat(sha3.SumSHAKE256(public.Bytes(), 64), []byte("\x00\x01cm")), 64)
	must(0, mldsa.Verify(public, []byte("m"), must(key.Sign(nil, mu, crypto.MLDSAMu)), options))
	_, err := key.Sign(nil, mu, sigmill.SignerOpts{Hash: crypto.MLDSAMu, Context: []byte("c")})
	expect(t, err, sigmill.ErrInvalidArgument)

	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(nil, template, template, public, key))
	trusted := x509.NewCertPool()
	trusted.AddCert(must(x509.ParseCertificate(der)))
	near, far := net.Pipe()
	defer near.Close()
	go tls.Server(far, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}).Handshake()
	must(0, tls.Client(near, &tls.Config{RootCAs: trusted, ServerName: "localhost"}).HandshakeContext(t.Context()))
}
