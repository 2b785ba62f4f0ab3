// Signs a batch, a stream and a large file on a Sigmill server, and verifies them here with CIRCL.
//
//	go generate && go run . 127.0.0.1:50051 release large.iso
package main

//go:generate go build -o . google.golang.org/protobuf/cmd/protoc-gen-go google.golang.org/grpc/cmd/protoc-gen-go-grpc
//go:generate protoc -I ../../proto --plugin=protoc-gen-go --plugin=protoc-gen-go-grpc --go_out=. --go-grpc_out=. --go_opt=module=example,Msigmill/v1/signer.proto=example/api --go-grpc_opt=module=example,Msigmill/v1/signer.proto=example/api sigmill/v1/signer.proto

import (
	"context"
	"crypto/sha3"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"time"

	"github.com/cloudflare/circl/sign"
	"github.com/cloudflare/circl/sign/schemes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"example/api"
)

const signingContext = "example"

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func transport(ca, cert, key string) credentials.TransportCredentials {
	if ca == "" {
		return insecure.NewCredentials()
	}
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(must(os.ReadFile(ca)))
	if cert != "" {
		config.Certificates = []tls.Certificate{must(tls.LoadX509KeyPair(cert, key))}
	}
	return credentials.NewTLS(config)
}

// In a batch or a stream, an item can fail by itself.
func verify(key sign.PublicKey, items []*api.Item, results []*api.SignResult) {
	options := &sign.SignatureOpts{Context: signingContext}
	for i, item := range items {
		if !key.Scheme().Verify(key, item.GetMessage(), results[i].GetSignature(), options) {
			log.Fatalf("item %s has no valid signature: %s", item.Id, results[i].GetError().GetMessage())
		}
	}
}

// FIPS 204's message representative, which lets a file of any size stay here.
func muOf(publicKey []byte, path string) []byte {
	file := must(os.Open(path))
	defer file.Close()
	hash := sha3.NewSHAKE256()
	must(hash.Write(slices.Concat(sha3.SumSHAKE256(publicKey, 64), []byte{0, byte(len(signingContext))}, []byte(signingContext))))
	must(io.Copy(hash, file))
	mu := make([]byte, 64)
	must(hash.Read(mu))
	return mu
}

// It reads while it writes: the server stops reading a stream whose replies are not taken.
func signStream(stream api.Signer_SignStreamClient, name string, version uint32, items []*api.Item) []*api.SignResult {
	go func() {
		for chunk := range slices.Chunk(items, 250) {
			if stream.Send(&api.SignStreamRequest{Key: name, KeyVersion: version, Items: chunk}) != nil {
				return // Recv tells why
			}
		}
		_ = stream.CloseSend()
	}()
	var results []*api.SignResult
	for {
		reply, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return results
		}
		results = append(results, must(reply, err).Results...)
	}
}

func main() {
	ca := flag.String("ca", "", "use TLS, and the token in $SIGMILL_TOKEN if any")
	cert := flag.String("cert", "", "the client's certificate")
	certKey := flag.String("cert-key", "", "its private key")
	flag.Parse()
	if flag.NArg() != 3 {
		log.Fatal("usage: [flags] ADDRESS KEY FILE")
	}
	name, path := flag.Arg(1), flag.Arg(2)

	connection := must(grpc.NewClient(flag.Arg(0), grpc.WithTransportCredentials(transport(*ca, *cert, *certKey))))
	defer connection.Close()
	signer := api.NewSignerClient(connection)
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	if token := os.Getenv("SIGMILL_TOKEN"); token != "" && *ca != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}

	// Every request names the version, so a rotation meanwhile changes nothing.
	published := must(signer.GetPublicKey(ctx, &api.GetPublicKeyRequest{Key: name}))
	version := published.KeyVersion
	key := must(schemes.ByName(published.Algorithm).UnmarshalBinaryPublicKey(published.Raw))
	items := make([]*api.Item, 2000)
	for i := range items {
		message := &api.Item_Message{Message: fmt.Appendf(nil, "invoice %d", i)}
		items[i] = &api.Item{Id: fmt.Sprint(i), Payload: message, Context: []byte(signingContext)}
	}

	batch := must(signer.SignBatch(ctx, &api.SignBatchRequest{Key: name, KeyVersion: version, Items: items[:100]}))
	verify(key, items[:100], batch.Results)
	fmt.Printf("batch: %d valid\n", len(batch.Results))

	verify(key, items, signStream(must(signer.SignStream(ctx)), name, version, items))
	fmt.Printf("stream: %d valid\n", len(items))

	mu := &api.Item{Payload: &api.Item_Mu{Mu: muOf(published.Raw, path)}}
	reply := must(signer.Sign(ctx, &api.SignRequest{Key: name, KeyVersion: version, Item: mu}))
	if err := os.WriteFile(path+".sig", reply.Signature, 0o644); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("file: signed in %s.sig\n", path)
}
