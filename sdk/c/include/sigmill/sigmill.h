/* Sigmill's C API: ML-DSA (FIPS 204) with keys on a server, in a key directory, or in memory.
 *
 * Threads may share handles and keys, and both go on working in the child of a fork(). A stream is
 * for one thread at a time. No function prints, or starts a thread in this process.
 *
 * Later releases only add to this header. A struct that the caller allocates never changes. */
#ifndef SIGMILL_SIGMILL_H
#define SIGMILL_SIGMILL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Errors */

/* Take any value but SIGMILL_OK as a failure: there may be more of them later. */
typedef enum sigmill_status {
  SIGMILL_OK = 0,
  SIGMILL_INVALID_SIGNATURE = 1,
  SIGMILL_BAD_ARGUMENT = 2,
  SIGMILL_BAD_SETTINGS = 3,    /* or a file that they name cannot be used */
  SIGMILL_UNAVAILABLE = 4,     /* the server, or the agent, did not answer in time */
  SIGMILL_UNAUTHENTICATED = 5, /* the token or the passphrase is absent or wrong */
  SIGMILL_DENIED = 6,          /* by the caller's permissions, or the key's rules */
  SIGMILL_NO_SUCH_KEY = 7,
  SIGMILL_KEY_UNUSABLE = 8, /* disabled, staged, retired, destroyed, or only a public key */
  SIGMILL_KEY_EXISTS = 9,
  SIGMILL_OVER_LIMIT = 10, /* that waiting would not get past */
  SIGMILL_UNSUPPORTED = 11,
  SIGMILL_NO_MEMORY = 12,
  SIGMILL_INTERNAL = 13
} sigmill_status;

/* A few words, such as "no such key". */
const char* sigmill_status_text(sigmill_status status);

/* Why this thread's last failed call failed. It is valid until its next one fails. */
const char* sigmill_last_error(void);

/* Values */

typedef enum sigmill_algorithm {
  SIGMILL_UNKNOWN_ALGORITHM = 0,
  SIGMILL_ML_DSA_44 = 44,
  SIGMILL_ML_DSA_65 = 65,
  SIGMILL_ML_DSA_87 = 87
} sigmill_algorithm;

/* `data` may be NULL if `size` is 0. */
typedef struct sigmill_bytes {
  const void* data;
  size_t size;
} sigmill_bytes;

typedef struct sigmill_message {
  sigmill_bytes payload; /* up to 1 GiB; a stream takes any size */
  sigmill_bytes context; /* up to 255 bytes */

  /* NULL if the payload is the message itself. "mu" if it is the 64-byte message representative.
   * The name of a hash, such as "SHA2-512", if it is a digest for HashML-DSA. */
  const char* form;
} sigmill_message;

#define SIGMILL_MAX_SIGNATURE_BYTES 4627

typedef struct sigmill_signature {
  sigmill_status status;
  uint32_t key_version; /* 0 for a key in memory */
  size_t size;          /* 0 unless the status is SIGMILL_OK */
  uint8_t bytes[SIGMILL_MAX_SIGNATURE_BYTES];
} sigmill_signature;

/* 0 for an algorithm that is not known. */
size_t sigmill_signature_bytes(sigmill_algorithm algorithm);

/* Handles: a server, or a key directory */

typedef struct sigmill_handle sigmill_handle;

/* `settings` is a list such as {"server=127.0.0.1:50051", "token_file=token", NULL}, or NULL. What
 * it leaves open comes from SIGMILL_SERVER, SIGMILL_KEYS and the like, and then from a file. The
 * server is not called yet. */
sigmill_status sigmill_open(const char* const* settings, sigmill_handle** handle);

/* Keys that were opened from it stay usable. Like each function that frees, it takes NULL. */
void sigmill_close(sigmill_handle* handle);

/* It may get more members at its end. */
typedef struct sigmill_listed_key {
  const char* name;
  uint32_t version;
  uint32_t current_version;            /* 0 if that is disabled; a higher one is staged */
  sigmill_algorithm current_algorithm; /* unknown if that is gone */
  sigmill_bytes object_id;             /* that this version was created with, if any */
} sigmill_listed_key;

/* Calls `visit` for each enabled version of each key on which the caller has a permission. */
sigmill_status sigmill_list_keys(sigmill_handle* handle,
                                 void (*visit)(const sigmill_listed_key* key, void* argument),
                                 void* argument);

/* Managing keys
 *
 * A server must run with --manage-keys, or gives UNSUPPORTED, and the caller needs the permission
 * `manage`. In a key directory, a new version is encrypted if there is a passphrase. */

/* It may get more members at its end. */
typedef struct sigmill_key_version {
  const char* name;
  uint32_t version;
  const char* state; /* current, enabled, staged, retired, disabled, destroyed or missing */
  sigmill_algorithm algorithm; /* unknown, and the kid empty, if it is gone */
  const char* kid;
  int64_t created; /* in seconds since 1970, or 0 if that is not on record */
} sigmill_key_version;

/* Calls `visit` for every version of that key, or with NULL of all keys. Any permission will do. */
sigmill_status sigmill_list_versions(sigmill_handle* handle, const char* name,
                                     void (*visit)(const sigmill_key_version* version,
                                                   void* argument),
                                     void* argument);

sigmill_status sigmill_create_key(sigmill_handle* handle, const char* name,
                                  sigmill_algorithm algorithm);

