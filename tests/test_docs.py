"""Runs every example of the manual, a page at a time, and follows every link."""

import dataclasses
import inspect
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

import ttt_pp as ttt
from ttt_pp.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LONG = ("careers", "pymc", "studies", "tuning", "tutorial", "validation")
FENCE = re.compile(r"^```(\w*)[^\n]*\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def examples(page):
    return FENCE.findall(page.read_text(encoding="utf-8"))


def run_command(line, capsys):
    words = shlex.split(line, comments=True)
    target = words[words.index(">") + 1] if ">" in words else None
    capsys.readouterr()
    with pytest.raises(SystemExit) as ended:
        main(words[1 : words.index(">")] if target else words[1:])
    output = capsys.readouterr()
    assert not ended.value.code, f"{line}\n{output.err}"
    if target:
        Path(target).write_text(output.out, encoding="utf-8")


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.long] * (page.stem in LONG))
        for page in PAGES
        if any(kind in ("python", "sh") for kind, _ in examples(page))
    ],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    namespace = {"__name__": "__main__"}
    for kind, code in examples(page):
        if kind == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif kind == "sh":
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("ttt-pp "):
                    run_command(line, capsys)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = FENCE.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_api_page_names_everything_public():
    text = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    names = [*ttt.__all__, *dir(ttt.History), *dir(ttt.Posterior)]
    public = [name for name in names if not name.startswith("_")]
    assert [name for name in public if not re.search(rf"[`.]{name}\b", text)] == []


def public_objects():
    for package in ("", ".likelihoods", ".report", ".checks", ".selection", ".studies", ".ladder"):
        module = import_module(f"ttt_pp{package}")
        for name in module.__all__:
            if callable(thing := getattr(module, name)):
                yield name, thing
                for attribute in dir(thing) if inspect.isclass(thing) else ():
                    member = getattr(thing, attribute)
                    is_ours = inspect.isfunction(member) or inspect.ismethod(member)
                    if (is_ours or isinstance(member, property)) and attribute[0] != "_":
                        yield f"{name}.{attribute}", member


def test_every_public_docstring_names_its_options_and_fields():
    missing = []
    for name, thing in public_objects():
        text, wanted = inspect.getdoc(thing), []
        if not text or text.startswith(f"{name}("):  # as a dataclass makes up for itself
            missing.append(name)
            continue
        if dataclasses.is_dataclass(thing):
            wanted = [field.name for field in dataclasses.fields(thing) if field.name[0] != "_"]
        elif inspect.isroutine(thing) or (inspect.isclass(thing) and "__init__" in vars(thing)):
            options = inspect.signature(thing).parameters.values()
            wanted = [option.name for option in options if option.kind == option.KEYWORD_ONLY]
        missing += [f"{name}: {word}" for word in wanted if not re.search(rf"\b{word}\b", text)]
    assert missing == []


def test_the_citation_is_of_this_version():
    assert f"\nversion: {ttt.__version__}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")
    page = (ROOT / "docs" / "references.md").read_text(encoding="utf-8")
    assert f"version {ttt.__version__}}}" in page
