"""A digest of everything that decides a test's answers, so that a disk cache is never stale."""

import dis
import functools
import hashlib
import logging
import re
import sys
import sysconfig
import types
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from causalci.citests.base import CITest
from causalci.errors import InputError
from causalci.graph.graph import CausalGraph

# Raise this with any change that moves a built-in test's answers.
ANSWERS_REVISION = 1

_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes, range, slice)
_LIBRARY_FOLDERS = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
_WITHOUT_EFFECT = {"n_jobs", "progress"}


def fingerprint(test: CITest) -> str:
    key = getattr(test, "key", None)
    try:
        parts = list(_Describer().parts(test if key is None else _keyed(test, key)))
    except _Opaque as error:
        raise InputError(
            f"The disk cache cannot tell safely when {test.label} has changed, because it uses "
            f"{error}. Give it a key, and change the key whenever the test changes: "
            "FunctionTest(function, key='v1'), or a `key` attribute on a test class."
        ) from None
    return hashlib.sha256(repr((ANSWERS_REVISION, parts)).encode()).hexdigest()


def _keyed(test: CITest, key: object) -> list[Any]:
    """A key vouches for the code alone; the name and the plain settings still count."""
    settings = test.get_params(deep=False)
    if isinstance(function := settings.get("function"), functools.partial):
        settings |= dict(enumerate(function.args)) | function.keywords
    plain = {
        name: value
        for name, value in settings.items()
        if isinstance(value, _PLAIN) and name not in _WITHOUT_EFFECT
    }
    return [str(key), test.label, plain]


class _Opaque(Exception):
    pass


def _release(module_name: str | None) -> str | None:
    """The version of an installed library; None for the user's own code, which can change."""
    top = (module_name or "").partition(".")[0]
    module = sys.modules.get(top)
    if top == "causalci" or top in sys.stdlib_module_names:
        return top
    file, version = getattr(module, "__file__", None), getattr(module, "__version__", None)
    installed = file and any(Path(file).is_relative_to(folder) for folder in _LIBRARY_FOLDERS)
    return f"{top} {version}" if installed and version else None


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


class _Describer:
    def __init__(self) -> None:
        self._open: list[Any] = []

    def parts(self, *values: Any) -> Iterator[Any]:
        for value in values:
            depth = next((i for i, outer in enumerate(self._open) if outer is value), None)
            if depth is not None:
                yield "again", depth
                continue
            self._open.append(value)
            yield type(value).__name__, list(self._describe(value))
            self._open.pop()

    def _describe(self, value: Any) -> Iterator[Any]:
        if isinstance(value, (*_PLAIN, np.generic, np.dtype, Enum, PurePath)):
            yield repr(value)
        elif isinstance(value, re.Pattern):
            yield value.pattern, value.flags
        elif isinstance(value, logging.Logger):
            yield value.name
        elif isinstance(value, types.SimpleNamespace):
            yield from self.parts(vars(value))
        elif isinstance(value, list | tuple):
            yield from self.parts(*value)
        elif isinstance(value, set | frozenset):
            yield from sorted(map(repr, self.parts(*value)))
        elif isinstance(value, dict):
            yield from self.parts(*value.items())
        elif isinstance(value, np.ndarray) and value.dtype != object:
            yield value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        elif isinstance(value, pd.DataFrame | pd.Series):
            hashes = pd.util.hash_pandas_object(value).to_numpy()
            yield from self.parts(hashes, pd.DataFrame(value).columns.tolist())
        elif isinstance(value, CausalGraph):
            yield sorted(value.nodes), value.links()
        elif isinstance(value, functools.partial):
            yield from self.parts(value.func, value.args, value.keywords)
        elif isinstance(value, types.MethodType):
            yield from self.parts(value.__func__, value.__self__)
        elif isinstance(value, staticmethod | classmethod | property):
            yield from self.parts(value.fget if isinstance(value, property) else value.__func__)
        elif isinstance(value, types.CodeType):
            yield value.co_code, value.co_names, value.co_exceptiontable
            yield from self.parts(value.co_consts)
        elif isinstance(value, types.ModuleType):
            yield value.__name__, _release(value.__name__)
            if _release(value.__name__) is None:
                yield from self._own_module(value)
        elif isinstance(value, types.FunctionType):
            yield from self._function(value)
        elif isinstance(value, type):
            yield from self._class(value)
        else:
            yield from self._instance(value)

    def _own_module(self, module: types.ModuleType) -> Iterator[Any]:
        yield from self.parts({k: v for k, v in vars(module).items() if not k.startswith("__")})

    def _function(self, function: types.FunctionType) -> Iterator[Any]:
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        if release := _release(function.__globals__.get("__name__")):
            yield release, function.__module__, function.__qualname__
            if "<locals>" in function.__qualname__:
                yield from self.parts(closure, function.__defaults__)
            elif not _release(function.__module__):  # a library's wrapper around the user's code
                yield from self.parts(closure)
            return
        steps = list(_instructions(function.__code__))
        for name in (step.argval for step in steps if step.opname == "IMPORT_NAME"):
            if name not in sys.modules and name:
                with suppress(ImportError):
                    __import__(name)
            if not _release(name):
                raise _Opaque(f"an import of {name!r} inside a function")
        names = sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"})
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        yield from self.parts(function.__code__, function.__defaults__, function.__kwdefaults__)
        yield from self.parts(closure, used, vars(function))

    def _class(self, cls: type) -> Iterator[Any]:
        if release := _release(cls.__module__):
            yield release, cls.__qualname__  # not the module, so that files can move
            return
        if issubclass(cls, Enum):
            yield from self.parts([(member.name, member.value) for member in cls])
            return
        members = {
            name: member
            for name, member in vars(cls).items()
            if isinstance(member, types.FunctionType) or not name.startswith(("__", "_abc_"))
        }
        yield from self.parts(cls.__bases__, members)

    def _instance(self, value: Any) -> Iterator[Any]:
        owner = getattr(value, "__self__", None)
        if isinstance(value, np.ufunc) or (
            isinstance(value, types.BuiltinFunctionType)
            and isinstance(owner, types.ModuleType | None)
        ):
            yield getattr(value, "__module__", ""), value.__name__
        elif callable(value) and hasattr(value, "__wrapped__"):
            yield from self.parts(value.__wrapped__)
        elif type(value).__module__.startswith("scipy.stats._") and hasattr(value, "_parse_args"):
            if getattr(sys.modules["scipy.stats"], value.name, None).__class__ is not type(value):
                raise _Opaque("a distribution made from data")
            yield _release("scipy"), vars(value)["name"]  # such as scipy.stats.norm
        elif type(value).__module__.startswith("scipy.stats._") and hasattr(value, "dist"):
            yield from self.parts(value.dist, value.args, value.kwds)
        elif hasattr(value, "get_params") and _release(type(value).__module__):
            settings = value.get_params(deep=False)
            kept = {key: settings[key] for key in sorted(settings.keys() - _WITHOUT_EFFECT)}
            yield from self.parts(type(value), kept)
        elif hasattr(value, "__dict__") and not _release(type(value).__module__):
            yield from self.parts(type(value), vars(value))
        else:
            raise _Opaque(f"a {type(value).__name__} object")
