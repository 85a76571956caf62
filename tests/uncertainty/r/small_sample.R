# Writes small_sample.json. Run from the project's root: Rscript tests/uncertainty/r/small_sample.R
library(clubSandwich)
set.seed(1)
g <- rep(1:12, c(8, 10, 12, 15, 20, 25, 9, 30, 14, 18, 40, 11))
data <- data.frame(g = g, a = letters[1 + g %% 3], x = round(rnorm(12), 2)[g], w = round(rnorm(length(g)), 2))
data$y <- as.integer(0.5 * data$x + 0.3 * data$w + rnorm(12)[g] + rlogis(length(g)) > 0)
figures <- function(formula) {
  fit <- glm(formula, binomial, data, control = list(epsilon = 1e-14))
  covariance <- vcovCR(fit, cluster = data$g, type = "CR2", inverse_var = TRUE)
  each <- coef_test(fit, covariance, test = "Satterthwaite")
  joint <- Wald_test(fit, constrain_zero(2:3), covariance, test = "HTZ")
  list(std_error = each$SE, df = each$df_Satt, df_error = joint$df_denom, p_value = joint$p_val)
}
jsonlite::write_json(
  list(
    data = as.list(data), between = figures(y ~ a + x), within = figures(y ~ a + x + w),
    version = paste("clubSandwich", packageVersion("clubSandwich"))
  ),
  "tests/uncertainty/r/small_sample.json", digits = 9, auto_unbox = TRUE
)
