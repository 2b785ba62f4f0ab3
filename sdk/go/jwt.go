package sigmill

import (
	"context"
	"crypto"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"google.golang.org/grpc"

	"sigmill/sigmillv1"
)

const (
	claimsBytes  = 512 << 10
	keepKeys     = time.Minute            // so a version that is disabled stops verifying
	refreshPause = 100 * time.Millisecond // since anyone can make up a kid
)

var signatureBytes = map[string]int{"ML-DSA-44": 2420, "ML-DSA-65": 3309, "ML-DSA-87": 4627}

// WithType gives [Client.SignJWT] the header's typ, such as "at+jwt".
func WithType(typ string) Option { return func(s *settings) { s.jwtType = typ } }

// SignJWT issues a JSON Web Token. The claims are what [json.Marshal] makes an object of, or a
// [json.RawMessage], which is signed as it is. Calls made at once go as one batch.
func (c *Client) SignJWT(ctx context.Context, key string, claims any, options ...Option) (string, error) {
	s, err := settingsOf(key, options)
	if err != nil {
		return "", err
	}
	text, given := claims.(json.RawMessage)
	if !given {
		if text, err = json.Marshal(claims); err != nil {
			return "", invalid("%v", err)
		}
	}
	if len(text) > claimsBytes || !utf8.Valid(text) || !utf8.ValidString(s.jwtType) {
		return "", invalid("the claims and typ must be UTF-8, of at most 512 KiB")
	}
	if s.deterministic || len(s.context) > 0 {
		return "", invalid("a token is signed hedged, and without a context string")
	}
	s.jwt = true
	signed, err := c.enqueue(ctx, s.terms, s.item(text)).wait()
	return string(signed.Signature), err
}

func (c *Client) sendClaims(ctx context.Context, timeout time.Duration, t terms, items []*sigmillv1.Item) ([]result, error) {
	request := &sigmillv1.SignJwtRequest{Key: t.key, KeyVersion: t.version, Typ: t.jwtType}
	for _, item := range items {
		request.Claims = append(request.Claims, string(item.GetMessage()))
	}
	var reply *sigmillv1.SignJwtResponse
	err := c.attempt(ctx, timeout, len(items), func(ctx context.Context, trailer grpc.CallOption) (err error) {
		reply, err = c.stub.SignJwt(ctx, request, trailer)
		return err
	})
	if err != nil {
		return nil, err
	}
	token := func(each *sigmillv1.SignJwtResult) []byte { return []byte(each.GetToken()) }
	return resultsOf(reply.Results, len(items), reply.KeyVersion, token)
}

// JWTChecks is what [Client.VerifyJWT] asks of a token's claims, beside its exp and nbf.
type JWTChecks struct {
	Issuer   string        // any, if it is empty
	Audience string        // if it is empty, a token may name none
	Leeway   time.Duration // for clocks that differ
}

// VerifyJWT returns the claims of a token that an enabled version of the key has signed, or else
// [ErrInvalidToken]. From Go 1.27 on it verifies here, with public keys that it keeps for a minute.
func (c *Client) VerifyJWT(ctx context.Context, key, token string, checks JWTChecks) (json.RawMessage, error) {
	parsed, err := parseToken(token)
	if err != nil {
		return nil, fmt.Errorf("%w: %v", ErrInvalidToken, err)
	}
	var valid bool
	if verifyHere == nil {
		valid, err = c.Verify(ctx, key, parsed.signingInput, parsed.signature)
	} else {
		var public crypto.PublicKey
		public, err = c.publishedKey(ctx, key, parsed.kid)
		valid = public != nil && verifyHere(public, parsed.signingInput, parsed.signature)
	}
	if err != nil {
		return nil, err
	}
	if !valid {
		return nil, fmt.Errorf("%w: no enabled version of key %q has signed it", ErrInvalidToken, key)
	}
	if err := checks.apply(parsed.claims); err != nil {
		return nil, fmt.Errorf("%w: %v", ErrInvalidToken, err)
	}
	return parsed.claims, nil
}

type parsedToken struct {
	signingInput, claims, signature []byte
	kid                             string
}

