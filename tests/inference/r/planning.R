# Hmisc's power and size for two arms. From this folder: Rscript planning.R > planning.json
library(Hmisc)
study <- function(control, odds_ratio, rows, treated, alpha, power) {
  other <- pomodm(p = control, odds.ratio = odds_ratio)
  both <- (1 - treated) * control + treated * other
  list(
    control = control, odds_ratio = odds_ratio, rows = rows, treated = treated, alpha = alpha,
    target = power, shares = other,
    power = popower(both, odds_ratio, n1 = rows * treated, n2 = rows * (1 - treated), alpha = alpha)$power,
    size = posamsize(both, odds_ratio, fraction = treated, alpha = alpha, power = power)$n
  )
}
studies <- list(
  study(c(0.2, 0.5, 0.2, 0.1), 1.8, 200, 0.5, 0.05, 0.9),
  study(c(0.1, 0.1, 0.15, 0.25, 0.2, 0.2), 0.6, 450, 2 / 3, 0.01, 0.8),
  study(c(0.7, 0.3), 1.5, 600, 0.25, 0.05, 0.8)
)
cat(jsonlite::toJSON(studies, digits = 12, auto_unbox = TRUE, pretty = TRUE), "\n", sep = "")
