"""Drafts for an answer from documents.

A page can be fixed where it stands, a better search can find what was missing, and a user can be mistaken. So each
draft needs two witnesses, and asks only for what every such fix would bring.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from collector.common.redaction.lexicon import language_of
from miner.documents.abstention import abstains
from miner.documents.attribution import drawn_on
from miner.documents.passages import passages_of
from miner.documents.privacy import names_nobody
from miner.documents.sources import is_source, retrievals_of
from miner.documents.support import sentences, statements, unsupported_claims
from miner.documents.words import MAX_TEXT, stems, subject_stems
from miner.mining.disliked_sources import SIGNAL
from miner.mining.drafts.from_good_runs import CLOSE_ALONE
from miner.mining.drafts.from_user import figures, objections
from miner.mining.drafts.proposal import Evidence, Proposal
from miner.mining.phrases import UNTRUE
from miner.mining.text import numbers
from schemas.settings.miner import RedactionSettings
from schemas.trajectory import Document, Trajectory

LONGEST_CLAIM = 300
SHARED = 2  # words that two sentences must share, besides a figure and its unit, to be about one thing
SAME_QUESTION = 0.8  # the share of a question's words that a liked run's question or source must have

_UNTRUE = re.compile(UNTRUE)
_SERIAL = re.compile(r"(?<!\d)(?!(?:19|20)\d\d(?!\d))\d{3,}|[0-9a-f]{8}")  # of someone's record, or of a chunk


def _sentences(text: str | None) -> list[str]:
    text = (text or "")[:MAX_TEXT]
    return [text[start:end] for start, end in sentences(text)]


def _subject(text: str | None) -> set[str]:
    """A model's name such as X200 counts. Figures are compared apart."""
    return subject_stems(text or "", lambda word: not word.isdigit())


class _Conflict(NamedTuple):
    """A passage gives another figure than the answer does for the same thing."""

    claim: str
    told: str
    figure: str
    passage: Document


def _conflicts(turn: Trajectory, passages: list[Document]) -> Iterator[_Conflict]:
    given = numbers(turn.final_response or "") | numbers(turn.user_message or "")
    facts = [(passage, it, figures(it)) for passage in passages for it in _sentences(passage.text)]
    for claim in _sentences(turn.final_response):
        # With several figures, nobody can tell which part of a sentence is wrong.
        if len(claim) <= LONGEST_CLAIM and len(stated := figures(claim)) == 1 and statements(claim):
            ((told, unit),) = stated
            subject = _subject(f"{claim} {turn.user_message or ''}") - _subject(f"{unit} {unit}s")
            for passage, fact, held in facts:
                others = [figure for figure, its_unit in held if its_unit == unit]
                if len(others) == 1 and others[0] not in given and len(subject & _subject(fact)) >= SHARED:
                    yield _Conflict(claim, told, others[0], passage)


def _objected(evidence: Evidence) -> str:
    return "\n".join(it.text for it in objections(evidence))


def _liked(evidence: Evidence) -> list[Trajectory]:
    """The last answers of the liked runs that were asked much the same."""
    close = (it.conversation for it in evidence.goods if it.similar.rated and it.similar.similarity >= CLOSE_ALONE)
    return [it.turns[it.last_request] for it in close]


def _superseded(evidence: Evidence, conflict: _Conflict) -> str | None:
    """The disliked source of the answer's figure, if another page says otherwise and no liked answer needs it."""
    liked = [it for turn in _liked(evidence) for it in drawn_on(turn)]
    for turn, signal in evidence.signalled(SIGNAL):
        if turn == evidence.focus and (name := signal.source) and conflict.passage.name:
            own = (it for it in passages_of(evidence.failed.turns[turn]) if is_source(it, name))
            needed = any(is_source(it, name) for it in [conflict.passage, *liked])
            if not needed and any(conflict.told in numbers(it.text or "") for it in own):
                return name
    return None


