"""Reads PyTorch's zip checkpoints without PyTorch, one storage at a time."""

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from avaz.voices.checks import MAX_PARAMETERS, Weights
from avaz.voices.unpickle import Storage, Tensor, unpickle
from avaz.voices.voice import ContentError, quote

MAX_PICKLE_BYTES = 2 << 20  # a released checkpoint's tensors take about 30 kB to describe
MAX_STORAGE_BYTES = 8 * MAX_PARAMETERS
MAX_EXPANSION = 20  # PyTorch doesn't compress, and zipping weights by hand gains little

_NUMPY_TYPES = {"float32": "f4", "float64": "f8", "float16": "f2", "bfloat16": "u2"}
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError)


class Checkpoint:
    """`contents` is the saved dict, with `Tensor` records whose numbers stay on disk until `read`."""

    def __init__(self, archive: zipfile.ZipFile, file_size: int) -> None:
        self._archive = archive
        if sum(member.file_size for member in archive.infolist()) > MAX_EXPANSION * file_size + MAX_PICKLE_BYTES:
            raise ContentError(f"it would unpack to over {MAX_EXPANSION} times its size")
        names = archive.namelist()
        self._root = next((name.removesuffix("data.pkl") for name in names if name.endswith("/data.pkl")), "")
        if not self._root:
            raise ContentError("it is a zip file, but not a PyTorch checkpoint")
        big_endian = f"{self._root}byteorder" in names and self._member("byteorder", 16) == b"big"
        self._byte_order = ">" if big_endian else "<"
        contents = unpickle(self._member("data.pkl", MAX_PICKLE_BYTES))
        if not isinstance(contents, dict):
            raise ContentError("it holds no dict of weights and settings")
        self.contents: dict[str, object] = contents

    def read(self, tensors: Mapping[str, Tensor]) -> Weights:
        """The tensors as float32. Check their shapes first: a zero stride can make a tiny storage look vast."""
        users: dict[Storage, list[str]] = defaultdict(list)
        for name, tensor in tensors.items():
            users[tensor.storage].append(name)
        arrays = {}
        for storage, names in users.items():
            if storage.dtype not in _NUMPY_TYPES:
                raise ContentError(f"tensor {names[0]} holds {storage.dtype} values, not 16, 32 or 64-bit floats")
            data = self._member(f"data/{storage.key}", MAX_STORAGE_BYTES)
            for name in names:
                arrays[name] = self._view(name, tensors[name], data)
        return arrays

    def _view(self, name: str, tensor: Tensor, data: bytes) -> NDArray[np.float32]:
        dtype = np.dtype(self._byte_order + _NUMPY_TYPES[tensor.storage.dtype])
        last = tensor.offset + sum((n - 1) * stride for n, stride in zip(tensor.shape, tensor.strides, strict=True))
        if (last + 1) * dtype.itemsize > len(data):
            raise ContentError(f"tensor {name} reaches outside its storage")
        strides = [stride * dtype.itemsize for stride in tensor.strides]
        view = np.ndarray(tensor.shape, dtype, data, tensor.offset * dtype.itemsize, strides)
        if tensor.storage.dtype == "bfloat16":  # the upper half of a float32
            bits = view.astype(np.uint32, order="C")
            bits <<= 16
            return bits.view(np.float32)
        with np.errstate(over="ignore", invalid="ignore"):  # the caller reports what isn't finite
            return view.astype(np.float32, order="C")

    def _member(self, name: str, limit: int) -> bytes:
        label = quote(name)
        try:
            info = self._archive.getinfo(self._root + name)
        except KeyError:
            raise ContentError(f"its member {label} is missing") from None
        if info.file_size > limit:
            raise ContentError(f"its member {label} is over the limit of {limit:,} bytes")
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ContentError(f"its member {label} is compressed in a way that PyTorch doesn't use")
        if getattr(info, "CRC", None) == 0:  # saved with checksums off; zipfile checks none if it finds none
            del info.CRC
        try:
            with self._archive.open(info) as member:
                return member.read(info.file_size)  # with a size, so that a lying header can't inflate further
        except _ZIP_ERRORS:
            raise ContentError(f"its member {label} is damaged") from None


@contextmanager
def open_checkpoint(path: Path) -> Iterator[Checkpoint]:
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
        except _ZIP_ERRORS:
            file.seek(0)
            raise ContentError(_why_not_zip(file.read(32))) from None
        with archive:
            yield Checkpoint(archive, path.stat().st_size)


def _why_not_zip(start: bytes) -> str:
    if not start:
        return "it is empty"
    if start.startswith(b"PK"):
        return "it is truncated or damaged"
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer, not the weights (run `git lfs pull`)"
    if start.startswith(b"\x80"):
        return "it is a bare pickle, not the zip checkpoint that PyTorch 1.6 and later save"
    return "it is not a PyTorch checkpoint"
