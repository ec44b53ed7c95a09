"""Settings of receiving, normalizing and keeping data."""

import re
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, FiniteFloat, SecretStr, field_validator, model_validator

from schemas.feedback import Rater
from schemas.settings.section import Location, Port, Section

Dollars: TypeAlias = Annotated[float, Field(ge=0, le=1e9)]

AccessToken: TypeAlias = Annotated[SecretStr, Field(min_length=16)]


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


class Price(Section):
    input: Dollars
    """US dollars for a million input tokens."""
    output: Dollars
    """US dollars for a million output tokens."""
    cache_read: Dollars | None = None
    """US dollars for a million input tokens read from the provider's cache. The input price if unset."""
    cache_write: Dollars | None = None
    """US dollars for a million input tokens written to the provider's cache. The input price if unset."""


class NormalizeSettings(Section):
    conversation_attributes: tuple[str, ...] = ()
    """Your own attributes that hold the conversation id. They are tried in order, before the standard ones."""
    user_attributes: tuple[str, ...] = ()
    """Your own attributes that hold the user id."""
    agent_version_attributes: tuple[str, ...] = ()
    """Your own attributes that hold the agent's version."""
    prompt_version_attributes: tuple[str, ...] = ()
    """Your own attributes that hold the prompt's version."""
    context_attributes: tuple[str, ...] = ()
    """Attributes to keep as a trajectory's `context`, and so its scenario's. `app.*` takes all that start so."""
    prices: dict[str, Price] = Field(default_factory=dict)
    """Prices by model name, which may hold `*`. They replace the bundled prices, but not a cost that a span states."""


class StorageSettings(Section):
    """With `catalog` and `files` unset, the whole store is in the data folder."""

    catalog: str | None = Field(None, repr=False)
    """The PostgreSQL database, as `postgresql://user:password@host/name`."""
    files: str | None = None
    """Where the Parquet files go, as `s3://bucket/prefix`. The `AWS_*` variables give the credentials."""
    takeover_seconds: float = Field(60, ge=2, le=86_400)
    """How long a process may be silent before PostgreSQL gives its locks to another."""
    spark: str | None = None
    """The master for `--engine spark`, such as `spark://host:7077`. Unset, Spark's own configuration decides."""

    @field_validator("catalog")
    @classmethod
    def _postgresql(cls, url: str | None) -> str | None:
        if url is not None and not url.startswith(("postgresql://", "postgres://")):
            raise ValueError("write it as postgresql://user:password@host/name")
        return url

    @field_validator("files")
    @classmethod
    def _s3(cls, url: str | None) -> str | None:
        if url is not None and not (url.startswith("s3://") and url[5:6].isalnum()):
            raise ValueError("write it as s3://bucket/prefix")
        return url and url.rstrip("/")

    @property
    def shared(self) -> bool:
        return bool(self.catalog or self.files)


class RetentionSettings(Section):
    """Nothing is dropped unless one of these is set. Cases, labels and their transcripts are always kept."""

    raw_days: float | None = Field(None, gt=0, le=36_500)
    """Drop raw spans received longer ago. A trace without them cannot be rebuilt."""
    raw_gib: float | None = Field(None, gt=0)
    """Drop the oldest raw spans beyond this size."""
    trajectory_days: float | None = Field(None, gt=0, le=36_500)
    """Drop trajectories that started longer ago, with their feedback."""
    trajectory_gib: float | None = Field(None, gt=0)
    """Drop the oldest trajectories beyond this size."""


class ScrubSettings(Section):
    """Redaction at ingest: what is named here is replaced before anything is written."""

    kinds: tuple[Literal["email", "phone", "card", "secret"], ...] = ()
    """Kinds of value to replace wherever they appear."""
    fields: tuple[str, ...] = ()
    """Attributes, and keys at any depth of JSON in them, whose values are replaced. `*` matches any text."""
    patterns: tuple[str, ...] = ()
    """Regular expressions whose matches are replaced."""

    @field_validator("patterns")
    @classmethod
    def _compile(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
        return patterns


class AccessSettings(Section):
    send_token: AccessToken | None = None
    """Lets its holder send spans and feedback."""
    feedback_token: AccessToken | None = None
    """Lets its holder send feedback and nothing else, so it is safe in a browser."""
    read_token: AccessToken | None = None
    """Lets its holder read and label: the page's sign-in, its API and `/metrics`."""
    allow_open: bool = False
    """Allow binding beyond loopback with no token, as `--allow-open` does."""
    tls_certificate: Location | None = None
    """A PEM certificate chain. With it, gRPC, HTTP and the page all use TLS."""
    tls_key: Location | None = None
    """The certificate's private key, as unencrypted PEM."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.tls_certificate is None) != (self.tls_key is None):
            raise ValueError("set both tls_certificate and tls_key, or neither")
        tokens = [token for token in (self.send_token, self.feedback_token, self.read_token) if token]
        if len(set(tokens)) < len(tokens):
            raise ValueError("each token must differ from the others, or it would grant their rights too")
        return self


class FeedbackRule(Section):
    """How to read the votes under one name."""

    scale: tuple[FiniteFloat, FiniteFloat] | None = None
    """The worst and the best score. A score on the worse side of the middle is negative."""
    negative_up_to: FiniteFloat | None = None
    """The highest score that is negative, where the middle of the scale is not the boundary."""
    positive_from: FiniteFloat | None = None
    """The lowest score that is positive. Scores between the two boundaries are neutral."""
    negative: tuple[str, ...] = ()
    """Labels that are negative."""
    positive: tuple[str, ...] = ()
    """Labels that are positive."""
    neutral: tuple[str, ...] = ()
    """Labels that are neither."""
    rater: Rater | None = None
    """Who gives these votes: `user`, or `judge` for scores that are never a user's complaint."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        low, high = self.negative_up_to, self.positive_from
        if self.scale and self.scale[0] == self.scale[1]:
            raise ValueError("scale needs two different ends, such as [1, 5]")
        if low is not None and high is not None and low >= high:
            raise ValueError("negative_up_to must be below positive_from")
        if self.scale and self.scale[0] > self.scale[1] and (low is not None or high is not None):
            raise ValueError("negative_up_to and positive_from need a scale on which higher is better")
        return self


class FeedbackSettings(Section):
    rules: dict[str, FeedbackRule] = Field(default_factory=dict)
    """Rules by feedback name. Letter case and punctuation in a name do not matter."""
    max_body_mib: int = Field(64, ge=1, le=1024)
    """The largest feedback request, after decompression."""
    max_votes: int = Field(250_000, ge=1)
    """The most votes in one request."""
