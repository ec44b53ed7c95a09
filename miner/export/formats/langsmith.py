"""LangSmith: a line is one of the `examples` of `Client.create_examples`."""

from miner.export.formats import Format, parts
from schemas.jsontext import Json
from schemas.scenario import Scenario


def _example(scenario: Scenario) -> Json:
    return {
        "inputs": parts.inputs(scenario),
        "outputs": parts.checks(scenario),
        "metadata": parts.metadata(scenario),
        "split": scenario.suite,
    }


FORMAT = Format(
    ".langsmith.jsonl",
    parts.line_writer(_example),
    carries=(*parts.INPUTS, *parts.CHECKS),
    notes=("The checks are data in `outputs`. LangSmith applies them only through an evaluator of your own.",),
)
