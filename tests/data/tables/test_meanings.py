"""A column keeps its meaning: dates, lists, look-alike categories, units and codes."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from unsmooth.data.options import DataOptions
from unsmooth.data.tables.frames import from_frame
from unsmooth.errors import InputError

DAYS = [date(2021, 7, 24), date(1999, 3, 4), date(2020, 9, 1), date(2020, 12, 13)]
EDGES = pd.DataFrame({"source": ["n0", "n1", "n2"], "target": ["n1", "n2", "n3"]})
VECTORS = np.array([[0.5, -1.25, 3], [1.5, 2e-05, 4], [2.5, 0.75, 9], [-1, 6, 2.5]])


def standard(values):
    return (values - np.mean(values, axis=0)) / np.std(values, axis=0)


def nodes(**columns):
    return pd.DataFrame({"id": ["n0", "n1", "n2", "n3"], "label": list("abab")} | columns), EDGES


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%dT10:30:00Z", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y 3:15 PM", "%d.%m.%Y", "%d.%m.%y"),
        *("%d-%m-%Y", "%d-%b-%y", "%d%b%Y", "%d %B %Y", "%B %dth, %Y", "%a, %d %b %Y 10:30:00 GMT"),
    ],
)
def test_spellings_of_dates(reader, form):
    data = reader.columns(joined=[*(day.strftime(form) for day in DAYS), "NA"])
    np.testing.assert_allclose(data.x[:, 0], [*standard([day.toordinal() for day in DAYS]), 0], atol=1e-6)
    assert reader.roles(data)["joined"] == "date"


def test_a_date_is_refused_only_if_nothing_tells_day_from_month(reader):
    cells = ["01/01/2020", "01/02/2020", "03/01/2020"]
    with pytest.raises(InputError, match=r"line 3, column 'on': '01/02/2020'.*--date-order"):
        reader.columns(on=cells)
    for order, days in (("dmy", [0, 31, 2]), ("mdy", [0, 1, 60])):
        np.testing.assert_allclose(
            reader.columns(on=cells, options={"date_order": order}).x[:, 0], standard(days), 1e-5
        )
    with pytest.raises(InputError, match=r"line 4.*'01/13/2020' is not a date like 31/12/2024"):
        reader.columns(on=["13/01/2020", "14/01/2020", "01/13/2020"])


def test_a_model_remembers_the_order_of_day_and_month(reader):
    trained = reader.columns(on=[day.strftime("%m/%d/%Y") for day in DAYS])
    np.testing.assert_array_equal(reader.columns(trained, on=["03/04/1999", "2020-09-01"]).x, trained.x[1:3])


def test_versions_and_sort_codes_are_no_dates(reader):
    data = reader.columns(version=["1.2.10", "1.3.11"] * 2, bank=["40-47-84", "60-16-13"] * 2)
    assert {reader.roles(data)[name] for name in ("version", "bank")} == {"category"}


def test_times_keep_the_time_of_day():
    cells = ["1970-01-02", "1970-01-02T06:00:00", "2 Jan 1970 6:00 PM", "1970-01-02 18:00:00+06:00", None]
    times = from_frame(pd.DataFrame({"at": cells}), "events", DataOptions()).find("at").times
    np.testing.assert_array_equal(times, [1, 1.25, 1.75, 1.5, np.nan])


@pytest.mark.parametrize(
    "write",
    [
        lambda row: str(row.tolist()),
        lambda row: str(tuple(row.tolist())),
        lambda row: str(list(row)),
        lambda row: " ".join(map(str, row)),
        lambda row: ";".join(map(str, row)),
        str,
        repr,
    ],
)
def test_a_vector_in_a_cell_is_read_as_a_typed_one_is(reader, write):
    typed, written = reader(nodes(v=VECTORS.tolist())), reader(nodes(v=list(map(write, VECTORS))))
    np.testing.assert_allclose(written.x, standard(VECTORS), atol=1e-6)
    assert written.encoding == typed.encoding
    np.testing.assert_array_equal(reader(nodes(v=list(map(write, VECTORS))), typed).x, typed.x)


def test_a_damaged_vector_is_refused_with_its_line(reader):
    cells = [str(row) for row in VECTORS.tolist()]
    assert reader.columns(v=[*cells, ""]).unknown[:, 0].tolist() == [False] * 4 + [True]
    with pytest.raises(InputError, match=r"line 6, column 'v'.*does not have 3 numbers"):
        reader.columns(v=[*cells, "[0.5, 1.5]"])
    with pytest.raises(InputError, match=r"line 6, column 'v\[1\]': '...' is not a number"):
        reader.columns(v=[*cells, "[0.5, ..., 1.5]"])


def test_brackets_alone_make_no_list(reader):
    data = reader.columns(key=[f"{{AB-{i}}}" for i in range(6)], label=["(a)", "(b)"] * 3, size=[1.5, 2] * 3)
    assert (reader.roles(data)["key"], data.task.target.classes) == ("identifier", ("(a)", "(b)"))


def test_new_rows_may_leave_a_vector_blank(reader):
    trained = reader.columns(v=VECTORS.tolist())
    data = reader.columns(trained, v=["", ""])
    assert (data.x.tolist(), data.unknown.all()) == ([[0, 0, 0]] * 2, True)


def test_pairs_of_numbers_can_still_be_ids_or_categories(reader):
    ids = ["(0, 0)", "(0, 1)", "(1, 0)"]
    table = pd.DataFrame({"id": ids, "label": list("aba"), "band": ["[0, 5]", "[5, 9]", "[0, 5]"]})
    data = reader((table, pd.DataFrame({"source": ids[:2], "target": ids[1:]})), categorical="band")
    assert (data.listing.ids.tolist(), data.x.tolist()) == (ids, [[1, 0], [0, 1], [1, 0]])


FLAGS = [[1, 0, 1], [0, 1, 0], [1, 1, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("labels", "options", "names"),
    [
        (FLAGS, {}, ("label[0]", "label[1]", "label[2]")),
        (FLAGS, {"target": "label"}, ("label[0]", "label[1]", "label[2]")),
        (list(map(str, FLAGS)), {}, ("label[0]", "label[1]", "label[2]")),
        ([[2, 10], [7], [2, 7], []], {}, ("label=2", "label=7", "label=10")),
        (["['a', 'c d']", "['b']", "['a' 'b']", "[]"], {}, ("label=a", "label=b", "label=c d")),
        (['["a", "c, d"]', '["b\'s"]', "['a', \"b's\"]", "[]"], {}, ("label=a", "label=b's", "label=c, d")),
        (["a|c (d)", "b", "a|b", "[]"], {"task": "multilabel"}, ("label=a", "label=b", "label=c (d)")),
        (["a|c", "b", "a; b", "[]"], {"task": "multilabel"}, ("label=a", "label=b", "label=c")),
    ],
)
def test_a_list_of_labels(reader, labels, options, names):
    data = reader(nodes(label=labels, size=[1.5, 2, 3, 4]), **options)
    assert (data.task.target.kind, data.task.target.names, data.y.tolist()) == ("multilabel", names, FLAGS)
    assert data.x.shape == (4, 1)
    assert reader(nodes(label=labels[::-1], size=[1, 2, 3, 4]), data).y.tolist() == FLAGS[::-1]


def test_a_vector_of_measurements_is_several_targets(reader):
    data = reader.columns(label=[str(row) for row in VECTORS.tolist()])
    assert (data.task.target.kind, data.y.tolist()) == ("regression", VECTORS.tolist())


@pytest.mark.parametrize(
    "cells", [["NA", "EU", "APAC"], ["N", "F", "T"], ["Co", "CO", "Ni"], ["Na", "K", "Fe"], ["$5", "€5", "£5"]]
)
def test_values_that_look_special_stay_apart(reader, cells):
    data = reader.columns(v=cells * 2)
    assert (len(np.unique(data.x, axis=0)), data.unknown) == (3, None)
    np.testing.assert_array_equal(reader.columns(data, v=cells[:2]).x, data.x[:2])


def test_spellings_merge_with_a_word_unless_the_column_is_categorical(reader):
    cells = ["north", "North", "NA", "south"]
    assert reader.columns(side=cells).x.tolist() == [[1, 0], [1, 0], [0, 0], [0, 1]]
    assert "read as one category: 'North' and 'north'" in reader.said
    assert reader.columns(side=cells, options={"categorical": "side"}).x.sum(axis=0).tolist() == [1, 1, 1, 1]
    assert reader.columns(side=["NA", "EU", "US"] * 2, options={"na": "NA"}).x.shape == (6, 2)


def test_mixed_units_are_mentioned(reader):
    reader.columns(dose=[1.5, 2, 3], dose_unit=["mg", "g", "mg"], share=["12%", 0.3, "40%"], price=["$5", "€6", "$7"])
    for words in ("'dose_unit' gives it 2 units: 'g', 'mg'", "without a percent sign", "mixes the currencies $, €"):
        assert words in reader.said
    reader.columns(mass=[f"{i} kg" for i in range(12)])
    assert "numbers with units" in reader.said
    with pytest.raises(InputError, match=r"line 3.*'€6.5' is not in \$"):
        reader.columns(label=["$5.5", "€6.5", "$7.5"])


def test_the_units_of_a_target_are_checked(reader):
    table = "Smiles;Standard Type;Standard Value;Standard Units\nCC;IC50;1.5;nM\nCCO;{};2.5;{}\nN;IC50;3;nM\nO;Ki;;uM"
    reader({"m.csv": table.format("Inhibition", "%")}, target="Standard Value")
    assert "'Standard Units' gives it 2 units: '%', 'nM'" in reader.said
    assert "'Standard Type' gives it 2 kinds" in reader.said
    reader({"m.csv": table.format("IC50", "nM")}, target="Standard Value")
    assert reader.said == ""


def test_integer_codes_are_mentioned(reader):
    others = {"rooms": [1, 2, 3, 4] * 5, "dose": [10, 50, 250, 1000] * 5, "year": [1998, 2001, 2007, 2011] * 5}
    reader.columns(building=[317, 9052, 44, 1206] * 5, roof_type=[1, 2, 3, 4] * 5, **others)
    assert "perhaps codes of categories: 'building', 'roof_type'. If so, give --categorical" in reader.said


def test_a_yes_or_no_among_measurements_is_mentioned(reader):
    reader.columns(toxic=["yes", "no", "yes"], logd=[0.5, 2, 3], options={"target": ["logd", "toxic"]})
    assert "'toxic': holds only yes and no" in reader.said
    assert "'logd'" not in reader.said


def test_bins_give_the_target_away_in_either_direction(reader):
    reach, noise = np.random.default_rng(0).random((2, 60))
    bins, days = (5 * reach).astype(int), [date(2020, 1, 1) + timedelta(int(1000 * share)) for share in reach]
    for label, feature in ((bins, reach), (bins, days), (reach, bins), (reach, np.array(list("ebadc"))[bins])):
        reader.columns(label=label, leak=feature, noise=noise)
        assert "'leak' all but copies" in reader.said
        assert "noise" not in reader.said
    reader.columns(label=np.sort(bins), rare=[0] * 59 + [1], related=np.sort(reach) + noise)
    assert "copies" not in reader.said
