"""OpenAI's Evals API: a data source in JSON Lines, one `item` a line."""

from miner.export.formats import Format, parts
from schemas.jsontext import Json
from schemas.scenario import Scenario


def _example(scenario: Scenario) -> Json:
    expected = {"ideal": parts.reference(scenario), "checks": parts.checks(scenario)}
    return {"item": {**parts.metadata(scenario), "input": parts.openai_messages(scenario), **expected}}


FORMAT = Format(
    ".openai-evals.jsonl",
    parts.line_writer(_example),
    carries=("input", "history", *parts.IN_REFERENCE),
    notes=(
        "Give `item.input` as an `item_reference`, not inside a template. It samples one reply and runs no tools.",
        "Every check is also in `item.checks`, for a grader of your own.",
    ),
)
