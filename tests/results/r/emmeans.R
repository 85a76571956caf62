# Writes emmeans.json. Run from the project's root: Rscript tests/results/r/emmeans.R
library(ordinal)
library(emmeans)
fit <- clm(rating ~ temp * contact, data = wine, control = list(gradTol = 1e-10))
means <- emmeans(fit, ~ temp * contact, mode = "latent")
pairwise <- function(adjust) {
  found <- summary(pairs(means, reverse = TRUE), adjust = adjust, infer = TRUE)
  list(
    contrast = as.character(found$contrast), estimate = found$estimate, p_value = found$p.value,
    conf_low = found$asymp.LCL, conf_high = found$asymp.UCL
  )
}
own <- contrast(means, list(a = c(-1, 1, 0, 0), b = c(0, 1, -1, 0), c = c(1, -1, -1, 1)))
one_sided <- function(side, adjust) {
  found <- summary(own, null = 0.5, side = side, adjust = adjust, infer = TRUE)
  list(p_value = found$p.value, bound = (if (side == ">") found$asymp.LCL else found$asymp.UCL) - 0.5)
}
interval <- confint(own, level = 0.9)
jsonlite::write_json(
  list(
    pairs = sapply(c("tukey", "holm", "bonferroni", "fdr", "none"), pairwise, simplify = FALSE),
    above = sapply(c("none", "holm", "bonferroni", "fdr"), one_sided, side = ">", simplify = FALSE),
    below = sapply(c("none", "holm", "bonferroni", "fdr"), one_sided, side = "<", simplify = FALSE),
    equivalence = list(
      p_value = test(own, delta = 2, side = "equivalence")$p.value,
      conf_low = interval$asymp.LCL, conf_high = interval$asymp.UCL
    ),
    version = paste("emmeans", packageVersion("emmeans"))
  ),
  "tests/results/r/emmeans.json", digits = 9, auto_unbox = TRUE
)
