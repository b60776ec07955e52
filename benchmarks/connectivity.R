# The resistance between two cells by samc: the visits to the first, over its conductances.
suppressMessages(library(samc))
arguments <- commandArgs(TRUE)
size <- as.integer(arguments[2])
cells <- as.integer(arguments[3:4]) + 1
values <- readBin(arguments[1], "double", size^2)
absorption <- replace(numeric(size^2), cells[2], 1)
grids <- lapply(list(values, absorption), matrix, nrow = size, byrow = TRUE)
began <- proc.time()
chain <- samc(grids[[1]], grids[[2]],
  model = list(fun = function(x) (x[1] + x[2]) / 2, dir = 4, sym = TRUE),
  options = list(method = arguments[5], threads = 1, override = TRUE)
)
visits <- visitation(chain, origin = cells[1])[cells[1]]
taken <- proc.time() - began
links <- sum(values[cells[1]] + values[cells[1] + c(-1, 1, -size, size)]) / 2
cat(taken[[1]] + taken[[2]], visits / links, "\n")
