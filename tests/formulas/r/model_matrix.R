# Stores R's model matrices for simulated rows. In this folder: Rscript model_matrix.R
library(splines)
set.seed(1)
n <- 24
rows <- data.frame(
  a = rep(c("p", "q", "r"), 8), b = rep(c("u", "v"), each = 12), c = sample(rep(c("k", "l"), 12)),
  x = round(runif(n, 1, 9), 2), z = round(rnorm(n), 2), k = sample(rep(c(1, 2, 5, 10), 6)),
  tied = c(rep(0, 11), 1:13)
)
# The new rows lie outside the fitted range on both sides.
new <- transform(rows[c(1, 14, 18), ], x = c(0.5, 4, 12), z = c(-4, 0, 3))
formulas <- c(
  "a * b * x", "b:a + a", "a:b", "a / b", "a / (b + x)", "(a + b) / x", "x %in% a + a",
  "(a + b + c + x)^2 - a:b", "(a + b + c)^3 - b", "x:a + x:b", "a:b + a:c", "x:z + a:x:z",
  "a * b - a", "factor(k) * x", "factor(k, levels = c(10, 5, 2, 1))",
  'relevel(factor(a), ref = "q") * b', "I(x^2) + I(-x^2 + 2^-z) + I((x - 1)/2 * z) + I(x %% 2)",
  "log(x) + log(x, 2) + sqrt(x) + exp(z) + abs(z) + round(x, 1) + pmin(x, 4) + log1p(x)",
  'I(x > 4 & z < 0) + I(a == "p") + I(k %in% c(1, 5)) + ifelse(z > 0, x, 0) + I(!x > 4)',
  "scale(x) * a + scale(z, scale = FALSE) + scale(k, center = FALSE)", "poly(x, 3) * b",
  "poly(x, 2):poly(z, 2)", "poly(x, 2, raw = TRUE) + poly(z, 1)", "bs(x)", "bs(x, df = 6)",
  "bs(x, knots = c(3, 5), degree = 2)", "bs(x, df = 4, degree = 1, intercept = TRUE)",
  "ns(x, 1)", "ns(x, 2)", "ns(x, df = 4):b", "ns(x, df = 4, intercept = TRUE)",
  "ns(x, knots = c(4, 6), Boundary.knots = c(2, 8))", "ns(tied, 3) + bs(tied, 5)",
  "0 + a + b", "0 + x + a:b", "0 + x:a + b", "a * x - 1"
)
schemes <- c(sum = "contr.sum", helmert = "contr.helmert", poly = "contr.poly")

stored <- function(formula, scheme = "treatment") {
  contrasts <- if (scheme != "treatment") list(a = schemes[[scheme]], `factor(k)` = schemes[[scheme]])
  frame <- model.frame(as.formula(paste("~", formula)), rows)
  terms <- terms(frame)
  fitted <- model.matrix(terms, frame, contrasts)
  later <- suppressWarnings(model.frame(terms, new, xlev = .getXlevels(terms, frame)))
  keep <- colnames(fitted) != "(Intercept)"
  both <- rbind(fitted[1:5 * 4, keep, drop = FALSE], model.matrix(terms, later, contrasts)[, keep, drop = FALSE])
  list(
    formula = formula, contrasts = scheme, terms = I(attr(terms, "term.labels")),
    columns = I(colnames(both)), values = signif(t(unname(both)), 11)
  )
}
cases <- c(lapply(formulas, stored), lapply(names(schemes), stored, formula = "a * x + factor(k)"))
json <- function(x, ...) jsonlite::toJSON(x, auto_unbox = TRUE, digits = NA, ...)
writeLines(c(
  sprintf('{"made_with": "%s",', R.version.string),
  sprintf('"rows": %s,', json(rows, dataframe = "columns")),
  sprintf('"new": %s,', json(as.list(new))),
  '"cases": [', paste(sapply(cases, json), collapse = ",\n"), "]}"
), "model_matrix.json")
