"""The pages in headless Chromium: what a reader sees, and what the mouse and keys do."""

import itertools
import json
import re

import pytest
from browser import CHROMIUM, Browser
from harness import TRACES, hbtrace, skip_if_quick
from pages import HOSTILE_THREADS, hostile_host, page_of, preempted
from planted_host import Host

CULPRIT = ".tracks .culprit rect"
# In the planted bubble of 4 ms. The view starts an eighth of that before it, and ends so after.
CULPRIT_START, CULPRIT_WIDTH = 0.6 / 5, 3.7 / 5


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    skip_if_quick("the browser")
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def browser(chromium):
    yield chromium
    assert chromium.complaints() == []
    assert all(url.endswith("/page.html") for url in chromium.requests())


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    directory = tmp_path_factory.mktemp("planted")
    return page_of(directory, preempted(directory / "run")).path


def texts(browser, selector):
    return browser.evaluate(f"[...document.querySelectorAll('{selector}')].map(n => n.textContent)")


def place_of_culprit(browser):
    """Its start and width, as shares of the timeline's width."""
    slice_and_row = """(node => [node, node.parentNode].map(each => each.getScreenCTM().e)
        .concat(node.width.baseVal.value, node.parentNode.clientWidth))"""
    left, origin, width, whole = browser.evaluate(
        f"{slice_and_row}(document.querySelector('.tracks .culprit'))"
    )
    return pytest.approx([(left - origin) / whole, width / whole], abs=0.005)


def test_the_page_reads_without_its_script(browser, planted):
    browser.open(planted, runs_scripts=False)
    assert texts(browser, "h1")[0].startswith("Rank 4: Free 67.8%.")
    assert place_of_culprit(browser) == [CULPRIT_START, CULPRIT_WIDTH]
    assert browser.box("button")["width"] == 0, "no button that does nothing"


def test_buttons_and_keys_zoom_and_move(browser, planted):
    browser.open(planted)
    assert texts(browser, ".axis text")[:4] == ["-500 us", "0", "500 us", "1.0 ms"]
    for act, out, later, home in [
        (browser.click, "[value=out]", "[value=right]", "[value=home]"),
        (browser.press, "-", "ArrowRight", "0"),
    ]:
        act(out)
        start, width = 0.5 - (0.5 - CULPRIT_START) / 1.6, CULPRIT_WIDTH / 1.6
        assert place_of_culprit(browser) == [start, width]
        act(later)
        assert place_of_culprit(browser) == [start - 0.2, width]
        act(home)
        assert place_of_culprit(browser) == [CULPRIT_START, CULPRIT_WIDTH]
        browser.click(".axis")
    for _ in range(5):
        browser.press("s")
    assert place_of_culprit(browser) == [4.1 / 12, 3.7 / 12], "a bubble's length on either side"
    for _ in range(40):
        browser.press("w")
    assert place_of_culprit(browser) == [0, 1]
    ticks = texts(browser, ".axis text")
    assert len(set(ticks)) == len(ticks) > 3 and "2.00000 ms" in ticks


def test_the_wheel_zooms_at_the_pointer_and_a_drag_moves(browser, planted):
    browser.open(planted)
    y = browser.box(CULPRIT)["y"] + 10
    row = browser.box(".axis", scrolls=False)
    x = row["x"] + CULPRIT_START * row["width"]
    browser.mouse("mouseMoved", x + 50, y)
    browser.wait_for("document.querySelector('output').textContent.includes('dev14_sq_task')")
    assert texts(browser, "output") == [
        "\u25c6 dev14_sq_task \u00b7 3.70 ms (100 us \u2192 3.80 ms)"
    ]

    wheel = "new WheelEvent('wheel', {deltaY: 100, cancelable: true})"
    assert browser.evaluate(f"document.querySelector('.tracks').dispatchEvent({wheel})"), "scrolls"
    browser.mouse("mousePressed", x, y, button="left", clickCount=1)
    browser.mouse("mouseMoved", x + row["width"] / 10, y, button="left", buttons=1)
    browser.mouse("mouseReleased", x + row["width"] / 10, y, button="left")
    assert place_of_culprit(browser) == [CULPRIT_START + 0.1, CULPRIT_WIDTH]

    before = texts(browser, ".axis text")
    browser.mouse("mouseWheel", x + row["width"] / 10, y, deltaX=0, deltaY=200)
    browser.wait_for(
        f"document.querySelector('.axis').textContent != {json.dumps(''.join(before))}"
    )
    assert place_of_culprit(browser) == [CULPRIT_START + 0.1, CULPRIT_WIDTH / 2]


def test_copy_links_and_print(browser, tmp_path):
    browser.open(page_of(tmp_path, TRACES / "sq-task").path)
    tid = re.search(r"dev14_sq_task-(\d+)", (TRACES / "sq-task/trace.txt").read_text())[1]
    read = "(navigator.clipboard || window.hidden).readText()"
    hide = """window.hidden = navigator.clipboard; window.hidden.writeText('');
        Object.defineProperty(navigator, 'clipboard', {value: undefined})"""
    for preparation in ("navigator.clipboard.writeText('')", hide):
        browser.evaluate(preparation)
        browser.wait_for(f"{read}.then(text => text == '')")
        browser.click(".command button")
        browser.wait_for(f"{read}.then(text => text != '')")
        assert re.fullmatch(rf"taskset -pc \d+ {tid}", browser.evaluate(read))

    is_open = "document.getElementById('bubble-%d').open"
    assert not browser.evaluate(is_open % 2)
    browser.click("a[href='#bubble-2']")
    assert browser.evaluate(is_open % 2)
    browser.evaluate(f"addEventListener('beforeprint', () => window.printed = {is_open % 3})")
    assert browser.call("Page.printToPDF", pageRanges="1")["data"]
    browser.wait_for(f"window.printed && !{is_open % 3}")


