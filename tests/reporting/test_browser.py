"""The whole loop in Chromium: open the report, answer, save, adapt, and see the change."""

import csv
import shlex
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import unida_jax
from tests.miniatures import write_image
from unida_jax.cli import main

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
CLASSES = ["<img src=x onerror=alert(1)>", "=1+1", "<!--<script>"]
NEW_NAME = '</script> "okapi", 猫'

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed."),
]


@pytest.fixture(params=[1280, 375], ids=["desktop", "phone"])
def page(request, tmp_path, monkeypatch):
    """The report of a run whose target has the source's classes and one more."""
    monkeypatch.chdir(tmp_path)
    for label, name in enumerate([*CLASSES, None]):
        for number in range(12):
            write_image(Path("target", f"<u>{label}, '{number}.png"), label, number)
            if name:
                write_image(Path("source", name, f"{number}.png"), label, 50 + number)
    unida_jax.adapt("source", "target", "my run", backbone="tiny", image_size=16)
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=quiet)
        page, problems = browser.new_page(viewport={"width": request.param, "height": 800}), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda x: x.url.endswith("report.html") or problems.append(x.url))
        page.goto((tmp_path / "my run" / "report.html").as_uri())
        yield page
        assert not problems and not page.locator("u, img:not([src^='data:'])").count()
        assert page.evaluate("document.documentElement.scrollWidth") <= request.param


def save_and_adapt(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save answers.csv").click()
    download.value.save_as(download.value.suggested_filename)
    main(shlex.split(page.locator("#command").inner_text())[1:])
    page.reload()
    with Path("my run/predictions.csv").open(encoding="utf-8-sig", newline="") as file:
        return {Path(row["path"]).name: row["prediction"] for row in csv.DictReader(file)}


def test_questions_by_keyboard_and_mouse(page):
    questions, count = page.locator("#questions"), page.locator("#count")
    first = questions.locator("figcaption").inner_text()
    assert {*questions.locator(".choice b").all_inner_texts()} == {*CLASSES, "unknown"}
    assert questions.locator(".choice img").count() == 9
    page.keyboard.press("u")
    expect(count).to_have_text("1 new answer")
    page.keyboard.press("z")
    expect(count).to_have_text("0 new answers")
    expect(questions.locator("figcaption")).to_have_text(first)
    questions.get_by_role("button", name="=1+1").click()
    second = questions.locator("figcaption").inner_text()
    page.keyboard.press("/")
    page.keyboard.type("zebu 1\n")
    expect(count).to_have_text("2 new answers")
    page.reload()
    expect(count).to_have_text("2 new answers")

    predictions = save_and_adapt(page)
    assert (predictions[first], predictions[second]) == ("'=1+1", "zebu 1")
    expect(count).to_have_text("0 new answers")
    expect(page.locator("#changes")).to_contain_text("Answers: 2 new")


def test_naming_a_group_and_relabelling_several(page):
    shelf = page.locator("#shelf")
    page.locator("#unknown .open").first.click()
    shelf.get_by_label("A name for this group").fill(NEW_NAME)
    shelf.get_by_role("button", name="Name the group").click()
    shelf.get_by_role("button", name="Back").click()
    page.locator("#classes .row", has_text="=1+1").locator(".open").click()
    shelf.locator(".item").nth(0).click()
    shelf.locator(".item").nth(2).click(modifiers=["Shift"])
    chosen = [
        Path(x.get_attribute("title")).name for x in shelf.locator("[aria-pressed=true]").all()
    ]
    shelf.get_by_label("Label for the selected").fill("Unknown")
    shelf.get_by_role("button", name="Relabel").click()
    expect(shelf.locator(".answered")).to_have_count(3)

    predictions = save_and_adapt(page)
    assert [predictions[name] for name in chosen] == ["unknown"] * 3
    assert {x for name, x in predictions.items() if name.startswith("<u>3")} == {NEW_NAME}
    assert NEW_NAME in page.locator("#classes h3").all_inner_texts()
