"""Damage to a Parquet file."""

import tempfile

import duckdb


def lose_dictionary(content):
    """Marks a dictionary as an index page, which readers pass over. Arrow then aborts its process."""
    with tempfile.NamedTemporaryFile() as file, duckdb.connect() as db:
        file.write(content)
        file.flush()
        [at] = db.execute("SELECT min(dictionary_page_offset) FROM parquet_metadata(?)", [file.name]).fetchone()
    assert content[at : at + 2] == b"\x15\x04"
    return content[:at] + b"\x15\x02" + content[at + 2 :]
