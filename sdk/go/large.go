package sigmill

// A message of over 1 MiB is hashed here and goes as mu where that is allowed, and otherwise whole.

import (
	"bytes"
	"context"
	"crypto/sha3"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"sigmill/sigmillv1"
)

// SignReader signs all that is left in the reader, in constant memory. An upload that fails is tried
// again only if the reader can seek.
func (c *Client) SignReader(ctx context.Context, key string, message io.Reader, options ...Option) (Signed, error) {
	s, err := settingsOf(key, options)
	if err != nil {
		return Signed{}, err
	}
	message = checked(message)
	start, err := io.ReadAll(io.LimitReader(message, messageBytes+1))
	if err != nil {
		return Signed{}, err
	}
	if len(start) <= messageBytes {
		return c.start(ctx, s, start).wait()
	}
	return c.signLarge(ctx, s, start, message)
}

// VerifyReader is [Client.Verify] for all that is left in the reader.
func (c *Client) VerifyReader(ctx context.Context, key string, message io.Reader, signature []byte, options ...Option) (bool, error) {
	s, err := settingsOf(key, options)
	if err != nil {
		return false, err
	}
	message = checked(message)
	start, err := io.ReadAll(io.LimitReader(message, messageBytes+1))
	if err != nil {
		return false, err
	}
	if len(start) <= messageBytes {
		return c.Verify(ctx, key, start, signature, options...)
	}
	return c.verifyLarge(ctx, s, start, message, signature)
}

func (c *Client) signLarge(ctx context.Context, s settings, start []byte, rest io.Reader) (Signed, error) {
	info, err := c.listed(ctx, s.key)
	if err != nil {
		return Signed{}, err
	}
	if info == nil || info.NeedsSignLarge {
		return c.upload(ctx, s, start, rest)
	}
	mus, err := c.reduce(ctx, s, []uint32{s.version}, io.MultiReader(bytes.NewReader(start), rest))
	if err != nil {
		return Signed{}, err
	}
	s.version = mus[0].version
	return c.enqueue(ctx, s.terms, mus[0].item()).wait()
}

// Each version has a mu of its own. A reader that can seek is hashed for one after another, and any
// other for all at once.
func (c *Client) verifyLarge(ctx context.Context, s settings, start []byte, rest io.Reader, signature []byte) (bool, error) {
	versions, err := c.versions(ctx, s)
	if err != nil {
		return false, err
	}
	rewind, atOnce := rewinder(rest), 1
	if rewind() != nil {
		atOnce = len(versions)
	}
	for some := range slices.Chunk(versions, max(atOnce, 1)) {
		if some[0] != versions[0] {
			if err := rewind(); err != nil {
				return false, err
			}
		}
		mus, err := c.reduce(ctx, s, some, io.MultiReader(bytes.NewReader(start), rest))
		if err != nil {
			return false, err
		}
		for _, mu := range mus {
			if valid, err := c.verifyUnder(ctx, s.key, mu.version, mu.item(), signature); valid || err != nil {
				return valid, err
			}
		}
	}
	return false, nil
}

// mu is the message representative of FIPS 204, under one version of a key.
type mu struct {
	version uint32
	hash    *sha3.SHAKE
}

func (m mu) item() *sigmillv1.Item {
	digest := make([]byte, 64)
	m.hash.Read(digest)
	return &sigmillv1.Item{Payload: &sigmillv1.Item_Mu{Mu: digest}}
}

// checkedFile fails at its end if it has changed since before, because what was read may then be
// neither its old contents nor its new ones.
type checkedFile struct {
	io.Seeker
	file   *os.File
	before os.FileInfo
}

// checked makes a checkedFile of a regular file.
func checked(reader io.Reader) io.Reader {
	if file, is := reader.(*os.File); is {
		if before, err := file.Stat(); err == nil && before.Mode().IsRegular() {
			return checkedFile{file, file, before}
		}
	}
	return reader
}

func (f checkedFile) Read(buffer []byte) (int, error) {
	n, err := f.file.Read(buffer)
	if err != io.EOF {
		return n, err
	}
	now, err := f.file.Stat()
	if err != nil || now.Size() != f.before.Size() || !now.ModTime().Equal(f.before.ModTime()) {
		return n, fmt.Errorf("%w: %s has changed while it was read", ErrInvalidArgument, f.file.Name())
	}
	return n, io.EOF
}

// contextReader fails once its context has ended.
type contextReader struct {
	ctx context.Context
	io.Reader
}

func (r contextReader) Read(buffer []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(buffer)
}

func (c *Client) reduce(ctx context.Context, s settings, versions []uint32, message io.Reader) ([]mu, error) {
	var mus []mu
	var hashes []io.Writer
	for _, version := range versions {
		key, err := c.Key(ctx, s.key, WithVersion(version))
		if err != nil {
			return nil, err
		}
		hash := sha3.NewSHAKE256()
		hash.Write(sha3.SumSHAKE256(key.public.Raw, 64))
		hash.Write(append([]byte{0, byte(len(s.context))}, s.context...))
		mus, hashes = append(mus, mu{key.Version(), hash}), append(hashes, hash)
	}
	if _, err := io.Copy(io.MultiWriter(hashes...), contextReader{ctx, message}); err != nil {
		return nil, err
	}
	return mus, nil
}

// rewinder gives a function that goes back to where the reader now stands.
func rewinder(reader io.Reader) func() error {
	if seeker, is := reader.(io.Seeker); is {
		if at, err := seeker.Seek(0, io.SeekCurrent); err == nil {
			return func() error {
				_, err := seeker.Seek(at, io.SeekStart)
				return err
			}
		}
	}
	return func() error {
		return fmt.Errorf("%w: the upload failed, and its reader cannot go back", ErrUnavailable)
	}
}

// upload may take any time, but the server has only the client's timeout for each step.
func (c *Client) upload(ctx context.Context, s settings, start []byte, rest io.Reader) (signed Signed, err error) {
	rewind, begun := rewinder(rest), false
	send := func(ctx context.Context, trailer grpc.CallOption) (err error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stall := time.AfterFunc(c.config.Timeout, cancel)
		defer func() {
			if stall.Stop(); err != nil && ctx.Err() != nil {
				err = status.Error(codes.DeadlineExceeded, "the upload has stalled")
			}
		}()
		stream, err := c.stub.SignLarge(ctx, trailer)
		if err == nil && begun {
			err = rewind()
		}
		if err != nil {
			return err
		}
		begun = true
		message := io.MultiReader(bytes.NewReader(start), rest)
		request := &sigmillv1.SignLargeRequest{Key: s.key, KeyVersion: s.version, Deterministic: s.deterministic, Context: s.context}
		for stream.Send(request) == nil && !request.Last { // why it failed comes with the reply
			const pieceBytes = 1 << 18
			stall.Stop() // a slow reader is no fault of the server's
			piece, err := io.ReadAll(io.LimitReader(message, pieceBytes))
			if err != nil {
				return err
			}
			stall.Reset(c.config.Timeout)
			request = &sigmillv1.SignLargeRequest{Data: piece, Last: len(piece) < pieceBytes}
		}
		stall.Reset(c.config.Timeout)
		reply, err := stream.CloseAndRecv()
		signed = Signed{reply.GetSignature(), reply.GetKeyVersion()}
		return err
	}
	err = c.retry(ctx, func(time.Duration) error { return c.attempt(ctx, 0, 0, send) })
	return signed, err
}
