"""The same rows give the same runs however they were saved."""

import csv
import gzip
import io
import json
import tarfile
import zipfile
from datetime import UTC, datetime

import duckdb
import pytest

from collector.common.json_reader import TOO_LARGE
from collector.importers import compression, sources
from collector.importers.file_reader import FileReader
from collector.importers.formats.base import FileFacts, ImportOptions
from collector.importers.otlp import FileExport
from collector.importers.report import TracesReport
from collector.importers.sources import InputFile, open_sources
from schemas.errors import FailmineError
from tests.support.parquet import negate_offset

ROWS = [
    {
        "id": f"c{number}",
        "created_at": f"2026-03-0{number}T09:00:00Z",
        "messages": [{"role": "user", "content": ask}, {"role": "assistant", "content": "Soon; maybe, today."}],
    }
    for number, ask in enumerate(['Wo ist "mein" Paket?\nGrüße', "x" * 200_000], 1)
]
COLUMNS = list(ROWS[0])
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


def table(separator=",", cell=json.dumps):
    writer = csv.writer(text := io.StringIO(), delimiter=separator)
    writer.writerows([COLUMNS, *([row["id"], row["created_at"], cell(row["messages"])] for row in ROWS)])
    return text.getvalue()


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def read(path):
    """The requests that a file gives, and its problems."""
    found = []
    for source in open_sources(InputFile(path), None):
        found += FileReader(source, FileFacts(path, datetime.now(UTC)), ImportOptions(), TracesReport(file=""))
    exports = [it.request for it in found if isinstance(it, FileExport)]
    return exports, [it.reason for it in found if not isinstance(it, FileExport)]


