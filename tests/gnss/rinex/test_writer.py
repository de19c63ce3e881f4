import bz2
import gzip
import io
import zipfile

import hatanaka
import ncompress
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rinex_text import (
    body_of,
    counting,
    edits_everywhere,
    epoch2,
    epoch3,
    fields,
    file,
    patched,
    phases,
    record,
    track,
    types,
)

from noisespace.gnss.rinex import (
    Edits,
    RinexError,
    TrackEdits,
    default_name,
    pack,
    patch,
    read,
    unwritable,
    writer,
    written_by_us,
)

GOOD = file(3.04, *counting())
PICOSECONDS = file(4.02, *counting()).replace(b"  0  2\n", b"  0  2       0.000000000000 12345\n")


def one_field(field, header=()):
    return read(file(3.04, [types("L1C", system="G"), *header], [epoch3(0, 1), f"G01{field}"]))


@settings(max_examples=200)
@given(st.integers(-(10**12) + 1, 10**13 - 1).filter(bool), st.integers(-(10**12) + 1, 10**13 - 1).filter(bool))
def test_values_are_written_as_fortran_would(old, new):
    rinex = one_field(f"{old / 1000:14.3f} 7")
    assert patched(rinex, (new - old) / 1000).endswith(f"G01{new / 1000:14.3f} 7\n".encode())


