"""Whether the planner's description of its view acknowledges the target."""

import functools
import re

ALIASES = {
    "couch": ("couch", "sofa", "loveseat", "sectional"),
    "bed": ("bed", "mattress"),
    "toilet": ("toilet", "commode"),
    "chair": ("chair", "armchair", "stool", "seat"),
    "tv": ("tv", "television", "screen", "monitor"),
    "potted_plant": ("potted plant", "plant", "flower pot", "flowerpot"),
}

_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+")
_LISTED_NEGATION = r"\b(?:no|not|cannot|can't|don't|isn't|aren't|without|unable|none)\b"
_NEGATION = {True: re.compile(_LISTED_NEGATION), False: re.compile(_LISTED_NEGATION + r"|n['\u2019]t\b")}
# Only Latin letters continue a word: "potted_plant" holds one, and Chinese sets no spaces around one.
_LETTER = r"[a-z\u00df-\u00f6\u00f8-\u024f]"


def acknowledges(visible_state: str, category: str, as_released: bool) -> bool:
    """Some sentence names the target and holds no negation."""
    mention, negation = _mention(category, as_released), _NEGATION[as_released]
    sentences = _SENTENCE_BREAK.split(visible_state.lower())
    return any(mention.search(sentence) and not negation.search(sentence) for sentence in sentences)


@functools.lru_cache(maxsize=64)
def _mention(category: str, as_released: bool) -> re.Pattern[str]:
    names = ("target", *ALIASES.get(category, (category.lower().replace("_", " "),)))
    if as_released:
        return re.compile("|".join(map(re.escape, names)))
    forms = [*names, *(name + ("es" if name.endswith(("s", "x", "ch", "sh")) else "s") for name in names)]
    return re.compile(f"(?<!{_LETTER})(?:{'|'.join(map(re.escape, forms))})(?!{_LETTER})")
