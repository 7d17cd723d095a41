"""Marks, `memory --between`, and questions from inside the program."""

import json
import random

import pytest
from harness import FIXTURES, KIB, culens, events, record, report, run
from inside import WITH_BINDING, line_of, own_line, script

pytestmark = pytest.mark.any_driver


def traced(source, *options):
    return record(*script(source), options=options, env=WITH_BINDING)


def between(first, second, *files):
    words = ["memory", "--json", "--between", first, second, *(files or ["out.culens"])]
    return json.loads(culens(*words).stdout)


def by_line(sites):
    return {own_line(site["stack"]): (site["count"], site["bytes"]) for site in sites}


def test_between_two_marks_is_what_was_acquired_there_and_stayed():
    traced(
        """
        def keep(count):
            return [Buffer() for _ in range(count)]  # kept
        before = keep(2)
        _agent.mark("epoch 1")
        kept = keep(3)
        free(allocate())
        later = allocate(1024)  # later
        event = create_event()  # event
        _agent.mark("epoch 2")
        after = keep(4)
        free(later)
        _agent.mark("epoch 1")
        again = keep(5)
        _agent.mark("epoch 2")
        """
    )
    found = between("epoch 1", "epoch 2")
    # Python frees `kept` as it exits, which makes it no less live at the end.
    assert by_line(found["held"]) == {line_of("kept"): (3, 12 * KIB), line_of("event"): (1, 0)}
    assert by_line(found["released_later"]) == {line_of("later"): (1, KIB)}
    assert (found["from"], found["to"], found["complete"]) == ("epoch 1", "epoch 2", True)
    text = culens("memory", "--between", "epoch 1", "epoch 2", "out.culens").stdout
    assert "3 blocks of device memory (12 KiB)" in text and f"py:{line_of('kept')})" in text
    assert [x["count"] for x in between("epoch 1", "epoch 1")["held"]] == [4, 3, 1]


def test_between_equals_a_model_of_it_for_random_programs():
    rng = random.Random(8)
    steps, live, marks = [], {}, []
    for step in range(300):
        if rng.random() < 0.05:
            marks.append(step)
            steps.append(f"_agent.mark('m{step}')")
        elif live and rng.random() < 0.4:
            gone = rng.choice(sorted(live))
            del live[gone]
            steps.append(f"free(p{gone})")
        else:
            live[step] = rng.randrange(1, 9) * 512
            steps.append(f"p{step} = allocate({live[step]})")
    traced("\n".join(steps))
    for first, second in (sorted(rng.sample(marks, 2)) for _ in range(8)):
        wanted = {step + 2: (1, size) for step, size in live.items() if first < step < second}
        assert by_line(between(f"m{first}", f"m{second}")["held"]) == wanted


def test_a_process_goes_by_its_own_marks_or_else_by_the_others():
    worker = script(
        """
        early = allocate()
        if sys.argv[1] == "marks":
            _agent.mark("a")
            own = allocate(1024)  # own
            _agent.mark("b")
        late = allocate(2048)  # late
        """,
        "worker.py",
    )
    traced(
        f"""
        import subprocess
        _agent.mark("a")
        subprocess.run({worker} + ["silent"])
        subprocess.run({worker} + ["marks"])
        _agent.mark("b")
        subprocess.run({worker} + ["silent"])
        """
    )
    held = [x for x in between("a", "b")["held"] if x["kind"] == "device"]
    assert [(x["count"], x["bytes"]) for x in held] == [(1, 4096), (1, 2048), (1, 1024)]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["epoch1", "epoch 2"], "no mark 'epoch1'; did you mean 'epoch 1'?"),
        (["start", "epoch 2"], "the marks are 'epoch 1', 'epoch 2', '\\x1b[31m'"),
        (["epoch 2", "epoch 1"], "no mark 'epoch 1' after 'epoch 2'"),
        (["epoch 1", "--"], "--between needs two values"),
        (["a", "b", "--watch"], "choose one of"),
    ],
)
def test_a_mark_that_is_not_there_is_named(words, complaint):
    traced("for name in ('epoch 1', 'epoch 2', '\\x1b[31m'): _agent.mark(name); allocate()")
    assert complaint in culens("memory", "--between", *words, "out.culens", status=2).stderr


