package sigmill

import (
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
)

// The kinds of failure, for [errors.Is]. Passing faults have been tried again already. A call whose
// context ends fails with the context's error.
var (
	ErrInvalidArgument  = errors.New("sigmill: invalid argument")
	ErrInvalidToken     = errors.New("sigmill: the token is not valid")
	ErrUnauthenticated  = errors.New("sigmill: give a token that the server knows")
	ErrPermissionDenied = errors.New("sigmill: the server's configuration does not permit this")
	ErrKeyNotFound      = errors.New("sigmill: no such key")
	ErrKeyUnusable      = errors.New("sigmill: use another version, or have this one enabled")
	ErrKeyExists        = errors.New("sigmill: RotateKey adds a version")
	ErrUnsupported      = errors.New("sigmill: to manage keys, the server must run with --manage-keys")
	ErrOverLimit        = errors.New("sigmill: send less, or have the limit raised")
	ErrUnavailable      = errors.New("sigmill: check the address, the server, and TLS")
	ErrClosed           = errors.New("sigmill: the client is closed")
	ErrServer           = errors.New("sigmill: the server has failed")
)

var kinds = map[codes.Code]error{
	codes.InvalidArgument:    ErrInvalidArgument,
	codes.Unauthenticated:    ErrUnauthenticated,
	codes.PermissionDenied:   ErrPermissionDenied,
	codes.NotFound:           ErrKeyNotFound,
	codes.FailedPrecondition: ErrKeyUnusable,
	codes.AlreadyExists:      ErrKeyExists,
	codes.Unimplemented:      ErrUnsupported,
	codes.ResourceExhausted:  ErrOverLimit,
}

// errorOf is for a status of gRPC that is final.
func errorOf(code codes.Code, text string) error {
	kind, known := kinds[code]
	if !known {
		kind = ErrServer
	}
	return fmt.Errorf("%w: %s", kind, text)
}

func invalid(format string, arguments ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalidArgument, fmt.Sprintf(format, arguments...))
}
