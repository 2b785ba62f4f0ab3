// The Go client against real servers. $PROGRAM is sigmill, and $KEYS has the keys of conftest.py.
package caller

import (
	"bufio"
	"bytes"
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"time"

	"github.com/cloudflare/circl/sign/mldsa/mldsa44"

	"sigmill"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type server struct {
	address, folder string
	process         *os.Process
}

// Each caller's token is its name.
func serve(t *testing.T, address string) server {
	folder := t.TempDir()
	config := "[audit]\nfile = 'audit'\n"
	for name, grants := range map[string]string{
		"all":  "sign_mu = ['*']\nverify = ['*']\npublic_key = ['*']\nmanage = ['*']",
		"sign": "",
		"slow": "signatures_per_second = 1000\nburst = 40",
	} {
		config += fmt.Sprintf("[caller.%s]\ntokens = [{sha256 = '%x'}]\nsign = ['*']\n%s\n", name, sha256.Sum256([]byte(name)), grants)
	}
	must(0, os.WriteFile(filepath.Join(folder, "config"), []byte(config), 0o600))
	must(0, os.CopyFS(filepath.Join(folder, "keys"), os.DirFS(os.Getenv("KEYS"))))
	command := exec.CommandContext(t.Context(), os.Getenv("PROGRAM"), "serve", "--manage-keys", "--keys", filepath.Join(folder, "keys"),
		"--config", filepath.Join(folder, "config"), "--listen", address, "--http", "127.0.0.1:0")
	log := bufio.NewScanner(must(command.StderrPipe()))
	must(0, command.Start())
	t.Cleanup(func() { command.Wait() })
	for log.Scan() {
		if found := regexp.MustCompile(`serving gRPC on (\S+)`).FindStringSubmatch(log.Text()); found != nil {
			return server{found[1], folder, command.Process}
		}
	}
	panic("the server did not start")
}

func (s server) as(t *testing.T, token string) *sigmill.Client {
	client := must(sigmill.New(sigmill.Config{Address: s.address, Token: token}))
	t.Cleanup(func() { client.Close() })
	return client
}

func (s server) audit() string { return string(must(os.ReadFile(filepath.Join(s.folder, "audit")))) }

// checker verifies under k44, with CIRCL.
func (s server) checker(t *testing.T) func(message, context, signature []byte) {
	var public mldsa44.PublicKey
	must(0, public.UnmarshalBinary(must(s.as(t, "all").Key(t.Context(), "k44")).PublicKey().Raw))
	return func(message, context, signature []byte) {
		if !mldsa44.Verify(&public, message, context, signature) {
			t.Errorf("the signature of %.20q is not valid", message)
		}
	}
}

func expect(t *testing.T, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Errorf("got %v, and not %v", err, kind)
	}
}

func TestALargeMessageIsHashedOnlyForTheVersionsThatItNeeds(t *testing.T) {
	s := serve(t, "127.0.0.1:0")
	client, message := s.as(t, "all"), make([]byte, 2<<20)
	for version, fetches := range map[uint32]int{2: 1, 1: 2} {
		signed := must(client.Sign(t.Context(), "two", message, sigmill.WithVersion(version)))
		before := strings.Count(s.audit(), "GetPublicKey")
		valid := must(client.VerifyReader(t.Context(), "two", bytes.NewReader(message), signed.Signature))
		if got := strings.Count(s.audit(), "GetPublicKey") - before; !valid || got != fetches {
			t.Errorf("version %d: valid is %v, after %d public keys", version, valid, got)
		}
		if !must(client.VerifyReader(t.Context(), "two", bytes.NewBuffer(message), signed.Signature)) {
			t.Errorf("version %d is not valid from a reader that cannot seek", version)
		}
	}
}

