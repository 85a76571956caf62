# Rscript groups.R, in this folder: each judge's likelihood by integrate(), and loo's PSIS of those.
# wine-draws.csv holds every tenth draw of
#   of.bayes("rating ~ temp + contact + (1 | judge)", of.example("wine"), seed=1)
# as the four thresholds, the two slopes, the SD and the nine judges' effects.
# With 400 draws the tail has 60. At most other counts, loo rounds its length up and ArviZ down.
wine <- ordinal::wine
draws <- as.matrix(read.csv("wine-draws.csv", header = FALSE))
judge <- function(draw, rows) {
  cuts <- c(-Inf, draw[1:4], Inf)
  eta <- draw[5] * (rows$temp == "warm") + draw[6] * (rows$contact == "yes")
  y <- as.integer(rows$rating)
  given <- function(u) {
    shift <- outer(eta, draw[7] * u, "+")
    exp(colSums(log(plogis(cuts[y + 1] - shift) - plogis(cuts[y] - shift)))) * dnorm(u)
  }
  log(integrate(given, -8, 8, rel.tol = 1e-9, abs.tol = 0)$value)
}
each <- sapply(split(wine, wine$judge), function(rows) apply(draws, 1, judge, rows))
found <- loo::loo(each, r_eff = 1)
jsonlite::write_json(
  list(
    loo = as.character(packageVersion("loo")),
    elpd = found$pointwise[, "elpd_loo"], p_loo = found$pointwise[, "p_loo"],
    pareto_k = found$diagnostics$pareto_k, std_error = found$estimates["elpd_loo", "SE"]
  ),
  "groups.json", digits = 8, auto_unbox = TRUE
)
