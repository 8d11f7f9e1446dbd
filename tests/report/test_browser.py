import os
import shutil

import pytest

OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
OVERFLOWING = """() => {
    const outside = (inner, outer) => inner.left < outer.left - 1 || inner.right > outer.right + 1
        || inner.top < outer.top - 1 || inner.bottom > outer.bottom + 1;
    const box = element => element.getBoundingClientRect();
    const blocks = [...document.querySelectorAll("html, body *:not(svg *, .scroller, .scroller *)")];
    const labels = [...document.querySelectorAll(".panels text")];
    return [
        ...blocks.filter(e => box(e).right > innerWidth + 1 || e.clientWidth && e.scrollWidth > e.clientWidth + 1),
        ...labels.filter(e => outside(box(e), box(e.closest("svg")))),
    ].map(e => e.outerHTML.slice(0, 200));
}"""
SCROLLING = "tables => tables.filter(table => table.scrollWidth > table.clientWidth).map(table => table.ariaLabel)"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def page(browser):
    with browser.new_context(offline=True) as context:
        yield context.new_page()


def test_no_page_asks_for_anything_or_has_a_script(page, reports):
    requests, messages = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: messages.append(message.text))  # A blocked request would be logged here.
    addresses = [(folder / "report.html").as_uri() for folder in reports.values()]
    for address in addresses:
        page.goto(address)
        assert page.locator("script").count() == 0
    assert [url for url in requests if not url.startswith("data:")] == addresses
    assert messages == []


@pytest.mark.parametrize("width", [1366, 360])
def test_nothing_overflows(page, reports, width):
    page.set_viewport_size({"width": width, "height": 768})
    for name, folder in reports.items():
        page.goto((folder / "report.html").as_uri())
        assert page.evaluate(OVERFLOWING) == [], name
        if width > 1000 or name in ("sweep", "grid", "classifier"):
            assert page.locator(".scroller").evaluate_all(SCROLLING) == [], name


@pytest.mark.parametrize(
    ("study", "labels"),
    [
        ("classifier", "#figure-confusion text"),
        ("regressor", "#figure-predicted text"),
        ("one-depth", "#figure-tsne .legend span"),
    ],
)
def test_names_stay_text(page, reports, study, labels):
    page.goto((reports[study] / "report.html").as_uri())
    assert {"<script>alert(1)</script>", "$x$", "神经网络与深度学习"} <= set(page.locator(labels).all_text_contents())


def test_a_method_has_one_colour_in_every_figure(page, reports):
    page.goto((reports["sweep"] / "report.html").as_uri())
    strokes = "paths => paths.map(path => getComputedStyle(path).stroke)"
    for figure, panels in [("score-by-depth", 1), ("time-by-depth", 1), ("diffs-by-layer", 2)]:
        assert page.locator(f"#figure-{figure} .legend li").all_inner_texts() == ["plain", "dsgnn", "tgcl+residual"]
        keys = page.locator(f"#figure-{figure} .legend path[stroke]").evaluate_all(strokes)
        lines = page.locator(f"#figure-{figure} .panels path[style*='stroke-width: 1.4']").evaluate_all(strokes)
        assert keys == ["rgb(34, 34, 34)", "rgb(0, 114, 178)", "rgb(213, 94, 0)"]
        assert lines == keys * panels