PAGES = [{"data": [row], "meta": {"page": 1}, "links": [{"rel": "next"}]} for row in ROWS]
BESIDE = {"README.md": LINES.encode(), "logo.png": b"\x89PNG\0\0", "run.json": b'{"seed": 1}', "__MACOSX/._a": b"\0"}
FORMS = {
    "pages": "".join(map(json.dumps, [*PAGES, {"data": []}])),
    "list of pages": json.dumps(PAGES, indent=1),
    "list of lists": json.dumps([[row] for row in ROWS]),
    "list of texts": json.dumps(list(map(json.dumps, ROWS))),
    "own envelope": json.dumps({"result": {"conversations": ROWS}}),
    "columns": json.dumps({key: {n: row[key] for n, row in enumerate(ROWS)} for key in COLUMNS}),
    "index": json.dumps(dict(enumerate(ROWS))),
    "split": json.dumps({"columns": COLUMNS, "index": [0, 1], "data": [list(row.values()) for row in ROWS]}),
    "utf-16": LINES.encode("utf-16"),
    "csv": table(),
    "pandas csv": table(cell=repr),
    "excel": "\ufeffsep=;\r\nChats of March, all, by day\r\n;;\r\n" + table(";") + ";;\r\nTotal;;2\r\n",
    "unicode text": table("\t").encode("utf-16"),
    "gzip twice": gzip.compress(gzip.compress(table().encode())),
    "zip": zipped({"export/chats.csv": table(), **BESIDE}),
    "tar": tarred({"./a.jsonl.gz": gzip.compress(LINES.encode()), **BESIDE}),
    "zip in a tar": tarred({"a.zip": zipped({"a": LINES})}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_container_gives_the_same_spans(write, form):
    expected, _ = read(write(LINES, "plain"))
    assert len(expected) == 2
    assert read(write(FORMS[form])) == (expected, [])


def test_parquet_gives_the_same_spans_and_says_when_it_is_damaged(write, tmp_path):
    plain, saved = write(LINES, "plain"), tmp_path / "saved"
    duckdb.execute(f"COPY (FROM read_json('{plain}')) TO '{saved}' (FORMAT parquet)")
    assert read(saved) == read(write(zipped({"a": saved.read_bytes()}))) == read(plain)
    assert "Parquet file is cut short" in read(write(saved.read_bytes()[:-20]))[1][0]


@pytest.mark.parametrize("damage", [negate_offset, lambda content: b"PAR1" + bytes(999) + content[-8:]])
def test_damaged_parquet_is_refused_and_nothing_else_is_printed(write, tmp_path, capfd, damage):
    saved = tmp_path / "saved"
    duckdb.execute(f"COPY (SELECT 'same' AS id FROM range(100)) TO '{saved}' (FORMAT parquet)")
    exports, [problem] = read(write(damage(saved.read_bytes())))
    assert "Parquet file is cut short or damaged" in problem
    assert (exports, capfd.readouterr().err) == ([], "")


def test_a_row_of_parquet_that_is_too_long_costs_only_itself(write, tmp_path, monkeypatch):
    saved = tmp_path / "saved"
    duckdb.execute(f"COPY (FROM read_json('{write(LINES)}')) TO '{saved}' (FORMAT parquet)")
    monkeypatch.setattr("collector.importers.rows.MAX_ROW_BYTES", 100_000)
    exports, problems = read(saved)
    assert (len(exports), problems) == (1, [TOO_LARGE])


def test_a_broken_row_of_a_table_costs_only_itself(write):
    header, rest = table().split("\r\n", 1)
    exports, problems = read(write(f"{header}\r\na,b,c,d\r\n{rest}"))
    assert (len(exports), len(problems)) == (2, 1)
    assert "more cells than the header" in problems[0]


@pytest.mark.parametrize(
    "content",
    ['{"colour": 1}\n' * 5000, "colour,size\n" + "red,1\n" * 50, json.dumps({"colour": 1, "parts": [{"a": 1}] * 9})],
    ids=["lines", "table", "object"],
)
def test_an_unknown_format_is_refused_once_with_those_that_are_read(write, content):
    [problem] = read(write(content))[1]
    assert all(word in problem for word in ("not a format", "colour", "OTLP", "Jaeger", "chat logs"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(b" " * 2**22), "times its size"),
        (zipped({"a": b" " * 2**22}), "times its size"),
        (b"[" * 2**20, "nested deeper"),
        (gzip.compress(LINES.encode())[:12], "cut short"),
        (zipped({"a": zipped({"b": zipped({"c": zipped({"d": LINES})})})}), "nested more than 3 deep"),
        (zipped(dict.fromkeys("abcdefg", "{}")), "more than 5 files"),
        (zipped({"[Content_Types].xml": ""}), "workbook"),
        (zipped({}), "has no files"),
        (tarred({"a": LINES.encode()})[:-60], "cut short"),
        (b"Ticket ID;Thumbs\n1;down\n2;up\n", "collector feedback"),
    ],
    ids=[
        "gzip bomb",
        "zip bomb",
        "brackets",
        "no start",
        "nesting",
        "members",
        "workbook",
        "empty",
        "cut short",
        "votes",
    ],
)
def test_what_cannot_be_read_says_why(write, monkeypatch, content, cause):
    monkeypatch.setattr(compression, "FREE_UNPACKED_BYTES", 2**19)
    monkeypatch.setattr(sources, "MAX_MEMBERS", 5)
    assert cause in read(write(content))[1][-1]


def test_a_short_list_beside_a_long_page_is_read_too(write):
    exports, problems = read(write(json.dumps({"runs": ROWS[1:] * 12, "more": ROWS[:1], "links": [{"rel": "next"}]})))
    assert (len(exports), problems) == (13, [])


def test_a_row_that_starts_like_a_total_is_kept(write):
    assert len(read(write(table().replace("c1,", "sum,")))[0]) == 2


def test_a_data_folder_among_the_files_is_left_out(tmp_path):
    (tmp_path / "data" / "locks").mkdir(parents=True)
    for name in ("chats.jsonl", "data/inbox.sqlite", "data/locks/worker"):
        (tmp_path / name).touch()
    assert sources.list_files([tmp_path]) == [InputFile(tmp_path / "chats.jsonl", named=False)]
    with pytest.raises(FailmineError, match="is a data folder of failmine's"):
        sources.list_files([tmp_path / "data"])


def test_a_file_with_no_name_in_a_zip_is_read(write):
    nameless = zipped({"no name": LINES}).replace(b"no name", bytes(7))
    assert read(write(nameless)) == read(write(LINES))
