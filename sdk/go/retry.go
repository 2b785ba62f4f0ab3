package sigmill

// Trying again, by the rules of docs/api.md.

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const (
	firstContactTimeout = 3 * time.Second // a server that has never answered is likely a wrong address
	maxPushback         = 10 * time.Minute
	maxResets           = 5
	maxBatchItems       = 1024
	quotaMemory         = time.Minute // a quota can be raised, and only a larger batch finds that out
)

// batchSize shrinks when the server cannot take as many items in a request, and grows back.
type batchSize struct {
	mutex       sync.Mutex
	size, quota int
	quotaUntil  time.Time
}

func (b *batchSize) get() int {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if time.Now().Before(b.quotaUntil) {
		return min(b.size, b.quota)
	}
	return b.size
}

func (b *batchSize) update(items int, code codes.Code, quick bool, quota int) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	switch {
	case quota > 0:
		b.quota, b.quotaUntil = quota, time.Now().Add(quotaMemory)
	case code == codes.OK && quick:
		b.size = min(max(b.size, 2*items), maxBatchItems)
	case code == codes.DeadlineExceeded && items > 0:
		b.size = min(b.size, (items+1)/2)
	}
}

// failure is how gRPC has ended one attempt. Callers never see it.
type failure struct {
	error
	code        codes.Code
	pushback    time.Duration // negative if the server has asked for no wait
	serverFault bool
	resend      bool // at once, since the next attempt will differ
}

// retryState is one call's.
type retryState struct {
	since            time.Time
	failures, resets int
	shed             bool // at the last attempt
}

// hint is -1 if the trailer lacks it.
func hint(trailer metadata.MD, name string) int {
	for _, text := range trailer.Get(name) {
		if value, err := strconv.ParseInt(text, 10, 32); err == nil {
			return int(value)
		}
	}
	return -1
}

// attempt sends one request with that many items. A timeout of 0 is none.
func (c *Client) attempt(ctx context.Context, timeout time.Duration, items int, send func(context.Context, grpc.CallOption) error) error {
	token, credentialsOf := c.credentials.renew(time.Now().Add(-time.Second), &c.pool)
	limited, sent := ctx, time.Now()
	if timeout != 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	if token != "" {
		limited = metadata.AppendToOutgoingContext(limited, "authorization", "Bearer "+token)
	}
	var trailer metadata.MD
	err := send(limited, grpc.Trailer(&trailer))
	result, fromGrpc := status.FromError(err)
	switch {
	case err == nil:
		c.lastSuccess.Store(new(time.Now()))
	case c.open.Err() != nil:
		return ErrClosed
	case ctx.Err() != nil:
		return ctx.Err()
	case !fromGrpc:
		return err
	}
	quota := hint(trailer, "sigmill-largest-batch")
	c.batchSize.update(items, result.Code(), time.Since(sent) <= c.config.Timeout/4, quota)
	if err == nil {
		return nil
	}
	renewed := false
	if result.Code() == codes.Unauthenticated {
		_, changedAt := c.credentials.renew(time.Now(), &c.pool)
		renewed = changedAt.After(credentialsOf)
	}
	return failure{
		error:       errors.New(c.config.Address + ": " + result.Message()),
		code:        result.Code(),
		pushback:    time.Duration(hint(trailer, "grpc-retry-pushback-ms")) * time.Millisecond,
		serverFault: hint(trailer, "sigmill-server-fault") >= 0,
		resend:      renewed || (0 < quota && quota < items),
	}
}

// stalled is how long neither this call nor any other has succeeded.
func (c *Client) stalled(state *retryState) time.Duration {
	if last := c.lastSuccess.Load(); last != nil && last.After(state.since) {
		return time.Since(*last)
	}
	return time.Since(state.since)
}

// nextTimeout is for the call's next attempt.
func (c *Client) nextTimeout(state *retryState) time.Duration {
	if state.shed {
		return c.config.Timeout
	}
	return max(c.config.Timeout-c.stalled(state), c.config.Timeout/8, 1)
}

// backoff gives the wait before the next attempt, or else the error to end with.
func (c *Client) backoff(err error, state *retryState) (time.Duration, error) {
	f, retriable := err.(failure)
	if !retriable {
		return 0, err
	} else if f.resend {
		return 0, nil
	}
	pushback := min(max(f.pushback, 0), maxPushback)
	limit, kind := c.config.Timeout+pushback, ErrUnavailable
	state.shed = f.code == codes.ResourceExhausted && f.pushback >= 0
	switch {
	case state.shed:
		kind = ErrOverLimit
	case f.code == codes.Unavailable || f.code == codes.DeadlineExceeded || f.code == codes.Canceled:
	// A proxy whose server dies resets the stream, and gRPC has no code of its own for that.
	case (f.code == codes.Internal || f.code == codes.Unknown) && !f.serverFault && state.resets < maxResets:
		state.resets++
	default:
		return 0, errorOf(f.code, f.Error())
	}
	if c.lastSuccess.Load() == nil && !state.shed {
		limit = min(c.config.Timeout, firstContactTimeout)
	}
	if stalled := c.stalled(state); stalled >= limit {
		return 0, fmt.Errorf("%w: gave up after %v on %v", kind, stalled.Round(time.Second), f)
	}
	wait := max(pushback, min(10*time.Millisecond<<min(state.failures, 7), time.Second))
	state.failures++
	return wait + rand.N(wait/4), nil
}

func (c *Client) sleep(ctx context.Context, wait time.Duration) {
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	case <-c.open.Done():
	}
}

// retry repeats an attempt until backoff gives an error.
func (c *Client) retry(ctx context.Context, attempt func(timeout time.Duration) error) error {
	for state := (&retryState{since: time.Now()}); ; {
		err := attempt(c.nextTimeout(state))
		if err == nil {
			return nil
		}
		wait, err := c.backoff(err, state)
		if err != nil {
			return err
		}
		c.sleep(ctx, wait)
	}
}

// call makes a unary call that is not a batch.
func call[Request, Reply any](ctx context.Context, c *Client,
	method func(context.Context, Request, ...grpc.CallOption) (Reply, error), request Request,
) (reply Reply, err error) {
	err = c.retry(ctx, func(timeout time.Duration) error {
		return c.attempt(ctx, timeout, 0, func(ctx context.Context, trailer grpc.CallOption) (err error) {
			reply, err = method(ctx, request, trailer)
			return err
		})
	})
	return reply, err
}
