import pytest

from web.chromium import launched, opened


@pytest.fixture(scope="module")
def browser():
    with launched() as browser:
        yield browser


@pytest.fixture
def runner(db, tables):
    db.execute("create table orders as select '1' as amount; create table other as select 1 as n")
    tables.create("parsed", "select amount::integer as amount from orders", target_lag="downstream")
    tables.create("total", "select sum(amount) from parsed", target_lag="1 second", refresh_mode="incremental")
    tables.create("hourly", "select n from other", target_lag="1 hour")
    with tables.runner(listen=0) as runner:
        yield runner


@pytest.fixture
def page(browser, runner):
    with opened(browser, runner.url) as page:
        yield page
