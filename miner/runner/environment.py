"""The environment variables of a trial's agent and hooks."""

from collections.abc import Mapping
from pathlib import Path

from collector.worker.seal import TRIAL_ATTRIBUTE
from miner.runner.plan import Plan
from miner.runner.servers import HOST, Session


def trial_environment(
    inherited: Mapping[str, str], plan: Plan, session: Session, facts: Mapping[str, object], folder: Path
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
    environment |= {
        "OTEL_EXPORTER_OTLP_ENDPOINT": session.otlp_url,
        "OTEL_RESOURCE_ATTRIBUTES": _joined(
            kept.get("OTEL_RESOURCE_ATTRIBUTES"), f"{TRIAL_ATTRIBUTE}={session.trial_id}"
        ),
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
    if plan.replay_model:
        environment |= dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{session.replay_url}/v1")
        environment["OPENAI_API_KEY"] = "replay"
    return environment


def _joined(*parts: str | None, separator: str = ",") -> str:
    return separator.join(part for part in parts if part)
