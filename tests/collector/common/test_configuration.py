import pytest

from collector.common.configuration import load_settings
from schemas.errors import FailmineError


def test_flags_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    (tmp_path / "failmine.toml").write_text('[receiver]\nhost = "::1"\ngrpc_port = 1\nhttp_port = 1\n', "utf-8-sig")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FAILMINE_RECEIVER__GRPC_PORT", "2")
    monkeypatch.setenv("FAILMINE_RECEIVER__HTTP_PORT", "2")
    receiver = load_settings(flags={"receiver": {"http_port": 3, "grpc_port": None}}).receiver
    assert (receiver.host, receiver.grpc_port, receiver.http_port) == ("::1", 2, 3)


def test_a_path_in_the_file_is_relative_to_the_file(tmp_path, monkeypatch):
    monkeypatch.delenv("FAILMINE_DATA")
    (tmp_path / "team.toml").write_text('data = "store"')
    assert load_settings(tmp_path / "team.toml").data == tmp_path / "store"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"[receiver]\nhttp_prot = 1", "receiver.http_prot: unknown field"),
        (b"[receiver]\nhttp_port = 70000", "receiver.http_port"),
        (b"[receiver", "not valid TOML"),
        ("data = 'x'".encode("utf-16"), "UTF-8"),
        (b"[scrub]\npatterns = ['(']", "not a regular expression"),
        (b"[access]\nsend_token = 'hunter2'", "access.send_token"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, cause):
    (tmp_path / "bad.toml").write_bytes(content)
    with pytest.raises(FailmineError, match=f"bad.toml.*{cause}") as refused:
        load_settings(tmp_path / "bad.toml")
    assert "hunter2" not in str(refused.value)


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("FAILMINE_WORKER__QUIET_SECONDS", "soon")
    with pytest.raises(FailmineError, match=r"FAILMINE_.*worker\.quiet_seconds"):
        load_settings()
