"""Settings of the receiver and the worker."""

from typing import Literal

from pydantic import Field

from schemas.settings.section import Port, Section


class ReceiverSettings(Section):
    role: Literal["receiver", "worker", "both"] = "both"
    """What `collector serve` runs. A worker's HTTP port has only the health routes."""
    host: str = "127.0.0.1"
    """The address that the receiver binds."""
    hostnames: tuple[str, ...] = ()
    """Public names by which the collector is reached with no token, such as a proxy's. Others are refused."""
    grpc_port: Port = 4317
    """OTLP over gRPC."""
    http_port: Port = 4318
    """OTLP over HTTP, feedback and health."""
    max_body_mib: int = Field(64, ge=1, le=1024)
    """The largest request, after decompression."""
    max_backlog_mib: int = Field(2048, ge=1)
    """Compressed requests that may wait for the worker before senders are asked to retry."""
    feedback_per_second: float = Field(500, gt=0)
    """Feedback requests from one address, with bursts of 20 seconds' worth. Each 2 KiB counts as one more."""
    cors_origins: tuple[str, ...] = ()
    """Origins whose pages may send feedback. CORS is off while this is empty."""


class WorkerSettings(Section):
    seal_seconds: float = Field(2, ge=0)
    """How long a small batch waits for more spans before it is written."""
    quiet_seconds: float = Field(15, ge=0)
    """How long a trace with no root must be silent before it is assembled."""
    max_trace_spans: int = Field(50_000, ge=1)
    """A trace with more spans than this is set aside."""
    max_trace_mib: int = Field(1024, ge=1)
    """A trace larger than this is set aside."""
    upkeep_seconds: float = Field(60, gt=0)
    """How often files are compacted, expired and collected."""
    grace_minutes: float = Field(15, ge=0)
    """How long a replaced file stays for connections that are already open."""
