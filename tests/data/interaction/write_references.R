# Writes samples.tsv, and references.tsv with the estimates of the package `mediation`.
# Run it in this directory: Rscript write_references.R
library(mediation)
set.seed(1)
n <- 300
treated <- rep(0:1, length.out = n)
sex <- rep(c("F", "F", "M", "M"), length.out = n)
age <- round(rnorm(n), 2)
count <- rnbinom(n, size = 4, mu = exp(3.5 + treated * ifelse(sex == "M", 1.2, 0.6) + 0.2 * age))
level <- log1p(count)
y <- round(0.4 * treated + (0.5 + treated) * (level - 3.5) + 0.3 * age + rnorm(n), 3)
y_sex <- round(0.4 * treated + ifelse(sex == "M", 1.5, 0.5) * (level - 3.5) + rnorm(n), 3)
samples <- data.frame(sample = paste0("s", 1:n), treated, sex, age, count, y, y_sex)
write.table(samples, "samples.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
samples$level <- level
samples$sex <- factor(sex)

tabulate_effects <- function(model, fit, fields) {
  limits <- t(sapply(fields, function(field) fit[[paste0(field, ".ci")]]))
  estimate <- unlist(fit[sub("tau", "tau.coef", fields)])
  data.frame(model, effect = names(fields), estimate, lower = limits[, 1], upper = limits[, 2])
}
fit_mediation <- function(mediator_model, outcome_model, ...) {
  mediate(mediator_model, outcome_model, treat = "treated", mediator = "level", sims = 4000,
          robustSE = TRUE, ...)
}
fields <- c(nie = "d1", nde = "z0", total = "tau")
fit <- fit_mediation(lm(level ~ treated + age, samples), lm(y ~ treated * level + age, samples))
rows <- tabulate_effects("interaction", fit, c(fields, pure_indirect = "d0"))
for (value in c("F", "M")) {
  fit <- fit_mediation(
    lm(level ~ treated * sex, samples), lm(y_sex ~ (treated + level) * sex, samples),
    covariates = list(sex = value)
  )
  rows <- rbind(rows, tabulate_effects(value, fit, fields))
}
write.table(format(rows, digits = 4, trim = TRUE), "references.tsv", sep = "\t", quote = FALSE,
            row.names = FALSE)
