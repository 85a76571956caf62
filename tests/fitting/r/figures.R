# Makes simulated.csv and figures.json. Run from this folder: Rscript figures.R
library(ordinal)
set.seed(7)
data <- expand.grid(item = 1:8, person = 1:30)
data$x <- round(rnorm(240), 3)
data$f <- sample(c("a", "b", "c"), 240, replace = TRUE)
data$n <- sample(1:3, 240, replace = TRUE)
latent <- 0.8 * data$x + (data$f == "b") + rnorm(30)[data$person] + seq(-1.2, 1.2, length = 8)[data$item] +
  rnorm(30, 0, 0.9)[data$person] * data$x + rlogis(240)
data$y <- as.integer(cut(latent, c(-Inf, -2, -0.5, 1, 2.2, Inf)))
write.csv(data, "simulated.csv", row.names = FALSE, quote = FALSE)
data$rank <- data$y
data$y <- ordered(data$y)

# R gives nominal effects the other sign, and its terms are listed here in ordfit's order.
from_clm <- function(formula, ...) {
  options <- list(...)
  arguments <- lapply(options, function(o) if (startsWith(o, "~")) as.formula(o) else o)
  if (!is.null(options$weights)) arguments$weights <- data$n
  fit <- do.call(clm, c(list(as.formula(formula), data = data), arguments))
  sign <- ifelse(grepl("\\.f[bc]$", names(coef(fit))), -1, 1)
  list(formula = formula, options = options, loglik = fit$logLik,
       estimate = unname(sign * coef(fit)), std_error = unname(sqrt(diag(vcov(fit)))))
}

from_clmm <- function(formula, nagq, link = "logit") {
  control <- clmm.control(useMatrix = nagq == 1)
  fit <- clmm(as.formula(formula), data = data, nAGQ = nagq, link = link, control = control)
  list(formula = formula, options = list(nagq = nagq, link = link), loglik = fit$logLik,
       estimate = unname(coef(fit)), std_error = unname(sqrt(diag(vcov(fit)))[seq_along(coef(fit))]),
       sd = unname(unlist(lapply(VarCorr(fit), attr, "stddev"))))
}

from_vgam <- function(family, model) {
  fit <- VGAM::vglm(y ~ x + f, model, data = data, epsilon = 1e-12)
  list(formula = "y ~ x + f", options = list(family = family), loglik = VGAM::logLik(fit),
       estimate = unname(VGAM::coef(fit) * rep(c(1, -1), c(4, 3))))
}

cases <- c(
  lapply(c("logit", "probit", "cloglog", "loglog"), function(l) from_clm("y ~ x + f", link = l)),
  lapply(c("equidistant", "symmetric", "symmetric2"), function(t) from_clm("y ~ x * f", threshold = t)),
  list(
    from_clm("y ~ f + offset(x)", weights = "n"),
    from_clm("y ~ x + f", scale = "~ x + f"),
    from_clm("y ~ x", nominal = "~ f", scale = "~ x"),
    from_clm("y ~ x", nominal = "~ f", threshold = "equidistant"),
    from_clmm("y ~ x + f + (1 | person)", 1),
    from_clmm("y ~ x + f + (1 | person)", 1, "cloglog"),
    from_clmm("y ~ x + f + (1 | person)", 11, "probit"),
    from_clmm("y ~ x + f + (1 + x | person) + (1 | item)", 1),
    from_vgam("sequential", VGAM::sratio(parallel = TRUE)),
    from_vgam("adjacent", VGAM::acat(parallel = TRUE, reverse = TRUE))
  )
)
versions <- sapply(c("ordinal", "VGAM"), function(p) format(packageVersion(p)), simplify = FALSE)
jsonlite::write_json(list(versions = versions, cases = cases), "figures.json",
                     auto_unbox = TRUE, digits = 10, pretty = TRUE)
