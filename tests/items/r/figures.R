# Makes questionnaire.csv and figures.json. Run from this folder: Rscript figures.R
library(mirt)
set.seed(11)
people <- 400
trait <- rnorm(people)
slopes <- c(1.0, 1.6, 2.1, 0.8, 1.3, 1.8)
cuts <- list(c(-2, -0.7, 0.6, 2), c(-2.5, -1, 0.3, 1.8), c(-3, -2, -1, 0, 1.2, 2.6), 0.3,
             c(-2.4, -1.5, -0.5, 0.4, 1.3, 2.3), c(-1, 1.2))
wide <- as.data.frame(mapply(function(a, own) findInterval(a * trait + rlogis(people), own) + 1,
                             slopes, cuts))
names(wide) <- paste0("q", 1:6)
wide$q2 <- wide$q2 + 1  # An item need not begin at the lowest answer,
wide$q6[wide$q6 == 3] <- 4  # nor use every answer between its ends.
wide[matrix(runif(people * 6) < 0.04, people)] <- NA
write.csv(wide, "questionnaire.csv", row.names = FALSE, quote = FALSE, na = "")

from_mirt <- function(itemtype, options) {
  fit <- mirt(wide, 1, itemtype, SE = TRUE, quadpts = 121, TOL = 1e-8, verbose = FALSE,
              technical = list(NCYCLES = 20000, theta_lim = c(-8, 8)))
  tables <- coef(fit, IRTpars = TRUE, printSE = TRUE)
  sd <- sqrt(tables$GroupPars["par", 2])  # The partial credit model frees it, and holds the slopes.
  own <- lapply(tables[names(wide)], function(t) t[, grepl("^(a|b[0-9]*)$", colnames(t))])
  unit <- unlist(lapply(own, function(t) ifelse(colnames(t) == "a", sd, 1 / sd)))
  errors <- if (itemtype == "Rasch") NULL else unname(unlist(lapply(own, function(t) t["SE", ])))
  if (itemtype == "gpcm") {  # The delta method for each first step, -d1 / a1, which coef() has wrong.
    values <- mod2values(fit)
    firsts <- cumsum(c(2, head(sapply(own, ncol), -1)))
    errors[firsts] <- sapply(names(wide), function(item) {
      pair <- values[values$item == item & values$name %in% c("a1", "d1"), ]
      names <- paste0(pair$name, ".", pair$parnum)
      slope <- c(pair$value[2] / pair$value[1]^2, -1 / pair$value[1])
      sqrt(slope %*% vcov(fit)[names, names] %*% slope)
    })
  }
  grid <- matrix(c(-2, 0, 1))
  list(name = itemtype, options = options, loglik = extract.mirt(fit, "logLik"),
       estimate = unname(unit * unlist(lapply(own, function(t) t["par", ]))), std_error = errors,
       information = testinfo(fit, grid * sd) * sd^2)
}

figures <- list(
  from_mirt("graded", list(scale = "~ item")),
  from_mirt("gpcm", list(scale = "~ item", family = "adjacent")),
  from_mirt("Rasch", list(family = "adjacent"))
)
jsonlite::write_json(list(mirt = format(packageVersion("mirt")), fits = figures), "figures.json",
                     auto_unbox = TRUE, digits = 7, null = "null", pretty = TRUE)
