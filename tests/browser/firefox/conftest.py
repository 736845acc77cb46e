"""Opens the built site in a stock Firefox, through Mozilla's Marionette."""

import shutil
from urllib.parse import urlsplit

import pytest
from marionette_driver.marionette import Marionette

BROWSERS = ("firefox-esr", "firefox")


def preferences(site_url):
    """Marionette turns off updates, telemetry and the captive-portal probe by itself.

    Whatever else Firefox wants from outside goes to our server as its proxy, and is refused there.
    """
    server = urlsplit(site_url)
    return {
        "network.proxy.type": 1,
        "network.proxy.http": server.hostname,
        "network.proxy.http_port": server.port,
        "network.proxy.ssl": server.hostname,
        "network.proxy.ssl_port": server.port,
        "network.proxy.allow_bypass": False,
        "network.proxy.failover_direct": False,
        "network.dns.forceResolve": server.hostname,
        "network.trr.mode": 5,  # no DNS over HTTPS
    }


@pytest.fixture
def firefox(site_url, tmp_path):
    """Firefox with a new profile. The test fails if a script of the site throws."""
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        pytest.fail(f"none of {', '.join(BROWSERS)} is on PATH", pytrace=False)
    log = tmp_path / "firefox.log"
    browser = Marionette(
        bin=path,
        app="fxdesktop",
        port=0,
        headless=True,
        prefs=preferences(site_url),
        workspace=str(tmp_path),
        gecko_log=str(log),
    )
    try:
        browser.start_session()
        browser.set_window_rect(width=1440, height=980)
        yield browser
    finally:
        browser.cleanup()
    lines = log.read_text(errors="replace").splitlines()
    assert [line for line in lines if line.startswith(f"JavaScript error: {site_url}")] == []
