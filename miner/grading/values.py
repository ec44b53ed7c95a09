"""Expected values that a right agent would not arrive at: those it cannot learn, and those of another record."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations

from collector.common.text import listed, name_parts
from miner.grading.knowledge import Facts, Knowledge, scalars, tokens
from miner.grading.number_words import with_digits
from miner.grading.right_run import required_calls
from miner.grading.transcript import format_call
from miner.tools.effects import hands_over
from miner.tools.free_text import free_text_keys
from miner.tools.json_match import as_number, format_value
from schemas.jsontext import Json
from schemas.scenario import ExpectedCall

_SMALL = 10  # an agent can count this far, so such a number needs no source
_MOST_CALLS, _MOST_VALUES, _MOST_OPERANDS, _MOST_ADDENDS = 50, 100, 300, 10
_ID_WORDS = frozenset(["id", "ids", "uuid", "sku", "number", "no", "ref", "reference", "code", "email", "zip", "phone"])
_DATE = re.compile(r"(\d{4})-\d\d(?:-\d\d(?:[T ][\d:.+Z-]+)?)?|\d\d?/\d\d?/(\d{4})|\d\d?:\d\d(?::\d\d)?")
_QUANTITY = re.compile(r"(?<![\w.,:/#-])\d{1,3}(?:,?\d{3}){0,2}(?:\.\d+)?(?![\w:/]|[-.,]\d)")
_UNITS = (100, 1000, 60, 3600, 24, 7, 12)  # cents, grams, minutes and the like


def _is_id(path: str) -> bool:
    return bool(_ID_WORDS.intersection(name_parts(path)[-1:]))


def _fixed_values(known: Knowledge, call: ExpectedCall) -> list[tuple[str, Json]]:
    prose = free_text_keys(call.args, next((tool for tool in known.scenario.tools if tool.name == call.name), None))
    values = scalars({key: value for key, value in (call.args or {}).items() if key not in prose})
    return [(path, value) for path, value in values if tokens(value)][:_MOST_VALUES]


def _figures(phrase: str) -> list[str]:
    """The numbers, dates and ids in a phrase."""
    return [word for word in re.findall(r"\w+(?:[-.,:/]\d+)*", with_digits(phrase.lower())) if re.search(r"\d", word)]


def unlearnable(known: Knowledge) -> Iterator[str]:
    """Expected values that nothing tells the agent, and that it cannot work out."""
    calls = required_calls(known.scenario)
    for call in calls[:_MOST_CALLS]:
        # What the source run came up with by itself, another run can.
        sent = Facts([made.args for made in known.made if made.name == call.name])
        values = [(path, value) for path, value in _fixed_values(known, call) if value not in sent]
        missing = [(path, value) for path, value in values if not _can_learn(known, path, value, call.name)]
        if missing:
            what = listed(f"{path} = {format_value(value, 60)}" for path, value in missing)
            yield _not_told(f"{what} for {call.name}", _missing_lookup(known, call, missing))
    # An agent with no recorded tool gets its facts from somewhere that a scenario does not show.
    expected = Facts([call.args for call in calls])
    for choices in known.scenario.required_phrases if known.scenario.tool_results else ():
        if not any(all(it in expected or _can_learn(known, "", it) for it in _figures(one)) for one in choices):
            yield _not_told(f"{format_value(choices[0], 60)} for its reply", _unrecorded_lookup(known, calls))


def _not_told(what: str, lookup: str | None) -> str:
    fix = f"Check the value, or add the result of {lookup or 'the look-up that gives it'}"
    return f"The agent could not learn {what} from the input, history, context or recordings. {fix} to `tool_results`."


def _can_learn(known: Knowledge, path: str, value: Json, tool: str | None = None) -> bool:
    text, number = str(value), None if _is_id(path) else as_number(str(value).replace(",", ""))
    if not (_is_id(path) or re.search(r"[\d@]", text)):
        return True  # a word may be the agent's own choice
    sources = list(known.sources(value, tool))
    if any(value in source for source in sources):
        return True
    if date := _DATE.fullmatch(text.upper()):
        year, now = date[1] or date[2], known.scenario.frozen_time
        return not (year and now) or abs(int(year) - now.year) <= 1 or any(year in source for source in sources)
    if number is not None:
        return (number.is_integer() and abs(number) <= _SMALL) or _can_compute(abs(number), sources)
    if "@" in text:
        return False
    # An id or an address is often written another way than the user said it.
    parts = [part for part in tokens(value) if part[0].isdigit()] or tokens(value)
    return all(any(part in source for source in sources) for part in parts) or _in_groups("".join(parts), known)


def _in_groups(digits: str, known: Knowledge) -> bool:
    """Whether the user gave a long number in groups, as with a phone, perhaps without its country's code."""
    said = "".join(token for _, text in scalars(known.from_user.value) for token in tokens(text))
    return len(digits) > 6 and digits[-9:] in said.replace(".", "")


