"""The page of `culens report --html`, in Chromium. Any error or request fails a test."""

import re
import shutil
import struct
import sys
from pathlib import Path

import pytest
from harness import FIXTURES, ROOT, culens, record, run
from pages import (
    HOSTILE,
    LEAKS,
    LOSSES,
    PARAMS,
    data_in,
    in_c,
    leak_at,
    page_of,
    record_crowd,
    record_program,
)
from profiling import TIMED, WITH_CUPTI, build_with_nvtx, profiled
from ranking import run_job
from trimming import trimmed

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium: run ./setup test")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def problems():
    found = []
    yield found
    assert not found


@pytest.fixture
def show(browser, problems):
    """Opens the page of those words of `culens report`."""
    tab = browser.new_page(viewport={"width": 1280, "height": 900}, offline=True)
    tab.on("console", lambda message: problems.append(message.text))
    tab.on("pageerror", lambda error: problems.append(error.stack))
    tab.on("request", lambda x: x.url.endswith("/page.html") or problems.append(x.url))

    def opened(*words, **options):
        tab.goto(page_of(*words, **options).as_uri())
        return tab

    yield opened
    tab.close()


def column(tab, table, number=1):
    rows = tab.get_by_role("table", name=table).locator("tbody > tr:not(.opened)")
    return rows.locator(f"td:nth-child({number})").all_text_contents()


def search(tab, words):
    tab.fill("#search", words)
    tab.locator("#found", has_text=f"“{words}”" if words else re.compile("^$")).wait_for(
        state="attached"
    )


def sections(tab):
    return tab.locator("h2:visible").all_text_contents()


def focused(tab):
    return tab.locator(":focus").text_content()


def test_a_finding_comes_first_with_its_line_and_its_fix(show):
    Path("train.c").write_text("before();\n  allocate(<it>);\nafter();\n")
    tab = show(record_program(leak_at("train.c", 2)))
    assert sections(tab) == ["Findings", "Memory", "GPU", "Kernels", "Host time", "Run"]
    card = tab.locator(".finding")
    assert card.locator(".message").text_content() in culens("report", "out.culens").stdout
    assert card.locator("mark").text_content() == "2  allocate(<it>);"
    assert "cuMemFree" in card.locator(".fix").text_content()
    card.get_by_text("Every frame").click()
    assert "train.c:2" in card.locator("li.user").first.text_content()


def test_memory_has_its_peak_and_its_growth_marked(show):
    tab = show(LOSSES)
    chart = tab.locator("#memory .chart")
    assert chart.locator(".mark").text_content() == "peak: 352 MiB allocated"
    assert chart.locator(".span").text_content() == "growth: pytorch_memory.py:19, to 20 KiB"
    chart.scroll_into_view_if_needed()
    mark = chart.locator(".mark path").bounding_box()
    tab.mouse.move(mark["x"], mark["y"] + 100)
    assert "pytorch_memory.py:11 · tensor42.7 MiB" in tab.text_content("#tooltip")

    tab.locator(".legend").get_by_role("button", name="pytorch_memory.py:19").click()
    assert chart.locator(".area").count() == 1 and "20 KiB" in chart.text_content()
    tab.get_by_label("Process and device").select_option(index=1)
    assert set(column(tab, "Sites", 2)) == {"pinned"}


def test_the_flame_graph_zooms_and_shows_either_moment(show):
    tab = show(LOSSES)
    flame = tab.locator(".flame")
    frame = flame.get_by_role("button", name=re.compile(":11 pytorch_memory.py")).first
    whole = flame.bounding_box()["width"]
    assert frame.bounding_box()["width"] / whole == pytest.approx(42.7 / 352, rel=0.02)
    frame.click()
    assert frame.bounding_box()["width"] == pytest.approx(whole, abs=1)
    assert ":21 pytorch_memory.py" not in flame.text_content()
    flame.get_by_role("button", name="All 352 MiB").click()
    assert ":21 pytorch_memory.py" in flame.text_content()
    assert "module.py" not in flame.text_content()

    tab.get_by_label("at the end").check()
    assert ":21 pytorch_memory.py" not in flame.text_content()
    tab.get_by_label("library frames").check()
    assert "All 352 MiB" in flame.text_content() and "module.py" in flame.text_content()


def test_the_flame_graph_comes_to_the_peak_and_narrow_boxes_keep_their_lines(show):
    tab = show(FIXTURES / "v1/timed.culens")
    boxes = tab.locator(".flame button")
    assert boxes.first.text_content() == "All 446 MiB" and "446 MiB" in tab.text_content(".tiles")
    assert boxes.filter(has_text="pool slack").count() == 1
    tab.set_viewport_size({"width": 600, "height": 800})
    narrow = boxes.filter(has_text="train:41 pytorch_timed.py")
    box, line = narrow.bounding_box(), narrow.get_by_text(":41").bounding_box()
    assert line["width"] > 15 and line["x"] + line["width"] <= box["x"] + box["width"]


