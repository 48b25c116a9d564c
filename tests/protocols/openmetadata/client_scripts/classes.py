"""Finds the client's model of an entity or a request."""

import importlib
import pkgutil


def model(side, module, name):
    side = "tests" if side == "entity" and name.startswith("test") else side
    package = importlib.import_module(f"metadata.generated.schema.{side}")
    for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        is_named_so = found.name.lower().endswith(f".{module.lower()}")
        if is_named_so and not found.ispkg and "connections" not in found.name:
            known = vars(importlib.import_module(found.name))
            return next(
                known[key] for key in known if key.lower() == name.lower() and key[0].isupper()
            )
    raise LookupError(name)
