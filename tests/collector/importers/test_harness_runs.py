import json
import shutil

import pytest

from collector.importers.formats.harness.commands import written_command
from collector.importers.formats.harness.neighbours import read_neighbour
from collector.store import queries
from tests.support import commands
from tests.support.imported import read_files, read_runs
from tests.support.stored import runs

FINISH = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


@pytest.fixture
def save(tmp_path):
    def write(name, document):
        path = tmp_path / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(document))
        return path

    return write


def calls(run):
    return [(call.name, call.args) for step in run.steps for call in getattr(step, "tool_calls", ())]


def results(run):
    return [(step.output, step.error) for step in run.steps if step.type == "tool_result"]


def verdicts(store):
    stored = runs(store)
    asked = {run.id: run.user_message for run in stored}
    return sorted((asked[it.trajectory_id], it.polarity, it.rater) for it in queries.feedback_on(store, list(asked)))


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def traj(task="Fix the parser", status="submitted"):
    steps = [
        {"thought": "Look.", "action": "open a.py\n", "observation": "1: x", "execution_time": 0.25},
        {"thought": "Hmm", "action": "", "observation": "", "response": "Hmm"},
        {"thought": "Run.", "action": "python a.py", "observation": "exit 1"},
        {"thought": "Done.", "action": "submit", "observation": "a patch"},
    ]
    history = [
        said("system", "Be careful.", agent="main"),
        said("user", "An example", is_demo=True),
        said("assistant", "Shown", action="ls", is_demo=True),
        said("user", task),
    ]
    for step in (steps[0], steps[2], steps[3]):
        history += [said("assistant", "", thought=step["thought"], action=step["action"]), said("user", "wrapped")]
    stats = {"instance_cost": 0.5, "tokens_sent": 900, "tokens_received": 40}
    info = {"exit_status": status, "submission": "a patch", "model_stats": stats}
    return {"trajectory": steps, "history": history[:-1], "info": info}


def test_a_swe_agent_run_is_one_turn_without_its_demonstration(store, save, collector):
    path = save("p-1.traj", traj())
    collector("import", path)
    collector("import", path)
    [run] = runs(store)
    assert (run.service, run.user_message, run.history, run.final_response) == (
        "swe-agent",
        "Fix the parser",
        [],
        "a patch",
    )
    assert [name for name, _ in calls(run)] == ["open", "bash", "submit"]
    assert results(run) == [("1: x", None), ("exit 1", None), ("a patch", None)]
    assert (run.llm_calls, run.input_tokens, run.output_tokens, run.cost_usd) == (4, 900, 40, 0.5)
    assert (run.duration_ms, run.steps[1].duration_ms, run.crashed) == (None, 250, False)
    assert "rejected" in run.steps[2].error


def test_the_step_that_swe_agent_writes_at_a_limit_is_no_model_call(save):
    document = traj(status="submitted (exit_cost)")
    document["trajectory"][-1] = {"thought": "Exit due to cost limit", "action": "exit_cost", "observation": ""}
    [run] = read_runs(save("p-1.traj", document))
    assert (run.llm_calls, run.outcome, run.error) == (3, "failed", "submitted (exit_cost): Exit due to cost limit")


def test_swe_agents_function_calls_keep_their_arguments(save):
    call = {"id": "c", "function": {"name": "find_file", "arguments": '{"name": "a.py"}'}}
    history = [
        said("user", [{"type": "text", "text": "Find it"}], agent="main"),
        said("assistant", "Looking", thought="Looking", action="find_file a.py", tool_calls=[call]),
        said("tool", "found", tool_call_ids=["c"]),
    ]
    [run] = read_runs(save("p-1.traj", {"history": history}))
    assert (run.user_message, calls(run), results(run)) == (
        "Find it",
        [("find_file", {"name": "a.py"})],
        [("found", None)],
    )