def test_hostile_names_stay_text(browser, tmp_path):
    browser.open(page_of(tmp_path, hostile_host(tmp_path / "run")).path)
    assert {f"\u25c6 {name}" for name in HOSTILE_THREADS} <= set(texts(browser, ".culprit"))
    assert browser.evaluate("[document.images.length, document.scripts.length]") == [0, 1]
    browser.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    browser.look(width=360)
    browser.settle()
    assert browser.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_policy_stops_what_a_fault_in_escaping_would_let_in(chromium, planted, tmp_path):
    (tmp_path / "page.html").write_text(
        planted.read_text().replace("<h1>", "<script>window.ran = 1</script><h1>")
    )
    chromium.open(tmp_path / "page.html")
    assert chromium.evaluate("window.ran") is None
    assert "Content Security Policy" in json.dumps(chromium.complaints())


def test_the_map_of_640_cpus(browser, tmp_path):
    host = Host(nr_nodes=8, nr_cores=40, nr_siblings=2)
    driver = host.device(7)
    host.strike(host.rank(cpus={600, 601}), driver["sq"])
    hbtrace("advise", host.save(tmp_path / "run"), "--plan", tmp_path / "plan.json")
    browser.open(page_of(tmp_path, tmp_path / "run").path, width=360)
    cells = "[...document.querySelectorAll('.cpus tr:nth-of-type(%d) td')]"
    before, after = (
        dict(browser.evaluate(cells % row + ".map(n => [+n.title.slice(4), n.textContent])"))
        for row in (1, 2)
    )
    assert sorted(before) == sorted(after) == list(range(640))
    assert {cpu for cpu in before if before[cpu] == "*"} == {600, 601}
    assert {cpu for cpu in after if after[cpu] in "*0"} == {600, 601} and after[600] == "0"
    moves = json.loads((tmp_path / "plan.json").read_text())["moves"]
    (moved,) = (move["cpus"] for move in moves if move["name"] == driver["sq"].name)
    assert {after[cpu] for cpu in moved} == {"d"}
    assert browser.evaluate("document.documentElement.scrollWidth") <= 360


# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISIONS = {
    "normal": [(1, 0, 0), (0, 1, 0), (0, 0, 1)],
    "protanopia": [(0.152, 1.053, -0.205), (0.115, 0.786, 0.099), (-0.004, -0.048, 1.052)],
    "deuteranopia": [(0.367, 0.861, -0.228), (0.280, 0.673, 0.047), (-0.012, 0.043, 0.969)],
}


def luminance(colour, vision):
    digits = colour.strip("# ")
    digits = digits if len(digits) == 6 else "".join(2 * digit for digit in digits)
    values = [int(digits[at : at + 2], 16) / 255 for at in (0, 2, 4)]
    linear = [v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4 for v in values]
    seen = [sum(k * v for k, v in zip(row, linear, strict=True)) for row in VISIONS[vision]]
    return sum(k * min(max(v, 0), 1) for k, v in zip((0.2126, 0.7152, 0.0722), seen, strict=True))


@pytest.mark.parametrize(
    "scheme, media, is_dark",
    [("light", "screen", False), ("dark", "screen", True), ("dark", "print", False)],
)
def test_contrast_without_telling_red_from_green(browser, planted, scheme, media, is_dark):
    browser.open(planted, scheme=scheme, media=media)
    names = set(re.findall(r"--([\w-]+): #", planted.read_text()))
    read = "name => [name, getComputedStyle(document.body).getPropertyValue('--' + name)]"
    colours = dict(browser.evaluate(f"{json.dumps(list(names))}.map({read})"))
    del colours["hatch"]
    strong = ["alert", "heat4", "heat5"]
    fills = [name for name in colours if re.fullmatch(r"s\d|heat[0-3]|other|busy|op", name)]
    texts_on = [
        *itertools.product(["ink", "faint", "accent"], ["page", "card", "well"]),
        *itertools.product(["ink"], fills),
        *itertools.product(["on-strong"], strong),
    ]
    for vision in VISIONS:
        light = {name: luminance(colour, vision) + 0.05 for name, colour in colours.items()}
        assert (light["card"] < light["ink"]) == is_dark
        for text, ground in texts_on:  # WCAG's level AA
            ratio = light[text] / light[ground]
            assert max(ratio, 1 / ratio) >= 4.5, (vision, text, ground)
        shades = [light[f"heat{shade}"] for shade in range(6)]
        assert shades == sorted(shades, reverse=not is_dark)
        ratio = light["alert"] / light["busy"]
        assert max(ratio, 1 / ratio) >= 3, "the culprit stands out by lightness alone"
    shapes = browser.evaluate(
        "[...document.querySelectorAll('pattern path')].map(path => path.getAttribute('d'))"
    )
    assert len(set(shapes)) == len(shapes) >= 7, "each series has a pattern of its own"