def test_marks_are_in_the_trace_and_in_exports():
    traced("_agent.mark('größe\\x1b' + 'x' * 1000); allocate()")
    (mark,) = (x for x in events("out.culens") if x["type"] == "mark")
    assert mark["name"].startswith("größe\x1bxx") and len(mark["name"].encode()) == 512
    assert "--- mark: größe\\x1bxx" in culens("trace", "out.culens").stdout
    assert "mark" not in culens("trace", "-e", "cuMem*", "out.culens").stdout
    culens("export", "--format", "perfetto", "-o", "out.pftrace", "out.culens")
    with open("out.pftrace", "rb") as file:
        assert "größe".encode() in file.read()


def test_marks_alone_are_no_use_of_cuda():
    done = culens(
        *("run", "--error-exitcode", "1", "--", *script("_agent.mark('a')")),
        env=WITH_BINDING,
        status=125,
    )
    assert "no CUDA process was traced" in done.stderr


def test_an_answer_has_all_that_came_before_its_question():
    done, _ = traced(
        """
        _agent.mark("start")
        for count in range(1, 200):
            allocate()
            assert [x["count"] for x in _agent.ask(since="start")["held"] if x["bytes"]] == [count]
        print(json.dumps(_agent.ask()))
        """
    )
    (finding,) = json.loads(done.stdout)["findings"]
    assert (finding["rule"], finding["count"]) == ("growth", 199)
    assert finding["text"].startswith("warning: growth: keeps growing, to 199 blocks")


def test_since_a_mark_has_only_the_failures_that_came_after_it():
    done, _ = traced(
        """
        def free_twice():
            free(pointer := allocate()); free(pointer)
        seen = []
        for name in ("bad", "good", "bad"):
            _agent.mark(name)
            if name == "bad":
                free_twice()
            seen.append([x["rule"] for x in _agent.ask(since=name)["findings"]])
        print(json.dumps(seen))
        """
    )
    assert json.loads(done.stdout) == [["bad-free"], [], ["bad-free"]]


def test_threads_and_processes_can_ask_at_once():
    traced(
        """
        import multiprocessing
        from concurrent.futures import ThreadPoolExecutor

        def work(size):
            _agent.mark("start")
            allocate(size)
            with ThreadPoolExecutor(8) as threads:
                for answer in threads.map(lambda _: _agent.ask(since="start"), range(40)):
                    assert [x["bytes"] for x in answer["held"] if x["bytes"]] == [size]

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(3, maxtasksperchild=1) as pool:
                pool.map(work, [512, 1024, 2048], 1)
        """
    )


def test_a_large_answer_that_nobody_reads_holds_nothing_up():
    lines = "\n".join(["allocate()"] * 2000)
    traced(
        f"_agent.mark('a')\n{lines}\n"
        "unread = _agent._agent().culens_agent_ask(1, b'a')\n"
        "assert len([x for x in _agent.ask(since='a')['held'] if x['bytes']]) == 2000"
    )


@pytest.mark.parametrize(
    ("words", "since", "complaint"),
    [
        (["run", "--"], "nowhere", 'Error: there is no mark "nowhere"'),
        (["trace", "--"], None, "use `culens run`"),
        (None, None, "NotTraced: culens does not trace this process"),
    ],
)
def test_a_question_that_has_no_answer_says_why(words, since, complaint):
    command = script(f"_agent.mark('a'); _agent.ask(since={since!r})")
    done = (culens if words else run)(*(words or []), *command, env=WITH_BINDING, status=1)
    assert complaint in done.stderr


def test_a_label_takes_the_place_of_a_files_name_before_and_after():
    _, summary = traced(
        """
        cell = compile("pass\\nfor _ in range(50): allocate()", "/tmp/kernel/123.py", "exec")
        _agent.name_file("/tmp/kernel/123.py", "Cell In[1]")
        exec(cell)
        _agent.name_file("/tmp/kernel/123.py", "Cell In[2]")
        """
    )
    (finding,) = summary["findings"]
    assert own_line(finding["stack"], "Cell In[2]") == 2


def test_real_training_that_recorded_itself_with_marks_and_a_title():
    fixture = FIXTURES / "v1/marks.culens"
    summary = report(fixture)
    assert summary["complete"] and [x["title"] for x in summary["processes"]] == ["trainer"]
    assert [(x["rule"], x["count"]) for x in summary["findings"]] == [("growth", 30)]
    for first, second, losses in ((1, 2, []), (2, 3, [30])):
        held = between(f"epoch {first}", f"epoch {second}", fixture)["held"]
        assert [x["count"] for x in held if x["stack"][0]["function"] == "<module>"] == losses
