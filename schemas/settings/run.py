"""Settings of `miner run`."""

from pydantic import Field

from schemas.settings.section import Section


class RunSettings(Section):
    own_tools: bool = False
    """Whether the agent runs its own tool code in every trial. Set it only where that code can do no harm."""
    passed_tools: tuple[str, ...] = ()
    """Further tools that the model proxy leaves to the agent to run, as names or patterns such as `plan_*`."""
    service_port: int | None = Field(default=None, ge=1, le=65535)
    """The port to which a running service sends the spans of its trials."""
    service_host: str = "127.0.0.1"
    """The address on which that port listens."""