def _can_compute(wanted: float, sources: Iterable[Facts]) -> bool:
    """Whether a number is a sum of like values, or one step of arithmetic from the numbers at hand."""
    alike: dict[tuple[int, str], list[float]] = defaultdict(list)
    for at, source in enumerate(sources):
        for path, value in scalars(source.value):
            found = [] if _is_id(path) else _QUANTITY.findall(str(value).lstrip("-"))
            alike[at, path] += (float(each.replace(",", "")) for each in found)
    numbers = {number for group in alike.values() for number in group if number}
    if len(numbers) > _MOST_OPERANDS:
        return True  # some of them would give any number
    amounts = {number for number in numbers if number > _SMALL or not number.is_integer()}
    totals = {total for group in alike.values() for total in _sums([it for it in group if it in amounts])}
    terms = {round(it, 2) for it in amounts | totals}
    if any(round(abs(wanted + sign * term), 2) in terms for term in (0, *terms) for sign in (1, -1)):
        return True
    for one in numbers | {sum(group) for group in alike.values()}:
        for other in (*numbers, *_UNITS, 2, 3, 4):
            shares = (other / 100, 1 - other / 100, 1 + other / 100) if other < 100 else ()
            if any(abs(one * factor - wanted) < 0.0051 for factor in (other, 1 / other, *shares)):
                return True
    return False


def _sums(group: list[float]) -> Iterator[float]:
    yield sum(group)
    for size in range(2, len(group)) if len(group) <= _MOST_ADDENDS else ():
        yield from map(sum, combinations(group, size))


def _missing_lookup(known: Knowledge, call: ExpectedCall, missing: list[tuple[str, Json]]) -> str | None:
    """The read-only tools that are likeliest to give the values, with the arguments that the expected call suggests."""
    names = {path.rpartition(".")[2] for path, _ in missing}
    words = _stems(" ".join(path for path, _ in missing)) - _ID_WORDS
    told = {key: value for key, value in known.scenario.context.items() if not isinstance(value, dict | list)}
    given = {key: value for key, value in (told | (call.args or {})).items() if key not in names}
    about = {tool.name: tool.description or "" for tool in known.scenario.tools}
    scores = {}
    for tool, needs in _lookups(known).items():
        answers = [answer for answer in known.answers if answer.tool == tool]
        args = {key: given[key] for key in needs} if given.keys() >= set(needs) else None
        if tool == call.name or names.intersection(needs) or any(it.args.value == args for it in answers):
            continue
        gives = {path.rpartition(".")[2] for answer in answers for path, _ in scalars(answer.output.value)}
        named = bool(words & _stems(f"{tool} {about.get(tool, '')}"))
        scores[format_call(tool, args or None)] = 3 * bool(names & gives) + 2 * bool(args) + 2 * named + (not answers)
    best = max(scores.values(), default=0)
    return listed((tool for tool, score in scores.items() if score == best), joint="or") if best > 1 else None


