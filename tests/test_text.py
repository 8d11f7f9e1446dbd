import pytest

from unsmooth.errors import InputError, InputWarning
from unsmooth.text import decode

pytestmark = pytest.mark.filterwarnings("error")
NUMBERS = "id,dose (µM),°C\n" + "".join(f"{row},{row / 7:.3f},-{row}\n" for row in range(200))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_unicode_needs_no_option(encoding):
    assert decode(NUMBERS.encode(encoding), "doses.csv") == NUMBERS


@pytest.mark.parametrize("text", ["v\n3\n<0,5\n≥ 100\n", "id,n\n1,😀\n2,ÄÖÜ\n", "id,city\n1,北京\n", ""])
def test_valid_utf_8_is_read_as_that(text):
    assert decode(text.encode(), "short.csv") == text


def test_windows_1252_gets_a_warning():
    with pytest.warns(InputWarning, match="doses.csv is not UTF-8"):
        assert decode(NUMBERS.encode("cp1252"), "doses.csv") == NUMBERS


@pytest.mark.parametrize("text", ["a,b\n±,°\n", "id,n\n1,ÄÖÜ\n2,ÉÈÀ\n", "v\n€\n£\n§\n", "É,À\nÇ,Ñ\n", "“a”,–\n…,•\n"])
def test_a_short_file_of_symbols_or_accented_capitals(text):
    with pytest.warns(InputWarning, match="read as cp1252"):
        assert decode(text.encode("cp1252"), "short.csv") == text
    for encoding in ("utf-8", "utf-16", "utf-16-le", "utf-16-be"):
        assert decode(text.encode(encoding), "short.csv") == text


def test_a_stated_encoding_is_used_unless_the_file_has_a_mark():
    assert (
        decode("да".encode("cp1251"), "a.csv", "cp1251") == decode("да".encode("utf-8-sig"), "a.csv", "cp1251") == "да"
    )
    with pytest.raises(InputError, match="line 2 is not valid utf-8"):
        decode(b"a\n\xe9", "a.csv", "utf-8")
    with pytest.raises(InputError, match="not known"):
        decode(b"a", "a.csv", "klingon")
