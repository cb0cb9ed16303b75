import csv
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

import benchmarks
from benchmarks.report import statistics
from tests.helpers import command

LABEL = '=1+1 <script>document.title="pwned"</script> $x^$ [bold]'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    studies = [
        {
            "title": LABEL,
            "envs": ["MonMDP/{Loop,Empty}-{Ask,Button}-v0"],
            "agents": ["directed", {"name": "optimism", "label": LABEL}],
            "reference": "neurips-agents",
        },
        {
            "title": "Bonuses",
            "measure": "bonuses",
            "envs": ["KeysDoors-5-v0"],
            "agents": ["demonstrator", "waiting"],
            "bonuses": ["smtw"],
        },
    ]
    benchmarks.run_experiment(
        {"seeds": 3, "steps": 4000, "checkpoints": 8, "studies": studies},
        folder,
        jobs=1,
        progress=False,
    )
    shown = command(
        "report", folder, "--csv", folder / "runs.csv", "--curves", folder / "curves.csv"
    )
    assert LABEL in shown.stdout
    return folder


def test_unsolved_runs_count():
    estimate, is_bound = statistics.typical_steps(
        [np.array([10, np.inf, np.inf]), np.array([4, 4, np.inf])], [100, 100]
    )
    assert (estimate.value, is_bound) == (pytest.approx(20), True)


def test_the_interval_of_a_share():
    estimate = statistics.mean([np.arange(100) < 50])
    assert estimate == pytest.approx((0.5, 0.4, 0.6), abs=0.02)


def test_the_csv_is_tidy_and_keeps_labels_as_text(folder):
    rows = list(csv.DictReader((folder / "runs.csv").read_text().splitlines()))
    assert len(rows) == 4 * 2 * 3 + 2 * 3
    assert {row["agent"] for row in rows} == {"directed", f"'{LABEL}", "demonstrator", "waiting"}
    assert not any("second" in name or "time" in name for name in rows[0])
    assert len((folder / "curves.csv").read_text().splitlines()) == 1 + 24 * 8


def test_the_page_is_self_contained_with_figures_beside_it(folder):
    page = (folder / "report.html").read_text()
    assert "<script" not in page and "Reference: solved" in page
    assert {source[:14] for source in re.findall(r'src="([^"]*)', page)} == {
        "data:image/png",
        "data:image/gif",
    }
    assert (
        len(list(folder.glob("figures/*.pdf")))
        == len(list(folder.glob("figures/*.png")))
        == page.count("image/png")
        > 6
    )


def test_the_page_in_a_browser(folder, tmp_path):
    browser = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if browser is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
    ]
    flags += [
        f"--user-data-dir={tmp_path}",
        "--window-size=1200,2000",
        f"--screenshot={tmp_path / 'page.png'}",
        "--dump-dom",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    dom = subprocess.run(
        [browser, *flags, (folder / "report.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    ).stdout
    assert "<title>Results</title>" in dom and "&lt;script&gt;" in dom
    pixels = np.array(Image.open(tmp_path / "page.png").convert("RGB"), int)
    assert (np.abs(pixels - (213, 94, 0)).sum(axis=2) < 60).sum() > 200  # the second agent's curves