// With Go 1.27 it verifies here, and before that on the server.
func TestStandardTokens(t *testing.T) {
	s := serve(t, "127.0.0.1:0")
	client, checks := s.as(t, "all"), sigmill.JWTChecks{Issuer: "me", Audience: "b"}
	issue := func(key string, claims any) string {
		return must(client.SignJWT(t.Context(), key, claims, sigmill.WithType("JWT")))
	}
	var all sync.WaitGroup
	for n := range 300 {
		all.Go(func() {
			claims := json.RawMessage(fmt.Sprintf(`{"iss": "me", "aud": ["a", "b"], "n": %d}`, n))
			if got := must(client.VerifyJWT(t.Context(), "two", issue("two", claims), checks)); !bytes.Equal(got, claims) {
				t.Errorf("%s came back as %s", claims, got)
			}
		})
	}
	all.Wait()
	here := strings.HasPrefix(runtime.Version(), "go1.27")
	if audit := s.audit(); strings.Count(audit, `"SignJwt"`) == 300 || strings.Contains(audit, `"Verify"`) == here {
		t.Errorf("the calls were not merged, or not verified in the right place")
	}
	must(client.RotateKey(t.Context(), "two", sigmill.Rotation{}))
	good := issue("two", map[string]any{"iss": "me", "aud": "b"})
	must(client.VerifyJWT(t.Context(), "two", good, checks))
	must(client.RotateKey(t.Context(), "two", sigmill.Rotation{}))
	must(client.RetireKey(t.Context(), "two", 3))
	must(s.as(t, "all").VerifyJWT(t.Context(), "two", good, checks))
	parts := strings.Split(good, ".")
	for _, token := range []string{
		"", good + "=", parts[0] + ".e30." + parts[2], "eyJhbGciOiJub25lIn0." + parts[1] + ".",
		issue("k65", map[string]any{"iss": "me", "aud": "b"}),
		issue("two", map[string]any{"ISS": "me", "aud": "b"}),
		issue("two", map[string]any{"iss": "me", "aud": []any{map[string]any{}}}),
		issue("two", map[string]any{"iss": "me", "aud": "b", "exp": 1}),
		issue("two", map[string]any{"iss": "me", "aud": "b", "nbf": 1e12}),
	} {
		_, err := client.VerifyJWT(t.Context(), "two", token, checks)
		expect(t, err, sigmill.ErrInvalidToken)
	}
	_, err := client.VerifyJWT(t.Context(), "two", good, sigmill.JWTChecks{})
	expect(t, err, sigmill.ErrInvalidToken)
	for _, claims := range []any{1, json.RawMessage("\xff"), func() {}} {
		_, err = client.SignJWT(t.Context(), "two", claims)
		expect(t, err, sigmill.ErrInvalidArgument)
	}
}

func TestGoroutinesShareBatches(t *testing.T) {
	s := serve(t, "127.0.0.1:0")
	client, check := s.as(t, "all"), s.checker(t)
	var all sync.WaitGroup
	signatures := make([][]byte, 500)
	for n := range signatures {
		all.Go(func() { signatures[n] = must(client.Sign(t.Context(), "k44", fmt.Append(nil, n))).Signature })
	}
	all.Wait()
	for n, signature := range signatures {
		check(fmt.Append(nil, n), nil, signature)
	}
	if calls := strings.Count(s.audit(), "SignBatch"); calls == 0 || calls == len(signatures) {
		t.Errorf("there were %d calls", calls)
	}
}

func TestSignManyIsLazyAndKeepsToAQuota(t *testing.T) {
	s := serve(t, "127.0.0.1:0")
	check := s.checker(t)
	for _, token := range []string{"all", "slow"} {
		read, got := 0, 0
		endless := func(yield func([]byte) bool) {
			for buffer := make([]byte, 0, 20); yield(fmt.Append(buffer, read)); read++ {
			}
		}
		for signed, err := range s.as(t, token).SignMany(t.Context(), "k44", endless) {
			check(fmt.Append(nil, got), nil, must(signed, err).Signature)
			if got++; got == 300 {
				break
			}
		}
		if got != 300 || read > got+2048 {
			t.Errorf("it read %d and gave %d", read, got)
		}
	}
}

