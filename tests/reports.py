"""Writing a report, and reading it back as a test or a browser would."""

import csv
from html.parser import HTMLParser
from pathlib import Path

import pytest

import tuner
from tuner.store.layout import Store
from tuner.study.reporting import write_report

CHROMIUM = Path("/usr/bin/chromium")
CUT_OFF = """() => {
    const outside = (inner, outer) => {
        const [own, frame] = [inner, outer].map(element => element.getBoundingClientRect());
        return own.width > 0 && (own.left < frame.left - 1 || own.right > frame.right + 1
            || own.top < frame.top - 1 || own.bottom > frame.bottom + 1);
    };
    const labels = [...document.querySelectorAll("svg text")].filter(t => outside(t, t.closest("svg")));
    const boxes = [...document.querySelectorAll("svg, td, li")].filter(box => outside(box, document.body));
    return [...labels, ...boxes].map(element => element.textContent);
}"""


class Page(HTMLParser):
    """A written report, as its tags and texts."""

    def __init__(self, version, folder):
        super().__init__()
        self.version, self.path, self.folder = version, folder / "report.html", folder / "tables"
        self.notes = write_report(version, self.path, self.folder)
        self.tags, self.texts = [], []
        self.feed(self.path.read_text(encoding="utf-8"))
        self.text = " ".join(text for _, text in self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, text):
        if text.strip():
            self.texts.append((self.tags[-1], text.strip()))

    def within(self, tag):
        return [text for own, text in self.texts if own == tag]

    def table(self, name):
        with (self.folder / f"study-{name}.csv").open(encoding="utf-8", newline="") as file:
            return list(csv.reader(file))


def report_on(folder, study, data=None):
    tuner.run(study, data, store=folder / "store", jobs=1)
    return Page(Store.at(folder / "store").find("study"), folder)


def check_in_a_browser(*pages):
    """On a desk, on a phone and on paper, nothing is cut off and nothing is fetched. Returns the labels."""
    if not CHROMIUM.exists():
        pytest.skip(f"there is no Chromium at {CHROMIUM}")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=CHROMIUM).new_page(offline=True)
        requests, complaints, labels = [], [], set()
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: complaints.append(message.text))
        for page in pages:
            tab.goto(page.path.as_uri())
            assert tab.locator("img, script").count() == 0
            tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
            for media, width in (("screen", 1280), ("screen", 390), ("print", 680)):
                tab.emulate_media(media=media)
                tab.set_viewport_size({"width": width, "height": 800})
                assert tab.locator("svg:visible").count() == tab.locator("b.figure").count() > 0
                assert tab.evaluate(CUT_OFF) == [], (media, width)
            labels |= set(tab.locator("svg text").all_text_contents())
    assert requests == [page.path.as_uri() for page in pages]
    assert complaints == []
    return labels
