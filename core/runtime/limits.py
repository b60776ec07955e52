"""Sizes past which a run is refused before it exhausts time or memory."""

from dataclasses import dataclass

from .errors import MoveHabError


@dataclass(frozen=True)
class Limit:
    most: int
    what: str
    remedy: str

    def check(self, count: float) -> None:
        if count > self.most:
            raise MoveHabError(
                f"{count:,.0f} {self.what} are more than the limit of {self.most:,}. {self.remedy}"
            )


FIXES = Limit(10_000_000, "rows", "Split the data by animal or by season.")
TEXT_BYTES = Limit(2_000_000_000, "bytes of text", "Remove unused columns or split the file.")
SURVEY_ROWS = Limit(100_000, "rows in SURVEY", "Add up the counts and efforts of each site.")
SAMPLE_ROWS = Limit(
    100_000_000, "used and available rows", "Ask for fewer controls or available points."
)
DESIGN_CELLS = Limit(
    800_000_000,
    "values in the model matrix",
    "Ask for fewer controls or available points, or shorten the formula.",
)
FORMULA_LENGTH = Limit(10_000, "characters in the formula", "Shorten the formula.")
TERMS = Limit(100, "formula terms", "Shorten the formula.")
COEFFICIENTS = Limit(500, "coefficients", "Shorten the formula or merge classes.")
LEVELS = Limit(100, "classes", "Merge classes, or use it as a continuous covariate.")
CONTROLS = Limit(10_000, "controls per step", "Ask for fewer controls.")
STATES = Limit(10, "states", "Ask for fewer states; tracks rarely support more than four.")
MAP_CELLS = Limit(1_000_000_000, "map cells", "Set a smaller map extent or use coarser rasters.")
SIMULATED_FIXES = Limit(10_000_000, "simulated fixes", "Ask for fewer or shorter paths.")
STUDY_TRACKS = Limit(1_000_000, "simulated tracks", "Ask for fewer landscapes or replicates.")
MODEL_BYTES = Limit(200_000_000, "bytes", "Choose a model file that MoveHab wrote.")
STARTING_PLACES = Limit(
    1000, "places in FROM", "Merge them, with 'Dissolve' or 'Collect geometries'."
)
DESTINATIONS = Limit(50, "destinations", "Merge them, with 'Dissolve' or 'Collect geometries'.")
IMPACT_ZONES = Limit(1000, "zones", "Merge them, with 'Dissolve'.")
NETWORK_CELLS = Limit(2_000_000, "map cells", "Set a larger CELL_SIZE, or a smaller AREA.")