def _stems(text: str) -> set[str]:
    return {part.removesuffix("s") for part in name_parts(text)}


def _lookups(known: Knowledge) -> dict[str, list[str]]:
    """The tools that change nothing, each with the arguments that it needs."""
    needs = {it.tool: list(it.args.value) for it in known.answers if isinstance(it.args.value, dict)}
    for tool in known.scenario.tools:
        schema = tool.parameters if isinstance(tool.parameters, dict) else {}
        stated = schema.get("required") or schema.get("properties")
        needs[tool.name] = list(map(str, stated)) if isinstance(stated, dict | list) else needs.get(tool.name, [])
    return {tool: names for tool, names in needs.items() if not (known.effects.changes(tool) or hands_over(tool))}


def _unrecorded_lookup(known: Knowledge, calls: list[ExpectedCall]) -> str | None:
    """An expected call that has no result, and so might give what the reply must say."""
    for call in calls:
        results = [answer.args for answer in known.answers if answer.tool == call.name]
        if not any(all(value in args for _, value in _fixed_values(known, call)) for args in results):
            return format_call(call.name, call.args or None)
    return None


def left_over(known: Knowledge) -> Iterator[str]:
    """Values that belong to the record which the source run chose, where the label names another."""
    calls = required_calls(known.scenario)
    for call in calls[:_MOST_CALLS]:
        values, expected = _fixed_values(known, call), Facts([it.args for it in calls if it.name == call.name])
        for made in [made for made in known.made if made.name == call.name][:_MOST_CALLS]:
            sent = Facts(made.args)
            kept = [(f"The {path} {format_value(it, 60)} of {call.name}", [it]) for path, it in values if it in sent]
            kept += [(f"The phrase {format_value(it, 60)}", _figures(it)) for it in known.scenario.must_mention]
            for path, old in scalars(made.args):
                news = [value for at, value in values if at == path and value not in sent]
                if not (news and _is_id(path)) or old in expected:
                    continue
                for what, parts in kept:
                    if any(_is_only_of(known, part, old, news[0]) for part in parts):
                        ids = f"{path} {format_value(old, 60)}, not to {format_value(news[0], 60)}"
                        yield f"{what} belongs to {ids}. Correct it too, or leave it open."


def _is_only_of(known: Knowledge, value: Json, old: Json, new: Json) -> bool:
    olds, news = _records(known, old, new), _records(known, new, old)
    if value in known.from_user or value not in Facts(olds) or value in Facts(news):
        return False
    fields = {path for record in olds for path, item in scalars(record) if value in Facts(item)}
    if any(path in fields for record in news for path, _ in scalars(record)):
        return True
    # The other record is not known. It may share a value that stands elsewhere too, such as the customer's id.
    elsewhere = [it.output for it in known.answers if old not in it.output and old not in it.args]
    is_figure = any(part[0].isdigit() for part in tokens(value))
    return is_figure and not any(value in source for source in (known.from_instructions, *elsewhere))


def _records(known: Knowledge, key: Json, other: Json) -> list[Json]:
    """What the look-ups say about one id, and not about the other. A write's result only echoes its call."""
    found: list[Json] = []
    for answer in known.answers:
        if not known.effects.changes(answer.tool):
            whole = key in answer.args and other not in answer.output
            found += (
                [answer.output.value] if whole else _holding(answer.output.value, key) if key in answer.output else []
            )
    return found


def _holding(value: Json, key: Json) -> Iterator[Json]:
    """The mappings and the lines of text that have an id in them."""
    if isinstance(value, dict):
        if any(isinstance(item, str | int) and tokens(item) == tokens(key) for item in value.values()):
            yield value
            return
        for name, item in value.items():
            yield from [item] if tokens(name) == tokens(key) else _holding(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _holding(item, key)
    elif isinstance(value, str):
        yield from (line for line in value.splitlines() if key in Facts(line))
