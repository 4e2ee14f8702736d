# The same jobs as usual.py, in R. Run as `Rscript mass.R JOB MODEL INPUT`.
arguments <- commandArgs(trailingOnly = TRUE)
library(MASS)
rows <- read.csv(arguments[3])
if (arguments[1] == "fit") {
  saveRDS(lda(label ~ ., rows), arguments[2])
} else {
  predictions <- predict(readRDS(arguments[2]), rows)
  rows$predicted <- predictions$class
  rows$confidence <- apply(predictions$posterior, 1, max)
  write.csv(rows, row.names = FALSE)
}
