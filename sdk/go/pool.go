package sigmill

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
)

const (
	maxChannels  = 8
	rateWindow   = 20 * time.Millisecond
	eachInWindow = 4000 // 200,000 a second
)

// pool holds the channels. A server gives one thread to a connection, so a client whose packed calls
// come near what that carries opens more. Other calls take the first.
type pool struct {
	mutex     sync.Mutex
	dial      func() (*grpc.ClientConn, error)
	retired   []*grpc.ClientConn // with the credentials before these, and perhaps still with calls
	channels  []*grpc.ClientConn
	turn      int
	signed    int
	windowEnd time.Time
	closed    bool
}

func (p *pool) first() *grpc.ClientConn {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.channels[0]
}

func (p *pool) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	return p.first().Invoke(ctx, method, request, reply, options...)
}

func (p *pool) NewStream(ctx context.Context, kind *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return p.first().NewStream(ctx, kind, method, options...)
}

// replace starts anew, with one channel.
func (p *pool) replace(dial func() (*grpc.ClientConn, error)) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.closed {
		return ErrClosed
	}
	channel, err := dial()
	if err != nil {
		return err
	}
	for _, old := range p.retired {
		old.Close()
	}
	p.dial, p.retired, p.channels = dial, p.channels, []*grpc.ClientConn{channel}
	return nil
}

func (p *pool) next() *grpc.ClientConn {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.turn++
	return p.channels[p.turn%len(p.channels)]
}

func (p *pool) noteSigned(signatures int, now time.Time) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if now.After(p.windowEnd) {
		p.signed, p.windowEnd = 0, now.Add(rateWindow)
	}
	p.signed += signatures
	if p.signed <= eachInWindow*len(p.channels) || len(p.channels) == maxChannels || p.closed {
		return
	}
	if channel, err := p.dial(); err == nil {
		p.channels = append(p.channels, channel)
	}
}

func (p *pool) close() (err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.closed = true
	for _, channel := range slices.Concat(p.channels, p.retired) {
		err = errors.Join(err, channel.Close())
	}
	return err
}