def test_gpu_times_give_a_verdict_a_chart_and_kernels_that_sort(show):
    _, profile = profiled(TIMED, "mixed")
    tab = show("out.culens")
    verdict = profile["devices"][0]["verdict"]["message"]
    assert tab.text_content(".verdict").lower() == verdict.lower()
    assert "to start CUPTI" in tab.text_content("#gpu") and "µ" not in tab.text_content("main")
    tab.hover("#gpu .chart")
    assert "%" in tab.text_content("#tooltip")
    assert "pinned to device" in column(tab, "Copies")
    assert column(tab, "By name") == ["lengthy", "brief"]
    for order in ["brief", "lengthy"], ["lengthy", "brief"]:
        tab.locator("#kernels").get_by_role("button", name="Runs").click()
        assert column(tab, "By name") == order
    assert column(tab, "By name", 4) == ["10", "115"]
    assert tab.text_content("#kernels [aria-sort=ascending]") == "Runs"


def test_without_gpu_times_kernels_have_launches_and_parameter_trees(show):
    tab = show(PARAMS)
    assert "culens run --gpu-times" in tab.text_content("#gpu")
    assert tab.locator("#kernels th").all_text_contents() == ["Name", "Launches", "Parameters"]
    for opener in tab.locator("#kernels .opener").all():
        opener.click()
    closed = tab.locator(".tree details:not([open]) > summary").first.element_handle()
    before = tab.locator(".field:visible").count()
    closed.click()
    closed.wait_for_selector("xpath=following-sibling::div/*")
    assert tab.locator(".field:visible").count() > before


def test_one_search_filters_everything(show):
    tab = show(LOSSES)
    everything = sections(tab)
    search(tab, "MEMORY.PY:19 tensor")
    assert sections(tab)[:2] == ["Findings", "Memory"] and "Run" not in sections(tab)
    assert len(column(tab, "Sites")) == tab.locator("#memory .area").count() == 1
    assert ":11 " not in tab.text_content(".flame")
    search(tab, "pinned")
    assert set(column(tab, "Sites", 2)) == {"pinned"}, "it moves to the account that has them"
    search(tab, "cuLaunchKernelEx")
    assert column(tab, "By call") == ["cuLaunchKernelEx"] and "Findings" not in sections(tab)
    search(tab, "[(no such thing")
    assert sections(tab) == [] and tab.text_content("#found").startswith("0 matches")
    search(tab, "")
    assert sections(tab) == everything


def test_the_keyboard_reaches_everything(show):
    tab = show(LOSSES)
    press = tab.keyboard.press
    reached = set()
    tab.evaluate("""() => {
        window.stops = [];
        addEventListener("focusin", ({target}) => stops.push(
            [target.className || target.id || target.localName,
             getComputedStyle(target).outlineStyle]));
    }""")
    while "sorter" not in reached:
        press("Tab")
        name, outline = tab.evaluate("stops[stops.length - 1]")
        assert outline == "solid", name
        reached.add(name)
    assert {"a", "search", "theme", "summary", "chart", "select", "entry", "button"} <= reached
    press("Enter")
    assert column(tab, "Sites")[0].startswith("AddmmBackward0")

    tab.focus("#memory .chart")
    press("End")
    last = tab.text_content("#tooltip b")
    press("Shift+ArrowLeft")
    assert float(tab.text_content("#tooltip b")[:-2]) < float(last[:-2])

    tab.focus(".flame [tabindex='0']")
    press("ArrowDown")
    widest = focused(tab)
    press("ArrowRight")
    press("Enter")
    assert focused(tab) != widest and widest not in tab.text_content(".flame")
    press("Escape")
    assert focused(tab).startswith("All ") and widest in tab.text_content(".flame")
    press("/")
    assert tab.locator(":focus").input_value() == ""


def test_the_theme_follows_the_system_and_the_toggle(show):
    def is_dark():
        colour = tab.evaluate("getComputedStyle(document.body).backgroundColor")
        return max(map(int, re.findall(r"\d+", colour))) < 64

    tab = show(LEAKS)
    assert not is_dark()
    tab.emulate_media(color_scheme="dark")
    tab.reload()
    assert is_dark()
    tab.click("#theme")
    assert not is_dark()


def open_all(tab):
    tab.evaluate("document.querySelectorAll('.opener, summary').forEach((x) => x.click())")


