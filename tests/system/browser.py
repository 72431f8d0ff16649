"""Fixtures that open a report in Chromium, from its file."""
import json
import os
import re
from pathlib import Path

import pytest

from harness import need, stallscope


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    webdriver = pytest.importorskip("selenium.webdriver", reason="Selenium is not installed")
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
             "disable-background-networking", "disable-component-update", "window-size=1280,900",
             "disable-smooth-scrolling", f"user-data-dir={tmp_path_factory.mktemp('chromium')}"]
    for flag in flags + (["no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    driver = webdriver.Chrome(service=Service(need("chromedriver")), options=options)
    yield driver
    driver.quit()


class Page:
    def __init__(self, driver):
        self.driver = driver
        self.address = Path("report.html").resolve().as_uri()

    def open(self, *arguments):
        stallscope("report", *arguments, "-o", "report.html")
        self.driver.get(self.address)

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector, text=""):
        return next(found for found in self.all(selector) if text in found.text)

    def text(self, selector):
        return self.one(selector).text

    def frames(self, selector=".frame"):
        """The flame graph's functions, each with its time as it is written."""
        labels = self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.ariaLabel)", selector)
        return dict(re.fullmatch(r"(.*): (.*), .*", label).groups() for label in labels)

    def press(self, *keys):
        for key in keys:
            self.driver.switch_to.active_element.send_keys(key)

    def is_in_view(self, element):
        """Whether its middle is on the screen, and not scrolled out of a pane or covered."""
        return self.driver.execute_script("""
            const {x, y, width, height} = arguments[0].getBoundingClientRect();
            const top = document.elementFromPoint(x + width / 2, y + height / 2);
            return y >= 0 && y + height <= innerHeight + 1 && top !== null &&
                (arguments[0].contains(top) || top.contains(arguments[0]) && top.matches("svg"));
        """, element)

    def resize(self, width, height):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def go(self, fragment):
        """Opens an address afresh, as a colleague would."""
        self.driver.get("about:blank")
        self.driver.get(f"{self.address}#{fragment}")

    def plot(self, label):
        """The picture in the last row that has this label."""
        found = self.all(f'.row:has(> .label[title="{label}"]) .plot')[-1]
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", found)
        return found

    def read(self, label, share):
        """What the readout says of a row, that share of the way across."""
        from selenium.webdriver import ActionChains

        plot = self.plot(label)
        across = round((share - 0.5) * plot.rect["width"])
        ActionChains(self.driver, duration=0).move_to_element_with_offset(plot, across, 0).perform()
        return self.text("#readout").partition(": ")[2]

    def drag(self, label, start, end):
        from selenium.webdriver import ActionChains

        plot = self.plot(label)
        across = [round((share - 0.5) * plot.rect["width"]) for share in (start, end)]
        drag = ActionChains(self.driver, duration=0).move_to_element_with_offset(plot, across[0], 0)
        drag.click_and_hold().move_by_offset(across[1] - across[0], 0).release().perform()

    def colour(self, name):
        return self.driver.execute_script(f"return getComputedStyle(document.body).{name}")

    def emulate(self, media="", scheme="light"):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "media": media, "features": [{"name": "prefers-color-scheme", "value": scheme}]})


@pytest.fixture
def page(chromium):
    """Whatever a test does, the page must log nothing and request nothing."""
    opened = Page(chromium)
    opened.emulate()
    opened.resize(1280, 900)
    yield opened
    assert chromium.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in chromium.get_log("performance")]
    requested = {event["params"]["request"]["url"] for event in events
                 if event["method"] == "Network.requestWillBeSent"
                 and event["params"]["documentURL"].startswith(opened.address)}
    assert requested == {opened.address}
