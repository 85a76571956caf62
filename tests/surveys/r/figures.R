# Simulates households.csv, and writes what the survey package makes of it to figures.json.
# Run it in this folder. Replicate weights are stored as multipliers, to keep the file small.
suppressMessages({library(survey); library(jsonlite)})
options(survey.lonely.psu = "adjust", survey.replicates.mse = TRUE)
set.seed(20)
cell <- rep(1:22, each = 16)
d <- data.frame(stratum = (cell + 1) %/% 2, psu = 2 - cell %% 2, x = round(rnorm(352), 2),
                area = sample(c("a", "b", "c"), 352, TRUE), w = round(rlnorm(352, 4, 0.4), 1))
d$y <- 1 + findInterval(0.6 * d$x + 0.5 * (d$area == "b") + 0.6 * rnorm(22)[cell] + rlogis(352), c(-1, 0.2, 1.3))
d$population <- 2 + d$stratum %% 4
d$age <- ifelse(cell %in% c(3, 7, 8, 14), 12, sample(10:60, 352, TRUE))
d$lonely <- ifelse(cell == 22, 12, d$stratum)
write.csv(d, "households.csv", row.names = FALSE, quote = FALSE)
d$y <- factor(d$y)

tight <- list(reltol = 1e-15, maxit = 1000)
figures <- function(estimate, covariance, df) {
  order <- c(4:6, 1:3)
  list(estimate = unname(estimate[order]), vcov = unname(covariance[order, order]), df = df)
}
linearised <- function(design) {
  fit <- svyolr(y ~ x + area, design, control = tight)
  figures(coef(fit), vcov(fit), degf(design))
}
replicated <- function(design) {
  found <- withReplicates(design, function(v, data) {
    fit <- suppressWarnings(MASS::polr(y ~ x + area, cbind(data, v = v / mean(v)), weights = v, control = tight))
    c(coef(fit), fit$zeta)
  })
  c(figures(coef(found), vcov(found), degf(design)),
    list(multipliers = t(weights(design, "analysis") / d$w)[, !duplicated(cell)]))
}
design <- function(..., strata = ~stratum) svydesign(~psu, strata = strata, weights = ~w, data = d, nest = TRUE, ...)
whole <- design()
pairs <- sapply(1:11, function(h) d$w * ifelse(d$stratum == h, 2 * (d$psu == 1), 1))
draws <- weights(as.svrepdesign(whole, "subbootstrap", replicates = 30), "analysis")
given <- function(weights, type) suppressWarnings(
  svrepdesign(data = d, repweights = weights, weights = ~w, type = type, combined.weights = TRUE))

write_json(list(
  whole = linearised(whole),
  subset = linearised(subset(whole, age >= 18)),
  finite = linearised(design(fpc = ~population)),
  finite_subset = linearised(subset(design(fpc = ~population), age >= 18)),
  lonely = linearised(design(strata = ~lonely)),
  unclustered_subset = linearised(subset(svydesign(~1, strata = ~stratum, weights = ~w, data = d), age >= 18)),
  brr = replicated(as.svrepdesign(whole, "BRR")),
  fay = replicated(as.svrepdesign(whole, "Fay", fay.rho = 0.3)),
  jk1 = replicated(as.svrepdesign(svydesign(~cell, weights = ~w, data = cbind(d, cell)), "JK1")),
  jk2 = replicated(given(pairs, "JK2")),
  bootstrap = replicated(given(draws, "bootstrap"))
), "figures.json", digits = I(8), auto_unbox = TRUE)
