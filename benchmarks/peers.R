# Times R calls for run.py. Reads one line of JSON for each, and answers with one line.
suppressMessages(library(ordinal))
here <- dirname(sub("--file=", "", grep("--file=", commandArgs(), value = TRUE)))
source(file.path(here, "laplace.R"))

# Seconds for each effective draw of the slowest parameter. Compiling is not timed.
brms_draw <- function(f, d) {
  if (!exists("compiled", globalenv())) {
    makevars <- tempfile()  # conda-forge's rstan needs this flag to find TBB
    writeLines("CXX17FLAGS += -DTBB_INTERFACE_NEW", makevars)
    Sys.setenv(R_MAKEVARS_USER = makevars)
    compiled <<- brms::brm(f, d, brms::cumulative(), chains = 0)
  }
  seconds <- system.time(
    fit <- update(compiled, newdata = d, chains = 2, cores = 2, refresh = 0, recompile = FALSE)
  )[["elapsed"]]
  draws <- posterior::as_draws_df(fit, variable = "^(b_|sd_)", regex = TRUE)
  structure(seconds / min(posterior::summarise_draws(draws, "ess_bulk")$ess_bulk), class = "timed")
}

time_call <- function(job) {
  path <<- job$path
  d <<- data.table::fread(path, stringsAsFactors = TRUE, data.table = FALSE)
  if (length(unique(d$y)) <= 200) d$y <<- ordered(d$y)
  f <<- as.formula(job$formula, globalenv())
  call <- parse(text = job$call)
  if ("m" %in% all.vars(call)) m <<- eval(bquote(clm(.(f), data = d)), globalenv())
  if ("fit_tmb" %in% all.names(call)) load_tmb(file.path(here, "laplace.cpp"))
  for (package in regmatches(job$call, gregexpr("[\\w.]+(?=::)", job$call, perl = TRUE))[[1]]) {
    loadNamespace(package)
  }
  times <- c()
  while (length(times) < 9 && (sum(times[-1]) < 0.5 && sum(times) < 3)) {
    start <- Sys.time()
    result <- eval(call, globalenv())
    if (inherits(result, "timed")) return(list(seconds = unclass(result)))
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  fitted <- inherits(result, c("clm", "clmm", "orm", "tmb_fit", "vglm"))
  loglik <- if (isS4(result)) VGAM::logLik else logLik
  list(seconds = min(times), loglik = if (fitted) as.numeric(loglik(result)) else NA)
}

input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  answer <- tryCatch(
    suppressMessages(suppressWarnings(time_call(jsonlite::fromJSON(line)))),
    error = function(error) list(error = conditionMessage(error))
  )
  cat("\nANSWER", jsonlite::toJSON(answer, auto_unbox = TRUE, digits = 12, na = "null"), "\n")
  flush(stdout())
}
