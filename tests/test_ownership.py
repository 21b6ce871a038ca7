import hashlib
import shutil
from pathlib import Path

import pytest
from conftest import ROOT, made_up_table

from xai_helpers import UsageError
from xai_helpers.cli import main
from xai_helpers.data.download import Download, fetch
from xai_helpers.errors import MissingDataError
from xai_helpers.ownership import AUDIT_FILES, MARKS, check_replaceable, claim

FORMAT_1 = ROOT / "tests" / "fixtures" / "format_1"
SCORES = "question,model,truth,explainer,method,precision\n"


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("run 7", "notebooks/07_black_box_setup.ipynb"),
        ("run 7", "figures/07_floor.png"),
        ("run 5", "results/fidelity.csv"),
        ("run 13", "report.html"),
        *(("audit table.csv --target outcome", file) for file in AUDIT_FILES),
        ("audit mine/scores.csv --target outcome", "scores.csv"),
        ("figures", "07_floor.csv"),
        ("site", "index.html"),
        ("site", "docs/methods.html"),
    ],
)
def test_a_users_file_stops_the_command_before_any_work(cache, capsys, command, file):
    made_up_table(60).to_csv("table.csv", index=False)
    (path := Path("mine", file)).parent.mkdir(parents=True)
    shutil.copy("table.csv", path)
    before = contents()
    assert main([*command.split(), "--out", "mine"]) == 2
    assert str(path) in capsys.readouterr().err
    assert contents() == before


def test_copies_made_by_init_are_the_users(cache, capsys):
    assert main(["init", "notebooks"]) == 0
    assert main(["run", "7", "--out", "."]) == 2
    assert "would be overwritten" in capsys.readouterr().err


def test_our_file_is_replaced_until_it_is_edited(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for text in ("first", "second"):
        with pytest.raises(KeyboardInterrupt), claim(tmp_path, AUDIT_FILES):
            (tmp_path / "reasons.csv").write_text(text)
            (tmp_path / "scores.csv").write_text(SCORES + text)
            raise KeyboardInterrupt
    with pytest.raises(UsageError, match="is the input"):
        check_replaceable(tmp_path, AUDIT_FILES, inputs=[tmp_path / "scores.csv"])
    (tmp_path / "scores.csv").write_text(SCORES + "edited")
    with pytest.raises(UsageError, match="has changed since"):
        check_replaceable(tmp_path, AUDIT_FILES)


def test_a_killed_run_does_not_block_the_next(tmp_path):
    (tmp_path / "scores.csv").write_text(SCORES)
    with claim(tmp_path, AUDIT_FILES):
        (tmp_path / "scores.csv").write_text(SCORES + "written since the marks")
        left_by_a_kill = (tmp_path / MARKS).read_bytes()
    (tmp_path / MARKS).write_bytes(left_by_a_kill)
    check_replaceable(tmp_path, AUDIT_FILES)


def test_unmarked_output_of_the_released_version_is_recognised(tmp_path):
    shutil.copytree(FORMAT_1 / "figures", tmp_path / "figures")
    check_replaceable(tmp_path, ["figures/*"])
    (tmp_path / "figures" / "07_floor.json").write_text("{}")
    with pytest.raises(UsageError, match="07_floor"):
        check_replaceable(tmp_path, ["figures/*"])


def test_offline_a_damaged_download_is_not_fetched_again(cache, monkeypatch):
    monkeypatch.delenv("XAI_DATA_DIR", raising=False)
    monkeypatch.setattr("pooch.retrieve", lambda *_, **__: pytest.fail("It tried to download."))
    download = Download("table.csv", "unused", hashlib.sha256(b"whole").hexdigest())
    (path := cache / "downloads" / "table.csv").parent.mkdir(parents=True)
    path.write_bytes(b"whole")
    assert fetch(download) == path
    path.write_bytes(b"who")
    with pytest.raises(MissingDataError, match=r"damaged.*XAI_OFFLINE"):
        fetch(download)