func TestSignAllPacksWhatAQuotaAllows(t *testing.T) {
	for token, count := range map[string]int{"all": 2100, "slow": 200} {
		s := serve(t, "127.0.0.1:0")
		check := s.checker(t)
		messages := make([][]byte, count)
		for n := range messages {
			messages[n] = fmt.Append(nil, n)
		}
		for n, signed := range must(s.as(t, token).SignAll(t.Context(), "k44", messages)) {
			check(messages[n], nil, signed.Signature)
		}
		if token == "all" && strings.Count(s.audit(), "SignPacked") != 3 {
			t.Errorf("the log is %.2000s", s.audit())
		}
		_, err := s.as(t, token).SignAll(t.Context(), "absent", messages)
		expect(t, err, sigmill.ErrKeyNotFound)
	}
}

func TestMessagesOfAnySize(t *testing.T) {
	s := serve(t, "127.0.0.1:0")
	check, option := s.checker(t), sigmill.WithContextString([]byte("c"))
	for _, token := range []string{"all", "sign"} {
		client := s.as(t, token)
		for _, size := range []int{0, 1 << 20, 1<<20 + 1, 3 << 20} {
			message := bytes.Repeat([]byte("abcdefg"), size)[:size]
			check(message, []byte("c"), must(client.Sign(t.Context(), "k44", message, option)).Signature)
			pipe := iotest.HalfReader(bytes.NewReader(message))
			check(message, []byte("c"), must(client.SignReader(t.Context(), "k44", pipe, option)).Signature)
		}
		torn := io.MultiReader(bytes.NewReader(make([]byte, 2<<20)), iotest.ErrReader(io.ErrUnexpectedEOF))
		_, err := client.SignReader(t.Context(), "k44", torn)
		expect(t, err, io.ErrUnexpectedEOF)
		if strings.Contains(s.audit(), "SignLarge") != (token == "sign") {
			t.Error("it should upload only where mu is not allowed")
		}
	}
}

func TestAnyEnabledVersionVerifies(t *testing.T) {
	client, ctx := serve(t, "127.0.0.1:0").as(t, "all"), t.Context()
	for _, message := range [][]byte{nil, make([]byte, 2<<20)} {
		signed := must(client.Sign(ctx, "two", message, sigmill.WithVersion(1)))
		if !must(client.VerifyReader(ctx, "two", bytes.NewReader(message), signed.Signature)) ||
			must(client.Verify(ctx, "two", message, signed.Signature, sigmill.WithVersion(2))) ||
			must(client.Verify(ctx, "two", append(message, 0), signed.Signature)) {
			t.Errorf("a wrong verdict on %d bytes", len(message))
		}
	}
}

func TestAKeyIsASigner(t *testing.T) {
	s := serve(t, "127.0.0.1:0")
	var key crypto.Signer = must(s.as(t, "all").Key(t.Context(), "k44", sigmill.Deterministic()))
	check, hello := s.checker(t), []byte("hello")
	check(hello, nil, must(key.Sign(nil, hello, crypto.Hash(0))))
	check(hello, []byte("c"), must(key.Sign(nil, hello, &sigmill.SignerOpts{Context: []byte("c")})))

	digest := sha512.Sum512(hello)
	prehashed := must(key.Sign(nil, digest[:], crypto.SHA512))
	if !bytes.Equal(prehashed, must(crypto.SignMessage(key, nil, hello, crypto.SHA512))) {
		t.Error("SignMessage and Sign disagree")
	}
	file := filepath.Join(s.folder, "m")
	must(0, errors.Join(os.WriteFile(file, hello, 0o600), os.WriteFile(file+".sig", prehashed, 0o600)))
	must(exec.Command(os.Getenv("PROGRAM"), "verify", "--key", "k44", "--keys", os.Getenv("KEYS"), "--prehash=SHA2-512", file).Output())
	for _, opts := range []crypto.SignerOpts{crypto.MD5, crypto.SHA512, &rsa.PSSOptions{}} {
		_, err := key.Sign(nil, hello, opts)
		expect(t, err, sigmill.ErrInvalidArgument)
	}
}

