import pytest

from miner.mining.signals.builtin import detect
from schemas.mining import Strength
from tests.miner.mining.talks import run, service_of, talk

FAILS, PASSES = ("python -m pytest -q", "1 failed, 4 passed"), ("python -m pytest -q", "5 passed, 1 xfailed")


def session(*commands):
    return talk(run("Fix the cart", "Fixed.", *(("bash", {"command": text}, output) for text, output in commands)))


def edit(number):
    return f"sed -i '{number}d' cart.py", "ok"


@pytest.mark.parametrize(
    ("command", "changes"),
    [
        ("grep -rn 'a > b; rm x' src 2>/dev/null | head", False),
        ("sed -n '1,9p' cart.py 2>&1", False),
        ("python <<'END'\nprint(2 > 1)\nEND", False),
        ("cat <<'END' > cart.py\nx = 1\nEND", True),
        ("cd src && sed -i 's/a/b/' cart.py", True),
        ("git diff; git checkout cart.py", True),
    ],
)
def test_a_shell_is_judged_by_its_command_but_is_never_known_to_be_read_only(command, changes):
    conversation = session((command, "ok"))
    assert conversation.calls[0].changes is changes
    assert conversation.effects.may_change("bash")


def test_a_test_that_fails_and_later_passes_is_ordinary_work():
    assert detect(session(FAILS, edit(1), FAILS, edit(2), FAILS, edit(3), PASSES)) == []


def test_the_same_result_after_new_edits_is_no_loop():
    assert detect(session(PASSES, edit(1), PASSES, edit(2), PASSES)) == []
    assert [signal.name for signal in detect(session(PASSES, PASSES, PASSES))] == ["loop"]


def test_breaking_tests_that_passed_is_likely_a_failure():
    [signal] = detect(session(PASSES, edit(1), FAILS))
    assert (signal.name, signal.strength, signal.step) == ("failing_test", Strength.LIKELY, 4)


def test_the_agent_may_edit_its_own_test():
    assert detect(session(("echo pass > test_new.py", "ok"), ("sed -i 1d test_new.py", "ok"))) == []


def test_length_counts_only_where_turns_are_long():
    def efforts(*lengths):
        service = service_of([session(*((f"cat {n}.py", "ok") for n in range(length))) for length in lengths])
        return [service.assess(it)[0].effort for it in service.known]

    short, usual, long = efforts(12, 20, 60)
    assert short < usual < 0.5 < long
    assert efforts(1, 2, 9) == [0, 0, 0]
