"""Tables of numbers, as programs and spreadsheets save them."""

import array
import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clawback.core.arrays import Floats
from clawback.core.errors import ClawbackError
from clawback.core.files import read_bytes


@dataclass(frozen=True)
class Table:
    rows: Floats
    names: tuple[str, ...] | None = None


def read_table(path: Path) -> Table:
    """Lines of words on top are titles; of those as wide as the numbers, the most varied has the names."""
    text = read_bytes(path).decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise ClawbackError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.")
    headings: list[list[str]] = []
    values, width, first_line = array.array("d"), 0, 0
    for line, cells in _records(path, text):
        if not width and _is_heading(cells):
            headings.append(cells)
            continue
        if cells[0].startswith("#") and _is_heading(cells):
            continue
        if not width:
            width, first_line = len(cells), line
        if len(cells) != width:
            raise ClawbackError(
                f"{path}: line {line} has {len(cells)} columns, but line {first_line} has {width}. "
                "Give every row the same columns."
            )
        try:
            values.extend(map(float, cells))
        except ValueError:
            column = next(index for index, cell in enumerate(cells) if not _is_number(cell))
            raise ClawbackError(
                f"{path}: line {line}, column {column + 1}, is {cells[column][:40]!r}, not a number. Correct it."
            ) from None
    fitting = (tuple(cells) for cells in headings if len(cells) == width)
    names = max(fitting, key=lambda cells: len(set(cells)), default=None)
    return Table(np.array(values).reshape(-1, width or 1), names)


def _records(path: Path, text: str) -> Iterator[tuple[int, list[str]]]:
    """The line numbers and cells of the rows that hold anything. A comma within a cell is a decimal comma."""
    middle = text[max(len(text) // 2 - 4096, 0) :][:8192]
    digits = re.sub(r'"[^"\n]*"', "0", "\n".join(line for line in middle.splitlines() if re.search(r"\d\W+\d", line)))
    separator = next((mark for mark in ";\t|," if digits.count(mark) > digits.count("\n")), " ")
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip().replace(",", ".").replace("\N{MINUS SIGN}", "-") for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield reader.line_num, cells
    except csv.Error as error:
        raise ClawbackError(f"{path}: line {reader.line_num} is not CSV: {error}. Correct it.") from None


def _is_heading(cells: list[str]) -> bool:
    """Mostly words, or the 0, 1, 2... that pandas gives unnamed columns."""
    filled = [cell for cell in cells if cell]
    counting = len(filled) > 3 and filled == [str(number) for number in range(len(filled))]
    return counting or cells[0].split()[:1] == ["#"] or 2 * sum(map(_is_number, filled)) <= len(filled)


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True
