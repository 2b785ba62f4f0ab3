from sigmill.v1 import signer_pb2 as _signer_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class CreateKeyRequest(_message.Message):
    __slots__ = ["algorithm", "key", "object_id", "request_id"]
    ALGORITHM_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    OBJECT_ID_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    algorithm: str
    key: str
    object_id: bytes
    request_id: str
    def __init__(self, key: _Optional[str] = ..., algorithm: _Optional[str] = ..., request_id: _Optional[str] = ..., object_id: _Optional[bytes] = ...) -> None: ...

class DisableKeyRequest(_message.Message):
    __slots__ = ["key", "key_version"]
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    key: str
    key_version: int
    def __init__(self, key: _Optional[str] = ..., key_version: _Optional[int] = ...) -> None: ...

class EnableKeyRequest(_message.Message):
    __slots__ = ["key", "key_version"]
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    key: str
    key_version: int
    def __init__(self, key: _Optional[str] = ..., key_version: _Optional[int] = ...) -> None: ...

class GetKeyRequest(_message.Message):
    __slots__ = ["key"]
    KEY_FIELD_NUMBER: _ClassVar[int]
    key: str
    def __init__(self, key: _Optional[str] = ...) -> None: ...

class KeyChange(_message.Message):
    __slots__ = ["key", "key_version", "made"]
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    MADE_FIELD_NUMBER: _ClassVar[int]
    key: _signer_pb2.Key
    key_version: int
    made: bool
    def __init__(self, made: bool = ..., key_version: _Optional[int] = ..., key: _Optional[_Union[_signer_pb2.Key, _Mapping]] = ...) -> None: ...

class RetireKeyRequest(_message.Message):
    __slots__ = ["key", "key_version"]
    KEY_FIELD_NUMBER: _ClassVar[int]
    KEY_VERSION_FIELD_NUMBER: _ClassVar[int]
    key: str
    key_version: int
    def __init__(self, key: _Optional[str] = ..., key_version: _Optional[int] = ...) -> None: ...

class RotateKeyRequest(_message.Message):
    __slots__ = ["activate", "activate_after_seconds", "algorithm", "if_older_than_seconds", "key", "request_id", "stage"]
    ACTIVATE_AFTER_SECONDS_FIELD_NUMBER: _ClassVar[int]
    ACTIVATE_FIELD_NUMBER: _ClassVar[int]
    ALGORITHM_FIELD_NUMBER: _ClassVar[int]
    IF_OLDER_THAN_SECONDS_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    activate: bool
    activate_after_seconds: int
    algorithm: str
    if_older_than_seconds: int
    key: str
    request_id: str
    stage: bool
    def __init__(self, key: _Optional[str] = ..., algorithm: _Optional[str] = ..., request_id: _Optional[str] = ..., stage: bool = ..., activate: bool = ..., if_older_than_seconds: _Optional[int] = ..., activate_after_seconds: _Optional[int] = ...) -> None: ...
