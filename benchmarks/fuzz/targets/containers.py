"""What rows come in: compression, archives, encodings, JSON of any layout, tables, Parquet and envelopes."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from unittest.mock import patch

from arro3.io import infer_json_schema, read_json, write_parquet

from benchmarks.fuzz.importing import ImportTarget
from benchmarks.fuzz.mutations import Mutator
from benchmarks.fuzz.targets.base import Input
from benchmarks.fuzz.targets.exports import JAEGER, OTLP_SPAN, TEMPO
from collector.common import json_reader
from collector.common.zstd import zstd
from collector.importers import documents
from collector.otlp import codec
from tests.collector.importers import test_phoenix as phoenix
from tests.collector.importers.formats import test_langfuse as langfuse

CHAT = {"id": "c", "messages": [{"role": "user", "content": "Hé"}, {"role": "assistant", "content": "Hi"}]}
OTLP = {"resourceSpans": [{"resource": {}, "scopeSpans": [{"scope": {}, "spans": [OTLP_SPAN] * 3}]}]}
NARROW = 400  # characters in place of the reader's window, so that a short input is read in pieces as a huge one is


def zipped(body: bytes, method: int = zipfile.ZIP_DEFLATED) -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("in/a.json", (2026, 3, 1, 0, 0, 0)), body, method)
    return packed.getvalue()


def tarred(body: bytes, name: str = "in/a.json") -> bytes:
    member = tarfile.TarInfo(name)
    member.size = len(body)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        archive.addfile(member, io.BytesIO(body))
    return packed.getvalue().rstrip(b"\0") + bytes(1536)


def with_tar_checksums(body: bytes) -> bytes:
    """Or a changed header would only ever be refused for its sum."""
    blocks = [body[at : at + 512] for at in range(0, len(body), 512)]
    return b"".join(
        b"%s%06o\0 %s" % (it[:148], 256 + sum(it[:148] + it[156:]), it[156:]) if it[257:262] == b"ustar" else it
        for it in blocks
    )


def parquet(row: dict[str, object]) -> bytes:
    line = json.dumps(row).encode()
    rows = read_json(io.BytesIO(line), infer_json_schema(io.BytesIO(line)))
    write_parquet(rows, written := io.BytesIO(), compression="uncompressed")
    return written.getvalue()


PACKINGS: tuple[Callable[[bytes], bytes], ...] = (
    lambda body: gzip.compress(body, mtime=0),
    lambda body: lzma.compress(body, preset=0),
    lambda body: bz2.compress(body, 1),
    lambda body: zipped(body, zipfile.ZIP_STORED),
    lambda body: tarred(body, "é/a.json"),
    lambda body: body.decode(errors="replace").encode("utf-16"),
    lambda body: len(body).to_bytes(4, "big") + body,
    zstd.compress,
    zipped,
    tarred,
)


class Containers(ImportTarget):
    sources = ("collector/importers/*.py", "collector/common/json_reader.py")

    def seeds(self) -> Iterator[Input]:
        row = phoenix.ROW
        values = [CHAT, [CHAT] * 5, OTLP, TEMPO, JAEGER, {"data": [CHAT] * 5, "meta": {}}, {"result": OTLP}]
        values += [{"trace": langfuse.HEAD, "observations": langfuse.STEPS}, json.dumps(CHAT), {"row": row}]
        values += [{"columns": list(row), "data": [list(row.values())]}, {key: {"0": it} for key, it in row.items()}]
        texts = [json.dumps(value, indent=indent) for value in values for indent in (None, 1)]
        texts += [f"{json.dumps(CHAT)}\n" * 3, "Export of March\n" + phoenix.table(row), langfuse.table([CHAT] * 2)]
        yield from ((form, text.encode()) for text in texts for form in ("a.json", "narrow.json"))
        message = codec.from_json("traces", json.dumps(OTLP).encode()).SerializeToString()
        bodies = [json.dumps(CHAT).encode(), message, parquet(CHAT), parquet(row | {"parent_id": ""})]
        yield from (("a.pb", body) for body in bodies)
        yield from (("a.pb", pack(body)) for body in (*bodies[:3], zstd.compress(message)) for pack in PACKINGS)

    def mutate(self, form: str, body: bytes, mutator: Mutator) -> Input:
        way = mutator.chance.random()
        if way < 0.05:
            return "a.pb", mutator.chance.choice(PACKINGS)(body)
        if form == "a.pb" or way < 0.2:
            return form, with_tar_checksums(mutator.overwritten(body) if way > 0.5 else mutator.flip(body))
        if way < 0.6:
            return form, mutator.characters(body.decode(errors="replace")).encode(errors="surrogatepass")
        return form, mutator.body(body)

    def parse(self, form: str, body: bytes) -> None:
        with ExitStack() as patches:
            for module in (json_reader, documents) if form == "narrow.json" else ():
                patches.enter_context(patch.object(module, "WINDOW", NARROW))
            super().parse(form, body)
