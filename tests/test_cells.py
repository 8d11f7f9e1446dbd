import pytest

from unsmooth.cells import inert


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "  =1", "\n=1", "\tx", "\rx", "＝1", "-1\n=2"])
def test_a_formula_is_quoted_once(text):
    assert inert(text) == "'" + text
    assert inert(inert(text)) == inert(text)


@pytest.mark.parametrize("text", ["-1.5", "+3", "-1e-5", "-.5", "-2.", "-1,5", "004310", "", "a=b", "C=O", "[Na+]"])
def test_numbers_and_ordinary_text_are_unchanged(text):
    assert inert(text) == text
