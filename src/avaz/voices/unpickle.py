"""Reads a checkpoint's pickle as data.

Nothing that the file names is imported or called: its instructions only build lists, dicts and `Tensor`
records. `pickle.Unpickler` with a narrow `find_class` would not do, as a few bytes can still make it
allocate gigabytes or overflow the stack while hashing a key.
"""

import pickletools
import re
from dataclasses import dataclass
from typing import Any

from avaz.voices.voice import ContentError, quote


@dataclass(frozen=True)
class Storage:
    """A member of the archive, holding raw numbers."""

    key: str
    dtype: str


@dataclass(frozen=True)
class Tensor:
    """A view of a storage. The offset and strides count elements."""

    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


@dataclass(frozen=True)
class _Name:
    """A class or function that the file mentions."""

    name: str


@dataclass(frozen=True)
class _Unused:
    """A value that a checkpoint may hold but no voice needs, such as a device or a sparse tensor."""

    name: str


# What PyTorch's weights_only mode lets a file mention.
_ALLOWED = re.compile(
    r"""collections\.(OrderedDict|Counter) | (builtins|__builtin__)\.(set|bytearray|complex) | _codecs\.encode
    | torch\.(Size|device|nn\.parameter\.Parameter|serialization\._get_layout|_tensor\._rebuild_from_type_v2)
    | torch\._utils\._rebuild_\w+ | torch\.(cuda\.)?(sparse\.|storage\.)?\w*(Tensor|Storage)
    | torch\.(bool|(b?float|complex|q?u?int|bits)\d\w*|per_(tensor|channel)_\w+)""",
    re.VERBOSE | re.ASCII,
)
_STORAGE_TYPES = {"Float": "float32", "Double": "float64", "Half": "float16", "BFloat16": "bfloat16"}
_LITERALS = {
    *("BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT"),
    *("BINUNICODE", "SHORT_BINUNICODE", "SHORT_BINSTRING", "BINBYTES", "SHORT_BINBYTES"),
}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_MAX_AXES = 32


def unpickle(data: bytes) -> object:
    """The value in `data`. Sets come back as lists, and dicts keep only their text keys."""
    machine = _Machine()
    try:
        for opcode, argument, _ in pickletools.genops(data):
            machine.step(opcode.name, argument)
        return machine.stack.pop()
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ContentError("its pickle is damaged") from None


class _Machine:
    def __init__(self) -> None:
        self.stack: list[Any] = []
        self.outer_stacks: list[list[Any]] = []
        self.memo: dict[int, Any] = {}

    def step(self, opcode: str, argument: Any) -> None:
        stack = self.stack
        match opcode:
            case "BINPUT" | "LONG_BINPUT":
                self.memo[argument] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(self.memo[argument])
            case _ if opcode in _LITERALS:
                stack.append(argument)
            case _ if opcode in _CONSTANTS:
                stack.append(_CONSTANTS[opcode])
            case "MARK":
                self.outer_stacks.append(stack)
                self.stack = []
            case "TUPLE":
                self._close_mark().append(tuple(stack))
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                size = int(opcode[-1])
                stack[-size:] = [tuple(stack[-size:])]
            case "REDUCE" | "NEWOBJ":
                arguments = stack.pop()
                stack[-1] = _describe(stack[-1].name, arguments)
            case "BINPERSID":
                _, kind, key, _device, _size = stack[-1]
                stack[-1] = _storage(key, kind.name)
            case "EMPTY_LIST" | "EMPTY_SET":
                stack.append([])
            case "EMPTY_DICT":
                stack.append({})
            case "APPEND":
                item = stack.pop()
                stack[-1].append(item)
            case "APPENDS" | "ADDITEMS":
                self._close_mark()[-1].extend(stack)
            case "SETITEM":
                value, key = stack.pop(), stack.pop()
                _set_items(stack[-1], [key, value])
            case "SETITEMS":
                _set_items(self._close_mark()[-1], stack)
            case "BUILD":
                stack.pop()  # attributes, such as a state dict's `_metadata`
            case "GLOBAL":
                stack.append(_mention(*argument.split(" ")))
            case "STACK_GLOBAL":
                stack[-2:] = [_mention(*stack[-2:])]
            case "MEMOIZE":
                self.memo[len(self.memo)] = stack[-1]
            case "PROTO" | "FRAME" | "STOP":
                pass
            case _:
                raise ContentError(f"its pickle uses the instruction {opcode}, which weights don't need")

    def _close_mark(self) -> list[Any]:
        self.stack = self.outer_stacks.pop()
        return self.stack


def _mention(module: str, attribute: str) -> _Name:
    name = ".".join((module, attribute))
    if len(name) > 100 or not _ALLOWED.fullmatch(name):
        raise ContentError(f"it asks to run {quote(name)}, which weights don't need, so it was not loaded")
    return _Name(name)


def _set_items(target: dict[str, Any], items: list[Any]) -> None:
    # Other keys are never hashed: a nested tuple could take for ever.
    target.update((key, value) for key, value in zip(items[::2], items[1::2], strict=True) if isinstance(key, str))


def _storage(key: object, kind: str) -> Storage:
    if not isinstance(key, str):
        raise TypeError
    kind = kind.rpartition(".")[2].removesuffix("Storage")
    return Storage(key, _STORAGE_TYPES.get(kind, kind))


def _describe(function: str, arguments: Any) -> object:
    """What a call would have made, as far as a voice needs it."""
    if function == "torch._tensor._rebuild_from_type_v2":  # a tensor with attributes wraps the plain call
        function, arguments = arguments[0].name, arguments[2]
    match function.removeprefix("torch._utils._rebuild_"):
        case "collections.OrderedDict":
            return {}
        case "torch.Size" | "builtins.set" | "__builtin__.set" | "parameter" | "parameter_with_state":
            return arguments[0]
        case "tensor" | "tensor_v2":
            return _tensor(*arguments[:4])
        case "tensor_v3":
            return _tensor(Storage(arguments[0].key, arguments[6].name.removeprefix("torch.")), *arguments[1:4])
        case _:
            return _Unused(function)


def _tensor(storage: object, offset: Any, shape: Any, strides: Any) -> Tensor:
    if not isinstance(storage, Storage) or not len(shape) == len(strides) <= _MAX_AXES:
        raise TypeError
    if not all(type(number) is int and 0 <= number < 2**48 for number in (offset, *shape, *strides)):
        raise ContentError("a tensor's offset, shape or strides are out of range")
    return Tensor(storage, offset, tuple(shape), tuple(strides))
