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

	"sigmill/sigmillv1"
)

const (
	minPacked    = 32 // fewer do not pay for a stream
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
	slots := make(chan struct{}, packedCalls)
	for first := 0; first < len(messages) && ctx.Err() == nil; {
		end := first + 1
		for size := len(messages[first]); end < min(len(messages), first+maxBatchItems); end++ {
			if size += len(messages[end]); size > packedBytes {
				break
			}
		}
		part, into := messages[first:end], results[first:end]
		slots <- struct{}{}
		calls.Go(func() {
			if err := c.signPart(ctx, s, part, into); err != nil {
				fail(err)
			}
			<-slots
		})
		first = end
	}
	calls.Wait()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return results, nil
}

func (c *Client) signPart(ctx context.Context, s settings, messages [][]byte, results []Signed) (err error) {
	for len(messages) > 0 && err == nil {
		err = c.retry(ctx, func(timeout time.Duration) error {
			count := min(len(messages), c.batchSize.get())
			err := c.signPacked(ctx, timeout, s, messages[:count], results[:count])
			if err == nil {
				messages, results = messages[count:], results[count:]
			}
			return err
		})
	}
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

// sendPacked is send for plain messages under one context.
func (c *Client) sendPacked(ctx context.Context, timeout time.Duration, t terms, items []*sigmillv1.Item) ([]result, error) {
	s := settings{t, items[0].GetContext()}
	messages := make([][]byte, len(items))
	for i, item := range items {
		if _, plain := item.GetPayload().(*sigmillv1.Item_Message); !plain || !bytes.Equal(item.GetContext(), s.context) {
			return nil, errUnpacked
		}
		messages[i] = item.GetMessage()
	}
	signed, results := make([]Signed, len(items)), make([]result, len(items))
	if err := c.signPacked(ctx, timeout, s, messages, signed); err != nil {
		return nil, err
	}
	for i, each := range signed {
		// A copy, or one signature that is kept would keep them all.
		results[i].signed = Signed{bytes.Clone(each.Signature), each.KeyVersion}
	}
	return results, nil
}

// signPacked makes one attempt.
func (c *Client) signPacked(ctx context.Context, timeout time.Duration, s settings, messages [][]byte, results []Signed) error {
	tooLong := func(message []byte) bool { return len(message) > messageBytes }
	if len(messages) < minPacked || time.Now().UnixNano() < c.unpackedUntil.Load() || slices.ContainsFunc(messages, tooLong) {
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
	err := c.attempt(ctx, timeout, len(messages), func(ctx context.Context, trailer grpc.CallOption) (err error) {
		replies, err = exchange(ctx, c.pool.next(), request, trailer)
		return err
	})
	switch f, _ := err.(failure); f.code {
	case codes.Unimplemented, codes.PermissionDenied, codes.InvalidArgument, codes.ResourceExhausted:
		c.unpackedUntil.Store(time.Now().Add(unpackedTime).UnixNano())
		f.resend = true
		return f
	}
	if err != nil {
		return err
	}
	c.pool.noteSigned(len(messages), time.Now())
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
	partial := func(reply *sigmillv1.SignPackedResponse) bool { return len(reply.Signatures)%size != 0 }
	if size*len(results) != total || !slices.Contains([]int{2420, 3309, longestSignature}, size) || slices.ContainsFunc(replies, partial) {
		return fmt.Errorf("%w: its replies have the wrong number of signatures", ErrServer)
	}
	for _, reply := range replies {
		for signature := range slices.Chunk(reply.Signatures, size) {
			results[0], results = Signed{signature, reply.KeyVersion}, results[1:]
		}
	}
	return nil
}
