from playwright.sync_api import expect

expect.set_options(timeout=30_000)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, name):
    return page.get_by_label(name, exact=True)


def visit(page, url):
    """Another page of the console that is already open."""
    page.goto(page.evaluate("document.baseURI") + url)


def fill_job(page, job, inputs, output):
    link(page, "New job").click()
    field(page, "Job").select_option(job)
    field(page, "Inputs").fill(inputs)
    field(page, "Output").fill(output)


def run_job(page, job, inputs, output):
    fill_job(page, job, inputs, output)
    button(page, "Run job").click()


def reaches(page, state):
    expect(page.locator("#state")).to_have_text(state)


def refreshed(page):
    """Wait until a live page has been fetched and redrawn at least once."""
    for _ in range(2):
        page.wait_for_event("response", lambda response: response.url == page.url)
