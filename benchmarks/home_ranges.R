# Model selection and AKDE in ctmm, with its defaults. Usage: Rscript home_ranges.R TRACK.csv
# Prints the CPU seconds, the effective sample and the 95 % area in m2 on its last line.
suppressPackageStartupMessages(library(ctmm))
fixes <- read.csv(commandArgs(TRUE)[1])
errors <- ctmm:::new.UERE(list(
  UERE = matrix(0, dimnames = list("all", "horizontal")),
  DOF = matrix(0, dimnames = list("all", "horizontal"))
), info = list())
info <- list(identity = "animal", timezone = "UTC", projection = "EPSG:5070")
track <- ctmm:::new.telemetry(fixes, info = info, UERE = errors)
taken <- system.time({
  model <- ctmm.select(track, ctmm.guess(track, interactive = FALSE))
  range <- akde(track, model)
})
area <- summary(range, units = FALSE)
cat(taken[["user.self"]], area$DOF[["area"]], area$CI[2], "\n")
