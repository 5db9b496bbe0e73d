"""Brings the tree of an older file up to the current format, one version at a time."""

from collections.abc import Callable
from typing import Any

from torchsvm.persist import classes


def _from_version_1(node: Any) -> Any:
    """An object was `[name, all its attributes]`, and becomes `[name, parameters, declared state]`.

    What is neither is worked out again by the constructor.
    """
    if isinstance(node, list):
        return [_from_version_1(child) for child in node]
    if not isinstance(node, dict):
        return node
    [(kind, content)] = node.items()
    if kind != "object":
        return {kind: _from_version_1(content)}
    name, attributes = content
    saved_class = classes.class_named(name)

    def migrated_attributes(names: tuple[str, ...]) -> dict[str, Any]:
        return {key: _from_version_1(value) for key, value in attributes.items() if key in names}

    parameters = migrated_attributes(classes.parameter_names(saved_class))
    state = migrated_attributes(classes.state_names(saved_class))
    return {"object": [name, parameters, state]}


# Each takes a tree of that version, and gives one of the next.
MIGRATIONS: dict[int, Callable[[Any], Any]] = {1: _from_version_1}
