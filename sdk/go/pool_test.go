package sigmill

import (
	"testing"
	"time"

	"google.golang.org/grpc"
)

func TestConnectionsGrowWithTheRate(t *testing.T) {
	for rate, want := range map[int]int{100_000: 1, 500_000: 3, 9_000_000: maxChannels} {
		dial := func() (*grpc.ClientConn, error) { return &grpc.ClientConn{}, nil }
		p := pool{dial: dial, channels: []*grpc.ClientConn{{}}}
		for at := range 1000 {
			p.noteSigned(rate/1000, time.UnixMilli(int64(at)))
		}
		used := map[*grpc.ClientConn]bool{}
		for range 100 {
			used[p.next()] = true
		}
		if len(used) != want {
			t.Errorf("%d a second have %d connections, not %d", rate, len(used), want)
		}
	}
}
