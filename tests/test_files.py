import pytest

from mplus_boot.errors import InputError
from mplus_boot.files import STORE, read_text, users_files


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(("âge “x”\n", each) for each in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        ("\N{MINUS SIGN}1\n", "utf-8"),
        ("", "utf-8"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_text_as_editors_save_it(tmp_path, caplog, text, encoding, line_end):
    (tmp_path / "file").write_bytes(text.replace("\n", line_end).encode(encoding))
    assert read_text(tmp_path / "file") == text
    assert not caplog.records


def test_a_file_past_its_limit_is_refused(tmp_path):
    (tmp_path / "file").write_text("12345")
    with pytest.raises(InputError, match="5 bytes are more than the limit of 4"):
        read_text(tmp_path / "file", 4)


def test_our_files_count_only_when_their_own_folder_is_named(tmp_path):
    names = "a.OUT", "results/b.out", "results/mplus-files/m/model.out", ".trash/c.out", "._a.out"
    shared = "shared/originals.csv", "shared/selected-model/model-m1.out"
    doctors = "doctor/doctor.txt", "doctor/efa-original/m-original-5a18/model.out"
    for name in (*names, *shared, *doctors, f"results/{STORE}/format.json"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert users_files(tmp_path, ".out") == [tmp_path / name for name in names[:2]]
    assert users_files(tmp_path / "results" / "mplus-files", ".out") == [tmp_path / names[2]]
