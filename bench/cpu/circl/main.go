// Cloudflare's CIRCL as a C library, for the side-by-side benchmark.
package main

import "C"

import (
	"unsafe"

	"github.com/cloudflare/circl/sign"
	"github.com/cloudflare/circl/sign/mldsa/mldsa44"
	"github.com/cloudflare/circl/sign/mldsa/mldsa65"
	"github.com/cloudflare/circl/sign/mldsa/mldsa87"
)

const inputSize = 32

// CIRCL's key objects hold the expanded matrix, so these are prepared keys.
type level struct {
	scheme         sign.Scheme
	public         sign.PublicKey
	private        sign.PrivateKey
	encodedPublic  []byte
	encodedPrivate []byte
}

var levels = []level{
	{scheme: mldsa44.Scheme()}, {scheme: mldsa65.Scheme()}, {scheme: mldsa87.Scheme()},
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func item(base unsafe.Pointer, index, size int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(base, index*size)), size)
}

//export peerSetKey
func peerSetKey(which C.int, seed unsafe.Pointer) {
	l := &levels[which]
	l.public, l.private = l.scheme.DeriveKey(item(seed, 0, inputSize))
	l.encodedPublic = must(l.public.MarshalBinary())
	l.encodedPrivate = must(l.private.MarshalBinary())
}

//export peerGenerate
func peerGenerate(which, _ C.int, seeds unsafe.Pointer, count C.int, out unsafe.Pointer) C.int {
	scheme := levels[which].scheme
	for i := 0; i < int(count); i++ {
		public, _ := scheme.DeriveKey(item(seeds, i, inputSize))
		copy(item(out, i, scheme.PublicKeySize()), must(public.MarshalBinary()))
	}
	return count
}

//export peerSign
func peerSign(which, cold C.int, texts unsafe.Pointer, count C.int, out unsafe.Pointer) C.int {
	l := levels[which]
	for i := 0; i < int(count); i++ {
		if cold != 0 {
			l.private = must(l.scheme.UnmarshalBinaryPrivateKey(l.encodedPrivate))
		}
		signature := l.scheme.Sign(l.private, item(texts, i, inputSize), nil)
		copy(item(out, i, len(signature)), signature)
	}
	return count
}

//export peerVerify
func peerVerify(which, cold C.int, texts unsafe.Pointer, count C.int, in unsafe.Pointer) C.int {
	l := levels[which]
	var valid C.int
	for i := 0; i < int(count); i++ {
		if cold != 0 {
			l.public = must(l.scheme.UnmarshalBinaryPublicKey(l.encodedPublic))
		}
		signature := item(in, i, l.scheme.SignatureSize())
		if l.scheme.Verify(l.public, item(texts, i, inputSize), signature, nil) {
			valid++
		}
	}
	return valid
}

func main() {}
