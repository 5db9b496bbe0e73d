"""A model as a tree for JSON, with its arrays set aside. Any node but a plain value is `{kind: content}`."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from scipy import sparse

from torchsvm.features import to_numpy
from torchsvm.persist import classes
from torchsvm.runtime import CPU

_DTYPES = {"torch.float32": torch.float32, "torch.float64": torch.float64}
_LONGEST_LIST_AS_JSON = 16  # Of strings. A longer one goes into an array.


class Encoder:
    """`encode` gives the tree, and leaves in `arrays` those that it names. A subclass may add kinds of node."""

    def __init__(self) -> None:
        self.arrays: dict[str, NDArray] = {}
        self._seen: dict[int, tuple[Any, Any]] = {}  # What a model holds twice is stored once.

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return self.encode(value.item())
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if id(value) not in self._seen:
            kind, content = self.node(value)
            self._seen[id(value)] = value, {kind: content}  # The value is kept alive, so that its id is not reused.
        return self._seen[id(value)][1]

    def encode_all(self, *values: Any) -> list[Any]:
        return [self.encode(value) for value in values]

    def fields(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: self.encode(value) for name, value in values.items()}

    def node(self, value: Any) -> tuple[str, Any]:
        """The kind and the content of a value that is not plain."""
        name = classes.name_of(type(value))
        if name:
            parts = classes.taken_apart(value, name)
            return "object", [name, self.fields(parts.parameters), self.fields(parts.state)]
        match value:
            case list() if len(value) > _LONGEST_LIST_AS_JSON and set(map(type, value)) <= {str, np.str_}:
                return "strings", self.encode_all(*_joined(value))
            case _ if type(value) in (list, tuple):
                return type(value).__name__, self.encode_all(*value)
            case np.ma.MaskedArray():
                return "masked", self.encode_all(value.data, np.ma.getmaskarray(value))
            case np.ndarray() if value.dtype.kind in "biuf":
                key = str(len(self.arrays))
                self.arrays[key] = np.require(value, value.dtype.newbyteorder("<"), "C")
                return "array", key
            case np.ndarray() if value.dtype.kind in "OUS":
                return "objects", self.encode_all(value.ravel().tolist(), value.dtype.kind, value.shape)
            case _ if sparse.issparse(value):
                rows = value.tocsr()
                is_matrix = sparse.isspmatrix(value)
                return "sparse", self.encode_all(rows.data, rows.indices, rows.indptr, rows.shape, is_matrix)
            case dict():
                return "dict", [self.encode_all(*item) for item in value.items()]
            case bytes():
                return "bytes", value.hex()
            case slice() | range():
                return type(value).__name__, self.encode_all(value.start, value.stop, value.step)
            case torch.Tensor():
                return "tensor", self.encode_all(to_numpy(value))
            case torch.dtype() | torch.device():
                return type(value).__name__, str(value)
            case np.random.RandomState():
                return "random", self.encode_all(value.get_state())
            case pd.DataFrame():
                columns = [np.asarray(column) for _, column in value.items()]
                return "frame", self.encode_all(columns, value.columns)
            case pd.Series():
                return "series", self.encode_all(np.asarray(value), value.index)
            case pd.Index():
                return "index", self.encode_all(np.asarray(value))
            case _ if any(value is function for function in classes.FUNCTIONS.values()):
                return "function", value.__name__
        return self.other_node(value)

    def other_node(self, value: Any) -> tuple[str, Any]:
        """The node of a value of no known kind. A model file has none, but a subclass may."""
        raise ValueError(
            f"This model holds a {type(value).__name__}, which a model file cannot: it stores no code. Build the model "
            "from torchsvm's own estimators and kernels, give your kernel a name with `saved_as`, or use pickle."
        )


class Decoder:
    """Undoes an `Encoder`. It builds only the classes that have declared a name, and runs nothing else."""

    def __init__(self, arrays: dict[str, NDArray]) -> None:
        self.arrays = arrays
        self._texts: dict[str, NDArray] = {}  # An array of strings that a model holds many times is built once.

    def decode(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        [(kind, content)] = node.items()
        return self.value(kind, content)

    def fields(self, nodes: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(node) for name, node in nodes.items()}

    def value(self, kind: str, content: Any) -> Any:
        """The value of a node of this kind and content."""
        match kind:
            case "object":
                name, parameters, state = content
                return classes.built(classes.Parts(name, self.fields(parameters), self.fields(state)))
            case "array":
                return self.arrays[content]
            case "objects" if "strings" in content[0]:
                key = repr(content)
                if key not in self._texts:
                    self._texts[key] = _objects(*map(self.decode, content))
                return self._texts[key]
            case "dict":
                return {self.decode(key): self.decode(value) for key, value in content}
        if isinstance(content, str):
            return _FROM_TEXT[kind](content)
        return _FROM_PARTS[kind](*map(self.decode, content))


def _joined(strings: list[str]) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The strings' UTF-8 bytes end to end, and the offset at which each string ends."""
    text = "".join(strings)
    parts: list = strings
    if not text.isascii():  # A character may then take several bytes.
        parts = [string.encode(errors="surrogatepass") for string in strings]
    ends = np.fromiter(map(len, parts), np.int64, len(parts)).cumsum()
    return np.frombuffer(text.encode(errors="surrogatepass"), np.uint8), ends


def _strings(joined: NDArray[np.uint8], ends: NDArray[np.int64]) -> list[str]:
    """Undoes `_joined`."""
    if np.any(np.diff(ends, prepend=0) < 0):
        raise ValueError("strings overlap")
    data = joined.tobytes()
    stops = ends.tolist()
    limits = zip([0, *stops], stops, strict=False)
    if data.isascii():  # Then it can be decoded all at once, which is quicker.
        text = data.decode()
        return [text[start:stop] for start, stop in limits]
    return [data[start:stop].decode(errors="surrogatepass") for start, stop in limits]


def _objects(values: list[Any], kind: str, shape: tuple[int, ...]) -> NDArray:
    """An array of objects, strings or bytes, by NumPy's letter for its `kind`."""
    if kind == "O":
        return np.fromiter(values, object, len(values)).reshape(shape)
    return np.array(values, kind).reshape(shape)


def _sparse(values: NDArray, columns: NDArray, starts: NDArray, shape: tuple[int, int], is_matrix: bool) -> Any:
    container = sparse.csr_matrix if is_matrix else sparse.csr_array
    matrix = container((values, columns, starts), shape=shape)
    matrix.check_format()  # Compiled loops will trust these indices.
    return matrix


def _random(state: Any) -> np.random.RandomState:
    random = np.random.RandomState()
    random.set_state(state)
    return random


# How to build each kind of node: from its text, or from its decoded children.
_FROM_TEXT: dict[str, Any] = {
    "bytes": bytes.fromhex,
    "dtype": _DTYPES.__getitem__,
    "device": torch.device,
    "function": classes.FUNCTIONS.__getitem__,
}
_FROM_PARTS: dict[str, Any] = {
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