@pytest.mark.parametrize("reports_first", [True, False])
@pytest.mark.slow
def test_a_report_is_about_the_runs_of_its_own_experiment(store, save, collector, reports_first):
    trajs = [save(f"{name}/p-1/p-1.traj", traj(name)) for name in ("a", "b")]
    reports = [
        save("a/results.json", {"resolved_ids": ["p-1"], "unresolved_ids": []}),
        save("b/logs/p-1/report.json", {"p-1": {"patch_exists": True, "resolved": False}}),
    ]
    for paths in (reports, trajs) if reports_first else (trajs, reports):
        collector("import", *paths)
    assert verdicts(store) == [("a", "positive", "judge"), ("b", "negative", "judge")]


def test_the_folder_of_a_report_is_listed_once_however_many_rows_it_has(write, monkeypatch):
    listed = []
    monkeypatch.setattr("collector.importers.formats.swe_bench._has_no_runs", listed.append)
    _, votes = read_files(write([{"resolved_ids": [name]} for name in "abc"]))
    assert (len(votes), len(listed)) == (3, 1)


@pytest.mark.slow
def test_a_report_that_is_kept_apart_goes_by_the_instance(store, save, collector):
    report = save("elsewhere/model.json", {"resolved_ids": [], "unresolved_ids": ["p-1"], "error_ids": ["p-2"]})
    collector("import", save("a/p-1.traj", traj("one")), save("a/p-2.traj", traj("two")), report)
    assert verdicts(store) == [("one", "negative", "judge")]


@pytest.mark.slow
def test_a_submissions_results_fail_the_runs_that_they_do_not_name(store, save, collector, tmp_path):
    for name in "abc":
        save(f"s/trajs/{name}.traj", traj(name))
    save("s/results/results.json", {"no_generation": [], "no_logs": ["c"], "resolved": ["a"]})
    collector("import", tmp_path / "in")
    assert verdicts(store) == [("a", "positive", "judge"), ("b", "negative", "judge")]


@pytest.mark.slow
def test_sample_queues_what_an_evaluator_failed_only_if_asked(store, save, collector):
    report = save("results.json", {"resolved_ids": ["a", "c"], "unresolved_ids": ["b", "d"]})
    collector("import", *(save(f"{name}.traj", traj(name)) for name in "abcd"), report)
    ids = {run.user_message: run for run in runs(store)}
    votes = [{"trace_id": ids[name].trace_ids[0], "value": liked} for name, liked in (("c", False), ("d", True))]
    collector("feedback", save("votes.json", votes))

    def reasons(*flags):
        printed = commands.miner("sample", "--json", "--dry-run", "--silent", "0", *flags).stdout
        return {it["trajectory_id"]: it["reason"].split(":")[0] for it in map(json.loads, printed.splitlines())}

    assert reasons() == {ids["c"].id: "negative feedback"}
    assert reasons("--evaluators") == {ids["c"].id: "negative feedback", ids["b"].id: "failed by an evaluator"}


MINI = [
    said("system", f"To finish, run {FINISH}"),
    said("user", "Fix the typo"),
    said("assistant", "Both:\n```bash\nls\n```\n```bash\npwd\n```"),
    said("user", "Please always provide EXACTLY ONE action in triple backticks."),
    said("assistant", "THOUGHT: look\n```bash\ncat a\n```"),
    said("user", "<returncode>1</returncode>\n<output>\nno a\n</output>"),
    said("assistant", "```bash\nsleep 99\n```"),
    said("user", "The last command <command>sleep 99</command> timed out"),
    said("assistant", f"```bash\n{FINISH}\n```"),
    said("user", "a patch"),
]


