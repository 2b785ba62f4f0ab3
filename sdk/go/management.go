package sigmill

// Describing and changing a server's keys. Each try of a request carries the same id, so a change
// is made once.

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"sigmill/sigmillv1"
)

// KeyInfo is a key with all of its versions, oldest first.
type KeyInfo struct {
	Name       string
	KeyVersion uint32 // that signs, or 0
	Versions   []VersionInfo
}

// VersionInfo is one version of a key.
type VersionInfo struct {
	KeyVersion     uint32
	State          string    // current, enabled, staged, retired, disabled, destroyed or missing
	Algorithm, Kid string    // empty if it is gone
	Created        time.Time // zero if that is not on record
}

// KeyChange is what a change has done.
type KeyChange struct {
	Made       bool   // false if a rotation was not due
	KeyVersion uint32 // that it concerns, or 0 for the key as a whole
	Key        KeyInfo
}

// Rotation says how to rotate. The zero value adds a version that signs at once.
type Rotation struct {
	Algorithm   string        // by default the current version's
	Stage       bool          // the new version is published, but does not sign yet
	Activate    bool          // none is added; the staged one signs
	IfOlderThan time.Duration // only if the current version, or the one to activate, is this old
}

func infoOf(key *sigmillv1.Key) KeyInfo {
	info := KeyInfo{Name: key.GetName(), KeyVersion: key.GetKeyVersion()}
	for _, v := range key.GetVersions() {
		created, _ := time.Parse(time.RFC3339, v.Created)
		info.Versions = append(info.Versions, VersionInfo{v.KeyVersion, v.State, v.Algorithm, v.Kid, created})
	}
	return info
}

func changeOf(reply *sigmillv1.KeyChange, err error) (KeyChange, error) {
	return KeyChange{reply.GetMade(), reply.GetKeyVersion(), infoOf(reply.GetKey())}, err
}

func (c *Client) manager() sigmillv1.KeysClient { return sigmillv1.NewKeysClient(&c.pool) }

// CreateKey makes version 1, by default of ML-DSA-65. Like the next four, it needs the permission
// "manage", and a server with --manage-keys.
func (c *Client) CreateKey(ctx context.Context, key, algorithm string) (KeyChange, error) {
	request := &sigmillv1.CreateKeyRequest{Key: key, Algorithm: algorithm, RequestId: rand.Text()}
	return changeOf(call(ctx, c, c.manager().CreateKey, request))
}

// RotateKey adds or activates a version.
func (c *Client) RotateKey(ctx context.Context, key string, how Rotation) (KeyChange, error) {
	if how.IfOlderThan != 0 && how.IfOlderThan < time.Second {
		return KeyChange{}, invalid("IfOlderThan is %v; it must be a second or more", how.IfOlderThan)
	}
	return changeOf(call(ctx, c, c.manager().RotateKey, &sigmillv1.RotateKeyRequest{
		Key: key, Algorithm: how.Algorithm, RequestId: rand.Text(), Stage: how.Stage, Activate: how.Activate,
		IfOlderThanSeconds: uint64(how.IfOlderThan / time.Second),
	}))
}

// DisableKey stops all use of a version, or with 0 of the key as a whole.
func (c *Client) DisableKey(ctx context.Context, key string, version uint32) (KeyChange, error) {
	request := &sigmillv1.DisableKeyRequest{Key: key, KeyVersion: version}
	return changeOf(call(ctx, c, c.manager().DisableKey, request))
}

// EnableKey undoes [Client.DisableKey].
func (c *Client) EnableKey(ctx context.Context, key string, version uint32) (KeyChange, error) {
	request := &sigmillv1.EnableKeyRequest{Key: key, KeyVersion: version}
	return changeOf(call(ctx, c, c.manager().EnableKey, request))
}

// RetireKey leaves a version that verifies and is published, but never signs again.
func (c *Client) RetireKey(ctx context.Context, key string, version uint32) (KeyChange, error) {
	request := &sigmillv1.RetireKeyRequest{Key: key, KeyVersion: version}
	return changeOf(call(ctx, c, c.manager().RetireKey, request))
}

// DescribeKey needs any permission on the key.
func (c *Client) DescribeKey(ctx context.Context, key string) (KeyInfo, error) {
	if key == "" {
		return KeyInfo{}, invalid("the key's name is empty")
	}
	page, err := call(ctx, c, c.stub.DescribeKeys, &sigmillv1.DescribeKeysRequest{Key: key})
	if err != nil {
		return KeyInfo{}, err
	}
	if len(page.Keys) != 1 {
		return KeyInfo{}, fmt.Errorf("%w: its reply has the wrong number of keys", ErrServer)
	}
	return infoOf(page.Keys[0]), nil
}

// ListKeys gives those on which the caller has any permission, by name.
func (c *Client) ListKeys(ctx context.Context) (keys []KeyInfo, err error) {
	for request := new(sigmillv1.DescribeKeysRequest); ; request.After = keys[len(keys)-1].Name {
		page, err := call(ctx, c, c.stub.DescribeKeys, request)
		if err != nil {
			return nil, err
		}
		for _, key := range page.Keys {
			keys = append(keys, infoOf(key))
		}
		if !page.More || len(page.Keys) == 0 {
			return keys, nil
		}
	}
}
