"""Tables as CSV and Markdown. Text from files and models stays text in both."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"\s*[-=+@\uff1d\uff0b\uff0d\uff20]")
_MARKUP = re.compile(r"[\\`*|<>&~$\[]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True)
class Table:
    """Text for people. The first `left` columns are aligned left, and the rest right."""

    title: str
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()
    left: int = 1


def to_csv(rows: Sequence[Mapping[str, JsonValue]]) -> str:
    """Text is quoted, and an apostrophe goes before any that a spreadsheet would run. Unavailable cells are empty."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def _cell(value: JsonValue) -> JsonValue:
    if not isinstance(value, str):
        return int(value) if isinstance(value, bool) else value
    value = _CONTROL.sub(" ", value)
    return f"'{value}" if _FORMULA.match(value) else value


def to_markdown(tables: Sequence[Table]) -> str:
    blocks = []
    for table in tables:
        if table.title:
            blocks.append(f"### {_escape(table.title)}")
        if table.rows:
            rule = [":--" if index < table.left else "--:" for index in range(len(table.columns))]
            lines = [list(map(_escape, table.columns)), rule, *(list(map(_escape, row)) for row in table.rows)]
            blocks.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
        if table.notes:
            blocks.append("\n".join(f"- {_escape(note)}" for note in table.notes))
    return "\n\n".join(blocks) + "\n"


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _CONTROL.sub(" ", text))
