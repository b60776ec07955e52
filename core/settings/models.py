"""Settings for fitting, mapping and checking models."""

from dataclasses import dataclass
from typing import Literal

from .base import DEFAULT_SEED, Settings
from .ranges import RangeMethod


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
    range_pull: Literal["auto", "none"] = "auto"
    weighting: Literal["auto", "fixes"] = "auto"
    reference_classes: str = ""
    # Resource selection
    home_range: RangeMethod = "mcp"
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

    @property
    def textbook(self) -> bool:
        return self.range_pull == "none" and self.weighting == "fixes"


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
    reference_classes: str = ""


@dataclass(frozen=True)
class Mapping(Settings):
    map_type: Literal[
        "use", "potential_use", "simulated_use", "transient", "corridor", "habitat_weight"
    ] = "use"
    map_time: str = ""
    map_at: str = ""
    map_effects: Literal["supported", "as_fitted"] = "supported"
    n_paths: int | None = None
    path_steps: int = 100
    n_classes: int = 10
    seed: int = DEFAULT_SEED


@dataclass(frozen=True)
class Validation(Settings):
    blocks: Literal["animal", "time"] = "animal"
    n_folds: int = 5
    map_at: str = ""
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