@pytest.mark.parametrize(
    ("digits", "lost_lock", "expected"),
    [
        ("", True, "1"),
        (" 7", True, "17"),
        ("0", True, "1"),
        ("4c", True, "5c"),
        ("57", False, "47"),
        ("17", False, " 7"),
        ("0", False, "0"),
        ("", False, ""),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r\r\n", ""])
def test_only_bit_0_changes(digits, lost_lock, expected, ending):
    content = one_field(f"         -.353{digits}").text[:-1] + ending.encode()
    assert patched(read(content), lost_lock=lost_lock).endswith(f"G01         -.353{expected}{ending}".encode())


def test_missing_values_stay_missing():
    body = [epoch2(0, "G01"), fields(0, (None, "1"), 5), epoch2(1, "G01"), fields(1, 2)]
    lines = patched(read(file(2.11, [types("L1", "L2", "L5")], body)), 3, lost_lock=True).decode().splitlines()
    assert lines[-3::2] == [fields(0, (None, "1"), (8, "1")), fields((4, "1"), (5, "1"))]


def test_a_correction_is_multiplied_by_the_scale_factor():
    assert patched(one_field(fields(50), [record("G   10", "SYS / SCALE FACTOR")]), 1.5).endswith(b" 65.000\n")


@pytest.mark.parametrize(("value", "cycles"), [(3, -3), (9999999999.5, 1), (-999999999.5, -1)])
def test_overflow_and_zero_are_foreseen_and_refused(value, cycles):
    rinex = one_field(fields(value))
    assert unwritable(rinex, track(rinex, "G01"), np.array([[cycles]], float)).all()
    assert not unwritable(rinex, track(rinex, "G01"), np.array([[-cycles]], float)).any()
    with pytest.raises(RinexError, match="line 5: a corrected value would overflow"):
        patched(rinex, cycles)


def test_every_copy_of_a_record_gets_the_same_edit():
    body = [
        epoch3(1, 1),
        "G01" + fields((5, "1")),
        epoch3(0, 1),
        "G01" + fields(4),
        epoch3(1, 2),
        "G01" + fields(6),
        "G01" + fields(-3),
    ]
    rinex = read(file(3.04, [types("L1C", system="G")], body))
    assert body_of(patched(rinex)) == body_of(rinex.text)
    output = b"".join(patch(rinex, Edits({"G01": TrackEdits(np.array([[1.0], [10]]), np.array([[False], [True]]))})))
    assert [line[3:].strip() for line in output.split(b"\n") if line.startswith(b"G01")] == [
        b"15.0001",
        b"5.000",
        b"16.0001",
        b"7.0001",
    ]
    assert unwritable(rinex, track(rinex, "G01"), np.full((2, 1), 3.0)).tolist() == [[False], [True]]


@pytest.mark.parametrize("version", [2.11, 3.04])
def test_the_size_of_the_pieces_changes_nothing(version, monkeypatch):
    rinex = read(file(version, *counting(version, 50)))
    whole = patched(rinex, -2, lost_lock=True)
    monkeypatch.setattr(writer, "_PIECE_BYTES", 100)
    assert len(list(patch(rinex, edits_everywhere(rinex.observations, -2)))) > 40
    assert patched(rinex, -2, lost_lock=True) == whole


def test_comments_follow_the_program_lines_and_are_added_once():
    header, body = counting()
    programs = [record(name, "PGM / RUN BY / DATE") for name in ("Müller", "gfzrnx")]
    content = file(4.0, programs + header, body).replace("ü".encode(), b"\xfc").replace(b"\n", b"\r\n")
    comments = ["é END OF HEADER\n" + "word " * 12]
    once = b"".join(patch(read(content), Edits({}), comments))
    lines = once.split(b"\r\n")
    assert [line[:21] for line in lines[3:6]] == [
        b"Checked for cycle sli",
        b"? end of header?word ",
        b"word word word       ",
    ]
    assert all(line[60:] == b"COMMENT" for line in lines[3:6])
    assert b"\r\n".join(lines[:3] + lines[6:]) == content
    assert b"".join(patch(read(once), Edits({}), comments)) == once


def zipped(content, names=("site.rnx",)):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as opened:
        for name in names:
            opened.writestr(name, content)
    return archive.getvalue()


PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "Z": ncompress.compress, "zip": zipped, "crx": hatanaka.rnx2crx}


@pytest.mark.parametrize("compression", [*PACKERS, "crx.gz", "crx.Z"])
def test_compression_is_found_in_the_content(compression):
    content = GOOD
    for kind in compression.split("."):
        content = PACKERS[kind](content)
    assert (read(content, "site.rnx").text, read(content).compression) == (GOOD, compression)


@pytest.mark.parametrize("kind", ["gz", "bz2", "zip", "crx"])
def test_cut_compressed_data_is_refused(kind):
    with pytest.raises(RinexError, match=r"^site: the \w+ data is damaged and cannot be unpacked"):
        read(PACKERS[kind](GOOD)[:-5], "site")


@pytest.mark.parametrize("kind", ["gz", "bz2", "Z", "zip"])
def test_a_large_archive_of_something_else_is_refused_by_its_head(kind):
    with pytest.raises(RinexError, match="not a RINEX file"):
        read(PACKERS[kind](b"x" * 10**6))


def test_an_archive_must_hold_one_file():
    assert read(zipped(GOOD, ["day/", "day/a.rnx", "__MACOSX/._a.rnx"])).text == GOOD
    with pytest.raises(RinexError, match="it holds 2 files"):
        read(zipped(GOOD, ["a.rnx", "b.rnx"]))


@pytest.mark.parametrize(
    ("name", "compression"),
    [
        ("a", ""),
        ("gz", ""),
        ("a.24o", ""),
        ("a.rnx.GZ", "gz"),
        ("a.bz2", "bz2"),
        ("a.24D", "crx"),
        ("a.24d.Z", "crx.Z"),
        ("a.crx.gz", "crx.gz"),
    ],
)
def test_the_name_decides_the_compression(name, compression, tmp_path):
    rinex, path = read(GOOD), tmp_path / name
    path.write_bytes(b"".join(pack(rinex, patch(rinex, edits_everywhere(rinex.observations, 5)), name)))
    assert (read(path).compression, phases(read(path))["G02"][3]) == (compression, 2008)
    assert hatanaka.decompress(path) == patched(rinex, 5)
    assert written_by_us(path)


def test_a_failure_while_patching_is_not_lost_in_hatanaka_compression():
    rinex = read(GOOD)
    with pytest.raises(RinexError, match="would overflow"):
        list(pack(rinex, patch(rinex, edits_everywhere(rinex.observations, -1001)), "a.crx.gz"))


def test_other_files_are_not_ours(tmp_path):
    for name, content in {"plain": GOOD, "empty": b"", "broken": b"\x1f\x8b???", "fake": b"PK"}.items():
        (tmp_path / name).write_bytes(content)
    assert not any(map(written_by_us, [*tmp_path.iterdir(), tmp_path, tmp_path / "absent"]))


@pytest.mark.parametrize(
    ("content", "name", "expected"),
    [
        (GOOD, "folder/a.crx.gz", "a.crx.gz"),
        (GOOD.replace(b"1001.000", b"  -0.500  ").replace(b"\n", b"\r\n"), "a.crx", "a.crx"),
        (zipped(GOOD), "a.24o.zip", "a.24o.gz"),
        (zipped(hatanaka.rnx2crx(GOOD)), "a.crx.ZIP", "a.crx.gz"),
        (PICOSECONDS, "a.rnx", "a.rnx"),
        (PICOSECONDS, "a.crx.bz2", "a.rnx.gz"),
        (GOOD[:-1], "a.24D", "a.24O.gz"),
        (GOOD.replace(b"G02", b"G01"), "a.crx.zip", "a.rnx.gz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_default_name_loses_nothing(content, name, expected):
    assert default_name(read(content, name)) == expected


@pytest.mark.parametrize(
    ("name", "cause"), [("a.zip", "zip cannot be written"), ("a.crx", "would lose part of line 4")]
)
def test_a_name_that_would_lose_something_is_refused_before_writing(name, cause):
    with pytest.raises(RinexError, match=cause):
        pack(read(PICOSECONDS), [], name)
