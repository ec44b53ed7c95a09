"""The usage of several model calls, as that of one."""

from collector.messages.values import MAX_COUNT
from schemas.jsontext import Json


def add_usage(total: Json, more: Json) -> Json:
    """Every count is summed where the provider put it, so that cached and reasoning tokens add up too."""
    if isinstance(total, dict) and isinstance(more, dict):
        return {key: add_usage(total.get(key), more.get(key)) for key in total | more}
    if isinstance(total, list) and isinstance(more, list):
        if all(isinstance(entry, dict) and "modality" in entry for entry in total + more):  # Gemini's details
            return list(add_usage(*({str(e["modality"]): e for e in each} for each in (total, more))).values())
        return total + more
    if all(type(each) in (int, float) and abs(each) <= MAX_COUNT for each in (total, more)):
        return total + more
    return total if more is None else more
