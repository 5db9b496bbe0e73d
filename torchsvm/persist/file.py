"""One safetensors file: the arrays, and among them the tree as JSON. Its metadata has the version and a checksum."""

import json
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialise
from zlib_ng import zlib_ng

import torchsvm
from torchsvm.io.files import PathName, replacing
from torchsvm.persist.classes import UnknownPart
from torchsvm.persist.migrations import MIGRATIONS
from torchsvm.persist.tree import Decoder, Encoder

FORMAT = "torchsvm"
VERSION = 2


def save(model: Any, path: PathName) -> None:
    """Write an estimator or a kernel, fitted or not, to a model file.

    It is one safetensors file, which appears whole or not at all. It holds each class's constructor parameters and
    declared state, and no code. A kernel model's state includes its support vectors, which are training samples.

    Parameters
    ----------
    model : estimator or Kernel
        Any of torchsvm's estimators, searches and kernels, or a class that has a name from `saved_as`. A `Pipeline` may
        also hold scikit-learn's `StandardScaler`, `MinMaxScaler`, `MaxAbsScaler` and `SelectKBest`.
    path : str or path-like
        The file to write. One that is already there is replaced. A pipe or a device is written to.

    Raises
    ------
    ValueError
        If the model holds code, such as a kernel or a scorer that is a plain function, or a class with no saved name.
    OSError
        If the file cannot be written, as on a full disk.

    Examples
    --------
    >>> import torchsvm
    >>> model = torchsvm.SVC(C=10).fit([[0.0], [1.0]], ["a", "b"])
    >>> torchsvm.save(model, "model.tsvm")
    >>> torchsvm.load("model.tsvm")
    SVC(C=10)
    """
    encoder = Encoder()
    tree = json.dumps(encoder.encode(model)).encode()
    arrays = {**encoder.arrays, "tree": np.frombuffer(tree, np.uint8)}
    metadata = {"format": FORMAT, "version": str(VERSION), "writer": torchsvm.__version__, "crc32": _checksum(arrays)}
    with replacing(path) as draft:
        # safetensors' own writer would replace a pipe, ignore the umask, and hide an OSError in an error of its own.
        draft.write_bytes(serialise(arrays, metadata))


def load(path: PathName) -> Any:
    """Read what `save` wrote, on any machine and in any later release.

    Nothing in the file is run. Each object is built by its class's constructor, and then given its declared state. A
    file in an older format is migrated as it is read.

    Parameters
    ----------
    path : str or path-like
        The model file.

    Returns
    -------
    model : estimator or Kernel
        What was saved. It predicts even on a machine without the device that it names.

    Raises
    ------
    ValueError
        If the file cannot be read, is damaged, is in a newer format, or names a class that has not been defined.

    Examples
    --------
    >>> import torchsvm
    >>> torchsvm.save(torchsvm.SVC().fit([[0.0], [1.0]], ["a", "b"]), "model.tsvm")
    >>> torchsvm.load("model.tsvm").predict([[0.9]]).tolist()
    ['b']
    """
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            _check_version(path, metadata)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error}") from error
    except (SafetensorError, TypeError) as error:
        raise ValueError(
            f"{path} is not a torchsvm model file, or it is damaged or cut short. (LS-GKM's models, such as "
            "NAME.model.txt, go to `torchsvm gkm` and `read_lsgkm`.)"
        ) from error
    if metadata.get("crc32") != _checksum(arrays):
        raise ValueError(f"{path} is damaged: its contents do not match their checksum.")
    try:
        tree = json.loads(arrays["tree"].tobytes())
        for version in range(int(metadata["version"]), VERSION):
            tree = MIGRATIONS[version](tree)
        return Decoder(arrays).decode(tree)
    except UnknownPart as error:
        raise ValueError(
            f"{path} is damaged, or needs what this program lacks: it holds something that no model does here, "
            f"{error}. If a newer torchsvm wrote it, upgrade. If that is a class of your own, define it first."
        ) from error
    except (KeyError, ValueError, TypeError, AttributeError, IndexError, ArithmeticError, RuntimeError) as error:
        raise ValueError(f"{path} is damaged: it holds something that no model does ({error!r:.200}).") from error


def _check_version(path: PathName, metadata: dict[str, str]) -> None:
    if metadata.get("format") != FORMAT or not metadata.get("version", "").isdecimal():
        raise ValueError(f"{path} is a safetensors file, but not a torchsvm model.")
    if int(metadata["version"]) > VERSION:
        raise ValueError(
            f"{path} is in format version {metadata['version']}, from a newer torchsvm than this one, which reads up "
            f"to version {VERSION}. Upgrade torchsvm."
        )


def _checksum(arrays: dict[str, NDArray]) -> str:
    """A CRC-32 of the arrays' names, types, shapes and contents."""
    total = 0
    for name, array in sorted(arrays.items()):
        total = zlib_ng.crc32(f"{name} {array.dtype.name} {array.shape}".encode(), total)
        total = zlib_ng.crc32(array.reshape(-1).view(np.uint8).data, total)
    return f"{total:08x}"
