"""Keeping users' names and keys out of recordings, messages and logs, all of which get passed around."""

import getpass
import os
import re
from collections.abc import Iterable
from pathlib import Path

REDACTED = "[redacted]"
_SECRET_VARIABLE = re.compile("KEY|TOKEN|SECRET|PASSWORD")
_SHORTEST_SECRET = 8  # Anything shorter is a placeholder, and blanking it would damage the text.


def without(secrets: Iterable[str], text: str) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, REDACTED)
    return text


def without_keys(text: str) -> str:
    """`text` without the value of any environment variable that is named like a key, unless that is a file's path."""
    named = (value.strip() for name, value in os.environ.items() if _SECRET_VARIABLE.search(name.upper()))
    return without((value for value in named if not os.path.exists(value)), text)  # noqa: PTH110 - never raises


def quote_error(error: BaseException, limit: int = 300) -> str:
    """An exception from a user's code or a library, which may quote its key."""
    return f"{type(error).__name__}: {without_keys(str(error))[:limit]}"


def anonymous(text: str) -> str:
    """`text` with the home folder as `~` and the user's name as `$USER`."""
    if len(home := str(Path.home())) > 1:
        text = re.sub(rf"(?<![\w.]){re.escape(home)}(?=/)", "~", text)
    return re.sub(rf"(?<![^\W_]){re.escape(_user())}(?![^\W_])(?=\S*/)", "$USER", text)


def for_this_user(path: str) -> str:
    """The reverse of `anonymous`."""
    return re.sub("^~(?=/)", lambda _: str(Path.home()), path).replace("$USER", _user())


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "$USER"
