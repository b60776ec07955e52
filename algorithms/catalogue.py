"""Every algorithm: its help, its parameters and its outputs."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ..core.settings import Filters, Power, Study, Validation
from . import groups as g
from .algorithm import Tool
from .parameters import (
    Source,
    advanced,
    choice,
    field,
    flag,
    folder,
    layers,
    number,
    raster,
    setting,
    sink,
    source,
    text,
)

start = partial(Tool, module="start", group="1. Start here")
prepare = partial(Tool, module="prepare", group="2. Prepare")
availability = partial(Tool, module="availability", group="3. Availability")
fit = partial(Tool, module="fit", group="4. Fit")
apply = partial(Tool, module="apply", group="5. Apply")
check = partial(Tool, module="check", group="6. Check")
screen, study, power = partial(setting, Filters), partial(setting, Study), partial(setting, Power)

_STEP_METHOD = choice(
    "METHOD",
    "Method",
    "issf estimates movement and selection together; ssf leaves movement out; point_process takes irregular fixes as they are; point_process_grid is Mercker et al.'s form.",
    ("issf", "ssf", "point_process", "point_process_grid"),
)
_SAMPLE = source(
    "INPUT",
    "Used and available sample",
    "From 'Available points' or 'Available steps', after 'Add covariates'.",
    Source.Vector,
    optional=False,
)
_TRACK = sink(
    "OUTPUT",
    "Track",
    "With the fields animal, time (UTC) and burst, in a CRS in ground metres.",
    Source.VectorPoint,
)
_REJECTED = sink(
    "REJECTED",
    "Rejected fixes",
    "Every row that was not kept, with its reason.",
    Source.VectorPoint,
)
_FITTED = [g.COEFFICIENTS, g.MODEL, *g.REPORT]
_STEP_METHODS = ("issf", "ssf", "point_process")

TOOLS = [
    start(
        "example_data",
        title="Example data",
        help="Simulates a few animals on two rasters, to try the tools on. The animals switch between foraging and travelling and select their habitat; the true parameters are in the log and in a table.",
        parameters=[
            *advanced(
                number("ANIMALS", "Animals", "How many to simulate.", 4, True, 1, 100),
                number("FIXES", "Fixes per animal", "One every hour.", 500, True, 20, 20_000),
            ),
            *g.SEED,
            sink("TRACK", "Example track", "With the true state of each fix.", Source.VectorPoint),
            raster("COVARIATE", "forage", "A continuous raster."),
            raster("LANDCOVER", "landcover", "A categorical raster."),
            sink("TRUTH", "True parameters", "What the models should find."),
        ],
        numbers=g.TRACK_NUMBERS[:2],
    ),
    start(
        "map_selection",
        title="Map habitat selection (RSF)",
        help="Maps where in their ranges the animals spend their time. A resource selection function compares the fixes with points spread over each animal's home range.\nFixes of a track are not independent, so the p-values and intervals come from moving the track over the landscape, or with five or more animals from how the animals differ.",
        parameters=[
            *g.fixes(),
            *g.LANDSCAPE,
            g.FORMULA,
            *advanced(*g.RANGE, g.RANGES, *g.POINTS),
            *g.RSF,
            *g.POPULATION,
            *advanced(
                replace(
                    g.INTERVAL, help="Thins the fixes to this interval. Empty: all fixes are used."
                ),
                g.TOLERANCE,
            ),
            *g.AREA,
            *g.MAP_TIME,
            *g.SEED,
            g.MAP,
            g.OUTSIDE,
            g.SIMULATED,
            *_FITTED,
        ],
        numbers=g.TRACK_NUMBERS + g.FIT_NUMBERS,
    ),
    start(
        "map_space_use",
        title="Map space use (iSSF)",
        help="Maps where animals that move like these would spend their time in the long run. An integrated step-selection function compares each step with steps that the animal could have taken.\nThe track is thinned to a regular interval, and no step spans a gap. NoData is impassable.",
        parameters=[
            *g.fixes(),
            *g.LANDSCAPE,
            g.FORMULA,
            _STEP_METHOD,
            *g.SCHEDULE,
            *advanced(*g.CONTROLS),
            *g.CHOOSE_MOVEMENT,
            *g.POPULATION,
            *g.AREA,
            *g.MAP_TIME,
            *advanced(g.MAP_TYPE, *g.PATHS),
            *g.SEED,
            g.MAP,
            g.OUTSIDE,
            g.SIMULATED,
            *_FITTED,
        ],
        numbers=g.TRACK_NUMBERS + g.FIT_NUMBERS,
    ),
    start(
        "map_behaviour",
        title="Map behaviour (HMM)",
        help="Finds behavioural states in the step lengths and turns, and maps how likely each is in each habitat. A hidden Markov model is fitted from many starts, so it needs no starting values.\nWithout rasters it decodes the states and makes no map. For irregular or Argos fixes, run 'Smooth track' first.",
        parameters=[
            *g.fixes(),
            *g.LANDSCAPE,
            g.N_STATES,
            g.SWITCHING,
            *g.SCHEDULE,
            *g.STREAMS,
            *g.SEARCH,
            *g.AREA,
            *g.MAP_TIME,
            *g.SEED,
            g.MAP,
            g.OUTSIDE,
            g.STATES,
            g.STEP_LINES,
            g.SIMULATED,
            *_FITTED,
        ],
        numbers=g.TRACK_NUMBERS + g.FIT_NUMBERS,
    ),
    start(
        "compare_methods",
        title="Compare methods",
        help="Runs the RSF, the iSSF and the HMM on the same data, and sets them side by side. They answer different questions; the report says where they agree and which suits these data.\nA model that the data cannot support is left out, with the reason.",
        parameters=[
            *g.fixes(),
            *g.LANDSCAPE,
            g.FORMULA,
            g.N_STATES,
            *g.SCHEDULE,
            *advanced(g.ANGLE_MEAN, *g.RANGE, g.RANGES),
            *g.AREA,
            *g.SEED,
            raster("RSF_MAP", "RSF map", "Relative use."),
            raster("ISSF_MAP", "iSSF map", "Long-run use."),
            raster("HMM_MAP", "HMM map", "One band for each state."),
            g.STATES,
            replace(g.COEFFICIENTS, help="Of all three, with a column 'model'."),
            *g.REPORT,
        ],
        numbers=g.TRACK_NUMBERS,
    ),
    prepare(
        "build_track",
        title="Build track",
        help="Cleans a collar export into a track. Hidden, blank, 0,0 and duplicate fixes are always rejected; the other screens are optional.\nThe report shows each animal's sampling and suggests an interval. The layer works with the temporal controller.",
        parameters=[
            *g.fixes(),
            screen(
                "MAX_SPEED",
                "Highest plausible speed (km/h)",
                "Rejects fixes that could only be reached faster.",
            ),
            screen(
                "SPIKE_SPEED",
                "Speed of a spike (km/h)",
                "Rejects a fix reached and left faster than this, out and back.",
            ),
            screen("MAX_DOP", "Highest DOP", "Rejects fixes with a poorer dilution of precision."),
            screen(
                "SKIP_DAYS", "Days to skip after capture", "Counted from each animal's first fix."
            ),
            *advanced(
                screen(
                    "SPIKE_ANGLE",
                    "Sharpness of a spike (degrees)",
                    "The widest angle between the way out and the way back.",
                    high=180,
                ),
                field("DOP_FIELD", "DOP field", "Empty: recognised from the usual names."),
            ),
            *g.SCHEDULE,
            _TRACK,
            _REJECTED,
            *g.REPORT,
        ],
        numbers=g.TRACK_NUMBERS,
    ),
    prepare(
        "resample_track",
        title="Resample track",
        help="Thins a track to a regular interval and numbers its bursts. No fix is moved or invented.",
        parameters=[
            *g.fixes(),
            g.INTERVAL,
            g.TOLERANCE,
            *advanced(
                number(
                    "THIN", "Or: keep one fix in", "Thins by count instead of by time.", 1, True, 1
                )
            ),
            _TRACK,
        ],
        numbers=g.TRACK_NUMBERS,
    ),
    prepare(
        "smooth_track",
        title="Smooth track",
        help="Turns Argos or noisy GPS fixes into a regular track with standard errors. It fits a continuous-time correlated random walk to each animal, after removing outliers.\nPositions with no fix nearby in time are flagged as interpolated, and long gaps are not bridged.",
        parameters=[
            *g.fixes(),
            *g.SMOOTHING,
            replace(
                _TRACK,
                help="Regular positions with x_se and y_se in metres, xy_corr and interpolated.",
            ),
            _REJECTED,
            *g.REPORT,
        ],
        numbers=g.TRACK_NUMBERS,
    ),
    prepare(
        "build_steps",
        title="Build steps",
        help="Joins consecutive fixes into step lines with a length and a turning angle. No step spans a gap, and left turns are positive.",
        parameters=[
            *g.fixes(),
            g.INTERVAL,
            g.TOLERANCE,
            *advanced(
                flag(
                    "IRREGULAR",
                    "Keep irregular steps",
                    "For the point process: steps of any duration up to ten intervals.",
                )
            ),
            sink("OUTPUT", "Steps", "Each with the fields of its first fix.", Source.VectorLine),
        ],
        numbers=g.TRACK_NUMBERS,
    ),
    prepare(
        "add_covariates",
        title="Add covariates",
        help="Adds a field for each covariate to points, steps or a sample. A raster gives the value of the cell that holds the point, without interpolation.\nRun it after drawing the available places, so that they get their own values.",
        parameters=[
            *g.fixes("Points or steps", "A track, steps, or a used and available sample."),
            *g.LANDSCAPE,
            choice(
                "WHERE",
                "Where on a step",
                "The end gives the field forage, the start forage_start, and the mean along the step forage_along.",
                ("both", "end", "start", "along"),
            ),
            flag(
                "SUN",
                "Add the sun",
                "The fields sun_elevation (degrees), night (0 or 1) and hour (UTC), at a step's start.",
            ),
            sink(
                "OUTPUT",
                "With covariates",
                "The same rows with more fields.",
                Source.VectorAnyGeometry,
            ),
        ],
    ),
    availability(
        "home_range",
        title="Home range",
        help="Draws each animal's home range as a polygon. A kernel density uses the reference bandwidth, which takes fixes as independent.",
        parameters=[
            *g.fixes(),
            *g.RANGE,
            sink(
                "OUTPUT", "Home ranges", "With animal, percent and area_m2.", Source.VectorPolygon
            ),
        ],
        numbers=g.TRACK_NUMBERS[:2],
    ),
    availability(
        "available_points",
        title="Available points",
        help="Spreads available points over each animal's range, for an RSF. The fixes come with them, marked case = 1.",
        parameters=[
            *g.fixes(),
            g.RANGES,
            *g.POINTS,
            *advanced(*g.RANGE),
            *g.SEED,
            sink(
                "OUTPUT",
                "Used and available points",
                "With case, stratum and weight, the area in m² that a point stands for.",
                Source.VectorPoint,
            ),
        ],
        numbers=g.TRACK_NUMBERS[:2],
    ),
    availability(
        "available_steps",
        title="Available steps",
        help="Draws control steps for each observed step, from each animal's own fitted kernel. The kernel travels in the fields that begin with sl_ and ta_.",
        parameters=[
            *g.fixes("Steps", "From 'Build steps'. Fixes work too."),
            *g.CONTROLS,
            *advanced(
                flag("GRID", "Square grid of Mercker et al.", "Instead of controls from a kernel.")
            ),
            *g.SCHEDULE,
            *g.SEED,
            sink(
                "OUTPUT", "Observed and control steps", "With case and stratum.", Source.VectorLine
            ),
        ],
        numbers=("N_ANIMALS", "N_STEPS"),
    ),
    fit(
        "fit_selection",
        title="Fit selection model",
        help="Fits an RSF to a sample of points, or a step-selection model to a sample of steps.\nWith fewer than five animals, also give the rasters here: the default test moves the track over them. Without them an RSF has no p-values.",
        parameters=[
            _SAMPLE,
            *g.LANDSCAPE,
            g.FORMULA,
            *advanced(
                choice(
                    "METHOD",
                    "Method for steps",
                    "Irregular steps are always fitted as a point process.",
                    _STEP_METHODS,
                )
            ),
            *g.CHOOSE_MOVEMENT,
            *g.RSF,
            *g.POPULATION,
            *g.SEED,
            *_FITTED,
        ],
        numbers=g.FIT_NUMBERS,
    ),
    fit(
        "fit_hmm",
        title="Fit hidden Markov model",
        help="Fits behavioural states to a track or its steps, and decodes them. Covariates may be fields or layers.",
        parameters=[
            *g.fixes("Track or steps", "Regular fixes, or steps from 'Build steps'."),
            g.N_STATES,
            g.SWITCHING,
            *advanced(*g.LANDSCAPE),
            *g.SCHEDULE,
            *g.STREAMS,
            *g.SEARCH,
            *g.SEED,
            g.STATES,
            g.STEP_LINES,
            *_FITTED,
        ],
        numbers=g.TRACK_NUMBERS + g.FIT_NUMBERS,
    ),
    fit(
        "fit_hmm_ssf",
        title="Fit state-switching SSF",
        help="Fits movement and habitat selection that differ by behavioural state (HMM-SSF). Given the rasters, it maps each state's long-run use.",
        parameters=[
            replace(_SAMPLE, label="Observed and control steps", help="From 'Available steps'."),
            *g.LANDSCAPE,
            g.N_STATES,
            replace(g.FORMULA, label="Formula for selection"),
            *advanced(
                text(
                    "TRANSITION_FORMULA",
                    "Formula for the transitions",
                    "Empty: constant. Covariates are taken at the step's start.",
                )
            ),
            *g.SEARCH,
            *g.AREA,
            *g.SEED,
            replace(g.MAP, help="Band k is the long-run use of an animal that stays in state k."),
            g.STATES,
            g.STEP_LINES,
            *_FITTED,
        ],
        numbers=g.FIT_NUMBERS,
    ),
    fit(
        "move_persistence",
        title="Move persistence",
        help="Estimates, from 0 to 1, how much each step carries on from the last. It is a continuous alternative to states, for a regular track.",
        parameters=[
            *g.fixes("Regular track", "Such as the output of 'Smooth track'."),
            *g.SCHEDULE,
            sink(
                "OUTPUT",
                "Move persistence",
                "The fixes with persistence and its 95 % interval, p_lower to p_upper.",
                Source.VectorPoint,
            ),
            *g.REPORT,
        ],
        numbers=g.TRACK_NUMBERS[:2],
    ),
    fit(
        "fit_with_error",
        title="Fit with location error",
        help="Carries location error into a model. It draws several tracks from the smoother, fits the model to each, and pools them by Rubin's rules.",
        parameters=[
            *g.fixes(),
            *g.LANDSCAPE,
            choice(
                "METHOD",
                "Model",
                "A hidden Markov model, a resource selection function or a step-selection function.",
                ("hmm", "rsf", "issf", "ssf"),
            ),
            g.FORMULA,
            g.N_STATES,
            *g.SMOOTHING,
            *advanced(
                g.smoothing(
                    "N_DRAWS", "Drawn tracks", "More give steadier intervals.", low=2, high=1000
                ),
                g.ANGLE_MEAN,
            ),
            *g.AREA,
            *g.SEED,
            g.MAP,
            replace(g.STATES, help="The most likely track, decoded by the pooled HMM."),
            *_FITTED,
        ],
        numbers=g.TRACK_NUMBERS[:2],
    ),
    apply(
        "predict_raster",
        title="Predict raster",
        help="Maps a model on any rasters that have the names it was fitted with. An RSF gives relative use, a step model long-run use, and an HMM the probability of each state.",
        parameters=[
            g.MODEL_INPUT,
            *g.LANDSCAPE,
            g.MAP_TYPE,
            *g.AREA,
            *g.MAP_TIME,
            *advanced(
                *g.PATHS, g.mapping("N_CLASSES", "Equal-area classes", "How many.", low=2, high=100)
            ),
            *g.SEED,
            g.MAP,
            raster(
                "SE",
                "Standard errors",
                "Of log-RSS against typical habitat, or of the state probabilities.",
                usual=False,
            ),
            raster("CLASSES", "Equal-area classes", "1 is the least used.", usual=False),
            g.OUTSIDE,
        ],
    ),
    apply(
        "effect_curves",
        title="Effect curves",
        help="Tabulates and plots what a model says about each covariate, with 95 % bands: log-RSS, speed and directionality, or state and transition probabilities.",
        parameters=[
            g.MODEL_INPUT,
            *advanced(
                text(
                    "REFERENCES",
                    "Reference values",
                    "Where log-RSS is zero, such as: elevation = 100; slope = 0. Empty: the median of the used places.",
                )
            ),
            sink("OUTPUT", "Curves", "One row for each quantity, covariate, series and value."),
            *g.REPORT,
        ],
    ),
    apply(
        "decode_states",
        title="Decode states",
        help="Decodes the states of any animals with a fitted HMM, without refitting. The track is thinned to the model's interval.",
        parameters=[
            *g.fixes("Track or steps", "For an HMM-SSF, steps with their controls."),
            g.MODEL_INPUT,
            *g.LANDSCAPE,
            g.STATES,
            g.STEP_LINES,
        ],
    ),
    apply(
        "simulate_paths",
        title="Simulate paths",
        help="Simulates tracks from a model. Step models walk on the rasters and cannot enter NoData; an RSF gives independent points.",
        parameters=[
            g.MODEL_INPUT,
            *g.LANDSCAPE,
            *g.PATHS,
            *g.AREA,
            *g.MAP_TIME,
            *g.SEED,
            replace(_TRACK, label="Simulated paths"),
        ],
    ),
    check(
        "validate_model",
        title="Validate model",
        help="Tests how well a model predicts data that it has not seen, and whether animals simulated from it move like the real ones. Each check ends in a sentence on how to read it.\nAlso give covariates that the model lacks: the calibration plots show whether it misses them.",
        parameters=[
            *g.fixes("Fixes", "Those to which the model was fitted."),
            g.MODEL_INPUT,
            *g.LANDSCAPE,
            setting(
                Validation,
                "BLOCKS",
                "Leave out",
                "One animal at a time, or blocks of time. With one animal, blocks of time.",
            ),
            source(
                "TEST",
                "Or: separate fixes to test on",
                "The model is judged on these as it is, without refitting.",
                Source.Vector,
            ),
            *advanced(
                setting(Validation, "N_FOLDS", "Blocks of time", "How many.", low=2, high=100),
                g.RANGES,
                g.RANGE[-1],
            ),
            *g.SEED,
            sink("OUTPUT", "Checks", "Each check's value, result and reading."),
            *g.REPORT,
        ],
    ),
    check(
        "compare_models",
        title="Compare models",
        help="Ranks models by AIC and BIC, with weights. They must be fitted to the same fixes and controls, which is easiest by giving one sample and several formulas.",
        parameters=[
            layers("MODELS", "Model files", "Two or more that MoveHab wrote.", Source.File),
            source(
                "INPUT",
                "Or: a used and available sample",
                "To which each formula is fitted.",
                Source.Vector,
            ),
            text(
                "FORMULAS",
                "Candidate formulas",
                "One to a line, or parted by semicolons.",
                lines=True,
            ),
            *advanced(
                *g.LANDSCAPE,
                choice("METHOD", "Method for steps", "As in 'Fit selection model'.", _STEP_METHODS),
            ),
            sink("OUTPUT", "Ranking", "From the best AIC to the worst."),
            replace(g.MODEL, label="Best model"),
            *g.REPORT,
        ],
    ),
    check(
        "power_check",
        title="Power check",
        help="Shows what your study can detect. It simulates animals that move like yours, on your raster and schedule, without and with selection, and tests each simulated study by each method.",
        parameters=[
            *g.fixes(),
            *g.LANDSCAPE,
            power("COVARIATE", "Covariate to test", "Empty: the first continuous one."),
            power(
                "EFFECTS",
                "Strengths of selection",
                "Log-RSS per standard deviation, such as: 0.25, 0.5, 1. Empty: three that span your study's power.",
            ),
            power(
                "REPLICATES", "Replicates", "Simulated studies for each effect and design.", low=1
            ),
            *advanced(
                power(
                    "MORE_ANIMALS",
                    "Also try so many times the animals",
                    "1 for none.",
                    low=1,
                    high=20,
                ),
                power(
                    "LONGER_INTERVAL",
                    "Also try so many times the interval",
                    "1 for none.",
                    low=1,
                    high=100,
                ),
            ),
            *g.SCHEDULE,
            *g.SCHEDULER,
            *g.SEED,
            sink(
                "RATES",
                "Rates",
                "Detection rates of the study as tracked; an effect of 0 gives the false positives.",
            ),
            sink(
                "DESIGNS",
                "Rates of all designs",
                "Also with more animals and a longer interval.",
                usual=False,
            ),
            *g.REPORT,
        ],
    ),
    check(
        "simulation_study",
        title="Simulation study",
        help="Repeats Mercker et al.'s comparison of methods on simulated landscapes: how often does each find selection that is, or is not, there?\nEach landscape is saved as it finishes, so a run into the same folder resumes. The paper's size is 400 landscapes.",
        parameters=[
            study(
                "LANDSCAPES", "Landscapes", "Each takes several seconds with all methods.", low=1
            ),
            study(
                "METHODS", "Methods", "RSF is MoveHab's default test; the others are the paper's."
            ),
            study("DUMMIES", "Dummy points per fix", "The paper used 8, 80, 230."),
            study("FOCAL", "Covariates to test", "Any of: habitat, distance, angle."),
            *advanced(
                study(
                    "TRIPS",
                    "Trips per landscape",
                    "With selection, and as many without.",
                    low=1,
                    high=100,
                )
            ),
            *g.SCHEDULER,
            *g.SEED,
            folder("FOLDER", "Folder for results", "Keep it to resume a run.", usual=True),
            sink("TESTS", "Tests", "One row for every test."),
            sink("RATES", "Rates", "Type I error and power, with bootstrap intervals."),
            *g.REPORT[1:],
        ],
    ),
]
