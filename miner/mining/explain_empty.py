"""Why a sample added fewer cases than there was room for."""

from datetime import UTC, datetime

from collector.common.text import counted, listed
from collector.store import Store, duckdb_engine, queries
from miner.mining.analysis import WindowAnalysis
from schemas.selection import Selection


def no_conversations(store: Store, selection: Selection) -> str:
    with store.query(public=False) as connection:
        query = (
            "SELECT service, environment, epoch(max(started_at)) FROM internal.trajectories GROUP BY ALL ORDER BY ALL"
        )
        seen = connection.execute(query).fetchall()
    if not seen:
        return (
            f"There are no traces of agent runs in {store.folder}. Start `collector serve` and point an exporter at "
            f"it; `collector status` shows what has arrived. {unmatched(store, selection)}"
        ).rstrip()
    for index, kind, wanted in ((0, "service", selection.service), (1, "environment", selection.environment)):
        if wanted is not None:
            names = listed((row[index] for row in seen if row[index] is not None), 10)
            if not (seen := [row for row in seen if row[index] == wanted]):
                return f"No traces have the {kind} {wanted!r}. " + (
                    f"There are: {names}." if names else "None has one."
                )
    latest = datetime.fromtimestamp(max(row[2] for row in seen), UTC)
    return f"There are no traces in this window. The latest is from {latest:%Y-%m-%d %H:%M} UTC; raise --days."


def no_failures(store: Store, selection: Selection) -> str:
    where, parameters = queries.condition(selection)
    with store.query(public=False) as connection:
        if connection.execute(f"SELECT 1 FROM internal.trajectories WHERE {where} LIMIT 1", parameters).fetchall():
            return "No conversation in this window has negative feedback or clear evidence of failure."
    return no_conversations(store, selection)


def _votes(store: Store, selection: Selection, where: str) -> int:
    since = f"received_at >= {duckdb_engine.literal(selection.since.isoformat())}" if selection.since else "true"
    service = f"coalesce(service = {duckdb_engine.literal(selection.service)}, true)" if selection.service else "true"
    with store.query(public=False) as connection:
        query = f"SELECT count(*) FROM internal.feedback WHERE standing AND {since} AND {service} AND {where}"
        return int(connection.execute(query).fetchall()[0][0])


def unmatched(store: Store, selection: Selection) -> str:
    count = _votes(store, selection, "polarity = 'negative' AND rater = 'user' AND trajectory_id IS NULL")
    if not count:
        return ""
    return (
        f"{counted(count, 'negative vote')} matched no trace: check that feedback has the ids that the agent exports, "
        "and a user_id where users share a conversation id."
    )


def no_more_complaints(store: Store, selection: Selection, found: WindowAnalysis, added: int, covered: int) -> str:
    conversations = counted(found.survey.count("in_window"), "conversation")
    complaints = found.survey.count("period = 'current' AND complaint IS NOT NULL")
    if found.survey.count("pending AND status IS DISTINCT FROM 'open'") > added + covered:
        return "More complaints remain than one sample reads. Run it again, or raise mining.read_limit."
    if found.survey.count("pending", "complaints") > added + covered:
        return "A conversation has one open case at a time."
    if complaints > covered:
        state = "now in the queue or decided" if added else "already queued, labelled or dismissed"
        return f"Of {conversations}, {complaints - covered:,} had negative feedback, all {state}."
    if covered:
        return ""
    if unmatched(store, selection):
        return f"None of {conversations} has negative feedback."
    if unread := _votes(store, selection, "polarity IS NULL AND rater = 'user'"):
        return (
            f"None of {conversations} has negative feedback, but {counted(unread, 'vote')} could not be read as "
            "positive or negative. `collector status` says which."
        )
    if found.survey.count("in_window AND rating IS NOT NULL"):
        return f"There is no negative feedback in this window: of {conversations}, none was disliked in it."
    return f"There is no feedback from users on this window's {conversations}. Send it to POST /v1/feedback."
