# Writes nested.tsv (simulated) and lme4.tsv (its fits), in this directory.
library(lme4)
set.seed(1)
mouse_cage <- rep(1:14, sample(2:5, 14, TRUE))
mouse <- rep(seq_along(mouse_cage), sample(1:4, length(mouse_cage), TRUE))
d <- data.frame(sample = paste0("s", seq_along(mouse)), mouse, cage = mouse_cage[mouse])
n <- nrow(d)
d$treated <- d$cage %% 2
d$dosed <- rbinom(n, 1, 0.5)
d$age <- round(runif(n, 4, 12), 2)
d$taxon <- rpois(n, 20 * exp(0.8 * d$treated + rnorm(14, 0, 0.3)[d$cage]))
d$weight <- round(d$treated + d$dosed + 0.2 * d$age + 0.06 * d$taxon + rnorm(14, 0, 0.8)[d$cage] +
  rnorm(max(mouse), 0, 0.6)[mouse] + rnorm(n, 0, 0.7), 4)
write.table(d, "nested.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
models <- list(
  cage = weight ~ treated + age + (1 | cage),
  nested = weight ~ treated + age + (1 | mouse) + (1 | cage),
  within = weight ~ dosed + ave(dosed, cage) + age + (1 | cage),
  taxon = weight ~ treated + age + taxon + (1 | mouse) + (1 | cage)
)
rows <- lapply(names(models), function(name) {
  fit <- lmer(models[[name]], d)
  variances <- as.data.frame(VarCorr(fit))
  data.frame(model = name, term = c(names(fixef(fit)), tolower(variances$grp)), value = c(fixef(fit), variances$vcov))
})
write.table(do.call(rbind, rows), "lme4.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
