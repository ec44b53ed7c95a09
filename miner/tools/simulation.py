"""The result of a write that was never recorded. It has the tool's shape, and no value of another record."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from collector.common.text import name_parts
from miner.tools.effects import is_verb
from miner.tools.records import is_identifier
from schemas.jsontext import Json
from schemas.replay import RecordedResult

_SUCCESS_WORDS = "accepted completed created done ok queued saved sent succeeded success successful updated"
_SUCCESS = frozenset(_SUCCESS_WORDS.split())
_STEM = 5  # letters that `cancel` shares with `cancelled`


def simulate(
    tool: str, args: dict[str, Json], known: Sequence[RecordedResult], looked_up: Collection[Json], number: int
) -> Json:
    """`known` are the tool's successes, `looked_up` the values that look-ups gave, and `number` counts new ids."""
    example = known[0] if known else RecordedResult(name=tool, output={"ok": True})
    filler = _Filler(tool, args, example.args or {}, looked_up, number)
    output = example.output
    if isinstance(output, str):
        return f"{tool} succeeded (simulated)."
    if isinstance(output, list):
        return [{**filler.fill(output[0] if output and isinstance(output[0], dict) else {}), "simulated": True}]
    return {**filler.fill(output if isinstance(output, dict) else {"ok": True}), "simulated": True}


@dataclass(frozen=True)
class _Filler:
    tool: str
    args: dict[str, Json]
    example_args: dict[str, Json]
    looked_up: Collection[Json]
    number: int

    def fill(self, example: dict[str, Json]) -> dict[str, Json]:
        fields = {key: value for key, value in example.items() if not self._is_a_value(key)}
        return {key: self._value(key, value) for key, value in fields.items()}

    def _is_a_value(self, key: str) -> bool:
        """In a table by id, the keys are another record's too."""
        return sum(map(str.isdigit, key)) > 1 or "@" in key or key in self.example_args.values()

    def _value(self, key: str, value: Json) -> Json:
        """An argument, a word of success or a new id. All else is unknown."""
        if key in self.args and self.example_args.get(key, value) == value:
            return self.args[key]
        echoed = [name for name, given in self.example_args.items() if given == value]
        if echoed and value not in (None, "", 0, 1):
            return self.args.get(echoed[0]) if len(echoed) == 1 else None
        if isinstance(value, dict):
            return self.fill(value)
        if value is True or (isinstance(value, str) and name_parts(key)[-1:] in (["status"], ["state"], ["result"])):
            return value if self._tells_of_success(key if value is True else value) else None
        is_new = is_identifier(key) and isinstance(value, str) and self._makes(key, value)
        return f"simulated-{self.number}" if is_new else None

    def _makes(self, key: str, value: str) -> bool:
        """Whether the tool hands out this id, and does not just repeat one such as the customer's."""
        return value not in self.looked_up or name_parts(key)[0] in name_parts(self.tool)

    def _tells_of_success(self, text: str) -> bool:
        words, verbs = name_parts(text), filter(is_verb, name_parts(self.tool))
        is_plain = 0 < len(words) <= 2 and text.replace(" ", "").replace("_", "").isalpha()
        return is_plain and (words[0] in _SUCCESS or any(words[0].startswith(each[:_STEM]) for each in verbs))
