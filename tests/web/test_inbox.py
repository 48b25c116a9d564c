from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from kg import ProposedError
from tests.builders import entity, load
from tests.governance.stewardship.conftest import Company
from tests.runtime.test_messages import mailbox

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def c(shared_server):
    with ExitStack() as stack:
        yield Company(shared_server, stack)


@pytest.fixture
def browse(c, visit_as):
    def opened(name, role, path, **options):
        return visit_as(c.server, c.admin.create_token(name, role).token, path, **options)

    return opened


def test_a_reader_follows_is_told_and_unfollows(c, browse, a11y_problems):
    page = browse("rita", "reader", f"/entity/{c.leads}", viewport={"width": 390, "height": 800})
    page.locator("summary", has_text="Follow").click()
    page.get_by_label("Also for all that is upstream").check()
    page.get_by_label("Failing health").uncheck()
    assert a11y_problems(page) == []
    page.get_by_role("button", name="Follow", exact=True).click()
    expect(page.locator("summary", has_text="Following")).to_be_visible()
    load(c.admin, entity("table", c.orders, deprecated=True, deprecationNote=MARKUP), source="x")
    page.get_by_role("link", name="Inbox").click()
    expect(page.locator(".hits")).to_contain_text(f"It was deprecated. {MARKUP}")
    expect(page.locator("header").get_by_role("link", name="Inbox")).to_have_text("Inbox 1")
    assert a11y_problems(page) == []
    page.get_by_role("button", name="Mark all as read").click()
    expect(page.locator("header").get_by_role("link", name="Inbox")).to_have_text("Inbox")
    page.get_by_role("link", name="Following").click()
    page.get_by_text("Schema changes, Deprecation, New personal data").click()
    assert a11y_problems(page) == []
    page.get_by_role("button", name="Unfollow").click()
    expect(page.locator(".hits")).to_have_count(0)


def test_an_owner_sees_a_proposal_and_its_author_the_outcome(c, browse, a11y_problems):
    c.admin.require_approval(f"domain:{c.finance}")
    with pytest.raises(ProposedError):
        c.catalog(c.eve).edit(c.orders, description="New.")
    page = browse(c.olga, "editor", f"/entity/{c.orders}")
    expect(page.get_by_label("Pending changes")).to_contain_text(f"Description, by {c.eve}")
    assert a11y_problems(page) == []
    page.get_by_role("link", name="Inbox 1").click()
    page.get_by_role("link", name="orders").click()
    page.get_by_role("button", name="Approve").click()
    expect(page.locator("header").get_by_role("link", name="Inbox")).to_have_text("Inbox")
    own = c.http(c.eve).get("/inbox").text
    assert "It was approved." in own and f"Approved by {c.olga}" in own


@pytest.fixture
def url():
    with mailbox() as (address, _):
        yield f"{address}&user=me&pass=hunter2"


def test_an_admin_adds_and_removes_a_channel(c, browse, a11y_problems, url):
    page = browse("root", "admin", "/inbox/channels", expected=[400])
    page.get_by_label("Name").fill("mail")
    page.get_by_label("Recipient").fill(f"team:{c.payments}")
    page.get_by_label("URL").fill(url)
    page.get_by_role("button", name="Add the channel").click()
    expect(page.get_by_role("alert")).to_contain_text("enter 127.0.0.1 under Private networks")
    assert "hunter2" not in page.content()
    page.get_by_label("URL").fill(url)
    page.get_by_label("Private networks").fill("127.0.0.1")
    page.get_by_role("button", name="Add the channel").click()
    expect(page.get_by_role("row", name="mail")).to_contain_text(c.payments)
    assert a11y_problems(page) == []
    page.get_by_role("button", name="Remove mail").click()
    expect(page.get_by_role("table")).to_have_count(0)
