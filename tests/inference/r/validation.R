# Rscript validation.R, in this folder: concordance from Hmisc and survival, and rms's optimism.
suppressMessages(library(rms))
set.seed(1)
x <- matrix(round(rnorm(80 * 6), 2), 80, dimnames = list(NULL, paste0("x", 1:6)))
d <- data.frame(x, w = round(runif(80, 0.2, 3), 2))
d$z <- round(d$x1 + 0.5 * d$x2 + rlogis(80), 2)
d$y <- findInterval(d$z, c(-1.2, 0, 1.2)) + 1
formula <- y ~ x1 + x2 + x3 + x4 + x5 + x6
fit <- lrm(formula, d, x = TRUE, y = TRUE, eps = 1e-10)
eta <- predict(fit)
jsonlite::write_json(
  list(
    rms = as.character(packageVersion("rms")), data = as.list(d),
    dxy = rcorr.cens(eta, d$y)[["Dxy"]],
    weighted = survival::concordance(d$y ~ eta, weights = d$w)$concordance,
    optimism = validate(fit, B = 3000)["Dxy", "optimism"],
    continuous = rcorr.cens(predict(orm(z ~ x1 + x2, d, eps = 1e-10)), d$z)[["Dxy"]]
  ),
  "validation.json", digits = 10, auto_unbox = TRUE
)
