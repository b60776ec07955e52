"""Every choice that a user can make, with its default.

A tool's parameter is the field's name in capitals. None means "work it out from the data".
The toolbox reads this file while QGIS starts, so it imports nothing heavy.
"""

from dataclasses import dataclass
from typing import Literal, get_args, get_origin, get_type_hints

from .errors import MoveHabError, listed

DEFAULT_SEED = 1


def choices(kind: type, name: str) -> tuple[str, ...]:
    hint = get_type_hints(kind)[name]
    return get_args(hint) if get_origin(hint) is Literal else ()


class Settings:
    def __post_init__(self) -> None:
        for name, hint in get_type_hints(type(self)).items():
            value = getattr(self, name)
            if get_origin(hint) is Literal and value not in get_args(hint):
                raise MoveHabError(
                    f"{name.upper()} is '{value}'. Choose one of {listed(get_args(hint))}."
                )


@dataclass(frozen=True)
class Reading(Settings):
    """How to read a table. Empty names are recognised."""

    id_field: str = ""
    time_field: str = ""
    x_field: str = ""
    y_field: str = ""
    time_zone: str = "UTC"
    date_order: Literal["auto", "day_first", "month_first"] = "auto"


@dataclass(frozen=True)
class Filters(Settings):
    """Screens for implausible fixes. None turns one off. Speeds are in km/h."""

    skip_days: float | None = None
    max_dop: float | None = None
    dop_field: str = ""
    max_speed: float | None = None
    spike_speed: float | None = None
    spike_angle: float = 15.0  # degrees between the way out and the way back


@dataclass(frozen=True)
class Selection(Settings):
    method: Literal["rsf", "issf", "ssf", "point_process", "point_process_grid"] = "rsf"
    formula: str = ""
    seed: int = DEFAULT_SEED
    interval: float | None = None
    tolerance: float | None = None
    population: Literal[
        "auto",
        "pooled",
        "robust",
        "robust_uncorrected",
        "two_step",
        "random_slopes",
        "random_slopes_ml",
    ] = "auto"
    lasso: bool = False
    # Resource selection
    home_range: Literal["mcp", "kde", "extent"] = "mcp"
    percent: float | None = None
    buffer: float = 0.0
    n_available: int | None = None
    available_ratio: float | None = None
    available_density: float | None = None  # per square kilometre
    layout: Literal["even", "random", "regular"] = "even"
    form: Literal["poisson", "logistic", "weighted"] = "poisson"
    thin: int = 1
    autocorrelation_weights: bool = False
    sweep: bool = False
    # Step selection
    step_distribution: Literal["gamma", "exponential", "lognormal", "halfnormal"] = "gamma"
    turn_distribution: Literal["vonmises", "uniform"] = "vonmises"
    n_controls: int | None = None
    choose_movement: bool = False


@dataclass(frozen=True)
class Behaviour(Settings):
    n_states: int = 2
    formula: str = ""
    seed: int = DEFAULT_SEED
    interval: float | None = None
    tolerance: float | None = None
    angle_mean: Literal["estimate", "zero"] = "estimate"
    step_distribution: Literal["gamma", "weibull", "exponential", "lognormal"] = "gamma"
    turn_distribution: Literal["vonmises", "wrapped_cauchy", "none"] = "vonmises"
    streams: str = ""
    observation_formulas: str = ""
    selection_formula: str = ""
    direction: str = ""
    initial: Literal["estimate", "stationary"] = "estimate"
    known_states: str = ""
    state_names: str = ""
    starting_values: str = ""
    n_starts: int | None = None
    compare_states: int | None = None


@dataclass(frozen=True)
class Mapping(Settings):
    map_type: Literal["use", "simulated_use", "transient", "corridor", "habitat_weight"] = "use"
    map_time: str = ""
    n_paths: int | None = None
    path_steps: int = 100
    n_classes: int = 10
    seed: int = DEFAULT_SEED


@dataclass(frozen=True)
class Smoothing(Settings):
    interval: float | None = None
    max_gap: float | None = None  # hours
    error_field: str = ""
    remove_outliers: bool = True
    n_draws: int = 20


@dataclass(frozen=True)
class Validation(Settings):
    blocks: Literal["animal", "time"] = "animal"
    n_folds: int = 5
    seed: int = DEFAULT_SEED


@dataclass(frozen=True)
class Study(Settings):
    landscapes: int = 10
    trips: int = 5
    methods: str = "SLRM, SLRM_s, SLRM_w, SSM, iSSM, ST-PPM, RSF"
    dummies: str = "80"
    focal: str = "habitat"
    seed: int = DEFAULT_SEED


@dataclass(frozen=True)
class Power(Settings):
    covariate: str = ""
    effects: str = ""
    replicates: int = 25
    more_animals: float = 2.0
    longer_interval: int = 2
    interval: float | None = None
    tolerance: float | None = None
    seed: int = DEFAULT_SEED