def test_names_from_the_program_stay_text(show):
    names = [*HOSTILE, "\x1b[2J\u202e\udcff", "long" * 5000]
    source = Path("<b onclick=taken=1>.c")
    source.write_text("\n".join(HOSTILE))
    body = "".join(f"launch_named({in_c(name)}, 1);" for name in names) + leak_at(source, 3)
    path = record_program(body, *HOSTILE, options=["--gpu-times"], env=WITH_CUPTI)
    tab = show(Path(path).rename("<i>&.culens"))
    assert {*HOSTILE, "\\x1b[2J\\xe2\\x80\\xae\\xff"} <= set(column(tab, "By name"))
    assert HOSTILE[0] in tab.text_content("h1") and tab.title() == "<i>&.culens · culens"
    assert HOSTILE[1] in tab.text_content(".finding .source")
    tab.hover(".flame button >> nth=1")
    assert source.name in tab.text_content("#tooltip")
    open_all(tab)
    search(tab, HOSTILE[1])
    assert column(tab, "By name") == [HOSTILE[1]]
    assert tab.evaluate("window.taken") is None
    assert tab.locator("img, i, [onclick]").count() == 0 and tab.locator("script").count() == 2


def test_nvtx_ranges_are_listed_as_text(show):
    profiled(
        build_with_nvtx(r'nvtxRangePushA("</table>\033\342\200\256"); RUN(5); nvtxRangePop();')
    )
    assert column(show("out.culens"), "NVTX") == ["</table>\\u001b\\u202e"]


def test_the_policy_forbids_what_the_page_does_not_bring(show, problems):
    tab = show(LEAKS)
    refused = tab.evaluate("""() => new Promise((resolve) => {
        const seen = new Set();
        addEventListener("securitypolicyviolation", (event) => {
            if (seen.add(event.effectiveDirective).size === 3) resolve([...seen].sort());
        });
        try { document.body.innerHTML = "<b>"; } catch (error) {}
        document.body.setAttribute("style", "color: red");
        new Image().src = "data:,";
    })""")
    assert refused == ["img-src", "require-trusted-types-for", "style-src-attr"]
    problems.clear()


def test_a_crowd_comes_a_few_at_a_time(show):
    tab = show(record_crowd(sites=1010, kernels=150, name_length=10))
    assert "Left out to keep the page small: 10 findings" in tab.text_content("#findings")
    assert "10 smaller sites" in tab.text_content("#memory")
    assert "Too narrow to draw" in tab.text_content("#memory")
    for section, counts in ("#findings", [10, 60]), ("#kernels", [12, 112, 151]):
        shown = tab.locator(section).locator(".finding, .opener")
        for count in counts[:-1]:
            assert shown.count() == count
            tab.click(f"{section} .more")
        assert shown.count() == counts[-1]


def test_notices_show_commands_as_code(show):
    profiled(TIMED, "mixed", env={"CULENS_CUPTI": "missing.so"})
    tab = show("out.culens")
    assert tab.locator(".notice code", has_text="pip install").count() == 1
    assert "`" not in tab.text_content("main")


def test_a_run_without_cuda_says_so(show):
    record("true")
    text = show("out.culens").text_content("main")
    for words in "No process used CUDA", "No findings.", "No memory was", "No kernel was":
        assert words in text


