"""A saved replay in real Chromium, with no server and no kernel."""

import pytest
import torch
from playwright.sync_api import expect

import whygrad


@pytest.fixture
def show(browser, tmp_path):
    tabs = []

    def open_figure(figure, width=1000, **options):
        figure.save(tmp_path / "figure.html")
        tab = browser.new_page(viewport={"width": width, "height": 800}, **options)
        tabs.append(tab)
        tab.problems = []
        tab.on("pageerror", lambda error: tab.problems.append(error))
        tab.on("request", lambda r: r.url.startswith("file:") or tab.problems.append(r.url))
        tab.goto((tmp_path / "figure.html").as_uri())
        return tab

    yield open_figure
    for tab in tabs:
        tab.close()
        assert tab.problems == []


def caption(tab):
    return tab.locator(".whygrad-replay .wr-captions p:visible")


def test_buttons_keys_and_slider_step_through_it(show, programs):
    figure = programs.fan_out()
    tab = show(figure)
    tab.get_by_role("button", name="Next").click()
    for step in figure.steps:
        expect(caption(tab)).to_contain_text(step.caption)
        expect(tab.locator(".wr-line:has(.wr-lit.wr-on)")).to_have_text(step.code)
        tab.keyboard.press("ArrowRight")
    tab.get_by_role("button", name="Back").click()
    expect(caption(tab)).to_contain_text(figure.steps[-2].caption)
    tab.get_by_role("slider").fill("2")
    expect(caption(tab)).to_contain_text(figure.steps[1].caption)


def test_without_javascript_it_shows_the_last_frame(show, programs):
    figure = programs.version_check()
    tab = show(figure, java_script_enabled=False)
    expect(caption(tab)).to_contain_text(figure.steps[-1].caption)
    expect(tab.locator(".wr-message")).to_be_visible()
    expect(tab.locator(".wr-next")).to_be_hidden()


def test_in_print_it_shows_the_last_frame(show, programs):
    figure = programs.version_check()
    tab = show(figure)
    expect(tab.locator(".wr-message")).to_be_hidden()
    tab.emulate_media(media="print")
    expect(caption(tab)).to_contain_text(figure.steps[-1].caption)
    expect(tab.locator(".wr-message")).to_be_visible()


def test_it_fits_a_phone(show, programs):
    tab = show(programs.training_loop(), width=390)
    assert tab.evaluate("document.documentElement.scrollWidth") == 390


def test_source_text_stays_text(show):
    with whygrad.replay() as figure:
        x = torch.ones(len("</script><b id=markup>"), requires_grad=True)
        x.sum().backward()
    tab = show(figure)
    expect(tab.locator(".wr-code")).to_contain_text("</script><b id=markup>")
    assert tab.locator("#markup").count() == 0
