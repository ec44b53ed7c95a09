"""Kept results, the judge's verdicts and people's. A row with users' words names the trace or case they came from."""

from sqlalchemy import Boolean, Column, ForeignKey, Integer, Table, Text

from collector.store.tables.base import UserKey, UserText, UtcDateTime, metadata

evaluations = Table(
    "evaluations",
    metadata,
    Column("evaluation_id", Text, primary_key=True),
    Column("created_at", UtcDateTime, nullable=False, index=True),
    Column("prompt_version", UserText),
    Column("model", UserText),
    Column("agent_version", UserText),
    Column("summary", Text, nullable=False),  # a Summary, as JSON
)

evaluation_trials = Table(
    "evaluation_trials",
    metadata,
    Column("evaluation_id", ForeignKey(evaluations.c.evaluation_id, ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("passed", Boolean),
    Column("subject_id", Text, index=True),  # with `transcript`, only where the trial did not pass
    Column("trace_id", UserKey, index=True),
    Column("case_id", UserKey, index=True),
    Column("result", Text, nullable=False),  # a TrialResult, as JSON
    Column("transcript", Text),  # the `trial` and `source` of a Graded, as JSON
)

# A subject is a trial or a production trajectory that a judge or a person has read.
subjects = Table(
    "subjects",
    metadata,
    Column("subject_id", Text, primary_key=True),
    Column("scenario_id", UserText),
    Column("run_id", UserText),
    Column("trace_id", UserKey, index=True),
    Column("case_id", UserKey, index=True),
    Column("transcript", UserText, nullable=False),  # as the judge reads it
)

judgements = Table(
    "judgements",
    metadata,
    Column("subject_id", ForeignKey(subjects.c.subject_id, ondelete="CASCADE"), primary_key=True),
    Column("item_id", Text, primary_key=True),
    Column("judge_model", UserKey, primary_key=True),
    Column("item", UserText, nullable=False),
    Column("request_digest", Text, nullable=False, index=True),
    Column("verdict", Text, nullable=False),
    Column("reason", UserText, nullable=False),
    Column("judged_at", UtcDateTime, nullable=False),
)

verdicts = Table(
    "verdicts",
    metadata,
    Column("subject_id", ForeignKey(subjects.c.subject_id, ondelete="CASCADE"), primary_key=True),
    Column("item_id", Text, primary_key=True),
    Column("author", UserKey, primary_key=True),
    Column("item", UserText, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("note", UserText),
    Column("recorded_at", UtcDateTime, nullable=False),
)