func parseToken(token string) (parsed parsedToken, err error) {
	if token = strings.TrimSpace(token); len(token) > 7 && strings.EqualFold(token[:7], "bearer ") {
		token = strings.TrimSpace(token[7:])
	}
	if len(token) > 2*claimsBytes || strings.Count(token, ".") != 2 || strings.ContainsAny(token, "\r\n") {
		return parsed, errors.New("it is not three parts with dots between them, within 1 MiB")
	}
	var parts [3][]byte
	for i, part := range strings.Split(token, ".") {
		if parts[i], err = base64.RawURLEncoding.Strict().DecodeString(part); err != nil {
			return parsed, err
		}
	}
	var header map[string]any // a struct would ignore the case of names
	if err := json.Unmarshal(parts[0], &header); err != nil {
		return parsed, err
	}
	algorithm, _ := header["alg"].(string)
	if _, critical := header["crit"]; critical || len(parts[2]) == 0 || signatureBytes[algorithm] != len(parts[2]) {
		return parsed, errors.New("its header has crit, or its alg is not its signature's")
	}
	kid, _ := header["kid"].(string)
	return parsedToken{[]byte(token[:strings.LastIndex(token, ".")]), parts[1], parts[2], kid}, nil
}

func (checks JWTChecks) apply(text []byte) error {
	var claims map[string]any
	if err := json.Unmarshal(text, &claims); err != nil || claims == nil {
		return errors.New("its claims are not a JSON object")
	}
	now, leeway := float64(time.Now().UnixMilli())/1000, checks.Leeway.Seconds()
	if value, has := claims["exp"]; has {
		if end, is := value.(float64); !is || now-leeway >= end {
			return errors.New("it has expired")
		}
	}
	if value, has := claims["nbf"]; has {
		if start, is := value.(float64); !is || now+leeway < start {
			return errors.New("it is not valid yet")
		}
	}
	if checks.Issuer != "" && claims["iss"] != checks.Issuer {
		return fmt.Errorf("its issuer is not %q", checks.Issuer)
	}
	audiences, several := claims["aud"].([]any)
	if !several {
		audiences = []any{claims["aud"]}
	}
	if checks.Audience == "" && claims["aud"] != nil {
		return errors.New("it is for a certain audience; name yours in JWTChecks")
	}
	if checks.Audience != "" && !slices.Contains(audiences, any(checks.Audience)) {
		return fmt.Errorf("it is not for the audience %q", checks.Audience)
	}
	return nil
}

// keySet holds the versions of one key that were not disabled at a time, by their kids.
type keySet struct {
	asOf time.Time
	keys map[string]crypto.PublicKey
}

type publishedKeys struct {
	latest     atomic.Pointer[keySet]
	refreshing chan struct{} // a lock that a context can give up on
	triedAt    time.Time     // under that
}

// publishedKey is nil for a kid that the key does not have.
func (c *Client) publishedKey(ctx context.Context, key, kid string) (crypto.PublicKey, error) {
	entry, known := c.published.Load(key)
	if !known {
		fresh := &publishedKeys{refreshing: make(chan struct{}, 1)}
		fresh.latest.Store(&keySet{})
		entry, _ = c.published.LoadOrStore(key, fresh)
	}
	published, arrived := entry.(*publishedKeys), time.Now()
	if set := published.latest.Load(); set.keys[kid] != nil && arrived.Sub(set.asOf) < keepKeys {
		return set.keys[kid], nil
	}
	select {
	case published.refreshing <- struct{}{}:
		defer func() { <-published.refreshing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	old := published.latest.Load()
	if old.asOf.After(arrived) {
		return old.keys[kid], nil
	}
	c.sleep(ctx, time.Until(published.triedAt.Add(refreshPause)))
	published.triedAt = time.Now()
	info, err := c.DescribeKey(ctx, key)
	if err != nil {
		return nil, err
	}
	set := &keySet{published.triedAt, map[string]crypto.PublicKey{}}
	for _, version := range info.Versions {
		if !slices.Contains([]string{"current", "enabled", "staged", "retired"}, version.State) {
			continue
		}
		if public := old.keys[version.Kid]; public != nil {
			set.keys[version.Kid] = public
		} else if found, err := c.Key(ctx, key, WithVersion(version.KeyVersion)); err == nil {
			set.keys[found.public.Kid] = found.standard
		} else if !errors.Is(err, ErrKeyUnusable) {
			return nil, err
		}
	}
	published.latest.Store(set)
	return set.keys[kid], nil
}
