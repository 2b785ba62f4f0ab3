//go:build go1.27

package sigmill

import (
	"crypto"
	"crypto/mldsa"
)

// standardKey gives the type that crypto/x509 and crypto/tls know.
func standardKey(public *PublicKey) (crypto.PublicKey, error) {
	for _, parameters := range []mldsa.Parameters{mldsa.MLDSA44(), mldsa.MLDSA65(), mldsa.MLDSA87()} {
		if len(public.Raw) == parameters.PublicKeySize() {
			return mldsa.NewPublicKey(parameters, public.Raw)
		}
	}
	return nil, invalid("the server's key is not an ML-DSA key")
}

func standardContext(opts crypto.SignerOpts) (context []byte, known bool) {
	options, known := opts.(*mldsa.Options)
	if options != nil && options.Context != "" {
		context = []byte(options.Context)
	}
	return context, known
}

func isMu(hash crypto.Hash) bool { return hash == crypto.MLDSAMu }

var verifyHere = func(key crypto.PublicKey, message, signature []byte) bool {
	return mldsa.Verify(key.(*mldsa.PublicKey), message, signature, nil) == nil
}
