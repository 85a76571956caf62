# Writes reference.json. Run from the project's root: Rscript tests/inference/r/reference.R
library(ordinal)
wine <- read.csv("src/ordfit/files/examples/wine.csv", stringsAsFactors = TRUE)
wine$y <- factor(wine$rating, ordered = TRUE)
uneven <- wine[-c(1, 2, 9, 17, 20, 33, 50), ]
tests <- function(table, statistic, df) {
  kept <- !is.na(table[[statistic]])
  list(term = I(rownames(table)[kept]), statistic = I(table[[statistic]][kept]), df = I(table[[df]][kept]))
}
main <- clm(y ~ temp + contact, data = uneven)
crossed <- clm(y ~ temp * contact, data = uneven)
linear <- nlme::lme(rating ~ temp + contact, random = ~ 1 | judge, data = uneven)
figures <- list(
  profile = unname(confint(main)),
  drop1 = tests(drop1(crossed, test = "Chisq"), "LRT", "Df"),
  scale_test = tests(scale_test(crossed), "LRT", "Df"),
  nominal_test = tests(nominal_test(main), "LRT", "Df"),
  type_3 = tests(anova(crossed, type = "III"), "Chisq", "Df"),
  clustered = unname(sandwich::vcovCL(main, cluster = uneven$judge, type = "HC0")),
  linear = unname(summary(linear)$tTable[-1, 1:2]),
  versions = sapply(c("ordinal", "sandwich", "nlme"), function(p) paste(p, packageVersion(p)))
)
jsonlite::write_json(figures, "tests/inference/r/reference.json", digits = 9, auto_unbox = TRUE, pretty = TRUE)
