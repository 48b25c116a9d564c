"""A real Chromium. A test fails if a page logs an error, or asks another host for anything."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.builders import ROOT, unavailable

AXE = ROOT / ".venv" / "tools" / "axe" / "node_modules" / "axe-core" / "axe.min.js"
PATIENCE = 30_000

_DISABLED_FEATURES = (
    # Each profile would start three more processes, which cost more than the page does.
    "SpareRendererForSitePerProcess,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,WebUIOmniboxPopup,"
    # Chromium heeds only the last list that it is given, so those of Playwright are repeated.
    "AimEnabled,AvoidCorsURLLoaderRestartOnRedirect,AvoidUnnecessaryBeforeUnloadCheckSync,"
    "DestroyProfileOnBrowserClose,HttpsFirstBalancedModeAutoEnable,HttpsUpgrades,LensOverlay,"
    "MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,PreconnectToSearch,"
    "SuppressFullscreenFromUnfocusedView,TcpPortRandomizationWin,ThirdPartyStoragePartitioning"
)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        unavailable("Chromium is not installed")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
        flags.append(f"--disable-features={_DISABLED_FEATURES}")
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def visit(browser):
    """Opens an address of a server in a fresh browser profile. `expected` are error statuses."""
    contexts, faults = [], []

    def opened(server, path="/", *, expected=(), **options):
        def on_console(message):
            is_expected = any(f"status of {status}" in message.text for status in expected)
            if message.type == "error" and not is_expected:
                faults.append(message.text)

        def asked(request):
            if urlsplit(request.url).hostname != "127.0.0.1":
                faults.append(request.url)

        contexts.append(context := browser.new_context(base_url=server.url, **options))
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.on("console", on_console)
        page.on("request", asked)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(path)
        return page

    yield opened
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def a11y_problems():
    """The serious violations that axe-core finds on a page, and any sideways scrolling."""
    if not AXE.exists():
        unavailable("axe-core is not installed. Run: make tools")

    def find(page):
        page.evaluate(AXE.read_text())
        found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        is_too_wide = page.evaluate("document.documentElement.scrollWidth > innerWidth")
        listed = [f"{each['id']}: {each['nodes'][0]['html'][:200]}" for each in serious]
        return listed + ["wider than the window"] * is_too_wide

    return find


@pytest.fixture
def visit_as(visit):
    """Like `visit`, but through the sign-in page, so that forms need a cookie and a CSRF token."""

    def opened(server, token, path, **options):
        page = visit(server, path, **options)
        page.get_by_label("Token").fill(token)
        with page.expect_navigation():
            page.get_by_role("button", name="Sign in").click()
        return page

    return opened
