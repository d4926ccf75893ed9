"""Strategies that damage a valid document, and the one rule that every reader must keep."""

import contextlib
import copy
import warnings

from hypothesis import strategies as st

from clawback.core.errors import ClawbackError

ODD_VALUES = [
    *(None, True, 0, -1, 1, 7, 2**31, 2**63, 10**400, 0.5, 1e308, -1e-320, float("nan"), float("inf")),
    *("", " ", ".", "..", "../../x", "/", "a\0b", "\ud800", "*", "[", "x" * 5000, "雪", "1"),
    *([], [0, 0, 0], [0, 0, 0, 0], [1e308] * 3, [1e308] * 4, [2**39, 2**39], [[]], ["x"], {}, {"": {}}),
]


def _places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value[:4]) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from _places(child, (*path, key))


@st.composite
def changed_json(draw, document):
    """`document` with a value or two replaced or removed."""
    document = copy.deepcopy(document)
    for _ in range(draw(st.integers(1, 2))):
        if places := list(_places(document)):
            *parents, key = draw(st.sampled_from(places))
            owner = document
            for parent in parents:
                owner = owner[parent]
            if draw(st.integers(0, 5)):
                owner[key] = copy.deepcopy(draw(st.sampled_from(ODD_VALUES)))
            else:
                del owner[key]
    return document


@st.composite
def changed_bytes(draw, data):
    """`data` with a few stretches overwritten, inserted or cut out."""
    data, random = bytearray(data), draw(st.randoms(use_true_random=True))
    for _ in range(random.randint(1, 3)):
        start, size = random.randrange(len(data) + 1), random.choice([1, 1, 2, 4, 8])
        patch = random.choice([random.randbytes(size), b"\xff" * size, bytes(size), b"9" * size])
        data[start : start + random.choice([size] * 6 + [0, 64])] = patch
    return bytes(data)


@contextlib.contextmanager
def read_or_refused():
    """A reader gives its result or a ClawbackError. Any other exception, or a numerical warning, fails the test."""
    with contextlib.suppress(ClawbackError), warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        yield