@pytest.mark.parametrize("is_bare", [True, False])
def test_minis_commands_in_text_are_calls(save, is_bare):
    info = {"exit_status": "Submitted", "submission": "a patch", "model_stats": {"instance_cost": 0.1}}
    [run] = read_runs(save("a.traj.json", MINI if is_bare else {"info": info, "messages": MINI}))
    assert (run.user_message, run.final_response, run.llm_calls) == ("Fix the typo", "a patch", 4)
    assert [args["command"] for _, args in calls(run)] == ["cat a", "sleep 99", FINISH]
    assert [bool(error) for _, error in results(run)] == [False, True, False]
    assert (run.input_tokens, run.cost_usd) == (None, None if is_bare else 0.1)


def test_a_limit_is_no_output_of_minis_last_command(save):
    info = {"exit_status": "LimitsExceeded", "submission": ""}
    [run] = read_runs(save("a.traj.json", {"info": info, "messages": [*MINI[:6], said("user", "")]}))
    assert (run.error, len(results(run))) == ("LimitsExceeded", 1)


@pytest.mark.parametrize("uses_responses", [True, False])
def test_minis_tool_calls(save, uses_responses):
    function, usage = {"name": "bash", "arguments": '{"command": "ls"}'}, {"input_tokens": 7, "output_tokens": 2}
    extra = {"cost": 0.25, "timestamp": 1_790_000_000}
    if uses_responses:
        output = [{"type": "reasoning"}, {"type": "function_call", "call_id": "c", **function}]
        reply = {"object": "response", "output": output, "usage": usage, "extra": extra}
        result = {"type": "function_call_output", "call_id": "c", "output": "a.py"}
    else:
        extra["response"] = {"usage": usage}
        reply = said("assistant", None, tool_calls=[{"id": "c", "function": function}], extra=extra)
        result = said("tool", "a.py", tool_call_id="c")
    refusal = said("user", "No tool call", extra={"interrupt_type": "FormatError"})
    stop = said("exit", "boom", extra={"exit_status": "RuntimeError"})
    messages = [said("user", "List"), refusal, reply, result | {"extra": {"timestamp": 1_790_000_002}}, stop]
    [run] = read_runs(save("a.traj.json", {"trajectory_format": "mini-swe-agent-1.1", "messages": messages}))
    assert (run.user_message, calls(run), results(run)) == ("List", [("bash", {"command": "ls"})], [("a.py", None)])
    assert (run.llm_calls, run.input_tokens, run.cost_usd, run.error) == (2, 7, 0.25, "RuntimeError: boom")
    assert (run.started_at.year, run.steps[-1].duration_ms, run.duration_ms) == (2026, 2000, None)


def test_in_a_chat_log_only_marked_output_is_a_result(save):
    messages = [
        said("user", "Count them"),
        said("assistant", "```sh\nwc a\n```"),
        said("user", "OBSERVATION:\n3"),
        said("assistant", "Three. Try:\n```sh\nwc b\n```"),
        said("user", "Why?"),
        said("assistant", "To compare."),
    ]
    first, second = read_runs(save("chat.json", {"messages": messages}))
    assert (calls(first), results(first)) == ([("bash", {"command": "wc a"})], [("OBSERVATION:\n3", None)])
    assert (second.user_message, calls(second)) == ("Why?", [])


@pytest.mark.parametrize(
    ("reply", "name", "args"),
    [
        ("```python\nx\n```\nSo:\n```bash\nls\n```", "bash", {"command": "ls"}),
        ("Action: Operation\n```sql\nSELECT 1\n```", "sql", {"command": "SELECT 1"}),
        ("<bash_code>ls</bash_code>", "bash", {"command": "ls"}),
        ("<function=view>\n<parameter=path>a</parameter>\n</function>", "view", {"path": "a"}),
        ('<tool_call>{"name": "find", "arguments": {"q": 1}}</tool_call>', "find", {"q": 1}),
        ('Action: find\nAction Input: {"q": 1}', "find", {"q": 1}),
        ("Thought: go\nAction:\nsearch[red hat]", "search", {"input": "red hat"}),
        ("ACTION: go to desk 1", "action", {"command": "go to desk 1"}),
        ('POST http://host.test/a\n{"b": 1}', "POST", {"url": "http://host.test/a", "body": {"b": 1}}),
    ],
)
def test_a_written_command_is_found(reply, name, args):
    call = written_command(reply).call
    assert (call.name, call.args) == (name, args)


