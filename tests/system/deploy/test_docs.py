import re
from pathlib import Path

import duckdb
import pytest

from collector.common.configuration import load_settings
from tests.support.cases import refund_case
from tests.support.paths import DOCS
from tests.system.deploy import settings_doc


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.MULTILINE | re.DOTALL)
    assert found
    return found


def test_every_setting_is_listed_with_its_default():
    assert settings_doc.DOC.read_text() == settings_doc.document(), "run `python -m tests.system.deploy.settings_doc`"


@pytest.mark.parametrize("page", ["settings.md", "operations.md"])
def test_the_examples_of_settings_load(page):
    for example in blocks(page, "toml"):
        Path("failmine.toml").write_text(example)
        assert load_settings().model_fields_set - {"data"}


def test_the_stores_page_names_every_column_and_its_queries_find_rows(store):
    refund_case(store)
    sections = dict(re.findall(r"^### (\w+)\n(.*?)(?=^#)", (DOCS / "store.md").read_text(), re.MULTILINE | re.DOTALL))
    with duckdb.connect(str(store.views_file), read_only=True) as db:
        assert sections.keys() == {view for (view,) in db.sql("SHOW TABLES").fetchall()}
        for view, text in sections.items():
            listed = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (.*?) \|", text, re.MULTILINE)))
            assert sorted(listed) == sorted(db.table(view).columns), view
        for query in blocks("store.md", "sql"):
            assert db.sql(query).fetchall(), query
