# The same work as corridors.py, in adehabitatHR. Usage: Rscript corridors.R TRACK.csv WEST SOUTH COLUMNS ROWS
# Prints the CPU seconds, sig1, and the 95 % and 50 % areas in m² on its last line.
suppressPackageStartupMessages(library(adehabitatHR))
arguments <- commandArgs(TRUE)
layout <- as.numeric(arguments[2:5])
fixes <- read.csv(arguments[1])
track <- as.ltraj(fixes[c("x", "y")], as.POSIXct(fixes$seconds, tz = "UTC"), "animal")
centres <- expand.grid(x = layout[1] + 50 * (1:layout[3] - 0.5), y = layout[2] + 50 * (1:layout[4] - 0.5))
grid <- SpatialPixels(SpatialPoints(centres))
taken <- system.time({
  sig1 <- liker(track, c(1, 11), sig2 = 20, le = 1001, plotit = FALSE)[[1]]$sig1
  density <- kernelbb(track, sig1, 20, grid = grid)
  areas <- kernel.area(density, c(95, 50), unin = "m", unout = "m2")
})
cat(taken[["user.self"]] + taken[["sys.self"]], sig1, areas[["95"]], areas[["50"]], "\n")
