import pytest

from helpers import check
from tripmix import DataError
from tripmix.ingest.readers import decoding

WESTERN = ["Málaga", "São Paulo", "Zürich", "Côte d’Azur", "Tromsø", "Genève", "A Coruña"]
CZECH = ["Český Krumlov", "Mariánské Lázně", "Třeboň", "Plzeň", "Kroměříž"]


def make_csv(names):
    rows = (f"u{n},{name},2025-03-14 10:00\r\n" for n, name in enumerate(names * 3))
    return "user_id,destination,searched_at\r\n" + "".join(rows)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("utf-8", CZECH),
        ("utf-8-sig", CZECH),
        ("utf-16", CZECH),
        ("utf-16-be", WESTERN),
        ("utf-16-le", ["Rome", "Oslo"]),
        ("cp1252", WESTERN),
        ("cp1252", ["München"]),
        ("cp1250", CZECH),
        ("cp1250", ["Kraków", "Łódź", "Gdańsk", "Wrocław"]),
        ("cp1251", ["Москва", "Сочи", "Казань"]),
        ("cp1254", ["İstanbul", "Muğla", "Eskişehir"]),
        ("cp932", ["東京", "大阪", "京都", "札幌", "ニセコ"]),
        ("gb18030", ["北京", "上海", "故宫", "黄山", "九寨沟"]),
    ],
)
def test_text_file_detects_and_reports_encoding(read_file, encoding, names):
    result = read_file("searches", make_csv(names).encode(encoding))
    assert result.columns["destination"] == names * 3
    assert result.chunks[-1].encoding == encoding


def test_text_file_detects_pound_signs_in_cp1252():
    rows = "".join(f"P{n},£{n}.50\n" for n in range(200))
    assert check("packages", f"package_id,price\n{rows}".encode("cp1252")).counts.loaded == 200


def test_text_file_detects_encoding_in_late_block(monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 2000)
    text = make_csv(["Rome"] * 30) + make_csv(CZECH).partition("\n")[2]
    assert check("searches", text.encode("cp1250")).clean["destination"].tolist()[-5:] == CZECH


def test_text_file_refuses_utf8_with_stray_byte_at_its_line():
    with pytest.raises(DataError, match=r"line 17 is not utf-8.*feeds\.searches\.encoding"):
        check("searches", make_csv(CZECH).encode() + "v,Köln,2025-03-14\n".encode("cp1252"))


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("mac-roman", ["Málaga", "München"]),
        ("cp850", ["Köln"]),
        ("cp1252", ["Crète"]),
        ("utf-8", ["ü"]),
        ("utf-8", ["Rome\x1b"]),
        ("utf-8", ["Ã©", "\x01é"]),
    ],
)
def test_text_file_detects_encoding_of_tiny_file(read_file, encoding, names):
    result = read_file("searches", make_csv(names).encode(encoding))
    assert result.columns["destination"] == names * 3


@pytest.mark.parametrize("offset", range(3))
def test_text_file_detects_utf8_when_sample_ends_inside_character(read_file, offset):
    names = ["x" * offset + "北" * 200_000, "京" * 200_000]
    assert read_file("searches", make_csv(names).encode()).columns["destination"] == names * 3


@pytest.mark.parametrize(
    ("encoding", "name"), [("gbk", "太原"), ("gbk", "平遥"), ("gbk", "北京"), ("latin2", "Plzeň")]
)
def test_text_file_applies_encoding_setting(read_file, encoding, name):
    result = read_file("searches", make_csv([name]).encode(encoding), encoding=encoding)
    assert result.columns["destination"] == [name] * 3


@pytest.mark.parametrize("encoding", ["cp1252", "gbk"])
@pytest.mark.parametrize(
    "name", ["München", "北京", "Москва", "Brașov", "Zu\u0308rich", "£", "東京タワー"]
)
def test_text_file_refuses_utf8_under_other_encoding_setting(read_file, encoding, name):
    with pytest.raises(DataError, match=r"is UTF-8 text, but feeds.searches.encoding.*Remove"):
        read_file("searches", make_csv([name]), encoding=encoding)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_text_file_prefers_byte_order_mark_to_setting(read_file, encoding):
    result = read_file("searches", make_csv(CZECH).encode(encoding), encoding="cp1252")
    assert result.columns["destination"] == CZECH * 3


def test_text_file_detects_utf16_without_mark_under_code_page_setting(read_file):
    result = read_file("searches", make_csv(CZECH).encode("utf-16-le"), encoding="cp1252")
    assert result.columns["destination"] == CZECH * 3
