"""Checks KServe's resources against the classes of its Python client, which are generated from its API."""

import re
from typing import Any

import kserve.models
import kubernetes.client

_PLAIN = {"str": str, "int": int, "bool": bool, "object": object}


def validate(resource: dict[str, Any]) -> None:
    group, _, version = resource["apiVersion"].partition("/")
    if group != "serving.kserve.io":
        raise ValueError(f"{group} is not KServe's group")
    _check(resource, version.capitalize() + resource["kind"], resource["kind"])


def _check(value: Any, kind: str, where: str) -> None:
    container = re.fullmatch(r"(list|dict)[\[(](?:str, )?(.*)[\])]", kind, re.IGNORECASE)
    expected = {"list": list, "dict": dict}[container[1].lower()] if container else _PLAIN.get(kind, dict)
    if expected is not object and type(value) is not expected:
        raise ValueError(f"{where}: {value!r} is not a {kind}")
    if container:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _check(item, container[2], f"{where}.{key}")
    elif kind not in _PLAIN:
        _check_object(value, kind, where)


def _check_object(value: Any, kind: str, where: str) -> None:
    model = getattr(kserve.models, kind, None) or getattr(kubernetes.client, kind, None)
    if not model:
        raise ValueError(f"{where}: there is no {kind}")
    attributes = {key: attribute for attribute, key in model.attribute_map.items()}
    for key, item in value.items():
        if key not in attributes:
            raise ValueError(f"{where}: {kind} has no {key}")
        _check(item, model.openapi_types[attributes[key]], f"{where}.{key}")
    try:
        model(**{attributes[key]: item for key, item in value.items()})
    except ValueError as missing:
        raise ValueError(f"{where}: {missing}") from None
