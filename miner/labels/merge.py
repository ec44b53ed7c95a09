"""Brings together two labels that were edited from the same one."""

from collections.abc import Collection, Iterable

from miner.labels.editor import changed
from schemas.case import Label

# These fields are kept in step with each other, so where two people changed one of them, they are chosen together.
_TOGETHER = {
    "expected_tools": (
        *("expected_tools", "match", "args_match", "args_overrides", "list_order", "ignore_tools"),
        *("forbidden_tools", "invariants", "tool_results"),
    ),
    "must_mention": ("must_mention", "must_mention_any"),
}
# Each part of a label, by its first field.
PARTS: dict[str, tuple[str, ...]] = _TOGETHER | {
    field: (field,) for field in Label.model_fields if not any(field in fields for fields in _TOGETHER.values())
}
_BY_ITEM = ("tags", "redact", "keep")


def clashes(base: Label, mine: Label, theirs: Label) -> list[str]:
    """The parts in which both sides changed a field, each in another way."""

    def clash(field: str) -> bool:
        was, one, other = (getattr(label, field) for label in (base, mine, theirs))
        return field not in _BY_ITEM and was != one != other != was

    return [part for part, fields in PARTS.items() if any(map(clash, fields))]


def merge(base: Label, mine: Label, theirs: Label) -> Label:
    """Both sides' edits, with mine where they clash. Whatever either side hides stays hidden."""
    if theirs in (base, mine):
        return mine
    contested = {field for part in clashes(base, mine, theirs) for field in PARTS[part]}
    taken = {field: value for field, value in theirs if getattr(mine, field) == getattr(base, field)}
    merged = changed(mine, **{field: value for field, value in taken.items() if field not in contested})
    tags, keep = (_items(*(getattr(label, field) for label in (base, mine, theirs))) for field in ("tags", "keep"))
    marked = mine.model_labelled or theirs.model_labelled
    return with_hidden(changed(merged, tags=tags, keep=keep, redact=mine.redact, model_labelled=marked), theirs.redact)


def _items(base: list[str], mine: list[str], theirs: list[str]) -> list[str]:
    return [item for item in dict.fromkeys([*mine, *theirs]) if item not in base or (item in mine and item in theirs)]


def with_hidden(label: Label, texts: Iterable[str]) -> Label:
    """The label hiding these texts too. It no longer asks to keep any text that it hides."""
    redact = list(dict.fromkeys([*label.redact, *texts]))
    hidden = set(map(_plain, redact))
    return changed(label, redact=redact, keep=[text for text in label.keep if _plain(text) not in hidden])


def replace_unseen(saved: Label | None, label: Label) -> Label:
    """The label, for an author who may not know the saved one. What that hides stays hidden, unless `keep` names it."""
    named = set(map(_plain, [*label.redact, *label.keep]))
    forgotten = [text for text in saved.redact if _plain(text) not in named] if saved else []
    return with_hidden(label, forgotten) if forgotten else label


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())


def take(label: Label, other: Label, parts: Collection[str]) -> Label:
    """The label with some parts as another has them."""
    return changed(label, **{field: getattr(other, field) for part in parts for field in PARTS[part]})
