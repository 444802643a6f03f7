"""Debian's Chromium, headless, with nothing that reaches past this machine."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from selenium import webdriver
from selenium.common import StaleElementReferenceException, TimeoutException
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait

from support.process import PATIENCE_SECONDS

T = TypeVar("T")

SHOWN = "[...document.querySelectorAll(arguments[0])].filter((each) => each.checkVisibility())"
FLAGS = [
    "--headless",
    "--no-sandbox",  # which root cannot have
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-sync",
    "--no-first-run",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--hide-scrollbars",
    "--disable-lcd-text",
]


class Browser:
    """Whatever reads the page waits for it, and sees only what is on show."""

    def __init__(self, driver: webdriver.Chrome) -> None:
        self.driver = driver

    def run(self, script: str, *args: object) -> Any:
        return self.driver.execute_script(script, *args)

    def emulate(self, width: int = 1200, height: int = 900, scheme: str = "light") -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [feature]})

    def open(self, url: str) -> None:
        self.driver.get(url)

    def wait(self, condition: Callable[[], T]) -> T:
        waiter = WebDriverWait(self.driver, PATIENCE_SECONDS, 0.1, [StaleElementReferenceException])
        try:
            result: T = waiter.until(lambda _: condition())
        except TimeoutException:
            raise AssertionError(f"the page stayed at:\n{self.text('body')}\n{self.console()}") from None
        return result

    def shown(self, selector: str) -> list[WebElement]:
        return list(self.run(f"return {SHOWN}", selector))

    def find(self, selector: str) -> WebElement:
        return self.wait(lambda: self.shown(selector))[0]

    def text(self, selector: str) -> str:
        """Empty if there is no such element."""
        return str(self.run(f"return {SHOWN}[0]?.innerText ?? ''", selector))

    def see(self, selector: str, *words: str) -> None:
        self.wait(lambda: all(word in self.text(selector) for word in words))

    def rows(self, selector: str) -> list[list[str]]:
        script = f"return {SHOWN}.map((row) => [...row.cells].map((cell) => cell.innerText))"
        return list(self.run(script, f"{selector} tbody tr"))

    def click(self, selector: str) -> None:
        def attempt() -> bool:
            self.find(selector).click()
            return True

        self.wait(attempt)

    def type(self, selector: str, text: str) -> None:
        """Replaces what the field holds."""
        self.find(selector).send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, text)

    def press(self, *keys: str) -> WebElement:
        """Gives the element that then has the focus."""
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()
        return self.driver.switch_to.active_element

    def requests(self) -> list[str]:
        """The addresses that the page has fetched."""
        return list(self.run("return performance.getEntriesByType('resource').map((each) => each.name)"))

    def console(self) -> list[str]:
        """What was logged since the last call, but for failed fetches."""
        return [each["message"] for each in self.driver.get_log("browser") if each["source"] != "network"]


@contextmanager
def chromium() -> Iterator[Browser]:
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    # Given both paths, Selenium does not run its manager, which downloads drivers and reports its use.
    assert browser and driver, "install the packages of tests/requirements/deploy-ui.apt"
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in FLAGS:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield Browser(started)
