import numpy as np
import pytest

from unsmooth.errors import InputError

NAN = np.nan


@pytest.mark.parametrize(
    ("labels", "classes", "y"),
    [
        (["b", "", "a", "B", "b"], ("a", "b"), [1, NAN, 0, 1, 1]),
        ([10, 2, "2.0", "", 1], ("1", "2", "10"), [2, 1, 1, NAN, 0]),
        (["1.000000e+00", "0.000000e+00", "1.0E+0", "0E-1"], ("0", "1"), [1, 0, 1, 0]),
        ([0, -1, 1, "-1.0"], ("0", "1"), [0, NAN, 1, NAN]),
        ([1, -1, "", "+1"], ("-1", "1"), [1, 0, NAN, 1]),
        (["cat", -1, "dog"], ("cat", "dog"), [0, NAN, 1]),
        ([-2, -1, 0, 1], ("-2", "-1", "0", "1"), [0, 1, 2, 3]),
        (["none", "mild", "N/A", "unknown"], ("mild", "none"), [1, 0, NAN, NAN]),
        (["Active", "Inactive", "Active"], ("Inactive", "Active"), [1, 0, 1]),
        (["<=50K", ">50K"], ("<=50K", ">50K"), [0, 1]),
    ],
)
def test_classes(reader, labels, classes, y):
    data = reader.columns(label=labels)
    assert (str(data.task), data.task.target.classes) == ("node-classification", classes)
    np.testing.assert_array_equal(data.y[:, 0], y)
    assert reader.columns(label=labels[::-1]).task == data.task


def test_categorical_keeps_labels_as_they_are(reader):
    data = reader.columns(label=["NA", "EU", "eu", -1], options={"categorical": "label"})
    assert data.task.target.classes == ("-1", "EU", "eu", "NA")


def test_the_task_follows_the_values_unless_it_is_given(reader):
    ratings = [1, 2, 3] * 4
    assert reader.columns(label=ratings).task.target.kind == "classification"
    assert reader.columns(label=ratings, options={"task": "node-regression"}).y[:, 0].tolist() == ratings
    assert reader.columns(label=[0.5, 1, 2.5]).task.target.kind == "regression"
    assert reader.columns(price=[120, 450, 80, 990], options={"target": "price"}).task.target.kind == "regression"


def test_several_targets(reader):
    both = {"target": ["p", "q"]}
    flags = reader.columns(p=["yes", "no", ""], q=["no", "no", "yes"], options=both)
    assert (flags.task.target.kind, flags.task.target.classes) == ("multilabel", ("no", "yes"))
    np.testing.assert_array_equal(flags.y, [[1, 0], [0, 0], [NAN, 1]])
    np.testing.assert_array_equal(reader.columns(p=[1, 0, -1], q=[0, 1, 1], options=both).y, [[1, 0], [0, 1], [NAN, 1]])
    assert reader.columns(p=[1, 0, 1], q=[0.5, 2, 3], options=both).task.target.kind == "regression"


@pytest.mark.parametrize(("bounds", "y"), [("value", [3, 0.5, 100]), ("unknown", [3, NAN, NAN])])
def test_bounds(reader, bounds, y):
    np.testing.assert_array_equal(reader.columns(label=[3, "<0,5", "≥ 100"], options={"bounds": bounds}).y[:, 0], y)


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([3, 4, "> 100"], {}, r"line 4, column 'label': '> 100'.*--bounds"),
        ([0.5, 1.5, 2.5, "cloudy"], {}, r"line 5.*'cloudy'.*--na"),
        ([0.5, 0, 2.5], {"log_target": True}, r"line 3.*no logarithm"),
        (["a", "b"], {"log_target": True}, "for regression"),
        (["a", "a", ""], {}, "one class"),
        (["", "", ""], {}, "no values"),
        ([f"t{i}" for i in range(30)], {}, "too many"),
        (["a", "b"], {"task": "regresion"}, "Did you mean 'regression'"),
        (["a", "b"], {"target": "lable"}, "Did you mean 'label'"),
    ],
)
def test_refusals(reader, labels, options, message):
    with pytest.raises(InputError, match=message):
        reader.columns(label=labels, options=options)


def test_without_a_target_only_an_obvious_one_is_taken(reader):
    edges = "source,target\na,b\n"
    assert reader({"nodes.csv": "id,size,Class\na,1,u\nb,2,v", "edges.csv": edges}).task.target.names == ("Class",)
    assert "target is 'Class'" in reader.said
    assert "candidates are 'x', 'y'" in reader.refusal({"nodes.csv": "id,x,y\na,1.5,2\nb,2,3.5", "edges.csv": edges})


def parts(data):
    (split,) = data.public_splits
    return split.train.tolist(), split.val.tolist(), split.test.tolist()


def test_the_users_split(reader):
    named = reader.columns(label=["a", "b", "a", "b", ""], fold=["Train", "training", "dev", "TEST", "test"])
    flags = reader.columns(train_mask=[True, True, False, False], val_mask=[0, 0, 1, 0], test_mask=[0, 0, 0, 1])
    assert parts(named) == parts(flags) == ([0, 1], [2], [3])
    assert named.encoding.node_features == flags.encoding.node_features == ()
    assert reader.columns(split=["train", "test"], options={"split_column": "none"}).public_splits == ()
    with pytest.raises(InputError, match=r"line 3.*'tset'.*--split-column"):
        reader.columns(split=["train", "tset"])


def test_validation_rows_come_out_of_training_if_there_are_none(reader):
    data = reader.columns(split=["train"] * 24 + ["test"] * 4)
    train, val, test = parts(data)
    assert (sorted(train + val), test) == (list(range(24)), [24, 25, 26, 27])
    assert sorted(data.y[val, 0]) == [0, 0, 1, 1]