func TestARestartIsWaitedForAndADeadlineIsNot(t *testing.T) {
	s := serve(t, "127.0.0.1:0")
	client, check := s.as(t, "all"), s.checker(t)
	must(client.Sign(t.Context(), "k44", nil))
	s.process.Signal(syscall.SIGKILL)
	s.process.Wait()
	soon, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := client.Sign(soon, "k44", nil)
	expect(t, err, context.DeadlineExceeded)

	var waiting sync.WaitGroup
	waiting.Go(func() { check(nil, nil, must(client.Sign(t.Context(), "k44", nil)).Signature) })
	serve(t, s.address)
	waiting.Wait()
}

func TestEachFailureHasItsKind(t *testing.T) {
	s, ctx := serve(t, "127.0.0.1:0"), t.Context()
	_, err := s.as(t, "wrong").Sign(ctx, "k44", nil)
	expect(t, err, sigmill.ErrUnauthenticated)
	_, err = s.as(t, "sign").Key(ctx, "k44")
	expect(t, err, sigmill.ErrPermissionDenied)
	client := s.as(t, "all")
	_, err = client.Sign(ctx, "absent", nil)
	expect(t, err, sigmill.ErrKeyNotFound)
	client.Close()
	_, err = client.Sign(ctx, "k44", nil)
	expect(t, err, sigmill.ErrClosed)

	absent := "unix:" + filepath.Join(s.folder, "absent")
	_, err = must(sigmill.New(sigmill.Config{Address: absent, Timeout: 100 * time.Millisecond})).Sign(ctx, "k44", nil)
	expect(t, err, sigmill.ErrUnavailable)
	for _, config := range []sigmill.Config{{}, {Address: "http://localhost"}, {Address: "signer.example:1", Token: "a"}} {
		_, err = sigmill.New(config)
		expect(t, err, sigmill.ErrInvalidArgument)
	}
}

func TestReplicasShareTheCalls(t *testing.T) {
	a, b := serve(t, "127.0.0.1:0"), serve(t, "127.0.0.1:0")
	client := server{address: a.address + "," + b.address}.as(t, "all")
	for a.audit() == "" || b.audit() == "" {
		must(client.Sign(t.Context(), "k44", nil))
	}
}

func TestManagingKeys(t *testing.T) {
	s, ctx := serve(t, "127.0.0.1:0"), t.Context()
	client := s.as(t, "all")
	must(client.CreateKey(ctx, "new", "ML-DSA-44"))
	if must(client.RotateKey(ctx, "new", sigmill.Rotation{IfOlderThan: time.Hour})).Made {
		t.Error("a young key was rotated")
	}
	must(client.RotateKey(ctx, "new", sigmill.Rotation{Stage: true}))
	must(client.RotateKey(ctx, "new", sigmill.Rotation{Activate: true}))
	must(client.DisableKey(ctx, "new", 0))
	_, disabled := client.Sign(ctx, "new", nil)
	must(client.EnableKey(ctx, "new", 0))
	must(client.RetireKey(ctx, "new", 1))
	key := must(client.DescribeKey(ctx, "new"))
	if key.KeyVersion != 2 || key.Versions[0].State != "retired" || key.Versions[1].Created.IsZero() || len(must(client.ListKeys(ctx))) != 5 {
		t.Errorf("the key is %+v", key)
	}
	_, exists := client.CreateKey(ctx, "new", "")
	_, denied := s.as(t, "sign").CreateKey(ctx, "other", "")
	if !errors.Is(disabled, sigmill.ErrKeyUnusable) || !errors.Is(exists, sigmill.ErrKeyExists) ||
		!errors.Is(denied, sigmill.ErrPermissionDenied) {
		t.Error(disabled, exists, denied)
	}
}

func TestAFileThatChangesWhileItIsRead(t *testing.T) {
	for _, token := range []string{"all", "sign"} {
		client := serve(t, "127.0.0.1:0").as(t, token)
		file := must(os.Create(filepath.Join(t.TempDir(), "large")))
		must(0, file.Truncate(8<<30))
		go func() {
			for must(file.Seek(0, io.SeekCurrent)) < 4<<20 {
				time.Sleep(time.Millisecond)
			}
			must(0, file.Truncate(10))
		}()
		if _, err := client.SignReader(t.Context(), "k44", file); !errors.Is(err, sigmill.ErrInvalidArgument) {
			t.Errorf("as %s: %v", token, err)
		}
	}
}
