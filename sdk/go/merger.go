package sigmill

// Merging single items into batches, by the rules of docs/api.md. Client.mutex guards the queues,
// the batches, and each pending item until it is done.

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"sigmill/sigmillv1"
)

const (
	maxBatches     = 4
	maxFullBatches = 32 // a full batch gains nothing by waiting
)

// terms is what the items of one batch have in common.
type terms struct {
	key           string
	version       uint32
	deterministic bool
	bulk          bool
	jwt           bool // the items' messages are claims, and their results tokens
	jwtType       string
}

// limits says when a batch is full. The last item may take it past the bytes.
func (t terms) limits() (items, bytes int) {
	if t.bulk {
		return 256, 1 << 20
	}
	return 64, 256 << 10
}

type queue struct {
	terms
	waiting list.List // of *pending
	batches int       // that are under way, or wait to be tried again
}

type batch struct {
	unfinished int
	cancel     context.CancelFunc
}

// pending is an item until it is done. It is either in its queue or in a batch.
type pending struct {
	ctx     context.Context
	stop    func() bool // watching ctx
	item    *sigmillv1.Item
	size    int // of its message
	retries retryState
	queue   *queue
	element *list.Element
	batch   *batch

	done   chan struct{}
	signed Signed
	err    error
}

// finish lets go of the item. The last of a batch cancels its request, or its wait.
func (p *pending) finish(signed Signed, err error) {
	if p.item == nil {
		return
	}
	p.stop()
	p.item, p.signed, p.err = nil, signed, err
	close(p.done)
	if p.batch == nil {
		p.queue.waiting.Remove(p.element)
	} else if p.batch.unfinished--; p.batch.unfinished == 0 {
		p.batch.cancel()
	}
}

func (p *pending) wait() (Signed, error) {
	<-p.done
	return p.signed, p.err
}

// enqueue keeps the item, which may be read even after ctx has ended.
func (c *Client) enqueue(ctx context.Context, t terms, item *sigmillv1.Item) *pending {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.queues[t] == nil {
		c.queues[t] = &queue{terms: t}
	}
	q := c.queues[t]
	p := &pending{ctx: ctx, item: item, size: len(item.GetMessage()), queue: q, done: make(chan struct{})}
	p.retries.since = time.Now()
	p.element = q.waiting.PushBack(p)
	p.stop = context.AfterFunc(ctx, func() {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		p.finish(Signed{}, ctx.Err())
	})
	// Only these two lengths can start a batch. Items that come meanwhile go with it.
	if full, _ := t.limits(); q.waiting.Len() == 1 || q.waiting.Len() == full {
		go func() {
			c.mutex.Lock()
			defer c.mutex.Unlock()
			c.dispatch(q)
		}()
	}
	return p
}

// dispatch starts as many batches as the queue may have.
func (c *Client) dispatch(q *queue) {
	full, maxBytes := q.limits()
	maxItems := min(full, c.batchSize.get())
	for q.waiting.Len() > 0 && (q.batches < maxBatches || q.batches < maxFullBatches && q.waiting.Len() >= full) {
		var members []*pending
		var items []*sigmillv1.Item
		var timeout time.Duration
		for size := 0; q.waiting.Len() > 0 && len(items) < maxItems && size < maxBytes; {
			p := q.waiting.Remove(q.waiting.Front()).(*pending)
			if err := p.ctx.Err(); err != nil { // its AfterFunc has yet to run
				p.finish(Signed{}, err)
				continue
			}
			members, items = append(members, p), append(items, p.item)
			size += p.size
			timeout = max(timeout, c.nextTimeout(&p.retries))
		}
		if members == nil {
			break
		}
		ctx, cancel := context.WithCancel(c.open)
		b := &batch{len(members), cancel}
		for _, p := range members {
			p.batch = b
		}
		q.batches++
		go func() {
			defer cancel()
			results, err := c.send(ctx, timeout, q.terms, items)
			items = nil
			c.complete(ctx, q, members, results, err)
		}()
	}
	if q.batches == 0 && c.queues[q.terms] == q {
		delete(c.queues, q.terms)
	}
}

type result struct {
	signed Signed
	err    error
}

// complete finishes the members of a batch, or after a wait puts them back at the queue's front.
func (c *Client) complete(ctx context.Context, q *queue, members []*pending, results []result, err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	var wait time.Duration
	for i, p := range members {
		if err == nil {
			p.finish(results[i].signed, results[i].err)
		} else if own, final := c.backoff(err, &p.retries); final != nil {
			p.finish(Signed{}, final)
		} else {
			wait = max(wait, own)
		}
	}
	// A server that is away is so for the queue too, whose oldest items are at the front.
	if f, _ := err.(failure); f.code == codes.Unavailable || f.code == codes.DeadlineExceeded {
		for q.waiting.Len() > 0 {
			p := q.waiting.Front().Value.(*pending)
			_, final := c.backoff(err, &p.retries)
			if final == nil {
				break
			}
			p.finish(Signed{}, final)
		}
	}
	if wait > 0 {
		c.mutex.Unlock()
		c.sleep(ctx, wait)
		c.mutex.Lock()
	}
	for _, p := range slices.Backward(members) {
		if p.item != nil {
			p.batch, p.element = nil, q.waiting.PushFront(p)
		}
	}
	q.batches--
	c.dispatch(q)
}

// send makes one attempt.
func (c *Client) send(ctx context.Context, timeout time.Duration, t terms, items []*sigmillv1.Item) ([]result, error) {
	if !t.bulk {
		ctx = metadata.AppendToOutgoingContext(ctx, "sigmill-merged", "1")
	} else if results, err := c.sendPacked(ctx, timeout, t, items); !errors.Is(err, errUnpacked) {
		return results, err
	}
	if t.jwt {
		return c.sendClaims(ctx, timeout, t, items)
	}
	request := &sigmillv1.SignBatchRequest{Key: t.key, KeyVersion: t.version, Deterministic: t.deterministic, Items: items}
	var reply *sigmillv1.SignBatchResponse
	err := c.attempt(ctx, timeout, len(items), func(ctx context.Context, trailer grpc.CallOption) (err error) {
		reply, err = c.stub.SignBatch(ctx, request, trailer)
		return err
	})
	if err != nil {
		return nil, err
	}
	return resultsOf(reply.Results, len(items), reply.KeyVersion, (*sigmillv1.SignResult).GetSignature)
}

func resultsOf[R interface{ GetError() *sigmillv1.Error }](given []R, items int, version uint32, value func(R) []byte) ([]result, error) {
	if len(given) != items {
		return nil, fmt.Errorf("%w: its reply has the wrong number of results", ErrServer)
	}
	results := make([]result, items)
	for i, each := range given {
		if signature := value(each); len(signature) > 0 {
			results[i].signed = Signed{signature, version}
		} else {
			results[i].err = errorOf(codes.Code(each.GetError().GetCode()), each.GetError().GetMessage())
		}
	}
	return results, nil
}