/* The id, of up to 128 bytes, is the CKA_ID by which PKCS#11's clients will find version 1. */
sigmill_status sigmill_create_key_with_id(sigmill_handle* handle, const char* name,
                                          sigmill_algorithm algorithm, sigmill_bytes object_id);

typedef enum sigmill_rotation {
  SIGMILL_ROTATE = 0,  /* a new version signs */
  SIGMILL_STAGE = 1,   /* a new version is published, but does not sign yet */
  SIGMILL_ACTIVATE = 2 /* the staged version signs */
} sigmill_rotation;

/* An unknown algorithm stands for the current version's. With `if_older_than` seconds, nothing is
 * done unless the current version, or the one to activate, is that old. SIGMILL_ROTATE then stages
 * a version, and activates it when it is called again an hour later, or `if_older_than` if that is
 * less. `version`, which may be NULL, gets the version that was added or activated, or 0 if nothing
 * was due. */
sigmill_status sigmill_rotate_key(sigmill_handle* handle, const char* name, sigmill_rotation step,
                                  sigmill_algorithm algorithm, uint32_t if_older_than,
                                  uint32_t* version);

/* Version 0 is the key as a whole, which leaves each version's own state. */
sigmill_status sigmill_disable_key(sigmill_handle* handle, const char* name, uint32_t version);
sigmill_status sigmill_enable_key(sigmill_handle* handle, const char* name, uint32_t version);

/* That version, which must be given, still verifies but never signs again. */
sigmill_status sigmill_retire_key(sigmill_handle* handle, const char* name, uint32_t version);

/* Keys */

typedef struct sigmill_key sigmill_key;

/* It only notes the name, so a key that is absent shows at its first use. With version 0 it signs
 * with whichever version is current at the time, and verifies with any that is enabled.
 *
 * A process that is no longer the user who opened the handle, or root, may use only the names that
 * were opened until then, and may change no key. */
sigmill_status sigmill_key_open(sigmill_handle* handle, const char* name, uint32_t version,
                                sigmill_key** key);

/* A key in this process's memory, which works on the calling thread. The parts are in FIPS 204's
 * encodings. One is enough, and those that are not empty must agree. */
sigmill_status sigmill_key_import(sigmill_algorithm algorithm, sigmill_bytes seed,
                                  sigmill_bytes private_key, sigmill_bytes public_key,
                                  sigmill_key** key);
sigmill_status sigmill_key_generate(sigmill_algorithm algorithm, sigmill_key** key);

void sigmill_key_free(sigmill_key* key);

/* It may get more members at its end. */
typedef struct sigmill_key_info {
  sigmill_algorithm algorithm;
  uint32_t version;
  sigmill_bytes public_key;     /* as FIPS 204 encodes it */
  sigmill_bytes public_key_der; /* SubjectPublicKeyInfo */
  sigmill_bytes certificate;    /* in DER, if one lies beside the key */
  sigmill_bytes seed;           /* these two only if they are in this process's memory */
  sigmill_bytes private_key;
} sigmill_key_info;

sigmill_status sigmill_key_describe(sigmill_key* key, const sigmill_key_info** info);
void sigmill_key_info_free(const sigmill_key_info* info);

/* Signing and verifying */

/* Without this flag, fresh randomness goes into each signature. */
#define SIGMILL_DETERMINISTIC 1u

/* Calls that several threads make at once are gathered into batches. */
sigmill_status sigmill_sign(sigmill_key* key, const sigmill_message* message, unsigned flags,
                            sigmill_signature* signature);

/* SIGMILL_OK for a valid signature alone. */
sigmill_status sigmill_verify(sigmill_key* key, const sigmill_message* message,
                              sigmill_bytes signature);

/* Each of the `count` items gets a status of its own. These return the first that is not OK.
 * To verify no item at all is a BAD_ARGUMENT. */
sigmill_status sigmill_sign_batch(sigmill_key* key, const sigmill_message* messages, size_t count,
                                  unsigned flags, sigmill_signature* signatures);
sigmill_status sigmill_verify_batch(sigmill_key* key, const sigmill_message* messages,
                                    const sigmill_bytes* signatures, size_t count,
                                    sigmill_status* verdicts);

/* Streams: one message, in pieces
 *
 * Past 1 MiB the message is hashed to mu as it comes, in constant memory. Where the caller may not
 * sign mu, up to 1 GiB is held and then sent whole. After a failed update a stream gives no result.
 */

typedef struct sigmill_stream sigmill_stream;

sigmill_status sigmill_sign_begin(sigmill_key* key, sigmill_bytes context, sigmill_stream** stream);
sigmill_status sigmill_verify_begin(sigmill_key* key, sigmill_bytes context,
                                    sigmill_stream** stream);
sigmill_status sigmill_stream_update(sigmill_stream* stream, const void* data, size_t size);
sigmill_status sigmill_stream_copy(const sigmill_stream* stream, sigmill_stream** copy);

/* These leave the stream as it is, so they may be tried again. */
sigmill_status sigmill_sign_finish(const sigmill_stream* stream, unsigned flags,
                                   sigmill_signature* signature);
sigmill_status sigmill_verify_finish(const sigmill_stream* stream, sigmill_bytes signature);

void sigmill_stream_free(sigmill_stream* stream);

#ifdef __cplusplus
}
#endif

#endif /* SIGMILL_SIGMILL_H */
