"""Users' own metrics: functions of a recording, from a file or an entry point."""

import functools
import inspect
import math
import traceback
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np

from clawback.core.errors import ClawbackError, CorruptError, UsageError
from clawback.core.privacy import quote_error
from clawback.core.store import Recording
from clawback.jobs.plugins import load_module
from clawback.replay.score.rules import Rules

ENTRY_POINTS = "clawback.metrics"
MAX_VALUE = 1e100

CustomValue: TypeAlias = bool | float | None
CustomMetric: TypeAlias = Callable[[Recording], CustomValue] | Callable[[Recording, Rules], CustomValue]
Function: TypeAlias = Callable[..., object]


def load_metrics(metrics: Iterable[str | Path | CustomMetric]) -> dict[str, Function]:
    """Functions by name, given them, `FILE.py:FUNCTION`, `FILE.py` for all its public functions, or entry points."""
    loaded: dict[str, Function] = {}
    for metric in metrics:
        found = {getattr(metric, "__name__", type(metric).__name__): metric} if callable(metric) else _find(str(metric))
        for name, function in found.items():
            _argument_count(name, function)
            if loaded.setdefault(name, function) is not function:
                raise UsageError(f"Two custom metrics are called {name!r}. Rename one.")
    return loaded


def measure(
    metrics: Mapping[str, Function], recording: Recording, rules: Rules
) -> tuple[dict[str, CustomValue], tuple[str, ...]]:
    """Each metric's value, and a message for each that failed and is therefore None."""
    values: dict[str, CustomValue] = dict.fromkeys(metrics)
    errors = []
    for name, function in metrics.items():
        try:
            values[name] = _value(function(*(recording, rules)[: _argument_count(name, function)]))
        except CorruptError:
            raise
        except Exception as error:  # noqa: BLE001 - the user's code may raise anything; it is reported and fails the command
            errors.append(f"The custom metric {name} failed: {_explain(error, function)}")
    return values, tuple(errors)


def _value(value: object) -> CustomValue:
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
        value = value.item()
    if value is None or isinstance(value, bool):
        return value
    if not isinstance(value, int | float) or abs(value) > MAX_VALUE:
        raise TypeError(f"it returned {repr(value)[:60]}, and should return a finite number, a bool or None")
    return None if math.isnan(value) else float(value)


def _argument_count(name: str, function: Function) -> int:
    """2 if it takes the rules as well as the recording."""
    parameters = list(inspect.signature(function).parameters.values())
    positional = [each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    required = sum(each.default is each.empty for each in positional)
    if not positional or required > 2:
        raise UsageError(
            f"The custom metric {name} should take (recording) or (recording, rules). "
            "If it is a helper, start its name with an underscore, or choose one function with FILE.py:FUNCTION."
        )
    return 2 if required == 2 or (len(positional) > 1 and positional[1].name == "rules") else 1


@functools.cache
def _entry_points() -> dict[str, Callable[[], Function]]:
    from importlib.metadata import entry_points  # Slow to import.

    return {point.name: point.load for point in entry_points(group=ENTRY_POINTS)}


def _find(spec: str) -> Mapping[str, Function]:
    file, _, name = spec.rpartition(":") if ".py:" in spec else (spec, "", "")
    if not file.endswith(".py"):
        if spec not in _entry_points():
            installed = ", ".join(sorted(_entry_points())) or "none is installed"
            raise UsageError(
                f"{spec!r} is not a metric. Give FILE.py, FILE.py:FUNCTION or an entry point: {installed}."
            )
        try:
            return {spec: _entry_points()[spec]()}
        except Exception as error:  # noqa: BLE001 - importing runs another package's code
            raise ClawbackError(f"Cannot load the metric {spec}: {_explain(error)} Reinstall its package.") from None
    module = load_module(str(Path(file).absolute()))
    own = {key: value for key, value in vars(module).items() if callable(value) and not inspect.isclass(value)}
    public = {
        key: value
        for key, value in own.items()
        if key[0] != "_" and getattr(value, "__module__", "") == module.__name__
    }
    if name in own:
        return {name: own[name]}
    if name or not public:
        raise UsageError(f"{file} has no function {name or 'to use'}. It defines: {', '.join(public) or 'none'}.")
    return public


def _explain(error: Exception, function: object = None) -> str:
    """The error, and the last line of the function's own file that it passed through."""
    file = getattr(getattr(function, "__code__", None), "co_filename", None)
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return f"{quote_error(error)}{f' ({file}, line {lines[-1]})' if lines else ''}."
