"""The plugins that installed packages declare as entry points. The built-in ones are among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Generic, TypeVar

from kg.errors import UsageError

_T = TypeVar("_T")
_OWN_PACKAGE = "catagraph"


class PluginError(UsageError):
    """A plugin cannot be loaded, or two claim the same thing."""


@dataclass(frozen=True, eq=False)
class Plugin(Generic[_T]):
    entry_point: EntryPoint
    base: type[_T]
    package: str

    @property
    def name(self) -> str:
        return self.entry_point.name

    @property
    def is_built_in(self) -> bool:
        return self.package == _OWN_PACKAGE

    def __str__(self) -> str:
        return f'the {self.base.__name__.lower()} "{self.name}" of the package {self.package}'

    def load(self) -> type[_T]:
        try:
            loaded = self.entry_point.load()
        except Exception as error:  # Importing another package's module may raise anything.
            cause = f"{type(error).__name__}: {error}"
        else:
            if isinstance(loaded, type) and issubclass(loaded, self.base):
                return loaded
            cause = f"{self.entry_point.value} is not a subclass of {self.base.__name__}"
        raise PluginError(f"Cannot load {self} ({cause}). Upgrade that package, or uninstall it.")


@cache
def installed(group: str, base: type[_T]) -> list[Plugin[_T]]:
    """The plugins of a group, sorted by name. None of them is imported yet."""
    declared = entry_points(group=group)
    plugins = [Plugin(each, base, each.dist.name if each.dist else "") for each in declared]
    if not any(each.is_built_in for each in plugins):
        raise PluginError(f"Catagraph's own {group} are not registered. Install Catagraph again.")
    return sorted(plugins, key=lambda each: (each.name, each.package))


def choose(claimants: Sequence[Plugin[_T]], claimed: str) -> Plugin[_T]:
    """Another package's plugin wins over a built-in one. Two such plugins are an error."""
    others = [each for each in claimants if not each.is_built_in]
    if len(others) > 1:
        raise PluginError(f"Both {others[0]} and {others[1]} claim {claimed}. Uninstall one.")
    return (others or claimants)[0]
