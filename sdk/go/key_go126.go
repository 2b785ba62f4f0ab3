//go:build !go1.27

package sigmill

// This standard library has no ML-DSA.

import "crypto"

func standardKey(public *PublicKey) (crypto.PublicKey, error) { return public, nil }

func standardContext(crypto.SignerOpts) (context []byte, known bool) { return nil, false }

func isMu(crypto.Hash) bool { return false }

// verifyHere is nil, so the server verifies.
var verifyHere func(key crypto.PublicKey, message, signature []byte) bool
