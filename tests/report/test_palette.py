from unsmooth.report.palette import class_style, method_styles


def test_common_methods_look_the_same_in_every_report():
    crowd = method_styles(["appnp", "plain", "residual+tgcl", "dsgnn"])
    assert method_styles(["dsgnn"])["dsgnn"] == crowd["dsgnn"]
    assert method_styles(["tgcl+residual"])["tgcl+residual"] == crowd["residual+tgcl"]


def test_no_two_methods_or_classes_look_alike():
    methods = ["plain", "tgcl", "jknet", *(f"m{i}" for i in range(30))]
    assert len(set(method_styles(methods).values())) == len(methods)
    assert method_styles(methods) == method_styles(reversed(methods))
    assert len({class_style(index) for index in range(45)}) == 45
