// CIRCL as a command, for the tests that cross keys and signatures with it. Keys are in PEM, the
// message is standard input, and the result is standard output.
//
//	generate ALGORITHM | public KEY | sign KEY CONTEXT | verify PUBLIC_KEY CONTEXT SIGNATURE
package main

import (
	"io"
	"log"
	"os"

	"github.com/cloudflare/circl/pki"
	"github.com/cloudflare/circl/sign"
	"github.com/cloudflare/circl/sign/schemes"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func run(command string, arguments []string) []byte {
	if command == "generate" {
		_, key, err := schemes.ByName(arguments[0]).GenerateKey()
		return must(pki.MarshalPEMPrivateKey(must(key, err)))
	}
	pem := must(os.ReadFile(arguments[0]))
	if command == "public" {
		return must(pki.MarshalPEMPublicKey(must(pki.UnmarshalPEMPrivateKey(pem)).Public().(sign.PublicKey)))
	}
	message := must(io.ReadAll(os.Stdin))
	options := &sign.SignatureOpts{Context: arguments[1]}
	if command == "sign" {
		key := must(pki.UnmarshalPEMPrivateKey(pem))
		return key.Scheme().Sign(key, message, options)
	}
	key := must(pki.UnmarshalPEMPublicKey(pem))
	if !key.Scheme().Verify(key, message, must(os.ReadFile(arguments[2])), options) {
		log.Fatal("the signature is not valid")
	}
	return nil
}

func main() {
	must(os.Stdout.Write(run(os.Args[1], os.Args[2:])))
}
