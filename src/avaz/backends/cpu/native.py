"""Machine code for kernels: from the cache, or else compiled and cached.

A warm start links the cached objects with llvmlite and never imports Numba, which would double the time to first sound.
"""

import logging
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from avaz.backends import store
from avaz.backends.cpu.target import TARGET

Factory = Callable[..., Callable[..., int]]
"""Makes a kernel for some constants, which are compiled in."""

_lock = threading.Lock()
_addresses: dict[str, int] = {}


def address_of(factory: Factory, *constants: int | str) -> int:
    symbol = "_".join(map(str, ("avaz", factory.__name__, *constants)))
    with _lock:
        if symbol not in _addresses:
            name = f"{cache_folder()}/{symbol}"
            if (code := store.fetch(name)) is None:
                code = _compiler()(factory(*constants), symbol, _machine())
                store.keep(name, code)
            _linker().add_object_file(llvm.ObjectFileRef.from_data(code))
            _linker().finalize_object()
            _addresses[symbol] = _linker().get_function_address(symbol)
        return _addresses[symbol]


@cache
def cache_folder() -> str:
    """Changes with anything that could change the machine code."""
    sources = [source.read_text(encoding="utf-8") for source in sorted(Path(__file__).parent.rglob("*.py"))]
    return "kernels-" + store.digest(
        "".join([repr((TARGET, llvm.get_process_triple(), llvm.llvm_version_info)), *sources])
    )


@cache
def _compiler() -> Callable[..., bytes]:
    logging.getLogger(__name__).info("Compiling kernels for this processor. This happens once, and takes some seconds.")
    from avaz.backends.cpu.compiler import compile_kernel

    return compile_kernel


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    # As in Numba's own JIT: x86 code must be static, and `jit` makes ELF on Windows too.
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        TARGET.cpu, TARGET.features, 3, "static" if TARGET.x86 else "default", "jitdefault", jit=True
    )


@cache
def _linker() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())
