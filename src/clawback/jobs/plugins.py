"""A user's own class or function, given as itself, as `file.py:Name` or as `package.module:Name`."""

import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from clawback.core.errors import UsageError
from clawback.core.files import sha256_file, suggest
from clawback.core.privacy import quote_error


@dataclass(frozen=True)
class Plugin:
    """One that was named is loaded again by name in each worker, since its module may not be importable there."""

    name: str  # For the recording, so it holds no path.
    source: Callable[..., object] | tuple[str, str]

    @classmethod
    def find(cls, given: str | Callable[..., object], option: str, others: Sequence[str] = ()) -> "Plugin":
        if callable(given):
            named = given.func if isinstance(given, functools.partial) else given
            return cls(getattr(named, "__name__", type(named).__name__), given)
        if not isinstance(given, str):
            raise UsageError(
                f"{option} takes the class, or a function that makes one, since each episode gets its own."
            )
        place, _, name = given.rpartition(":")
        if not (place and name.isidentifier()):
            raise UsageError(f"{option} is {given!r}. Give {', '.join([*others, 'FILE.py:NAME'])} or MODULE:NAME.")
        plugin = cls(name, (str(Path(place).absolute()) if place.endswith(".py") else place, name))
        plugin.load()
        return plugin

    def load(self) -> Callable[..., object]:
        if callable(self.source):
            return self.source
        place, name = self.source
        module = load_module(place)
        if not callable(found := getattr(module, name, None)):
            known = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
            raise UsageError(f"{place} defines no class or function {name!r}. {suggest(name, known)}")
        return found  # type: ignore[no-any-return]

    def make(self, *arguments: object, methods: Sequence[str]) -> object:
        """Call it with `arguments`, or with none if it needs none."""
        factory = self.load()
        parameters = inspect.signature(factory).parameters.values()
        needed = [each.name for each in parameters if each.default is each.empty and each.kind != each.VAR_KEYWORD]
        try:
            inspect.signature(factory).bind(*(given := arguments if needed else ()))
        except TypeError:
            kinds = ", ".join(type(argument).__name__ for argument in arguments)
            raise UsageError(f"{self.name} takes ({', '.join(needed)}). Make it take ({kinds}), or nothing.") from None
        made = factory(*given)
        if missing := [method for method in methods if not callable(getattr(made, method, None))]:
            raise UsageError(f"What {self.name} makes has no {missing[0]} method. See docs/extending.md.")
        return made


def load_module(place: str) -> ModuleType:
    """A module by its name, or a `.py` file, which may import the files beside it."""
    try:
        if place.endswith(".py"):
            return _run_file(Path(place), sha256_file(Path(place)))
        return importlib.import_module(place)
    except Exception as error:
        raise UsageError(f"Cannot load {place}: {quote_error(error)}") from error


@functools.cache
def _run_file(path: Path, sha256: str) -> ModuleType:
    module = ModuleType(f"clawback_plugin_{sha256[:12]}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module
