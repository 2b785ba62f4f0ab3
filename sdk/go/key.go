package sigmill

import (
	"bytes"
	"context"
	"crypto"
	_ "crypto/sha256" // for Hash.New
	_ "crypto/sha512"
	"io"

	"sigmill/sigmillv1"
)

// PublicKey is one version of a key, as anyone may have it.
type PublicKey struct {
	Algorithm string // ML-DSA-44, ML-DSA-65 or ML-DSA-87
	Raw       []byte // as FIPS 204 encodes it
	PEM       string // SubjectPublicKeyInfo
	Kid       string // as a token's header has it
}

// Equal is as the standard library's public keys have it.
func (p *PublicKey) Equal(other crypto.PublicKey) bool {
	theirs, is := other.(*PublicKey)
	return is && bytes.Equal(p.Raw, theirs.Raw)
}

// A Key is one version of a key on the server, which a rotation does not change. It is a
// [crypto.Signer] and a [crypto.MessageSigner].
type Key struct {
	client   *Client
	settings settings
	public   *PublicKey
	standard crypto.PublicKey
}

var _ crypto.MessageSigner = (*Key)(nil)

// SignerOpts gives a [Key] the context string for one signature.
type SignerOpts struct {
	Hash    crypto.Hash // 0 for pure ML-DSA
	Context []byte
}

// HashFunc makes it a [crypto.SignerOpts].
func (o SignerOpts) HashFunc() crypto.Hash { return o.Hash }

var hashNames = map[crypto.Hash]string{
	crypto.SHA224: "SHA2-224", crypto.SHA256: "SHA2-256", crypto.SHA384: "SHA2-384", crypto.SHA512: "SHA2-512",
	crypto.SHA512_224: "SHA2-512/224", crypto.SHA512_256: "SHA2-512/256",
	crypto.SHA3_224: "SHA3-224", crypto.SHA3_256: "SHA3-256", crypto.SHA3_384: "SHA3-384", crypto.SHA3_512: "SHA3-512",
}

// Key fetches the public key. The options hold for all that the result signs.
func (c *Client) Key(ctx context.Context, name string, options ...Option) (*Key, error) {
	s, err := settingsOf(name, options)
	if err != nil {
		return nil, err
	}
	reply, err := call(ctx, c, c.stub.GetPublicKey, &sigmillv1.GetPublicKeyRequest{Key: name, KeyVersion: s.version})
	if err != nil {
		return nil, err
	}
	s.version = reply.KeyVersion
	public := &PublicKey{reply.Algorithm, reply.Raw, reply.Pem, reply.Kid}
	standard, err := standardKey(public)
	if err != nil {
		return nil, err
	}
	return &Key{c, s, public, standard}, nil
}

// Version is the number of this version.
func (k *Key) Version() uint32 { return k.settings.version }

// Public returns a *crypto/mldsa.PublicKey from Go 1.27 on, and before that a *[PublicKey].
func (k *Key) Public() crypto.PublicKey { return k.standard }

// PublicKey returns the same key in its encodings, with any version of Go.
func (k *Key) PublicKey() *PublicKey { return k.public }

// Sign takes the message itself if opts is nil or names no hash, as Ed25519 does. Otherwise it takes
// a digest and gives HashML-DSA, or with crypto.MLDSAMu it takes mu. The randomness is the server's.
func (k *Key) Sign(_ io.Reader, data []byte, opts crypto.SignerOpts) ([]byte, error) {
	s, hash, err := k.read(opts)
	if err != nil {
		return nil, err
	}
	var p *pending
	if hash == 0 {
		p = k.client.start(context.Background(), s, data)
	} else if len(data) != hash.Size() {
		return nil, invalid("the digest has %d bytes; %v gives %d", len(data), hash, hash.Size())
	} else if isMu(hash) {
		p = k.client.enqueue(context.Background(), s.terms, &sigmillv1.Item{Payload: &sigmillv1.Item_Mu{Mu: bytes.Clone(data)}})
	} else {
		digest := &sigmillv1.Item_Prehash{Prehash: &sigmillv1.Prehash{Hash: hashNames[hash], Digest: data}}
		p = k.client.enqueue(context.Background(), s.terms, &sigmillv1.Item{Context: s.context, Payload: digest})
	}
	signed, err := p.wait()
	return signed.Signature, err
}

// SignMessage is [Key.Sign], but makes the digest itself if opts names a hash.
func (k *Key) SignMessage(_ io.Reader, message []byte, opts crypto.SignerOpts) ([]byte, error) {
	_, hash, err := k.read(opts)
	if err != nil {
		return nil, err
	}
	if isMu(hash) {
		return nil, invalid("SignMessage takes a message; give mu to Sign")
	} else if hash != 0 {
		digest := hash.New()
		digest.Write(message)
		message = digest.Sum(nil)
	}
	return k.Sign(nil, message, opts)
}

// read refuses the options of other packages, which may hold a context string that would be lost.
func (k *Key) read(opts crypto.SignerOpts) (settings, crypto.Hash, error) {
	var given SignerOpts
	switch o := opts.(type) {
	case nil:
	case crypto.Hash:
		given.Hash = o
	case SignerOpts:
		given = o
	case *SignerOpts:
		if o != nil {
			given = *o
		}
	default:
		var known bool
		if given.Context, known = standardContext(opts); !known {
			return settings{}, 0, invalid("the options must be nil, a crypto.Hash, *mldsa.Options or sigmill.SignerOpts, not %T", opts)
		}
	}
	if given.Hash != 0 && !isMu(given.Hash) && hashNames[given.Hash] == "" {
		return settings{}, 0, invalid("HashML-DSA does not take %v", given.Hash)
	}
	s := k.settings
	if given.Context != nil {
		s.context = given.Context
	}
	if isMu(given.Hash) && len(s.context) > 0 {
		return settings{}, 0, invalid("mu already holds its context string, so give none")
	}
	return s, given.Hash, s.check()
}
