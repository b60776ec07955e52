import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import trapezoid

from movehab.core.design.design import build, resolve
from movehab.core.design.formula import formula_text, parse
from movehab.core.runtime.errors import MoveHabError

RNG = np.random.default_rng(1)
COLUMNS = {
    "a": RNG.uniform(1, 5, 400),
    "b": RNG.normal(size=400),
    "hour": RNG.uniform(0, 24, 400),
    "land use": RNG.choice([10.0, 20, 40], 400),
}
COLUMNS["start(a)"] = COLUMNS["a"][::-1]


def design_of(formula):
    return build(resolve(parse(formula), ["a", "b", "hour", "land use"], ["land use"]), COLUMNS)


def test_terms_are_reported_as_written_and_computed_as_said():
    design = design_of("case ~ A*b + log(a + 1) + b^2 + `land use` + start(a):cos(2*hour)")
    a, b, hour, use, start = COLUMNS.values()
    expected = {
        "a": a,
        "b": b,
        "a:b": a * b,
        "log(a + 1)": np.log(a + 1),
        "b^2": b**2,
        "land use=20": use == 20,
        "land use=40": use == 40,
        "start(a):cos(2*hour)": start * np.cos(hour * np.pi / 6),
    }
    assert design.labels == list(expected)
    np.testing.assert_allclose(design.matrix(COLUMNS, 400), list(expected.values()), atol=1e-12)


def test_a_slope_by_class_leaves_no_class_without_one():
    assert len(design_of("b:`land use`").labels) == 3
    assert len(design_of("b + b:`land use`").labels) == 3


def test_a_spline_penalty_is_its_integrated_curvature():
    design, grid = design_of("s(a)"), np.linspace(COLUMNS["a"].min(), COLUMNS["a"].max(), 4001)
    coefficients = RNG.normal(size=9)
    bend = np.gradient(np.gradient(design.predict({"a": grid}, coefficients), grid), grid)
    (penalty,) = design.penalties()
    assert coefficients @ penalty.matrices[0] @ coefficients == pytest.approx(
        trapezoid(bend**2, grid), rel=1e-3
    )


def test_smooths_close_the_day_and_stay_flat_beyond_their_range():
    np.testing.assert_allclose(
        *design_of("s(hour)").matrix({"hour": np.array([1e-7, 24 - 1e-7])}, 2).T, atol=1e-6
    )
    for formula in ("s(a)", "s(a, b)", "te(a, b)", "icar(a, b)"):
        design, far = design_of(formula), {"a": np.array([5.0, 500]), "b": np.zeros(2)}
        np.testing.assert_allclose(*design.matrix(far, 2).T)
        assert design.outside(far).all()
        assert not design.outside(COLUMNS).any()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a + huor", "'huor'.*Did you mean 'hour'"),
        ("__import__('os').system('x')", "character 1"),
        ("a - b", "'-' at character 3"),
        ("log(b)", "undefined.*runs from"),
        ("s(`land use`)", "arithmetic on classes"),
        ("factor(b)", "400 classes of 'b'.*limit of 100"),
        ("s(a, k=100):s(b, k=100)", "coefficients are more than the limit"),
        ("*".join(f"a^{power}" for power in range(2, 40)), "formula terms are more than the limit"),
        ("(" * 4000 + "a", "nested too deeply"),
        ("a+" * 6000, "characters in the formula"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_formulas(formula, message):
    with pytest.raises(MoveHabError, match=message):
        design_of(formula).labels  # noqa: B018


WORDS = [
    "a",
    "b",
    "hour",
    "`land",
    "use`",
    "+",
    "+",
    ":",
    "*",
    "^",
    "(",
    ")",
    ")",
    ",",
    "1",
    "2",
    "0.5",
    "-",
    "k=",
    "~",
    "`",
    "log(",
    "sqrt(",
    "cos(",
    "start(",
    "factor(",
    "s(",
    "te(",
    "re(",
    "icar(",
    "1e99",
    "é",
]
VALUES = st.recursive(
    st.sampled_from(["a", "b", "`land use`", "`it``s`"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["log({} + 2)", "start({})", "cos(3*{})", "sqrt({})^-1.5"]),
        inner,
    ),
    max_leaves=3,
)
FORMULAS = st.recursive(
    st.builds(
        str.format, st.sampled_from(["{}", "s({}, k=5)", "factor({})", "te(hour, {})"]), VALUES
    ),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["{} + {}", "({}):({})", "({})*({})", "re({}) + {}"]),
        inner,
        inner,
    ),
    max_leaves=4,
)


@settings(max_examples=500)
@given(st.one_of(st.text(), st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join), FORMULAS))
def test_any_formula_reads_back_or_gets_a_message(formula):
    try:
        terms = parse(formula)
    except MoveHabError as error:
        assert str(error)
    else:
        assert parse(formula_text(terms)) == terms


@pytest.mark.parametrize(
    "formula", ["s(a) + b", "s(hour)", "s(a, b)", "te(a, b)", "`land use` + s(log(a)):`land use`"]
)
def test_a_prediction_is_the_matrix_times_the_coefficients(formula):
    design = design_of(formula)
    coefficients = np.random.default_rng(2).normal(size=len(design.labels))
    elsewhere = {name: values.copy() for name, values in COLUMNS.items()}
    for name in ("a", "b", "hour"):
        elsewhere[name] *= 1.5
        elsewhere[name][0] = np.nan
    elsewhere["land use"][1] = 30  # which the model does not know
    predicted = design.predict(elsewhere, coefficients)
    assert np.isnan(predicted[0])
    assert np.isfinite(predicted[2:]).all()
    np.testing.assert_allclose(predicted, coefficients @ design.matrix(elsewhere, 400), atol=1e-9)
