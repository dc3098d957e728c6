# Writes the simulated samples and R's fits that tests/outcomes/test_reference_fits.py reads.
# Run it in this directory. The stored files are from survival 3.5.3 and R 4.2.2.
library(survival)
library(MASS)
set.seed(1)
n <- 300
d <- data.frame(exposure = rep(0:1, n / 2), age = round(rnorm(n, 50, 10)))
linear <- 0.7 * d$exposure + 0.04 * (d$age - 50)
time <- ceiling(12 * exp(linear + 0.5 * rlogis(n)))
follow_up <- sample(5:35, n, TRUE)
d$time <- pmin(time, follow_up)
d$death <- as.integer(time <= follow_up)
d$count <- rnbinom(n, mu = 20 * exp(linear), size = 2)
d$grade <- findInterval(linear + rlogis(n), c(-1.5, -0.2, 0.6, 2)) + 1
value <- round(3 + linear + 0.5 * rlogis(n), 2)
limit <- sample(c(2.5, 3), n, TRUE)
d$level <- ifelse(value < limit, paste0("<", limit), value)
write.table(d, "samples.tsv", sep = "\t", quote = FALSE, row.names = FALSE)

times <- survreg(Surv(time, death) ~ exposure + age, d, dist = "loglogistic", robust = TRUE)
censored <- survreg(
  Surv(pmax(value, limit), value >= limit, type = "left") ~ exposure + age, d,
  dist = "logistic", robust = TRUE
)
counts <- glm.nb(count ~ exposure + age, d)
grades <- polr(factor(grade) ~ exposure + age, d, Hess = TRUE)
predict_under <- function(fit, t, type) predict(fit, transform(d, exposure = t), type = type)
compute_rmst <- function(t) {
  mean(sapply(predict_under(times, t, "lp"), function(location) {
    integrate(function(u) 1 - psurvreg(u, location, times$scale, "loglogistic"), 0, 24)$value
  }))
}
summarise_fit <- function(fit, parameters) {
  c(coef(fit)[c("exposure", "age")], error = sqrt(vcov(fit)["exposure", "exposure"]), parameters)
}
curve <- survfit(Surv(time, death) ~ 1, d)
references <- list(
  survival = c(summarise_fit(times, c(sigma = times$scale)), rmst = compute_rmst(1) - compute_rmst(0)),
  left_censored = summarise_fit(censored, c(sigma = censored$scale)),
  negative_binomial = c(
    summarise_fit(counts, c(phi = counts$theta)),
    total = mean(predict_under(counts, 1, "response") - predict_under(counts, 0, "response"))
  ),
  ordinal = summarise_fit(grades, setNames(diff(grades$zeta), paste0("gap", 1:3))),
  kaplan_meier = setNames(curve$surv, curve$time)
)
values <- unlist(unname(references))
table <- data.frame(
  model = rep(names(references), lengths(references)), name = names(values), value = signif(values, 7)
)
write.table(table, "references.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