def step(source, message, *outputs, **more):
    return {"step_id": 1, "source": source, "message": message, "observation": {"results": list(outputs)}, **more}


def uses(*names):
    return [{"tool_call_id": name, "function_name": name, "arguments": {}} for name in names]


def atif(*steps, name="main", **more):
    return {"schema_version": "ATIF-v1.7", "session_id": "s", "agent": {"name": name}, "steps": list(steps), **more}


def test_atif_with_media_metrics_and_a_sub_agent(save):
    metrics = {"prompt_tokens": 10, "completion_tokens": 1, "cost_usd": 0.5}
    helper = atif(step("user", "Dig"), step("agent", "Dug", metrics=metrics), name="digger", trajectory_id="h")
    asked = [{"type": "text", "text": "See"}, {"type": "image", "source": {"media_type": "image/png", "path": "a"}}]
    delegated = {"source_call_id": "task", "content": "Dug", "subagent_trajectory_ref": [{"trajectory_id": "h"}]}
    document = atif(
        step("user", asked, timestamp="2026-03-01T10:00:00Z"),
        step("agent", "", delegated, tool_calls=uses("task"), metrics=metrics),
        step("agent", "", {"content": "no", "extra": {"is_error": True}}, tool_calls=uses("save"), llm_call_count=0),
        step("agent", "Seen", metrics=metrics, timestamp="2026-03-01T10:00:09Z"),
        subagent_trajectories=[helper],
    )
    [run] = read_runs(save("run.json", document))
    assert (run.service, run.user_message, run.final_response) == ("main", "See\n[image]", "Seen")
    assert (run.llm_calls, run.input_tokens, run.cost_usd, round(run.duration_ms)) == (3, 30, 1.5, 9000)
    assert [it.agent for it in run.steps if it.type != "tool_result"] == ["main", "digger", "main"]
    assert results(run) == [("Dug", None), ("no", "no")]


def test_a_further_request_in_atif_is_another_turn(save):
    steps = [step("user", "One"), step("agent", "1"), step("user", "Two"), step("agent", "2")]
    assert [
        (it.user_message, it.final_response, len(it.history)) for it in read_runs(save("run.json", atif(*steps)))
    ] == [
        ("One", "1", 0),
        ("Two", "2", 2),
    ]


@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
@pytest.mark.slow
def test_a_harbor_trial_is_one_run_with_its_reward(store, save, collector, tmp_path, packing):
    summarized = {"subagent_trajectory_ref": [{"trajectory_path": "/logs/agent/trajectory.summary.json"}]}
    first = [
        step("user", "Build it"),
        step("agent", "{", {"content": "Previous response had parsing errors: no JSON"}),
        step("agent", "Typing", {"content": "screen"}, tool_calls=uses("cd", "make")),
        step("system", "Handed off", summarized),
    ]
    copied = step("agent", "Typing", is_copied_context=True)
    save("job/t1/agent/trajectory.json", atif(*first, continued_trajectory_ref="trajectory.cont-1.json"))
    save("job/t1/agent/trajectory.summary.json", atif(copied, step("user", "Sum up"), step("agent", "Sum"), name="s"))
    save("job/t1/agent/trajectory.cont-1.json", atif(copied, step("user", "Go on"), step("agent", "Built")))
    failure = {"exception_type": "AgentTimeoutError", "exception_message": "late"}
    result = {"trial_name": "t1", "verifier_result": {"rewards": {"reward": 0.0}}, "exception_info": failure}
    save("job/t1/result.json", result)
    save("job/t2/agent/trajectory.json", atif(step("user", "Rest"), step("agent", "Rested")))
    save("job/t2/verifier/reward.txt", 1)
    save("job/t2/agent/own-log.json", MINI)
    folder = tmp_path / "in"
    collector("import", shutil.make_archive(tmp_path / "job", packing, folder) if packing else folder)
    run, _ = sorted(runs(store), key=lambda run: run.user_message)
    assert [it.content for it in run.steps if it.type != "tool_result"] == ["{", "Typing", "Sum", "Built"]
    assert (results(run), run.error) == ([("", None), ("screen", None)], "AgentTimeoutError: late")
    assert verdicts(store) == [("Build it", "negative", "judge"), ("Rest", "positive", "judge")]


