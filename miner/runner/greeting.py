"""Before any trial, a greeting shows how the agent is connected, and so which scenarios may run and how."""

from collections.abc import Callable, Sequence

from miner.runner.plan import RunPlan
from miner.runner.safety import Guard, guard_of, is_from_production, undefined_writes
from miner.runner.trial import Attempt, ToolMode
from miner.tools.effects import Effects
from schemas.errors import FailmineError
from schemas.replay import RecordedReply
from schemas.scenario import Scenario
from schemas.settings import Settings

GREETING_ID = "failmine-greeting"

_OWN_TOOLS = "If its tools can do no harm, as with a test backend, call_tool or FAILMINE_MCP_URL, add --own-tools."


def choose_modes(
    scenarios: Sequence[Scenario], plan: RunPlan, settings: Settings, attempt: Callable[[Scenario, ToolMode], Attempt]
) -> list[ToolMode]:
    """How the tools are answered in each scenario. Raises if one of them cannot be run safely."""
    guards = [
        guard_of(each, Effects(settings.mining, each.tools), replay_model=plan.replay_model) for each in scenarios
    ]
    guarded = [scenario for scenario, guard in zip(scenarios, guards, strict=True) if guard is not Guard.NONE]
    own_tools, proxied = plan.own_tools, False
    if settings.run.service_port or (guarded and not own_tools):
        mode = ToolMode.OWN if own_tools else ToolMode.WATCHED if plan.replay_model else ToolMode.PROXIED
        greeted = attempt(_greeting((guarded or scenarios)[0]), mode)
        own_tools, proxied = own_tools or greeted.declared_own_tools, greeted.reached_proxy
        needy = [scenario for scenario, guard in zip(scenarios, guards, strict=True) if guard is Guard.NEEDED]
        if needy and not own_tools and not proxied:
            raise FailmineError(_refusal(needy, plan, greeted))
        if not own_tools and not greeted.offered_tools:
            _refuse_hidden_tools(needy, settings)
        if greeted.service_is_silent:
            raise FailmineError(f"no scenario was run. In a greeting, {_failure(greeted)}.")
    if own_tools:
        return [ToolMode.OWN] * len(scenarios)
    if plan.record and guarded:
        raise FailmineError(f"--record needs the agent to run its own tools. {_OWN_TOOLS}")
    return [_mode(scenario, guard, proxied) for scenario, guard in zip(scenarios, guards, strict=True)]


def _mode(scenario: Scenario, guard: Guard, proxied: bool) -> ToolMode:
    if proxied and guard is not Guard.NONE:
        return ToolMode.PROXIED
    return ToolMode.WATCHED if is_from_production(scenario) else ToolMode.OWN


def _greeting(like: Scenario) -> Scenario:
    """It asks for nothing. It has a scenario's context, without which the agent may not start."""
    return Scenario(
        id=GREETING_ID,
        input="Hello.",
        context=like.context,
        frozen_time=like.frozen_time,
        tools=like.tools,
        model_replies=[RecordedReply(content="Hello.")],
    )


def _refuse_hidden_tools(needy: Sequence[Scenario], settings: Settings) -> None:
    """An agent may find its calls in the model's text, or in code that the model writes. The proxy sees neither."""
    for scenario in needy:
        if tools := undefined_writes(scenario, Effects(settings.mining), settings.run.passed_tools):
            raise FailmineError(
                f"no scenario was run. {scenario.id} uses {', '.join(tools)}, which may change things. The model "
                "proxy holds back only the tools that a request offers to the model, and a greeting offered none.\n"
                "- If the agent offers them later in a conversation, define them under `tools` in a rules.yaml.\n"
                "- If they only read, name them in the setting mining.read_tools.\n"
                f"- {_OWN_TOOLS}"
            )


def _failure(greeted: Attempt) -> str | None:
    return greeted.trial.harness_fault or greeted.trial.error


def _refusal(needy: Sequence[Scenario], plan: RunPlan, greeted: Attempt) -> str:
    which = needy[0].id + (f" and {len(needy) - 1} more" if needy[1:] else "")
    if plan.replay_model:
        return (
            f"no scenario was run. With --replay-model, the recorded replies of {which} would make the agent run "
            f"a tool that may change things. {_OWN_TOOLS} Otherwise leave out --replay-model."
        )
    failed = f" In that greeting, {failure}." if (failure := _failure(greeted)) else ""
    return (
        f"no scenario was run. In {which}, the agent's tools could change real things. The model proxy would keep "
        f"them from running, but a greeting sent no model request to it.{failed}\n"
        "- Let the agent's model client take its address from OPENAI_BASE_URL, ANTHROPIC_BASE_URL or "
        "GOOGLE_GEMINI_BASE_URL.\n"
        f"- {_OWN_TOOLS}\n"
        "- If it is a service that is already running, test an instance that has a test backend, with --own-tools "
        "and --service-port."
    )
