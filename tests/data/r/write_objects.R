# Writes the R objects that tests/io/test_r_objects.py reads. Run it in this directory.
suppressMessages({
  library(phyloseq)
  library(SummarizedExperiment)
})
counts <- matrix(c(1L, 0L, 2L, 3L, 4L, 5L), 2, dimnames = list(c("t1", "t2"), c("s1", "s2", "s3")))
taxonomy <- matrix(c("F1", "F2", "G1", NA), 2, dimnames = list(c("t1", "t2"), c("Family", "Genus")))
samples <- data.frame(
  age = c(30L, NA, 41L), site = factor(c("b", NA, "a")), ill = c(TRUE, NA, FALSE),
  day = as.Date(c("2020-01-02", NA, "2020-03-04")), row.names = colnames(counts)
)
sequences <- Biostrings::DNAStringSet(c(t1 = "ACGT", t2 = "GGCA"))
saveRDS(
  phyloseq(otu_table(t(counts), FALSE), tax_table(taxonomy), sample_data(samples), sequences),
  "phyloseq.rds"
)
build_experiment <- function(assays) {
  SummarizedExperiment(assays, rowData = DataFrame(taxonomy), colData = DataFrame(samples))
}
experiment <- build_experiment(list(doubled = 2 * counts, counts = counts))
saveRDS(experiment, "experiment.rds")
saveRDS(as(experiment, "RangedSummarizedExperiment"), "ranged_experiment.rds")
saveRDS(build_experiment(list(as(counts, "CsparseMatrix"))), "sparse_experiment.rds")
saveRDS(build_experiment(list(logged = log(counts + 0.5), raw = counts)), "two_assays.rds")
unrelated <- list(compiler::cmpfun(eval(bquote(function(x) .(function(y) y)(x)))), as.raw(1:3), new.env())
save(experiment, unrelated, counts, file = "workspace.RData")
