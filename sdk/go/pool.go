package sigmill

import (
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc"
)

const (
	maxChannels  = 8
	rateWindow   = 20 * time.Millisecond
	eachInWindow = 4000 // 200,000 a second
)

// pool holds the channels of packed calls. A server gives one thread to a connection, so a client
// whose calls come near what that carries opens more.
type pool struct {
	dial func() (*grpc.ClientConn, error)

	mutex     sync.Mutex
	channels  []*grpc.ClientConn
	turn      int
	signed    int
	windowEnd time.Time
	closed    bool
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
	for _, channel := range p.channels {
		err = errors.Join(err, channel.Close())
	}
	return err
}
