"""Debian's Chromium, headless, for pages in files."""

import importlib
import json
from contextlib import contextmanager

import installs
from harness import PATIENCE

FLAGS = [
    "--headless=new",
    "--no-sandbox",  # it does not start as root otherwise
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


class Browser:
    """Elements are named by CSS selectors. Clicks and keys are real input events."""

    def __init__(self, driver, actions):
        self.driver = driver
        self.actions = lambda: actions(driver, duration=0)

    def open(self, path, width=1280, scheme="light"):
        screen = {"width": width, "height": 1600, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        self.prefer(scheme)
        self.requests()
        self.driver.get(path.as_uri())
        self.settle()

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def settle(self):
        """Waits until a frame has been painted."""
        script = "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"
        self.driver.execute_async_script(script)

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        """As they are rendered, with single spaces."""
        script = "[...document.querySelectorAll(arguments[0])].map((each) => each.innerText)"
        return [" ".join(text.split()) for text in self.evaluate(script, selector)]

    def text(self, selector):
        (text,) = self.texts(selector)
        return text

    def press(self, key):
        self.actions().send_keys(key).perform()

    def pointer_at(self, selector, x, y):
        """Actions that begin by moving to a point, in pixels from the element's top left corner."""
        target = self.find(selector)
        self.evaluate("arguments[0].scrollIntoView({block: 'nearest'})", target)
        self.settle()
        size = target.size
        offsets = round(x - size["width"] / 2), round(y - size["height"] / 2)
        return self.actions().move_to_element_with_offset(target, *offsets)

    def messages(self):
        """Of the console, since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self):
        """Their addresses, since the last call."""
        log = self.driver.get_log("performance")
        events = (json.loads(entry["message"])["message"] for entry in log)
        sent = (event for event in events if event["method"] == "Network.requestWillBeSent")
        return [event["params"]["request"]["url"] for event in sent]


@contextmanager
def chromium():
    installs.apt("browser.txt")
    importlib.invalidate_caches()
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    for flag in FLAGS:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        driver.set_script_timeout(PATIENCE)
        yield Browser(driver, webdriver.ActionChains)
