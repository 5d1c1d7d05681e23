# bnlearn's side of the benchmarks. Times leave out starting R and reading the data.
suppressMessages(library(bnlearn))
arguments <- commandArgs(trailingOnly = TRUE)
rows_in <- function(path) read.csv(path, colClasses = "factor", na.strings = "", check.names = FALSE)
seconds <- function(work) system.time(work)[["elapsed"]]
report <- function(time, graph, ...) cat(time, sprintf("%.6f", ...), t(arcs(graph)), "\n")

if (arguments[1] == "sample") {
  network <- read.bif(arguments[2])
  cat(median(replicate(3, seconds(rbn(network, as.numeric(arguments[3]))))), "\n")
} else if (arguments[1] == "structure") {
  rows <- rows_in(arguments[2])
  for (search in list(hc, tabu)) {
    time <- seconds(graph <- search(rows, score = "bic"))
    report(time, graph, score(graph, rows, type = "bic"))
  }
} else if (arguments[1] == "hc") {
  rows <- rows_in(arguments[2])
  time <- seconds(graph <- hc(rows, score = "bic"))
  report(time, graph, score(graph, rows, type = "bic"))
} else if (arguments[1] == "gaussian") {
  rows <- read.csv(arguments[2], check.names = FALSE)
  for (search in list(hc, tabu)) {
    time <- seconds(graph <- search(rows, score = "bic-g"))
    report(time, graph, score(graph, rows, type = "bic-g"))
  }
} else if (arguments[1] == "incomplete") {
  rows <- rows_in(arguments[2])
  set.seed(1)
  time <- seconds(found <- structural.em(rows, fit = "bayes", return.all = TRUE))
  held_out <- rows_in(arguments[3])
  for (name in names(rows)) held_out[[name]] <- factor(held_out[[name]], levels(rows[[name]]))
  report(time, found$dag, logLik(found$fitted, held_out) / nrow(held_out))
}
