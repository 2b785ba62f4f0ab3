package sigmill

// Single items are merged into batches, with no timer. Items on the same terms stand in one line,
// which a few senders serve. Each takes all that is waiting whenever it is free. So batches grow
// only as fast as items come, and a lone one never waits.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"sigmill/sigmillv1"
)

const (
	senders         = 4
	sendersWhenFull = 16 // a full batch gains nothing by waiting
	mergedItems     = 64 // up to here, a server queues a batch as it would single calls
	bulkItems       = 256
	batchBytes      = 1 << 20     // and one item more
	quotaMemory     = time.Minute // a quota can be raised, and only a larger batch finds that out
)

// terms is what the items of one batch have in common.
type terms struct {
	key           string
	version       uint32
	deterministic bool
	bulk          bool
}

type line struct {
	waiting []*pending
	senders int
}

type pending struct {
	ctx   context.Context
	item  *sigmillv1.Item
	since time.Time

	done   chan struct{}
	signed Signed
	err    error
}

func (p *pending) finish(signed Signed, err error) {
	p.signed, p.err = signed, err
	close(p.done)
}

func (p *pending) wait() (Signed, error) {
	select {
	case <-p.done:
		return p.signed, p.err
	case <-p.ctx.Done():
		return Signed{}, p.ctx.Err()
	}
}

// enqueue keeps the item, which may be read even after ctx has ended.
func (c *Client) enqueue(ctx context.Context, t terms, item *sigmillv1.Item) *pending {
	p := &pending{ctx: ctx, item: item, since: time.Now(), done: make(chan struct{})}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	l := c.lines[t]
	if l == nil {
		l = &line{}
		c.lines[t] = l
	}
	l.waiting = append(l.waiting, p)
	if l.senders < senders || (len(l.waiting) >= c.batchItems(t) && l.senders < sendersWhenFull) {
		l.senders++
		go c.serve(t, l)
	}
	return p
}

func (c *Client) batchItems(t terms) int {
	most := mergedItems
	if t.bulk {
		most = bulkItems
	}
	if time.Now().Before(c.quotaUntil) {
		return min(most, c.quota)
	}
	return most
}

// take gives the next batch. If there is none, its sender has left the line.
func (c *Client) take(t terms, l *line) (batch []*pending) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for size, most := 0, c.batchItems(t); len(l.waiting) > 0 && len(batch) < most && size < batchBytes; {
		if p := l.waiting[0]; p.ctx.Err() == nil {
			batch = append(batch, p)
			size += len(p.item.GetMessage())
		}
		l.waiting[0], l.waiting = nil, l.waiting[1:]
	}
	if batch == nil {
		if l.senders--; l.senders == 0 {
			delete(c.lines, t)
		}
	}
	return batch
}

func (c *Client) serve(t terms, l *line) {
	for batch := c.take(t, l); batch != nil; batch = c.take(t, l) {
		err := c.send(t, batch)
		if refusal, is := errors.AsType[tooLarge](err); is && refusal.largest < len(batch) {
			c.mutex.Lock()
			c.quota, c.quotaUntil = refusal.largest, time.Now().Add(quotaMemory)
			l.waiting = slices.Concat(batch, l.waiting)
			c.mutex.Unlock()
		} else if err != nil {
			for _, p := range batch {
				p.finish(Signed{}, err)
			}
		}
	}
}

// send finishes each item, unless it fails as a whole.
func (c *Client) send(t terms, batch []*pending) error {
	if t.bulk {
		if err := c.sendPacked(t, batch); !errors.Is(err, errUnpacked) {
			return err
		}
	}
	request := &sigmillv1.SignBatchRequest{Key: t.key, KeyVersion: t.version, Deterministic: t.deterministic}
	for _, p := range batch {
		request.Items = append(request.Items, p.item)
	}
	ctx := c.life
	if !t.bulk {
		ctx = metadata.AppendToOutgoingContext(ctx, "sigmill-merged", "1")
	}
	reply, err := call(ctx, c, batch[len(batch)-1].since, c.stub.SignBatch, request)
	if err != nil {
		return err
	}
	if len(reply.Results) != len(batch) {
		return fmt.Errorf("%w: its reply has the wrong number of results", ErrServer)
	}
	for i, result := range reply.Results {
		if signature := result.GetSignature(); len(signature) > 0 {
			batch[i].finish(Signed{signature, reply.KeyVersion}, nil)
		} else {
			fault := result.GetError()
			batch[i].finish(Signed{}, errorOf(codes.Code(fault.GetCode()), fault.GetMessage()))
		}
	}
	return nil
}
