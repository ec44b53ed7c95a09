"""How an agent and its hooks are started: their commands and environment variables."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dotenv import dotenv_values

from miner.runner.servers import TrialSession
from miner.runner.spans import HOST
from schemas.errors import FailmineError
from schemas.trial import TRIAL_ATTRIBUTE

_MAX_DOTENV_BYTES = 1 << 20
_SCRIPTS = {".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb"}
_FIRST_TWO_WORDS = re.compile(r"\s*([\w./-]+)(?:[ \t]+([\w./-]+))?(?=[\s;]|$)")


@dataclass(frozen=True)
class RunPlan:
    command: Sequence[str]
    trials: int = 1
    jobs: int = 1
    timeout: float = 120  # seconds for a trial's agent, and again for each hook
    seed: int = 0
    setup: str | None = None
    state: str | None = None
    teardown: str | None = None
    cwd: Path | None = None  # where the agent and hooks start, if not in the trial's folder
    artifacts: Path | None = None
    own_tools: bool = False
    record: bool = False
    replay_model: bool = False
    process_per_turn: bool = False
    project: Path = field(default_factory=Path.cwd)  # where the command was typed


def agent_command(plan: RunPlan) -> list[str]:
    """The command with its relative paths made absolute, since it starts in another folder."""
    program, *arguments = plan.command
    base = plan.cwd or plan.project
    found = shutil.which(base.absolute() / program if "/" in program else program)
    if not found:
        raise FailmineError(
            f"cannot run {program!r}: there is no such program, or it is not executable. "
            "Put the agent's command after `--`, unquoted, as in `miner run scenarios -- python agent.py`."
        )
    if not plan.cwd:
        after = zip(plan.command, arguments, strict=False)
        arguments = [word if previous in ("-m", "-c") else _make_absolute(word, base) for previous, word in after]
    return [str(Path(found).absolute()), *arguments]


def hook_command(line: str, plan: RunPlan) -> list[str]:
    """A shell line. Only its program and script are looked for in the project: `rm -r data/` must not reach it."""
    if not plan.cwd and (words := _FIRST_TWO_WORDS.match(line)):
        for group in (2, 1):
            path = plan.project / (words[group] or "")
            if _is_script(path) or (group == 1 and "/" in words[1] and os.access(path, os.X_OK)):
                line = line[: words.start(group)] + shlex.quote(str(path)) + line[words.end(group) :]
    return ["/bin/sh", "-c", line]


def _is_script(path: Path) -> bool:
    return (path.suffix in _SCRIPTS and os.access(path, os.F_OK)) or os.access(path / "__main__.py", os.F_OK)


def _make_absolute(word: str, project: Path) -> str:
    # A bare word is more often a subcommand than a path: `npm test`, beside a folder named test.
    flag, equals, value = word.partition("=") if word.startswith("-") else ("", "", word)
    looks_like_path = "/" in value or "." in value or (value and _is_script(project / value))
    if looks_like_path and not value.startswith("/") and os.access(project / value, os.F_OK):
        return f"{flag}{equals}{project / value}"
    return word


def with_dotenv(inherited: Mapping[str, str], plan: RunPlan) -> dict[str, str]:
    """The variables as an agent that loads `.env` has them. Its key must go to the endpoint that is named there."""
    file = (plan.cwd or plan.project) / ".env"
    if not file.is_file():
        return dict(inherited)
    if file.stat().st_size > _MAX_DOTENV_BYTES:
        raise FailmineError(f"{file} is over the limit of 1 MiB. It is read for the address of the agent's model.")
    try:
        return {name: value for name, value in dotenv_values(file).items() if value} | dict(inherited)
    except UnicodeDecodeError:
        raise FailmineError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None


def trial_environment(
    inherited: Mapping[str, str], plan: RunPlan, session: TrialSession, facts: Mapping[str, object], folder: Path
) -> dict[str, str]:
    """`facts` become FAILMINE_* variables."""
    # Where production's spans go, and its credentials, are left out. The agent's choice of protocol stays.
    kept = {
        name: value
        for name, value in inherited.items()
        if not name.startswith("OTEL_EXPORTER_OTLP_") or name.endswith("_PROTOCOL")
    }
    ours = {**facts, "trial_dir": folder, "project_dir": plan.project}
    ours |= {"tools_url": f"{session.replay_url}/tools", "mcp_url": f"{session.replay_url}/mcp"}
    environment = kept | {f"FAILMINE_{name.upper()}": str(value) for name, value in ours.items()}
    mark = f"{TRIAL_ATTRIBUTE}={session.trial_id}"
    environment |= {
        "OTEL_EXPORTER_OTLP_ENDPOINT": session.otlp_url,
        "OTEL_RESOURCE_ATTRIBUTES": _joined(kept.get("OTEL_RESOURCE_ATTRIBUTES"), mark),
        "OTEL_SDK_DISABLED": "false",
        "OTEL_TRACES_EXPORTER": "otlp",
        "OTEL_TRACES_SAMPLER": "always_on",
        "OTEL_BSP_SCHEDULE_DELAY": "100",  # milliseconds, so that an agent that times out has sent its steps so far
        "OTEL_BLRP_SCHEDULE_DELAY": "100",
        "PYTHONUNBUFFERED": "1",
        "PYTHONHASHSEED": str(facts["seed"]),
        "PWD": str(plan.cwd or folder),
    }
    direct = _joined(kept.get("no_proxy") or kept.get("NO_PROXY"), HOST)
    environment |= dict.fromkeys(("no_proxy", "NO_PROXY"), "*" if direct.startswith("*,") else direct)
    if "-m" in plan.command and not plan.cwd:  # Python looks for the module in its working folder
        environment["PYTHONPATH"] = _joined(str(plan.project), kept.get("PYTHONPATH"), separator=":")
    if session.proxy:
        environment |= session.proxy.environment(session.proxy_url)
    if plan.replay_model:
        environment |= dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{session.replay_url}/v1")
        environment["OPENAI_API_KEY"] = "replay"
    return environment


def _joined(*parts: str | None, separator: str = ",") -> str:
    return separator.join(part for part in parts if part)
