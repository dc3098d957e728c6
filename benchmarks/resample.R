# CPU seconds for one bootstrap resample as published, averaged over ten.
# Usage: Rscript resample.R SELECTED TABLE   (TABLE has the columns Y, T, then the taxa)
suppressMessages({library(glmnet); library(pscl)})
arguments <- commandArgs(TRUE)
study <- read.delim(arguments[2])
set.seed(0)
cpu_time <- system.time(for (i in 1:10) {
  resampled <- study[sample(nrow(study), replace = TRUE), ]
  taxa <- resampled[-(1:2)]
  cv.glmnet(as.matrix(resampled[-1]), resampled$Y, dfmax = ncol(taxa) %/% 2)
  for (count in taxa[seq_len(as.integer(arguments[1]))]) {
    suppressWarnings(zeroinfl(count ~ resampled$T, offset = log(rowSums(taxa)), dist = "negbin"))
  }
})
cat(sum(cpu_time[1:2]) / 10, "\n")
