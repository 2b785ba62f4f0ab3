from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DescribeKeysRequest(_message.Message):
    __slots__ = ["after", "key"]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    after: str
    key: str
    def __init__(self, key: _Optional[str] = ..., after: _Optional[str] = ...) -> None: ...

class DescribeKeysResponse(_message.Message):
    __slots__ = ["keys", "more"]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    keys: _containers.RepeatedCompositeFieldContainer[Key]
    more: bool
    def __init__(self, keys: _Optional[_Iterable[_Union[Key, _Mapping]]] = ..., more: bool = ...) -> None: ...

class Error(_message.Message):
    __slots__ = ["code", "message"]
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: int
    message: str
    def __init__(self, code: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...

class GetPublicKeyRequest(_message.Message):
    __slots__ = ["key", "key_version"]
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    key: str
    key_version: int
    def __init__(self, key: _Optional[str] = ..., key_version: _Optional[int] = ...) -> None: ...

class GetPublicKeyResponse(_message.Message):
    __slots__ = ["algorithm", "certificate", "key_version", "kid", "pem", "raw"]
    ALGORITHM_FIELD_NUMBER: _ClassVar[int]
    CERTIFICATE_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    KID_FIELD_NUMBER: _ClassVar[int]
    PEM_FIELD_NUMBER: _ClassVar[int]
    RAW_FIELD_NUMBER: _ClassVar[int]
    algorithm: str
    certificate: bytes
    key_version: int
    kid: str
    pem: str
    raw: bytes
    def __init__(self, algorithm: _Optional[str] = ..., key_version: _Optional[int] = ..., raw: _Optional[bytes] = ..., pem: _Optional[str] = ..., kid: _Optional[str] = ..., certificate: _Optional[bytes] = ...) -> None: ...

class Item(_message.Message):
    __slots__ = ["context", "id", "message", "mu", "prehash"]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    MU_FIELD_NUMBER: _ClassVar[int]
    PREHASH_FIELD_NUMBER: _ClassVar[int]
    context: bytes
    id: str
    message: bytes
    mu: bytes
    prehash: Prehash
    def __init__(self, id: _Optional[str] = ..., context: _Optional[bytes] = ..., message: _Optional[bytes] = ..., mu: _Optional[bytes] = ..., prehash: _Optional[_Union[Prehash, _Mapping]] = ...) -> None: ...

class Key(_message.Message):
    __slots__ = ["key_version", "name", "versions", "why_none_signs"]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    WHY_NONE_SIGNS_FIELD_NUMBER: _ClassVar[int]
    key_version: int
    name: str
    versions: _containers.RepeatedCompositeFieldContainer[KeyVersion]
    why_none_signs: str
    def __init__(self, name: _Optional[str] = ..., key_version: _Optional[int] = ..., why_none_signs: _Optional[str] = ..., versions: _Optional[_Iterable[_Union[KeyVersion, _Mapping]]] = ...) -> None: ...

class KeyInfo(_message.Message):
    __slots__ = ["algorithm", "key_version", "name", "needs_sign_jwt", "needs_sign_large", "object_id", "versions"]
    ALGORITHM_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NEEDS_SIGN_JWT_FIELD_NUMBER: _ClassVar[int]
    NEEDS_SIGN_LARGE_FIELD_NUMBER: _ClassVar[int]
    OBJECT_ID_FIELD_NUMBER: _ClassVar[int]
    VERSIONS_FIELD_NUMBER: _ClassVar[int]
    algorithm: str
    key_version: int
    name: str
    needs_sign_jwt: bool
    needs_sign_large: bool
    object_id: bytes
    versions: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, name: _Optional[str] = ..., algorithm: _Optional[str] = ..., key_version: _Optional[int] = ..., versions: _Optional[_Iterable[int]] = ..., needs_sign_large: bool = ..., object_id: _Optional[bytes] = ..., needs_sign_jwt: bool = ...) -> None: ...

