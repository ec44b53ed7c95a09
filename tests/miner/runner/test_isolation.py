"""A trial's folder, hooks and processes."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from miner.runner.plan import RunPlan, agent_command, hook_command
from tests.support.running import python_agent, replies, run

pytestmark = pytest.mark.slow

# One child stays in the group, one leaves the session, and one ignores SIGTERM and loses its parent.
SPAWNER = """
    subprocess.run("trap '' TERM; sleep 600 & echo $! > orphan", shell=True)
    children = [subprocess.Popen(["sleep", "600"], start_new_session=new).pid for new in (False, True)]
    pids = os.path.join(os.environ["FAILMINE_PROJECT_DIR"], "pids")
    open("pids", "w").write(json.dumps([os.getpid(), *children, int(open("orphan").read())]))
    __import__("shutil").move("pids", pids)
    time.sleep(600)
"""


def survivors(file="pids"):
    pids = json.loads(Path(file).read_text())
    return [pid for pid in pids if psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE]


def test_each_trial_has_a_fresh_process_folder_and_seed():
    agent = python_agent("""
        print(json.dumps([os.listdir(), os.getpid(), os.getcwd(), os.environ["FAILMINE_SEED"]]))
        open("left-behind", "w")
    """)
    results = run({}, agent, "--trials", "3", "--jobs", "1")
    found, pids, folders, seeds = zip(*(json.loads(replies(result)[0]) for result in results), strict=True)
    assert (found, seeds) == (([], [], []), ("0", "1", "2"))
    assert len(set(pids)) == len(set(folders)) == 3
    assert not any(Path(folder).exists() for folder in folders)


def test_trials_run_at_the_same_time():
    agent = python_agent("""
        os.chdir(os.environ["FAILMINE_PROJECT_DIR"])
        open("here-" + os.environ["FAILMINE_TRIAL"], "w")
        while sum(name.startswith("here-") for name in os.listdir()) < 3:
            time.sleep(0.01)
        print("met")
    """)
    results = run({"must_mention": ["met"]}, agent, "--trials", "3", "--jobs", "3", "--timeout", "60")
    assert [(result["run_id"], result["passed"]) for result in results] == [("1", True), ("2", True), ("3", True)]


def test_a_timeout_fails_the_trial_and_ends_all_that_the_agent_started():
    [result] = run({"expected_outcome": "success"}, python_agent(SPAWNER), "--timeout", "3")
    assert (result["passed"], result["trial"]["error"]) == (False, "the agent timed out after 3 s")
    assert survivors() == []


def test_stopping_the_run_ends_the_agent_and_tears_down(project):
    (project / "s.yaml").write_text("{id: s, input: hello}")
    miner = [sys.executable, "-c", "from miner.cli import main; main()"]
    options = ["--results", "results.jsonl", "--teardown", 'touch "$FAILMINE_PROJECT_DIR/torn-down"']
    with subprocess.Popen([*miner, "run", "s.yaml", *options, "--", *python_agent(SPAWNER)]) as running:
        while not (project / "pids").exists() and running.poll() is None:
            time.sleep(0.05)
        running.send_signal(signal.SIGINT)
    assert (running.returncode, survivors()) == (130, [])
    assert (project / "torn-down").exists()
    assert not (project / "results.jsonl").exists()


@pytest.mark.parametrize(("added", "passed"), [(1, True), (2, False)])
def test_hooks_set_up_and_read_the_state_that_is_graded(added, passed):
    python_agent("json.dump(json.load(open(os.environ['FAILMINE_INPUT_FILE']))['context'], open('db', 'w'))", "seed.py")
    agent = python_agent(f"db = json.load(open('db')); db['count'] += {added}; json.dump(db, open('db', 'w'))")
    hooks = ["--setup", f"{sys.executable} seed.py", "--state", "cat db"]
    results = run({"context": {"count": 5}, "expected_state": {"count": 6}}, agent, *hooks, "--trials", "2")
    assert [result["passed"] for result in results] == [passed, passed]


def test_a_backend_that_set_up_starts_lives_until_after_tear_down():
    setup = 'sleep 600 & echo $! > pid; echo "[$!]" > "$FAILMINE_PROJECT_DIR/pids"'
    alive = "kill -0 $(cat pid) && echo up"
    [result] = run({"must_mention": ["up"]}, ["sh", "-c", alive], "--setup", setup, "--teardown", alive)
    assert (result["passed"], survivors()) == (True, [])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--setup", "echo no database >&2; exit 3"), "the setup hook exited with code 3: no database"),
        (("--setup", "sleep 600", "--timeout", "1"), "the setup hook timed out"),
        (("--state", "echo not json"), "the state hook must print one JSON value"),
    ],
)
def test_a_hook_that_fails_leaves_the_trial_unscored_and_is_still_torn_down(project, options, cause):
    teardown = ("--teardown", 'touch "$FAILMINE_PROJECT_DIR/torn-down"')
    [result] = run({"must_mention": ["absent"]}, ["echo", "hi"], *options, *teardown)
    assert result["passed"] is None
    assert cause in result["unscored"]
    assert (project / "torn-down").exists()


def test_artifacts_are_kept_inside_their_folder_whatever_the_id(project):
    for word in ("old", "new"):
        run({"id": "../up"}, ["sh", "-c", f"echo {word} | tee made"], "--artifacts", "kept")
    [kept] = (project / "kept").iterdir()
    assert (kept / "agent.stdout").read_text() == (kept / "work" / "made").read_text() == "new\n"


def test_a_module_of_the_project_runs_and_cwd_starts_the_agent_in_place(project):
    python_agent("print(os.getcwd())", "mine.py")
    assert "failmine-trial" in replies(run({}, [sys.executable, "-m", "mine"])[0])[0]
    assert replies(run({}, [sys.executable, "mine.py"], "--cwd", ".")[0]) == [str(project.resolve())]


def test_paths_are_found_in_the_project_but_subcommands_and_a_hooks_data_are_not(project):
    for name in ("test", "data"):
        (project / name).mkdir()
    (project / "agent.toml").touch()
    plan = RunPlan(["echo", "test", "--config=agent.toml", "data/", "x" * 5000 + ".txt"])
    assert agent_command(plan)[1:] == ["test", f"--config={project}/agent.toml", f"{project}/data", plan.command[-1]]
    assert hook_command("rm ./data agent.toml", plan)[-1] == "rm ./data agent.toml"
