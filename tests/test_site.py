"""The site's own checks can fail. `.ci/run` builds the real site; this builds a small one."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("sphinx", reason='needs the extra "docs"')

DOCS = Path(__file__).parents[1] / "docs"
INDEX = """\
# Home

## Pages

| Page |
|---|
| [Other](other.md) |

[Fine](other.md#a-heading), [a folder](../results) and $x^2$.
"""
FAULTS = {
    "[a](missing.md)": "missing.md",
    "[b](other.md#no-such-anchor)": "no-such-anchor",
    "[c](#nor-this-one)": "nor-this-one",
    "[d](../nowhere/file.md)": "nowhere/file",
    "![e](absent.png)": "absent.png",
    "![f](https://example.invalid/f.png)": "loads https://example.invalid/f.png",
    r"$\nosuchcommand$": "Bad equation",
}


def build(root, text, *packages):
    docs = root / "docs"
    shutil.copytree(DOCS / "_sphinx", docs / "_sphinx")
    settings = (DOCS / "conf.py").read_text(encoding="utf-8")
    (docs / "conf.py").write_text(f"{settings}\npublic_packages = {list(packages)}", "utf-8")
    (docs / "index.md").write_text(text, encoding="utf-8")
    (docs / "other.md").write_text("# Other\n\n## A heading\n", encoding="utf-8")
    (root / "results").mkdir()
    command = [sys.executable, "-m", "sphinx", "-W", "-q", docs, root / "site"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.long
def test_sound_pages_build(tmp_path):
    ended = build(tmp_path, INDEX)
    assert (ended.returncode, ended.stderr) == (0, "")
    page = (tmp_path / "site" / "index.html").read_text(encoding="utf-8")
    assert 'href="other.html#a-heading"' in page and "<msup>" in page


@pytest.mark.long
def test_each_fault_is_named_and_fails_the_build(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "unlisted.rst").write_text("Title\n=====\n\n`Stranger`\n", "utf-8")
    ended = build(tmp_path, "\n\n".join([INDEX, *FAULTS]), "ttt_pp.mcmc")
    wanted = [*FAULTS.values(), "isn't included in any toctree", "`Stranger` is not in the API"]
    wanted += ["ttt_pp.mcmc.MAX_NUTS_SIZE is public"]
    assert ended.returncode == 1
    assert [text for text in wanted if text not in ended.stderr] == []