class KeyVersion(_message.Message):
    __slots__ = ["algorithm", "created", "destroyed", "encrypted", "key_version", "kid", "state"]
    ALGORITHM_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    DESTROYED_FIELD_NUMBER: _ClassVar[int]
    ENCRYPTED_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    KID_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    algorithm: str
    created: str
    destroyed: bool
    encrypted: bool
    key_version: int
    kid: str
    state: str
    def __init__(self, key_version: _Optional[int] = ..., state: _Optional[str] = ..., algorithm: _Optional[str] = ..., kid: _Optional[str] = ..., encrypted: bool = ..., created: _Optional[str] = ..., destroyed: bool = ...) -> None: ...

class ListKeysRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ListKeysResponse(_message.Message):
    __slots__ = ["keys"]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    keys: _containers.RepeatedCompositeFieldContainer[KeyInfo]
    def __init__(self, keys: _Optional[_Iterable[_Union[KeyInfo, _Mapping]]] = ...) -> None: ...

class Prehash(_message.Message):
    __slots__ = ["digest", "hash"]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    HASH_FIELD_NUMBER: _ClassVar[int]
    digest: bytes
    hash: str
    def __init__(self, hash: _Optional[str] = ..., digest: _Optional[bytes] = ...) -> None: ...

class SignBatchRequest(_message.Message):
    __slots__ = ["deterministic", "items", "key", "key_version"]
    DETERMINISTIC_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    deterministic: bool
    items: _containers.RepeatedCompositeFieldContainer[Item]
    key: str
    key_version: int
    def __init__(self, key: _Optional[str] = ..., key_version: _Optional[int] = ..., deterministic: bool = ..., items: _Optional[_Iterable[_Union[Item, _Mapping]]] = ...) -> None: ...

class SignBatchResponse(_message.Message):
    __slots__ = ["key_version", "results"]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    key_version: int
    results: _containers.RepeatedCompositeFieldContainer[SignResult]
    def __init__(self, results: _Optional[_Iterable[_Union[SignResult, _Mapping]]] = ..., key_version: _Optional[int] = ...) -> None: ...

class SignJwtRequest(_message.Message):
    __slots__ = ["claims", "key", "key_version", "typ"]
    CLAIMS_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    TYP_FIELD_NUMBER: _ClassVar[int]
    claims: _containers.RepeatedScalarFieldContainer[str]
    key: str
    key_version: int
    typ: str
    def __init__(self, key: _Optional[str] = ..., key_version: _Optional[int] = ..., claims: _Optional[_Iterable[str]] = ..., typ: _Optional[str] = ...) -> None: ...

class SignJwtResponse(_message.Message):
    __slots__ = ["key_version", "kid", "results"]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    KID_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    key_version: int
    kid: str
    results: _containers.RepeatedCompositeFieldContainer[SignJwtResult]
    def __init__(self, results: _Optional[_Iterable[_Union[SignJwtResult, _Mapping]]] = ..., key_version: _Optional[int] = ..., kid: _Optional[str] = ...) -> None: ...

