import base64
import datetime as dt
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import ttt_pp as ttt
from ttt_pp.report import pages, write_ratings_report

MARKUP = '"><script>alert(1)</script>{{ 7 * 7 }}&amp;'


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, [name for name, _ in attributes]))

    def handle_data(self, data):
        self.texts.append(data)


def page_of(text):
    table = pages.Table(pd.DataFrame({text: [text, pages.Cell(text, text, text)]}), text)
    blocks = [text, pages.Lead(text, text), pages.Bullets([text]), pages.Facts({text: text}), table]
    sections = [pages.Section(text, [pages.Section(text, blocks, folded=True)])]
    return Parsed(pages.render_page(text, sections, subtitle=text))


@given(st.text("<>&\"'{}%/=a$ ", min_size=1))
@example(MARKUP)
def test_text_stays_text_in_every_block(text):
    page, harmless = page_of(text), page_of("word")
    assert page.tags == harmless.tags
    assert page.texts.count(text) == harmless.texts.count("word") == 15


def test_cells_are_formatted():
    frame = pd.DataFrame(
        {"x": [0.123456, np.nan], "n": [1200, 3], "day": pd.to_datetime(["2024-01-02", None])}
    )
    rows = pages.Table(frame, formats={"n": ","}).rows()
    assert [[cell.text for cell in row] for row in rows] == [
        ["0.1235", "1,200", "2024-01-02"],
        ["–", "3", "–"],
    ]


@pytest.mark.filterwarnings("error")
def test_a_ratings_page_is_offline_and_keeps_names_as_text(tmp_path):
    names = ["<b>A&B</b>", "$x^$ y$", "_under", "井山裕太"]
    history = ttt.History()
    home = ttt.Member("home", effect=True)
    for day in range(8):
        teams = [[names[day % 4], home], [names[(day + 1) % 4]]]
        history.add_events([ttt.Event(dt.date(2024, 1, day + 1), teams, ttt.Outcome.winner(0, 2))])
    write_ratings_report(history.converge(), tmp_path / "page.html", top=3, notes=[MARKUP])
    text = (tmp_path / "page.html").read_text("utf-8")
    page = Parsed(text)
    assert not {"script", "b", "link"} & {tag for tag, _ in page.tags}
    assert "://" not in text
    assert {*names, MARKUP, "home", "Place 4 of 4"} <= set(page.texts)
    assert "sigmas are too small" in text
    curves = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', text)[-1]
    assert set(names) <= set(ElementTree.fromstring(base64.b64decode(curves)).itertext())


def test_a_ratings_page_shows_the_leaderboard_of_its_time(tmp_path):
    history = ttt.History()
    for time, (winner, loser) in enumerate(["ab", "ab", "ca"]):
        history.record_winner(winner, loser, time)
    fit = history.converge()
    # A file's name that is not UTF-8 reaches Python with lone surrogates.
    write_ratings_report(fit, tmp_path / "page.html", time=1, notes=["caf\udce9.csv"])
    text = (tmp_path / "page.html").read_text("utf-8")
    cells = "|".join(filter(None, map(str.strip, Parsed(text).texts)))
    mu, sigma = fit.skill_at("a", 1)
    assert f"a is first of 2, with a skill of {mu:.2f} ± {sigma:.2f}" in cells
    assert "Rating|Skill (mu)|Uncertainty (sigma)|Events|Last played|1|a|" in cells
    assert f"|a|{mu - 3 * sigma:.2f}|{mu:.2f}|{sigma:.2f}|2|1|" in cells
    assert r"caf\udce9.csv" in cells


def test_an_empty_history_has_a_page(tmp_path):
    write_ratings_report(ttt.History().converge(), tmp_path / "page.html")
    assert "Nobody has a rating" in (tmp_path / "page.html").read_text("utf-8")
