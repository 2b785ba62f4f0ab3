// Package sigmill signs with ML-DSA (FIPS 204) on a Sigmill server.
//
//	client, err := sigmill.New(sigmill.Config{Address: "127.0.0.1:50051"})
//	signed, err := client.Sign(ctx, "release", message)
package sigmill

import (
	"bytes"
	"context"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"sigmill/sigmillv1"
)

const (
	messageBytes     = 1 << 20 // the most that a server takes in one piece
	longestSignature = 4627

	// How far SignMany reads ahead.
	windowItems = 2048
	windowBytes = 16 << 20
)

// A Client may be shared by any number of goroutines.
type Client struct {
	config        Config
	credentials   *renewer
	stub          sigmillv1.SignerClient
	open          context.Context // ends at Close
	cancel        context.CancelFunc
	batchSize     batchSize
	lastSuccess   atomic.Pointer[time.Time]
	pool          pool
	unpackedUntil atomic.Int64 // in Unix nanoseconds

	mutex  sync.Mutex
	queues map[terms]*queue

	published sync.Map // of *publishedKeys, by the key's name
}

// Signed is a signature, and the version of the key that made it.
type Signed struct {
	Signature  []byte
	KeyVersion uint32
}

// An Option changes one call.
type Option func(*settings)

type settings struct {
	terms
	context []byte
}

// WithContextString gives the context string of FIPS 204, of up to 255 bytes.
func WithContextString(context []byte) Option {
	return func(s *settings) { s.context = bytes.Clone(context) }
}

// WithVersion names a version of the key. Otherwise the current one signs, and any that is enabled
// verifies.
func WithVersion(version uint32) Option { return func(s *settings) { s.version = version } }

// Deterministic leaves out the fresh randomness that otherwise goes into each signature.
func Deterministic() Option { return func(s *settings) { s.deterministic = true } }

func settingsOf(key string, options []Option) (settings, error) {
	s := settings{terms: terms{key: key}}
	for _, option := range options {
		option(&s)
	}
	return s, s.check()
}

// check keeps one call's fault from failing the batch that it joins.
func (s settings) check() error {
	if len(s.context) > 255 {
		return invalid("the context string has %d bytes; the limit is 255", len(s.context))
	}
	if !utf8.ValidString(s.key) {
		return invalid("the key's name is not UTF-8")
	}
	return nil
}

func (s settings) item(message []byte) *sigmillv1.Item {
	return &sigmillv1.Item{Context: s.context, Payload: &sigmillv1.Item_Message{Message: bytes.Clone(message)}}
}

// New checks the configuration. The client connects at its first call.
func New(config Config) (*Client, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	credentials, err := newRenewer(config)
	if err != nil {
		return nil, err
	}
	c := &Client{config: config, credentials: credentials, queues: map[terms]*queue{}}
	first := credentials.current
	if err := c.pool.replace(first.dial); err != nil {
		return nil, err
	}
	c.stub, c.batchSize.size = sigmillv1.NewSignerClient(&c.pool), maxBatchItems
	c.open, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

// Close fails the calls that are still under way.
func (c *Client) Close() error {
	c.cancel()
	return c.pool.close()
}

// Sign signs a message of any size. Calls that are made at once go as one batch.
func (c *Client) Sign(ctx context.Context, key string, message []byte, options ...Option) (Signed, error) {
	s, err := settingsOf(key, options)
	if err != nil {
		return Signed{}, err
	}
	return c.start(ctx, s, message).wait()
}

// start is done with the message when it returns.
func (c *Client) start(ctx context.Context, s settings, message []byte) *pending {
	if len(message) <= messageBytes {
		return c.enqueue(ctx, s.terms, s.item(message))
	}
	p := &pending{done: make(chan struct{})}
	p.signed, p.err = c.signLarge(ctx, s, nil, bytes.NewReader(message))
	close(p.done)
	return p
}

// SignMany yields a result for each message, in order, and ends after the first error. It reads up
// to 2,048 messages or 16 MiB ahead, on the caller's goroutine.
func (c *Client) SignMany(ctx context.Context, key string, messages iter.Seq[[]byte], options ...Option) iter.Seq2[Signed, error] {
	return func(yield func(Signed, error) bool) {
		s, err := settingsOf(key, options)
		if err != nil {
			yield(Signed{}, err)
			return
		}
		s.bulk = true
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()

		var window []*pending
		held := 0
		deliver := func(all bool) bool {
			for len(window) > 0 && (all || len(window) >= windowItems || held >= windowBytes || isClosed(window[0].done)) {
				signed, err := window[0].wait()
				held -= window[0].size
				window[0], window = nil, window[1:]
				if !yield(signed, err) || err != nil {
					return false
				}
			}
			return true
		}
		for message := range messages {
			window = append(window, c.start(ctx, s, message))
			held += window[len(window)-1].size
			if !deliver(false) {
				return
			}
		}
		deliver(true)
	}
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

// Verify says whether the signature is valid. It is false whenever there is an error.
func (c *Client) Verify(ctx context.Context, key string, message, signature []byte, options ...Option) (bool, error) {
	s, err := settingsOf(key, options)
	if err != nil {
		return false, err
	}
	if len(message) > messageBytes {
		return c.verifyLarge(ctx, s, nil, bytes.NewReader(message), signature)
	}
	return c.verifyUnder(ctx, key, s.version, s.item(message), signature)
}

func (c *Client) verifyUnder(ctx context.Context, key string, version uint32, item *sigmillv1.Item, signature []byte) (bool, error) {
	reply, err := call(ctx, c, c.stub.Verify, &sigmillv1.VerifyRequest{
		Key: key, KeyVersion: version, Item: item, Signature: signature[:min(len(signature), longestSignature+1)],
	})
	return err == nil && reply.GetValid(), err
}

// listed is nil for a key that is not listed. The call that follows gets the server's own reason.
func (c *Client) listed(ctx context.Context, key string) (*sigmillv1.KeyInfo, error) {
	reply, err := call(ctx, c, c.stub.ListKeys, &sigmillv1.ListKeysRequest{})
	for _, info := range reply.GetKeys() {
		if info.Name == key {
			return info, nil
		}
	}
	return nil, err
}

// versions gives those to verify with, newest first.
func (c *Client) versions(ctx context.Context, s settings) ([]uint32, error) {
	if s.version == 0 {
		if info, err := c.listed(ctx, s.key); info != nil || err != nil {
			slices.Reverse(info.GetVersions())
			return info.GetVersions(), err
		}
	}
	return []uint32{s.version}, nil
}
