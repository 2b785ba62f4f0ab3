package sigmill

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"sigmill/sigmillv1"
)

const (
	leastPacked  = 32 // fewer do not pay for a stream
	packedItems  = 1024
	packedBytes  = 4 << 20
	packedCalls  = 16
	unpackedTime = time.Minute
)

// errUnpacked says that the messages are to go as a SignBatch.
var errUnpacked = errors.New("not packed")

// SignAll signs many messages at the least cost, and returns their results in order. It fails as a
// whole. The signatures share a few large buffers.
func (c *Client) SignAll(ctx context.Context, key string, messages [][]byte, options ...Option) ([]Signed, error) {
	s, err := settingsOf(key, options)
	if err != nil {
		return nil, err
	}
	s.bulk = true
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	results := make([]Signed, len(messages))
	var calls sync.WaitGroup
	room := make(chan struct{}, packedCalls)
	for first := 0; first < len(messages) && ctx.Err() == nil; {
		end := first + 1
		for size := len(messages[first]); end < min(len(messages), first+packedItems); end++ {
			if size += len(messages[end]); size > packedBytes {
				break
			}
		}
		part, into := messages[first:end], results[first:end]
		room <- struct{}{}
		calls.Go(func() {
			if err := c.signPart(ctx, s, part, into); err != nil {
				fail(err)
			}
			<-room
		})
		first = end
	}
	calls.Wait()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return results, nil
}

func (c *Client) signPart(ctx context.Context, s settings, messages [][]byte, results []Signed) error {
	err := c.signPacked(ctx, time.Now(), s, messages, results)
	if !errors.Is(err, errUnpacked) {
		return err
	}
	started := make([]*pending, len(messages))
	for i, message := range messages {
		started[i] = c.start(ctx, s, message)
	}
	for i, p := range started {
		if results[i], err = p.wait(); err != nil {
			return err
		}
	}
	return nil
}

// sendPacked is send for a batch of plain messages under one context.
func (c *Client) sendPacked(t terms, batch []*pending) error {
	s := settings{t, batch[0].item.GetContext()}
	messages := make([][]byte, len(batch))
	for i, p := range batch {
		if _, plain := p.item.GetPayload().(*sigmillv1.Item_Message); !plain || !bytes.Equal(p.item.GetContext(), s.context) {
			return errUnpacked
		}
		messages[i] = p.item.GetMessage()
	}
	results := make([]Signed, len(batch))
	if err := c.signPacked(c.life, batch[len(batch)-1].since, s, messages, results); err != nil {
		return err
	}
	for i, p := range batch {
		// A copy, or one signature that is kept would keep them all.
		p.finish(Signed{bytes.Clone(results[i].Signature), results[i].KeyVersion}, nil)
	}
	return nil
}

// signPacked makes one call, by the rules of docs/api.md.
func (c *Client) signPacked(ctx context.Context, since time.Time, s settings, messages [][]byte, results []Signed) error {
	tooLong := func(message []byte) bool { return len(message) > messageBytes }
	if len(messages) < leastPacked || time.Now().UnixNano() < c.unpackedUntil.Load() || slices.ContainsFunc(messages, tooLong) {
		return errUnpacked
	}
	request := &sigmillv1.SignPackedRequest{
		Key: s.key, KeyVersion: s.version, Deterministic: s.deterministic, Context: s.context,
		Messages: slices.Concat(messages...), Lengths: make([]uint32, len(messages)),
	}
	for i, message := range messages {
		request.Lengths[i] = uint32(len(message))
	}
	var replies []*sigmillv1.SignPackedResponse
	err := c.repeat(ctx, since, func(ctx context.Context, trailer grpc.CallOption) (err error) {
		ctx, cancel := context.WithTimeout(ctx, c.config.Timeout)
		defer cancel()
		replies, err = exchange(ctx, c.pool.next(), request, trailer)
		switch status.Code(err) {
		case codes.OK:
			c.pool.noteSigned(len(messages), time.Now())
		case codes.Unimplemented, codes.PermissionDenied, codes.InvalidArgument, codes.ResourceExhausted:
			c.unpackedUntil.Store(time.Now().Add(unpackedTime).UnixNano())
			return errUnpacked
		}
		return err
	})
	if err != nil {
		return err
	}
	return unpack(replies, results)
}

func exchange(ctx context.Context, channel *grpc.ClientConn, request *sigmillv1.SignPackedRequest, trailer grpc.CallOption,
) (replies []*sigmillv1.SignPackedResponse, err error) {
	stream, err := sigmillv1.NewSignerClient(channel).SignPacked(ctx, trailer)
	if err != nil {
		return nil, err
	}
	// If the stream has failed, Recv says why.
	_, _ = stream.Send(request), stream.CloseSend()
	for {
		reply, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return replies, nil
		} else if err != nil {
			return nil, err
		}
		replies = append(replies, reply)
	}
}

func unpack(replies []*sigmillv1.SignPackedResponse, results []Signed) error {
	total := 0
	for _, reply := range replies {
		total += len(reply.Signatures)
	}
	size := total / len(results)
	torn := func(reply *sigmillv1.SignPackedResponse) bool { return len(reply.Signatures)%size != 0 }
	if size*len(results) != total || !slices.Contains([]int{2420, 3309, longestSignature}, size) || slices.ContainsFunc(replies, torn) {
		return fmt.Errorf("%w: its replies have the wrong number of signatures", ErrServer)
	}
	for _, reply := range replies {
		for signature := range slices.Chunk(reply.Signatures, size) {
			results[0], results = Signed{signature, reply.KeyVersion}, results[1:]
		}
	}
	return nil
}
