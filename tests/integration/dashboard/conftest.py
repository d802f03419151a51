import pytest

from tests.support.browser import NO_BROWSER
from tests.support.cluster import eventually


class Page:
    def __init__(self, tab):
        self.tab = tab

    async def open(self, url, width=1280, height=800, waits=True):
        if self.tab is None:
            pytest.skip(NO_BROWSER)
        await self.tab.open(url, width, height)
        if waits:  # On a busy machine, a page may open before even a stand-in has answered.
            await eventually(lambda: self.tab.evaluate("!document.querySelector('[data-waiting]')"))

    def resize(self, width):
        metrics = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        return self.tab.call("Emulation.setDeviceMetricsOverride", **metrics)

    def texts(self, selector):
        """Returns the words of each element that can be seen."""
        found = f"[...document.querySelectorAll({selector!r})].filter(each => each.checkVisibility())"
        return self.tab.evaluate(f"{found}.map(each => each.innerText.trim().replace(/\\s+/g, ' '))")

    async def says(self, selector, words):
        return any(words in each for each in await self.texts(selector))

    def update(self):
        """Starts an update now, as coming back to the tab does."""
        return self.tab.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    def focus(self, selector):
        return self.tab.evaluate(f"document.querySelector({selector!r}).focus()")

    def address(self):
        return self.tab.evaluate("document.readyState == 'complete' && location.pathname + location.search")


@pytest.fixture
async def page(tab):
    yield Page(tab)
    if tab:  # Or it would go on asking for updates at a port that is no longer ours.
        await tab.call("Page.navigate", url="about:blank")
