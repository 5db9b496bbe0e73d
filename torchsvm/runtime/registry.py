"""The names that classes go by in model files and in commands, and the state that each declares."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar

Class = TypeVar("Class", bound=type)

_CLASSES: dict[str, type] = {}  # By the name in lower case.


def saved_as(name: str) -> Callable[[Class], Class]:
    """Declare the name that a class has in model files and, for a vector kernel, in `kernel=` and `--kernel`.

    A model file holds the class's constructor parameters, and the attributes that it and its bases list in a tuple
    called `_saved_state`. Loading calls the constructor, sets those attributes, and then calls the method `_restore`
    if there is one, which may work out the rest, or refuse what is unsound with a `ValueError`. A subclass does not
    inherit the name. A file can only be loaded once the class has been defined, since loading imports nothing.

    Parameters
    ----------
    name : str
        It must never change, or old files would not open. Letter case does not tell two names apart.

    Returns
    -------
    decorator : callable
        It takes the class, and gives it back.

    Examples
    --------
    >>> import torchsvm
    >>> from torchsvm.kernels.vectors import DistanceKernel
    >>> @torchsvm.saved_as("InverseQuadratic")
    ... class InverseQuadratic(DistanceKernel):
    ...     width: float = 1.0
    ...
    ...     def profile(self, squared_distance):
    ...         return 1 / (1 + squared_distance / self.width**2)
    >>> torchsvm.save(InverseQuadratic(width=3.0), "kernel.tsvm")
    >>> torchsvm.load("kernel.tsvm")
    InverseQuadratic(width=3.0)
    """

    def declare(kind: Class) -> Class:
        holder = _CLASSES.get(name.lower(), kind)
        # Classes are compared by name, because a notebook may define the same one again.
        if (holder.__module__, holder.__qualname__) != (kind.__module__, kind.__qualname__):
            raise ValueError(f"The name {name!r} belongs to {holder.__module__}.{holder.__qualname__}. Choose another.")
        _CLASSES[name.lower()] = kind
        kind._saved_name = name  # type: ignore[attr-defined]
        return kind

    return declare


def saved_name(kind: type) -> str | None:
    """The name that this very class has declared, or None. A base's name does not count."""
    return vars(kind).get("_saved_name")


def class_named(name: str) -> type | None:
    """The class that has declared this name, among those that have been defined so far."""
    return _CLASSES.get(name.lower())


def named_classes() -> dict[str, type]:
    """Every class that has declared a name so far, by that name in lower case."""
    return dict(_CLASSES)


@cache
def saved_state(kind: type) -> tuple[str, ...]:
    """The attributes that the class and its bases have declared. An object need not have them all."""
    names = (name for base in reversed(kind.__mro__) for name in vars(base).get("_saved_state", ()))
    return tuple(dict.fromkeys(names))
