"""A model as a tree for JSON, with its arrays set aside. Any node but a plain value is `{kind: content}`."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy import sparse

from torchsvm.features import to_numpy
from torchsvm.persist import soundness
from torchsvm.persist.classes import CLASSES, FUNCTIONS
from torchsvm.runtime import CPU
from torchsvm.search import GridSearchCV

_WORKED_OUT_AGAIN = ("_placed", "_costs", "features", "text", "scorer_", "_checked_cv_orig")
_DTYPES = {"torch.float32": torch.float32, "torch.float64": torch.float64}


class Encoder:
    def __init__(self) -> None:
        self.arrays: dict[str, NDArray] = {}
        self._stored: dict[int, tuple[Any, Any]] = {}  # What a model holds twice is stored once.

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return self.encode(value.item())
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if id(value) not in self._stored:
            self._stored[id(value)] = value, dict([self._node(value)])
        return self._stored[id(value)][1]

    def _node(self, value: Any) -> tuple[str, Any]:
        kind, name = type(value), getattr(value, "__name__", None)
        if CLASSES.get(kind.__name__) is kind:
            fields = value._asdict() if hasattr(value, "_asdict") else vars(value)
            state = {key: self.encode(own) for key, own in fields.items() if key not in _WORKED_OUT_AGAIN}
            return "object", [kind.__name__, state]
        if isinstance(value, list) and len(value) > 16 and set(map(type, value)) <= {str, np.str_}:
            return "strings", self._all(*_joined(value))
        if kind in (list, tuple):
            return kind.__name__, self._all(*value)
        if isinstance(value, np.ma.MaskedArray):
            return "masked", self._all(value.data, np.ma.getmaskarray(value))
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            self.arrays[key := str(len(self.arrays))] = np.require(value, value.dtype.newbyteorder("<"), "C")
            return "array", key
        if isinstance(value, np.ndarray) and value.dtype.kind in "OUS":
            return "objects", self._all(value.ravel().tolist(), value.dtype.kind, value.shape)
        if sparse.issparse(value):
            rows = value.tocsr()
            return "sparse", self._all(rows.data, rows.indices, rows.indptr, rows.shape, sparse.isspmatrix(value))
        match value:
            case dict():
                return "dict", [self._all(*item) for item in value.items()]
            case bytes():
                return "bytes", value.hex()
            case slice() | range():
                return kind.__name__, self._all(value.start, value.stop, value.step)
            case torch.Tensor():
                return "tensor", self._all(to_numpy(value))
            case torch.dtype() | torch.device():
                return kind.__name__, str(value)
            case np.random.RandomState():
                return "random", self._all(value.get_state())
            case pd.DataFrame():
                return "frame", self._all([np.asarray(own) for _, own in value.items()], value.columns)
            case pd.Series():
                return "series", self._all(np.asarray(value), value.index)
            case pd.Index():
                return "index", self._all(np.asarray(value))
        if name in FUNCTIONS and FUNCTIONS[name] is value:
            return "function", name
        raise ValueError(
            f"This model holds a {kind.__name__}, which a model file cannot: it stores no code. Build the model from "
            "torchsvm's own estimators and kernels, or use pickle."
        )

    def _all(self, *values: Any) -> list[Any]:
        return [self.encode(value) for value in values]


def decode(node: Any, arrays: dict[str, NDArray]) -> Any:
    if not isinstance(node, dict):
        return node
    [(kind, content)] = node.items()
    match kind:
        case "object":
            return _object(CLASSES[content[0]], {name: decode(own, arrays) for name, own in content[1].items()})
        case "array":
            return arrays[content]
        case "dict":
            return {decode(key, arrays): decode(own, arrays) for key, own in content}
    if isinstance(content, str):
        return {
            "bytes": bytes.fromhex,
            "dtype": _DTYPES.__getitem__,
            "device": torch.device,
            "function": FUNCTIONS.__getitem__,
        }[kind](content)
    return _BUILDERS[kind](*(decode(own, arrays) for own in content))


def _object(kind: type, state: dict[str, Any]) -> Any:
    if issubclass(kind, tuple):
        return kind(**state)
    made: Any = object.__new__(kind)
    vars(made).update(state)
    if "_placed" in getattr(kind, "__dataclass_fields__", ()):
        made._placed = {}
    soundness.check(made)
    if isinstance(made, GridSearchCV) and "cv_results_" in state:
        scorers = made._get_scorers()[0]
        made.scorer_ = scorers._scorers if made.multimetric_ else scorers
    return made


def _joined(strings: list[str]) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Their UTF-8 end to end, and where each ends."""
    text = "".join(strings)
    parts: list = strings if text.isascii() else [own.encode(errors="surrogatepass") for own in strings]
    ends = np.fromiter(map(len, parts), np.int64, len(parts)).cumsum()
    return np.frombuffer(text.encode(errors="surrogatepass"), np.uint8), ends


def _strings(joined: NDArray[np.uint8], ends: NDArray[np.int64]) -> list[str]:
    if np.any(np.diff(ends, prepend=0) < 0):
        raise ValueError("strings overlap")
    text, stops = joined.tobytes(), ends.tolist()
    whole: Any = text.decode() if text.isascii() else text
    parts = [whole[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]
    return [own.decode(errors="surrogatepass") for own in parts] if whole is text else parts


def _objects(values: list[Any], kind: str, shape: tuple[int, ...]) -> NDArray:
    return (np.fromiter(values, object, len(values)) if kind == "O" else np.array(values, kind)).reshape(shape)


def _sparse(values: NDArray, columns: NDArray, starts: NDArray, shape: tuple[int, int], is_matrix: bool) -> Any:
    matrix = (sparse.csr_matrix if is_matrix else sparse.csr_array)((values, columns, starts), shape=shape)
    matrix.check_format()  # Compiled loops will trust these indices.
    return matrix


def _random(state: Any) -> np.random.RandomState:
    random = np.random.RandomState()
    random.set_state(state)
    return random


_BUILDERS: dict[str, Any] = {
    "list": lambda *values: list(values),
    "tuple": lambda *values: values,
    "strings": _strings,
    "objects": _objects,
    "masked": np.ma.MaskedArray,
    "sparse": _sparse,
    "slice": slice,
    "range": range,
    "tensor": lambda array: torch.tensor(array, device=CPU),
    "random": _random,
    "frame": lambda columns, names: pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis=1),
    "series": pd.Series,
    "index": pd.Index,
}