class SignJwtResult(_message.Message):
    __slots__ = ["error", "token"]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    error: Error
    token: str
    def __init__(self, token: _Optional[str] = ..., error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class SignLargeRequest(_message.Message):
    __slots__ = ["context", "data", "deterministic", "key", "key_version", "last"]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    DETERMINISTIC_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    context: bytes
    data: bytes
    deterministic: bool
    key: str
    key_version: int
    last: bool
    def __init__(self, key: _Optional[str] = ..., key_version: _Optional[int] = ..., deterministic: bool = ..., context: _Optional[bytes] = ..., data: _Optional[bytes] = ..., last: bool = ...) -> None: ...

class SignPackedRequest(_message.Message):
    __slots__ = ["context", "deterministic", "key", "key_version", "lengths", "messages"]
    CONTEXT_FIELD_NUMBER: _ClassVar[int]
    DETERMINISTIC_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    LENGTHS_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    context: bytes
    deterministic: bool
    key: str
    key_version: int
    lengths: _containers.RepeatedScalarFieldContainer[int]
    messages: bytes
    def __init__(self, key: _Optional[str] = ..., key_version: _Optional[int] = ..., deterministic: bool = ..., context: _Optional[bytes] = ..., messages: _Optional[bytes] = ..., lengths: _Optional[_Iterable[int]] = ...) -> None: ...

class SignPackedResponse(_message.Message):
    __slots__ = ["key_version", "signatures"]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    SIGNATURES_FIELD_NUMBER: _ClassVar[int]
    key_version: int
    signatures: bytes
    def __init__(self, signatures: _Optional[bytes] = ..., key_version: _Optional[int] = ...) -> None: ...

class SignRequest(_message.Message):
    __slots__ = ["deterministic", "item", "key", "key_version"]
    DETERMINISTIC_FIELD_NUMBER: _ClassVar[int]
    ITEM_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    deterministic: bool
    item: Item
    key: str
    key_version: int
    def __init__(self, key: _Optional[str] = ..., key_version: _Optional[int] = ..., deterministic: bool = ..., item: _Optional[_Union[Item, _Mapping]] = ...) -> None: ...

class SignResponse(_message.Message):
    __slots__ = ["key_version", "signature"]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    key_version: int
    signature: bytes
    def __init__(self, signature: _Optional[bytes] = ..., key_version: _Optional[int] = ...) -> None: ...

class SignResult(_message.Message):
    __slots__ = ["error", "id", "signature"]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    error: Error
    id: str
    signature: bytes
    def __init__(self, id: _Optional[str] = ..., signature: _Optional[bytes] = ..., error: _Optional[_Union[Error, _Mapping]] = ...) -> None: ...

class SignStreamRequest(_message.Message):
    __slots__ = ["deterministic", "items", "key", "key_version"]
    DETERMINISTIC_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    deterministic: bool
    items: _containers.RepeatedCompositeFieldContainer[Item]
    key: str
    key_version: int
    def __init__(self, key: _Optional[str] = ..., key_version: _Optional[int] = ..., deterministic: bool = ..., items: _Optional[_Iterable[_Union[Item, _Mapping]]] = ...) -> None: ...

class SignStreamResponse(_message.Message):
    __slots__ = ["key_version", "results"]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    key_version: int
    results: _containers.RepeatedCompositeFieldContainer[SignResult]
    def __init__(self, results: _Optional[_Iterable[_Union[SignResult, _Mapping]]] = ..., key_version: _Optional[int] = ...) -> None: ...

class SignedItem(_message.Message):
    __slots__ = ["item", "signature"]
    ITEM_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    item: Item
    signature: bytes
    def __init__(self, item: _Optional[_Union[Item, _Mapping]] = ..., signature: _Optional[bytes] = ...) -> None: ...

class VerifyBatchRequest(_message.Message):
    __slots__ = ["items", "key", "key_version", "public_key"]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    PUBLIC_KEY_FIELD_NUMBER: _ClassVar[int]
    items: _containers.RepeatedCompositeFieldContainer[SignedItem]
    key: str
    key_version: int
    public_key: bytes
    def __init__(self, key: _Optional[str] = ..., key_version: _Optional[int] = ..., public_key: _Optional[bytes] = ..., items: _Optional[_Iterable[_Union[SignedItem, _Mapping]]] = ...) -> None: ...

class VerifyBatchResponse(_message.Message):
    __slots__ = ["results"]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[VerifyResult]
    def __init__(self, results: _Optional[_Iterable[_Union[VerifyResult, _Mapping]]] = ...) -> None: ...

class VerifyRequest(_message.Message):
    __slots__ = ["item", "key", "key_version", "public_key", "signature"]
    ITEM_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    PUBLIC_KEY_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    item: Item
    key: str
    key_version: int
    public_key: bytes
    signature: bytes
    def __init__(self, key: _Optional[str] = ..., key_version: _Optional[int] = ..., public_key: _Optional[bytes] = ..., item: _Optional[_Union[Item, _Mapping]] = ..., signature: _Optional[bytes] = ...) -> None: ...

class VerifyResponse(_message.Message):
    __slots__ = ["key_version", "valid"]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    VALID_FIELD_NUMBER: _ClassVar[int]
    key_version: int
    valid: bool
    def __init__(self, valid: bool = ..., key_version: _Optional[int] = ...) -> None: ...

class VerifyResult(_message.Message):
    __slots__ = ["error", "id", "key_version", "valid"]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    VALID_FIELD_NUMBER: _ClassVar[int]
    error: Error
    id: str
    key_version: int
    valid: bool
    def __init__(self, id: _Optional[str] = ..., valid: bool = ..., error: _Optional[_Union[Error, _Mapping]] = ..., key_version: _Optional[int] = ...) -> None: ...
