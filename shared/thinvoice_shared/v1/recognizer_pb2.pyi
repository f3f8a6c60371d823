from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Ending(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ENDING_UNSPECIFIED: _ClassVar[Ending]
    NO_INPUT: _ClassVar[Ending]
    COMPLETE: _ClassVar[Ending]
    INCOMPLETE: _ClassVar[Ending]
    MAXIMUM: _ClassVar[Ending]
    END_OF_STREAM: _ClassVar[Ending]
ENDING_UNSPECIFIED: Ending
NO_INPUT: Ending
COMPLETE: Ending
INCOMPLETE: Ending
MAXIMUM: Ending
END_OF_STREAM: Ending

class StreamingRecognizeRequest(_message.Message):
    __slots__ = ("config", "packets")
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    PACKETS_FIELD_NUMBER: _ClassVar[int]
    config: RecognitionConfig
    packets: _containers.RepeatedCompositeFieldContainer[Packet]
    def __init__(self, config: _Optional[_Union[RecognitionConfig, _Mapping]] = ..., packets: _Optional[_Iterable[_Union[Packet, _Mapping]]] = ...) -> None: ...

class StreamingRecognizeResponse(_message.Message):
    __slots__ = ("results", "position", "resumed_cold")
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    RESUMED_COLD_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[Result]
    position: int
    resumed_cold: bool
    def __init__(self, results: _Optional[_Iterable[_Union[Result, _Mapping]]] = ..., position: _Optional[int] = ..., resumed_cold: bool = ...) -> None: ...

class RecognizeRequest(_message.Message):
    __slots__ = ("config", "packets")
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    PACKETS_FIELD_NUMBER: _ClassVar[int]
    config: RecognitionConfig
    packets: _containers.RepeatedCompositeFieldContainer[Packet]
    def __init__(self, config: _Optional[_Union[RecognitionConfig, _Mapping]] = ..., packets: _Optional[_Iterable[_Union[Packet, _Mapping]]] = ...) -> None: ...

class RecognizeResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[Result]
    def __init__(self, results: _Optional[_Iterable[_Union[Result, _Mapping]]] = ...) -> None: ...

class RecognitionConfig(_message.Message):
    __slots__ = ("model", "profile", "profile_id", "grammar", "grammar_hash", "interim_results", "single_utterance", "max_alternatives", "articulation", "min_confidence", "timeouts", "resume_token")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    PROFILE_FIELD_NUMBER: _ClassVar[int]
    PROFILE_ID_FIELD_NUMBER: _ClassVar[int]
    GRAMMAR_FIELD_NUMBER: _ClassVar[int]
    GRAMMAR_HASH_FIELD_NUMBER: _ClassVar[int]
    INTERIM_RESULTS_FIELD_NUMBER: _ClassVar[int]
    SINGLE_UTTERANCE_FIELD_NUMBER: _ClassVar[int]
    MAX_ALTERNATIVES_FIELD_NUMBER: _ClassVar[int]
    ARTICULATION_FIELD_NUMBER: _ClassVar[int]
    MIN_CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    TIMEOUTS_FIELD_NUMBER: _ClassVar[int]
    RESUME_TOKEN_FIELD_NUMBER: _ClassVar[int]
    model: str
    profile: str
    profile_id: str
    grammar: Grammar
    grammar_hash: bytes
    interim_results: bool
    single_utterance: bool
    max_alternatives: int
    articulation: bool
    min_confidence: float
    timeouts: Timeouts
    resume_token: bytes
    def __init__(self, model: _Optional[str] = ..., profile: _Optional[str] = ..., profile_id: _Optional[str] = ..., grammar: _Optional[_Union[Grammar, _Mapping]] = ..., grammar_hash: _Optional[bytes] = ..., interim_results: bool = ..., single_utterance: bool = ..., max_alternatives: _Optional[int] = ..., articulation: bool = ..., min_confidence: _Optional[float] = ..., timeouts: _Optional[_Union[Timeouts, _Mapping]] = ..., resume_token: _Optional[bytes] = ...) -> None: ...

class Grammar(_message.Message):
    __slots__ = ("text", "syntax", "pronunciations")
    class Syntax(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        JSGF: _ClassVar[Grammar.Syntax]
        PHRASES: _ClassVar[Grammar.Syntax]
    JSGF: Grammar.Syntax
    PHRASES: Grammar.Syntax
    TEXT_FIELD_NUMBER: _ClassVar[int]
    SYNTAX_FIELD_NUMBER: _ClassVar[int]
    PRONUNCIATIONS_FIELD_NUMBER: _ClassVar[int]
    text: str
    syntax: Grammar.Syntax
    pronunciations: _containers.RepeatedCompositeFieldContainer[Pronunciation]
    def __init__(self, text: _Optional[str] = ..., syntax: _Optional[_Union[Grammar.Syntax, str]] = ..., pronunciations: _Optional[_Iterable[_Union[Pronunciation, _Mapping]]] = ...) -> None: ...

class Pronunciation(_message.Message):
    __slots__ = ("word", "phones")
    WORD_FIELD_NUMBER: _ClassVar[int]
    PHONES_FIELD_NUMBER: _ClassVar[int]
    word: str
    phones: str
    def __init__(self, word: _Optional[str] = ..., phones: _Optional[str] = ...) -> None: ...

class Timeouts(_message.Message):
    __slots__ = ("no_input", "complete", "incomplete", "maximum")
    NO_INPUT_FIELD_NUMBER: _ClassVar[int]
    COMPLETE_FIELD_NUMBER: _ClassVar[int]
    INCOMPLETE_FIELD_NUMBER: _ClassVar[int]
    MAXIMUM_FIELD_NUMBER: _ClassVar[int]
    no_input: int
    complete: int
    incomplete: int
    maximum: int
    def __init__(self, no_input: _Optional[int] = ..., complete: _Optional[int] = ..., incomplete: _Optional[int] = ..., maximum: _Optional[int] = ...) -> None: ...

class Packet(_message.Message):
    __slots__ = ("frame_offset", "frames", "payload")
    FRAME_OFFSET_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_FIELD_NUMBER: _ClassVar[int]
    frame_offset: int
    frames: int
    payload: bytes
    def __init__(self, frame_offset: _Optional[int] = ..., frames: _Optional[int] = ..., payload: _Optional[bytes] = ...) -> None: ...

class Result(_message.Message):
    __slots__ = ("alternatives", "is_final", "start_frame", "frames", "ending", "resume", "articulation")
    ALTERNATIVES_FIELD_NUMBER: _ClassVar[int]
    IS_FINAL_FIELD_NUMBER: _ClassVar[int]
    START_FRAME_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    ENDING_FIELD_NUMBER: _ClassVar[int]
    RESUME_FIELD_NUMBER: _ClassVar[int]
    ARTICULATION_FIELD_NUMBER: _ClassVar[int]
    alternatives: _containers.RepeatedCompositeFieldContainer[Alternative]
    is_final: bool
    start_frame: int
    frames: int
    ending: Ending
    resume: Resume
    articulation: _containers.RepeatedCompositeFieldContainer[Track]
    def __init__(self, alternatives: _Optional[_Iterable[_Union[Alternative, _Mapping]]] = ..., is_final: bool = ..., start_frame: _Optional[int] = ..., frames: _Optional[int] = ..., ending: _Optional[_Union[Ending, str]] = ..., resume: _Optional[_Union[Resume, _Mapping]] = ..., articulation: _Optional[_Iterable[_Union[Track, _Mapping]]] = ...) -> None: ...

class Alternative(_message.Message):
    __slots__ = ("words", "confidence", "tags")
    WORDS_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    words: _containers.RepeatedCompositeFieldContainer[Word]
    confidence: float
    tags: _containers.RepeatedCompositeFieldContainer[Tag]
    def __init__(self, words: _Optional[_Iterable[_Union[Word, _Mapping]]] = ..., confidence: _Optional[float] = ..., tags: _Optional[_Iterable[_Union[Tag, _Mapping]]] = ...) -> None: ...

class Word(_message.Message):
    __slots__ = ("word", "start_frame", "frames", "confidence")
    WORD_FIELD_NUMBER: _ClassVar[int]
    START_FRAME_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    CONFIDENCE_FIELD_NUMBER: _ClassVar[int]
    word: str
    start_frame: int
    frames: int
    confidence: float
    def __init__(self, word: _Optional[str] = ..., start_frame: _Optional[int] = ..., frames: _Optional[int] = ..., confidence: _Optional[float] = ...) -> None: ...

class Tag(_message.Message):
    __slots__ = ("name", "value", "start_frame", "frames")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    START_FRAME_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: str
    start_frame: int
    frames: int
    def __init__(self, name: _Optional[str] = ..., value: _Optional[str] = ..., start_frame: _Optional[int] = ..., frames: _Optional[int] = ...) -> None: ...

class Track(_message.Message):
    __slots__ = ("feature", "gestures")
    FEATURE_FIELD_NUMBER: _ClassVar[int]
    GESTURES_FIELD_NUMBER: _ClassVar[int]
    feature: str
    gestures: _containers.RepeatedCompositeFieldContainer[Gesture]
    def __init__(self, feature: _Optional[str] = ..., gestures: _Optional[_Iterable[_Union[Gesture, _Mapping]]] = ...) -> None: ...

class Gesture(_message.Message):
    __slots__ = ("value", "start_frame", "frames")
    VALUE_FIELD_NUMBER: _ClassVar[int]
    START_FRAME_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    value: str
    start_frame: int
    frames: int
    def __init__(self, value: _Optional[str] = ..., start_frame: _Optional[int] = ..., frames: _Optional[int] = ...) -> None: ...

class Resume(_message.Message):
    __slots__ = ("token", "frame")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    token: bytes
    frame: int
    def __init__(self, token: _Optional[bytes] = ..., frame: _Optional[int] = ...) -> None: ...

class ListModelsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListModelsResponse(_message.Message):
    __slots__ = ("models",)
    MODELS_FIELD_NUMBER: _ClassVar[int]
    models: _containers.RepeatedCompositeFieldContainer[Model]
    def __init__(self, models: _Optional[_Iterable[_Union[Model, _Mapping]]] = ...) -> None: ...

class Model(_message.Message):
    __slots__ = ("name", "id", "profiles", "direct_thresholds")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    PROFILES_FIELD_NUMBER: _ClassVar[int]
    DIRECT_THRESHOLDS_FIELD_NUMBER: _ClassVar[int]
    name: str
    id: str
    profiles: _containers.RepeatedScalarFieldContainer[str]
    direct_thresholds: _containers.RepeatedCompositeFieldContainer[Thresholds]
    def __init__(self, name: _Optional[str] = ..., id: _Optional[str] = ..., profiles: _Optional[_Iterable[str]] = ..., direct_thresholds: _Optional[_Iterable[_Union[Thresholds, _Mapping]]] = ...) -> None: ...

class Thresholds(_message.Message):
    __slots__ = ("values",)
    VALUES_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, values: _Optional[_Iterable[float]] = ...) -> None: ...
