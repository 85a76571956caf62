# Times R jobs for run.py. Reads one line of JSON for each, and answers with one line.
suppressMessages(library(ordinal))
here <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
source(file.path(here, "laplace.R"))

# A compiled brms model without draws. Each formula is compiled once.
compiled <- list()
compile_brms <- function(f, d) {
  makevars <- tempfile()  # conda-forge's rstan needs this flag to find TBB
  writeLines("CXX17FLAGS += -DTBB_INTERFACE_NEW", makevars)
  Sys.setenv(R_MAKEVARS_USER = makevars)
  key <- deparse1(f)
  compiled[[key]] <<- compiled[[key]] %||% brms::brm(f, d, brms::cumulative(), chains = 0)
}

least_ess <- function(fit) {
  draws <- posterior::as_draws_df(fit, variable = "^(b_|sd_)", regex = TRUE)
  min(posterior::summarise_draws(draws, "ess_bulk")$ess_bulk)
}

time_job <- function(job) {
  run <- function(code) eval(parse(text = code), globalenv())
  out <<- NULL
  gc()
  path <<- job$path
  d <<- data.table::fread(job$csv, stringsAsFactors = TRUE, data.table = FALSE)
  if (length(unique(d$y)) <= 200) d$y <<- ordered(d$y)
  f <<- as.formula(job$formula, globalenv())
  for (package in regmatches(job$call, gregexpr("[\\w.]+(?=::)", job$call, perl = TRUE))[[1]]) {
    loadNamespace(package)
  }
  run(job$before)
  call <- parse(text = job$call)
  spent <- times <- c()
  while (length(times) < 40 && sum(spent[-1]) < 0.3 && sum(spent) < 3) {
    start <- Sys.time()
    out <<- eval(call, globalenv())
    spent <- c(spent, as.numeric(Sys.time() - start, units = "secs"))
    times <- c(times, tail(spent, 1) / run(job$per))
  }
  list(seconds = min(times), figure = if (nzchar(job$figure)) as.numeric(run(job$figure)) else NA)
}

input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  answer <- tryCatch(
    suppressMessages(suppressWarnings(time_job(jsonlite::fromJSON(line)))),
    error = function(error) list(error = conditionMessage(error))
  )
  cat("\nANSWER", jsonlite::toJSON(answer, auto_unbox = TRUE, digits = 12, na = "null"), "\n")
  flush(stdout())
}
