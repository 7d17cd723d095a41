"""NVTX's ranges and marks, through NVIDIA's own headers."""

import pytest
from harness import culens, record, report, run
from profiling import build_with_nvtx, profile_of, profiled

pytestmark = pytest.mark.any_driver
DESCRIBED = """
    static nvtxEventAttributes_t *described(int type, const void *message) {
        static nvtxEventAttributes_t attributes = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
        attributes.messageType = type;
        attributes.message.ascii = message;
        return &attributes;
    }"""


def groups(body, functions=""):
    """By name: how often, and how many operations."""
    _, profile = profiled(build_with_nvtx(body, functions))
    assert all(bool(x["gpu_ns"]) == bool(x["operations"]) for x in profile["ranges"])
    return {
        f"{x['domain']}:{x['name']}".lstrip(":") + "!" * x["mark"]: (x["count"], x["operations"])
        for x in profile["ranges"]
    }


def test_work_counts_once_in_each_range_around_its_launch():
    assert groups("""
        for (int i = 0; i < 3; i++) {
            nvtxRangePushA("outer"); RUN(1);
            nvtxRangePushA("inner"); RUN(1);
            nvtxRangePushA("outer"); RUN(1);
            nvtxRangePop(); nvtxRangePop(); nvtxMarkA("inner"); nvtxRangePop();
            RUN(1);
        }
        nvtxRangePop();
        nvtxRangePushA("never ended"); RUN(1);
    """) == {"outer": (6, 9), "inner": (3, 6), "inner!": (3, 0), "never ended": (1, 1)}


def test_domains_nest_apart_and_every_form_of_name_is_read():
    body = """
        nvtxDomainHandle_t one = nvtxDomainCreateA("one"), two = nvtxDomainCreateW(L"tw\\u00f6");
        nvtxStringHandle_t known = nvtxDomainRegisterStringA(one, "registered");
        REQUIRE(known == nvtxDomainRegisterStringW(one, L"registered"));
        nvtxDomainRangePushEx(one, described(NVTX_MESSAGE_TYPE_REGISTERED, known));
        nvtxDomainRangePushEx(two, described(NVTX_MESSAGE_TYPE_UNICODE, L"\\u20ac\\U0001f680"));
        nvtxDomainRangePop(one);
        RUN(1);
        nvtxDomainRangePop(two);
        nvtxRangePushW(L"wide"); nvtxRangePop();
        nvtxRangePushEx(described(NVTX_MESSAGE_TYPE_ASCII, "narrow")); nvtxRangePop();
        nvtxDomainMarkEx(one, described(NVTX_MESSAGE_UNKNOWN, NULL));
        nvtxRangePushA(NULL); nvtxRangePop();
    """
    assert groups(body, DESCRIBED) == {
        "one:registered": (1, 0),
        "twö:€🚀": (1, 1),
        "wide": (1, 0),
        "narrow": (1, 0),
        "one:!": (1, 0),
        "": (1, 0),
    }


def test_a_started_range_overlaps_others_and_may_end_on_another_thread():
    functions = "static void *finish(void *id) { nvtxRangeEnd((nvtxRangeId_t)id); return NULL; }"
    body = """
        pthread_t other;
        nvtxRangeId_t first = nvtxRangeStartA("first"); RUN(1);
        nvtxRangeId_t second = nvtxRangeStartA("second"); RUN(1);
        pthread_create(&other, NULL, finish, (void *)first); pthread_join(other, NULL);
        RUN(1); RUN(1);
        nvtxRangeEnd(second); RUN(1);
    """
    assert groups(body, functions) == {"first": (1, 2), "second": (1, 3)}


def test_endless_names_become_a_pattern_or_the_rest():
    found = groups("""
        char name[99];
        for (int i = 0; i < 500; i++) {
            sprintf(name, "step %d of 500", i); nvtxRangePushA(name);
            sprintf(name, "layer%d", i % 2); nvtxRangePushA(name);
            RUN(1); nvtxRangePop(); nvtxRangePop();
        }
        for (int i = 0; i < 17576; i++) {
            sprintf(name, "%c%c%c", 'a' + i / 676, 'a' + i / 26 % 26, 'a' + i % 26);
            nvtxMarkA(name);
        }
    """)
    assert (found["step # of #"], found["layer1"]) == ((500, 500), (250, 250))
    marks = [count for name, (count, _) in found.items() if name.endswith("!")]
    assert sum(marks) == 17576 and len(marks) <= 10_000 and "(other ranges)!" in found


def test_a_name_stays_text_and_is_cut():
    program = build_with_nvtx(
        'char name[9999] = "\\033[2J\\n\\xff"; memset(name + 6, 120, 9000); nvtxMarkA(name);'
    )
    _, profile = profiled(program)
    assert profile["ranges"][0]["name"] == "\033[2J\n\ufffd" + "x" * 506
    assert "\\x1b[2J\\n\\xff" in culens("profile", "out.culens").stdout


def test_the_program_sees_what_it_would_without_a_tool_and_run_leaves_nvtx_alone():
    program = build_with_nvtx('printf("%d", nvtxRangePushA("a")); printf("%d", nvtxRangePop());')
    assert profiled(program)[0].stdout == run(program).stdout
    record(program)
    assert not profile_of("out.culens")["ranges"]


def test_a_forked_worker_has_ranges_and_no_finding():
    body = """int wait(int *);
        if (!fork()) { nvtxRangePushA("load"); nvtxRangePop(); _exit(0); }
        wait(NULL);"""
    assert groups(body) == {"load": (1, 0)} and not report("out.culens")["findings"]


def test_a_tool_that_the_user_named_keeps_the_ranges():
    env = {"NVTX_INJECTION64_PATH": "/no/such/tool.so"}
    assert not profiled(build_with_nvtx('nvtxMarkA("a");'), env=env)[1]["ranges"]


def test_many_requests_in_flight_leave_the_range_around_them_whole():
    done, profile = profiled(
        build_with_nvtx("""
            nvtxRangePushA("whole");
            for (int i = 0; i < 2050; i++) { nvtxRangeStartA("request"); RUN(1); }
            nvtxRangePop();""")
    )
    assert {x["name"]: x["operations"] for x in profile["ranges"]} == dict(whole=2050, request=2050)
    assert "had 3 ranges cut short" in done.stderr


def test_ranges_alone_are_no_use_of_cuda():
    program = build_with_nvtx(
        "", '__attribute__((constructor)) void a() { nvtxMarkA(""); exit(0); }'
    )
    done, _ = record(program, options=["--gpu-times", "--error-exitcode", 9], status=125)
    assert "no CUDA process was traced" in done.stderr
