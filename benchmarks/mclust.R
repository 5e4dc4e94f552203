# Rscript mclust.R ROWS.csv TABLE.csv: write Mclust()'s table of BIC, and print its seconds.
suppressMessages(library(mclust))
paths <- commandArgs(trailingOnly = TRUE)
rows <- as.matrix(read.csv(paths[1]))
invisible(Mclust(head(rows, 40), G = 1:2, verbose = FALSE))  # loads R's code, as a warm-up
set.seed(0)
seconds <- system.time(fit <- Mclust(rows, verbose = FALSE))[["elapsed"]]
table <- data.frame(
  k = as.integer(rownames(fit$BIC))[row(fit$BIC)],
  covariance_type = colnames(fit$BIC)[col(fit$BIC)],
  mclust = -as.vector(fit$BIC)
)
write.csv(na.omit(table), paths[2], row.names = FALSE)
cat(seconds)