def test_several_files_and_a_truncated_one_fit_a_narrow_window(show):
    Path("cut.culens").write_bytes(LOSSES.read_bytes()[: LOSSES.stat().st_size // 2])
    tab = show("--all", "cut.culens", PARAMS, FIXTURES / "v1/distributed.culens")
    assert "cut.culens: incomplete" in tab.text_content(".notice")
    assert len(column(tab, "Recordings")) == 3 and len(column(tab, "Processes")) > 4
    chooser = tab.get_by_label("Process and device")
    for index in range(chooser.locator("option").count()):
        chooser.select_option(index=index)
        assert tab.locator("#memory .chart .area, #memory .chart .outline").count()
    open_all(tab)
    tab.set_viewport_size({"width": 380, "height": 800})
    assert tab.evaluate("document.documentElement.scrollWidth") == 380
    assert not re.search("undefined|NaN|\\[object", tab.text_content("main"))


def test_the_screenshot_script_makes_a_picture():
    run(sys.executable, ROOT / "scripts/screenshot", "--scale", 1, "-o", "page.png", LOSSES)
    width, height = struct.unpack(">II", Path("page.png").read_bytes()[16:24])
    assert width == 1280 and 800 < height < 2000


@pytest.mark.parametrize(
    ("keeps", "leaking", "charted"),
    [("device == 0", [0], 0), ("device == 1", [1], 1), ("1", [0, 1], 1)],
)
def test_a_finding_is_tied_to_the_devices_that_it_is_on(show, keeps, leaking, charted):
    body = f"""
        CUcontext contexts[2];
        for (int device = 0; device < 2; device++)
            OK(cuDevicePrimaryCtxRetain(&contexts[device], device));
        for (int i = 0; i < 80; i++) {{
            int device = i % 2;
            OK(cuCtxSetCurrent(contexts[device]));
            OK(cuMemAlloc_v2(&block, device ? MIB : 4096));
            if (!({keeps}))
                OK(cuMemFree_v2(block));
            OK(cuCtxSetCurrent(contexts[0]));
            OK(launch_one(empty, NULL, NULL));
        }}"""
    tab = show(record_program(body, env={"CULENS_STAND_IN_DEVICES": "2"}))
    assert f"Held there: GPU {charted}," in tab.text_content(".finding")
    accounts = data_in(Path("page.html"))["accounts"]["items"]
    marked = [x["device"] for x in accounts for y in x["holders"]["items"] if "finding" in y]
    assert sorted(marked) == leaking


def test_only_injected_failures_are_counted_as_such(show):
    body = "for (int i = 0; i < 6; i++) cuMemAlloc_v2(&block, 1UL << 50);"
    path = record_program(body, options=["--inject", "cuMemAlloc*:error=OUT_OF_MEMORY:when=3"])
    tab = show(path)
    result, times, injected, _, pid = (column(tab, "Failed calls", n)[0] for n in range(3, 8))
    assert (result, times, injected) == ("CUDA_ERROR_OUT_OF_MEMORY", "6", "1")
    assert [pid] == column(tab, "Processes", 2)


def test_a_file_that_cannot_be_read_leaves_a_notice(show):
    Path("other.culens").write_text("not a recording\n" * 100)
    notice = show("missing.culens", LEAKS, "other.culens", status=2).text_content(".notice")
    assert notice.count("Not on this page") == 2
    assert "missing.culens" in notice and "other.culens" in notice


def test_a_window_is_shown_and_each_table_says_what_it_covers(show):
    _, profile = profiled(TIMED, "host", 100, options=["--delay", 0.3, "--duration", 0.3])
    tab = show("out.culens")
    for part in "#overview", "#gpu", "#kernels", "#host":
        assert "the window from 0.300 s to 0.600 s." in tab.text_content(part)
    assert "Launches are of the whole run" in tab.text_content("#kernels")
    assert column(tab, "By line, in the window", 4) == [str(x["calls"]) for x in profile["lines"]]
    assert "100" in column(tab, "By call, in the whole run", 4)
    assert "to 0.600 s in out.culens." in show("out.culens", LEAKS).text_content("#overview")
    assert "window" not in show("--since", 0.001, LEAKS).text_content("main")


def test_a_trimmed_recording_has_only_the_launches_that_are_left(show):
    tab = show(trimmed(LOSSES, 0.8))
    assert "launches in the window" in tab.text_content("#overview")
    assert "Findings, memory and calls are of the whole run" in tab.text_content("#overview")
    assert "Launches, times and runs are only of the window from" in tab.text_content("#kernels")


def test_launches_are_said_to_leave_out_replays(show):
    record(TIMED, "soak-in-graphs", 100000)
    tab = show("out.culens")
    assert "500 launches, 200 graph replays" in tab.text_content(".tiles")
    assert "leave out the kernels of 200 graph replays" in tab.text_content("#kernels")
    assert "replay" not in show(PARAMS).text_content("main")


def test_a_growth_is_marked_from_where_it_rises(show):
    def rise(*values):
        return tab.evaluate("(values) => Object.values(riseOf(values))", list(values))

    tab = show(FIXTURES / "v1/timed.culens")
    tab.hover("#memory .chart")
    box = tab.locator("#memory .span path").bounding_box()
    tab.mouse.move(box["x"] + 3, box["y"] + 100)
    assert float(tab.text_content("#tooltip b")[:-2]) == pytest.approx(6.92, abs=0.02)
    assert rise(0, 0, 1, 1, 2, 2, 3, 3, 0) == [2, 7]
    assert rise(*[90] * 20, *range(91, 101)) == [20, 30]
    assert rise(*range(1, 11), *[10] * 20, *range(11, 21)) == [0, 40], "a pause half way"
    assert rise(0, 5, 5) == [1, 2] and rise(0, 0) == [0, 1]


def test_ranks_are_named_in_findings_processes_and_a_panel_of_their_own(show):
    run_job(3, "start", "1:leak=50")
    tab = show(".")
    assert "in rank 1" in tab.locator("article.finding").inner_text()
    assert "rank 1 alone has a finding of leak" in tab.locator(".ranks").inner_text()
    assert tab.get_by_role("cell", name="rank 2", exact=True).count() == 1