def test_a_reference_cannot_lead_out_of_its_folder(save):
    outside, folder = save("secret.json", {"a": 1}), save("run/part.json", {"b": 2}).parent
    assert [read_neighbour(folder, name) for name in ("part.json", "../secret.json", str(outside))] == [
        {"b": 2},
        None,
        None,
    ]


def bench(index, history, result, status="completed", **more):
    output = {"index": index, "status": status, "result": result, "history": history}
    return {
        "index": index,
        "error": None,
        "info": None,
        "output": output,
        "time": {"timestamp": 1_790_000_000_000},
        **more,
    }


def test_agentbench_starts_after_its_worked_example(store, write, collector):
    task = "Now, I will start a new problem in a new OS. My problem is:\n\nCount"
    example = [said("user", "Rules"), said("agent", "Act: answer(1)")]
    work = [said("agent", "Act: bash\n```bash\nwc a\n```"), said("user", ""), said("agent", "Act: answer(0)")]
    rows = [
        bench(0, [*example, said("user", task), *work], {"result": False}),
        bench(
            1, [said("user", "Rules"), said("agent", "Ok."), said("user", "Ask"), *work[:2]], {}, "task limit reached"
        ),
        bench(2, None, None, "running", error="AGENT_FAILED", info="Failed."),
    ]
    collector("import", write(rows))
    judged, limited, broken = sorted(runs(store), key=lambda run: run.conversation_id)
    assert (judged.user_message, len(judged.history), judged.final_response) == (task, 2, "Act: answer(0)")
    assert calls(judged) == [("bash", {"command": "wc a"})]
    assert (limited.user_message, limited.error, broken.error) == ("Ask", "task limit reached", "AGENT_FAILED: Failed.")
    assert [it.polarity for it in queries.feedback_on(store, [it.id for it in (judged, limited, broken)])] == [
        "negative"
    ]


def test_the_action_that_ends_an_agentbench_task_is_a_call(write):
    history = [
        said("user", "Buy"),
        said("agent", "Action:\nclick[a]"),
        said("user", "a"),
        said("agent", "Action: click[b]"),
    ]
    [run] = read_runs(write([bench(0, history, {"reward": 0.5})]))
    assert (calls(run), run.final_response) == ([("click", {"input": "a"}), ("click", {"input": "b"})], None)


def test_agentbenchs_function_calling_edition(store, save, collector, tmp_path):
    call = {"id": "c", "type": "function", "function": {"name": "run_sql", "arguments": "{}"}}
    trace = [
        said("user", "Count rows"),
        said("assistant", "Sure"),
        said("user", "No executable tool calls found."),
        said("assistant", None, tool_calls=[call]),
        said("tool", "three", tool_call_id="c"),
    ]
    save("0-0-7-1/trace.json", trace)
    times = {"ts_start": "2026-03-01 10:00:00", "ts_end": "2026-03-01 10:00:05"}
    row = {"index": {"int_value": 0}, "task": "db", "status": "completed", "metric_reward": 0.0, **times}
    save("results.jsonl", row | {"raw_trace": "0-0-7-1/trace.json"})
    collector("import", tmp_path / "in")
    [run] = runs(store)
    assert (run.service, run.llm_calls, results(run), round(run.duration_ms)) == ("db", 2, [("three", None)], 5000)
    assert verdicts(store) == [("Count rows", "negative", "judge")]
