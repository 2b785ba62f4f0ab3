// Drives the Go client for test_client_faults.py, which describes the commands.
package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"sigmill"
)

var codes = map[error]int{
	sigmill.ErrInvalidArgument: 3, context.DeadlineExceeded: 4, sigmill.ErrKeyNotFound: 5,
	sigmill.ErrPermissionDenied: 7, sigmill.ErrOverLimit: 8, sigmill.ErrKeyUnusable: 9,
	sigmill.ErrServer: 13, sigmill.ErrUnavailable: 14, sigmill.ErrUnauthenticated: 16,
}

func report(right bool, err error) {
	code := -1
	if right && err == nil {
		code = 0
	}
	for kind, number := range codes {
		if errors.Is(err, kind) {
			code = number
		}
	}
	fmt.Println(code, err)
}

var number = -1

func nextMessage(size int) []byte {
	number++
	message := make([]byte, size)
	copy(message, fmt.Sprintf("%-8d", number))
	return message
}

func fits(signed sigmill.Signed, message []byte) bool {
	return bytes.HasPrefix(signed.Signature, message[:8])
}

func sign(client *sigmill.Client, message []byte, deadlineMs int) {
	ctx, cancel := context.Background(), func() {}
	if deadlineMs != 0 {
		ctx, cancel = context.WithTimeout(ctx, time.Duration(deadlineMs)*time.Millisecond)
	}
	defer cancel()
	signed, err := client.Sign(ctx, "k", message)
	report(fits(signed, message), err)
}

func main() {
	timeout, _ := time.ParseDuration(os.Args[2] + "ms")
	client, err := sigmill.New(sigmill.Config{Address: os.Args[1], Timeout: timeout, TokenFile: os.Getenv("TOKEN_FILE")})
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		command, rest, _ := strings.Cut(lines.Text(), " ")
		var count, size, deadlineMs int
		fmt.Sscan(rest, &count, &size, &deadlineMs)
		switch command {
		case "sign":
			for range count {
				go sign(client, nextMessage(size), deadlineMs)
			}
		case "bulk":
			messages := make([][]byte, count)
			for i := range messages {
				messages[i] = nextMessage(8)
			}
			results, err := client.SignAll(ctx, "k", messages)
			report(slices.EqualFunc(results, messages, fits), err)
		case "key":
			key, err := client.Key(ctx, "k")
			report(err == nil && key.Version() == 1, err)
		case "file":
			file, err := os.Open(rest)
			if err != nil {
				log.Fatal(err)
			}
			signed, err := client.SignReader(ctx, "k", file)
			report(signed.KeyVersion == 1, err)
		case "memory":
			var heap runtime.MemStats
			runtime.GC()
			runtime.GC() // the first only moves what a sync.Pool holds
			runtime.ReadMemStats(&heap)
			fmt.Println(heap.HeapAlloc)
		}
	}
}
