"""Loads a stranger's feature pickle without running anything that it names.

Tensors come back as numpy views of the pickle's own bytes. Going through torch would hold every
tensor twice, and its loader for pickled storages is itself unrestricted.
"""

import codecs
import io
import pickle
from collections import OrderedDict, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from mmintent.errors import UserError

_STORAGE_TYPES = {
    "DoubleStorage": "<f8",
    "FloatStorage": "<f4",
    "HalfStorage": "<f2",
    "BFloat16Storage": "bfloat16",
    "LongStorage": "<i8",
    "IntStorage": "<i4",
}


class _Forbidden(pickle.UnpicklingError):
    pass


def load_pickle(path: Path) -> Any:
    """Admits containers, numbers, strings, numpy arrays and torch tensors."""
    try:
        with path.open("rb") as file:
            return _Unpickler(file, encoding="latin1").load()
    except _Forbidden as error:
        raise UserError(
            f"{path} was refused: loading it would run {error}. "
            "A feature file may hold only containers, numpy arrays and torch tensors."
        ) from None
    except OSError:
        raise
    except Exception as error:  # pickle documents no bound on what a damaged stream raises
        raise UserError(
            f"{path} is cut off or is not a pickle ({type(error).__name__}: {error}). "
            "Download it again."
        ) from None


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module in ("torch", "torch.cuda") and name in _STORAGE_TYPES:
            return _STORAGE_TYPES[name]
        current = module.replace("numpy.core", "numpy._core").replace("__builtin__", "builtins")
        if (current, name) not in _ADMITTED:
            raise _Forbidden(f"{module}.{name}")
        admitted = _ADMITTED[current, name]
        # A fresh wrapper each time, since a pickle can set attributes on whatever it is given.
        return lambda *arguments: admitted(*arguments)

    def persistent_load(self, reference: Any) -> Any:
        return reference


def _storage(data: bytes) -> np.ndarray:
    """torch's legacy format: five pickles, an 8-byte count, then the values."""
    stream = io.BytesIO(data)
    _magic, _protocol, _system, reference, _keys = (_Unpickler(stream).load() for _ in range(5))
    _, kind, _key, _device, count, *_ = reference
    start = stream.tell() + 8
    if kind == "bfloat16":
        return (np.frombuffer(data, "<u2", count, start).astype("<u4") << 16).view("<f4")
    return np.frombuffer(data, kind, count, start)


def _tensor(storage: np.ndarray, offset: int, shape: Any, strides: Any, *_: Any) -> np.ndarray:
    size = storage.itemsize
    # Unlike `as_strided`, this constructor checks that the view stays inside its buffer.
    return np.ndarray(shape, storage.dtype.str, storage, offset * size, [s * size for s in strides])


def _array_from_buffer(buffer: Any, dtype: Any, shape: Any, order: Any, axes: Any = None) -> Any:
    values = np.frombuffer(buffer, dtype)
    return (
        values.reshape(shape, order=order)
        if axes is None
        else values.reshape(shape).transpose(axes)
    )


def _scalar(dtype: np.dtype, data: bytes = b"") -> Any:
    return np.frombuffer(data, dtype)[0] if dtype.itemsize else ""


_ADMITTED: dict[tuple[str, str], Any] = {
    **{("builtins", kind.__name__): kind for kind in (list, dict, set, frozenset, tuple)},
    ("builtins", "bytes"): lambda: b"",
    ("collections", "OrderedDict"): OrderedDict,
    ("collections", "defaultdict"): lambda *_: defaultdict(),
    ("_codecs", "encode"): lambda text, _: codecs.encode(text, "latin1"),
    ("numpy", "dtype"): np.dtype,
    # Only ever named as an argument of `_reconstruct`; the pickle then fills the empty array.
    ("numpy", "ndarray"): None,
    ("numpy._core.multiarray", "_reconstruct"): lambda *_: np.empty(0),
    ("numpy._core.multiarray", "scalar"): _scalar,
    ("numpy._core.numeric", "_frombuffer"): _array_from_buffer,
    ("torch.storage", "_load_from_bytes"): _storage,
    ("torch._utils", "_rebuild_tensor_v2"): _tensor,
    ("torch._utils", "_rebuild_parameter"): lambda tensor, *_: tensor,
}