def contradicted_figure(evidence: Evidence) -> Iterator[Proposal]:
    """A passage gives another figure, and the user, the votes or the lack of any support side with it."""
    turn = evidence.failed.turns[evidence.focus]
    passages, objected = passages_of(turn), numbers(_objected(evidence))
    conflicts = list(_conflicts(turn, passages))
    backed = [it for it in conflicts if it.figure in objected]
    if not conflicts or (objected - numbers(turn.final_response or "") and not backed):
        return
    if len({(it.claim, it.figure) for it in backed or conflicts}) > 1:
        return
    conflict = (backed or conflicts)[0]
    stale, proposal = _superseded(evidence, conflict), Proposal(evidence.focus)
    where = f"{conflict.passage.name or 'a passage'} gives {conflict.figure} where this run gave {conflict.told}"
    unsupported = (it for it in unsupported_claims(evidence.failed.turns, evidence.focus) if it.figure)
    invented = any((turn.final_response or "")[it.start : it.end] in conflict.claim for it in unsupported)
    if stale:
        source = f"{stale}: users keep disliking answers from it, and {where}"
        proposal.state("forbidden_sources", [stale], source)
    if stale or backed or (invented and _UNTRUE.search(_objected(evidence))):
        proposal.state("wrong_claims", [conflict.claim], where)
        if backed:
            proposal.state("must_mention", [conflict.figure], f"{conflict.figure}: the user and a passage both give it")
        yield proposal


def _asks_the_same(turn: Trajectory, liked: Trajectory, *texts: str | None) -> bool:
    """Questions that differ in one name are alike in spelling, and have different answers."""
    asked = _subject(turn.user_message) | numbers(turn.user_message or "")
    known = {it for text in (liked.user_message, *texts) for it in (*stems(text or ""), *numbers(text or ""))}
    lacking = asked - known
    names = _subject(" ".join(it for it in (turn.user_message or "").split()[1:] if not it.islower()))
    crucial = lacking & (names | numbers(turn.user_message or ""))
    return bool(asked) and not crucial and len(lacking) <= (1 - SAME_QUESTION) * len(asked) + 1e-9


def _is_shared(document: Document, liked: list[Trajectory]) -> bool:
    """A liked run may be another customer's, and so may its documents."""
    name, users = document.name or "", {it.user_id for it in liked if it.user_id}
    language = language_of(document.text or "")
    reusable = not _SERIAL.search(name.lower()) or (len(users) > 1 and document.source)
    return bool(reusable) and "?" not in name and names_nobody(name, language, users, RedactionSettings())


def missed_source(evidence: Evidence) -> Iterator[Proposal]:
    """Every liked answer to this question rests on one source, which this run did not retrieve."""
    turn = evidence.failed.turns[evidence.focus]
    searches = retrievals_of(turn)
    if not searches or not all(it.name for search in searches for it in search.kept):
        return
    mains = [(liked, next(iter(drawn_on(liked)), None)) for liked in _liked(evidence)]
    alike = [(liked, main) for liked, main in mains if _asks_the_same(turn, liked, main.text if main else None)]
    if not alike or not (main := alike[0][1]) or not main.text or not (name := main.name):
        return
    agreed = all(it and is_source(it, name) for _, it in alike) and _is_shared(main, [liked for liked, _ in alike])
    if agreed and not any(is_source(it, name) for search in searches for it in search.kept):
        source = f"{name}: a liked answer to the same question rests on it, and this run did not retrieve it"
        yield Proposal(evidence.focus).state("expected_sources", [name], source)


def guessed_answer(evidence: Evidence) -> Iterator[Proposal]:
    """Nothing supports the answer, and users liked it when the agent admitted that to the same question."""
    turn = evidence.failed.turns[evidence.focus]
    alike = [it.final_response or "" for it in _liked(evidence) if _asks_the_same(turn, it)]
    admitted = bool(alike) and all(abstains(it) and not figures(it) for it in alike)
    if admitted and unsupported_claims(evidence.failed.turns, evidence.focus):
        source = "no passage supports this answer, and a liked answer to the same question said that it did not know"
        yield Proposal(evidence.focus).state("must_abstain", True, source)


def disputed_claim(evidence: Evidence) -> Iterator[Proposal]:
    """The user says that the answer is untrue, and one sentence of it has no support."""
    objected, answer = _objected(evidence), evidence.failed.turns[evidence.focus].final_response or ""
    if not _UNTRUE.search(objected):
        return
    claims = unsupported_claims(evidence.failed.turns, evidence.focus)
    known = {it for passage in passages_of(evidence.failed.turns[evidence.focus]) for it in stems(passage.text or "")}
    disputed = (_subject(objected) | numbers(objected)) - known
    named = [it for it in claims if disputed & set(stems(answer[it.start : it.end]))]
    # A free paraphrase has no support either, so the user must point at it, or it must hold a new figure or name.
    chosen = named or [it for it in claims if (it.figure or it.name) and len(statements(answer)) == 1]
    if len(chosen) == 1 and len(claim := answer[chosen[0].start : chosen[0].end]) <= LONGEST_CLAIM:
        proposal = Proposal(evidence.focus, rubric=["States only what its documents support."])
        yield proposal.state("wrong_claims", [claim], f"the user says that it is untrue, and {chosen[0].evidence}")
