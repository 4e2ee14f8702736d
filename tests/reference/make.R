# Writes the synthetic tables and the reference values in this directory, with R's MASS.
# Run from the project's root: Rscript tests/reference/make.R
# The committed files come from R 4.5.3, MASS 7.3-66 and jsonlite.
library(MASS)

write_synthetic_table <- function(path, sizes, feature_count, seed, with_text) {
  set.seed(seed)
  label <- sample(rep(names(sizes), sizes))
  means <- matrix(rnorm(length(sizes) * feature_count, sd = 0.7), length(sizes))
  k <- match(label, names(sizes))
  # Correlated columns on different scales, with a variance that increases from class to class.
  x <- matrix(rnorm(length(k) * feature_count), length(k)) * (1 + k / 5) + means[k, ]
  x <- sweep(x + 0.6 * x[, 1], 2, 10^(seq_len(feature_count) %% 4 - 1), "*")
  rows <- data.frame(signif(x, 5))
  if (with_text) rows$soil <- c("clay", "loam", "sand")[1 + (k > 2 & runif(length(k)) < 0.4 |
    runif(length(k)) < 0.5) + (runif(length(k)) < 0.4)]
  write.csv(cbind(rows, label), path, row.names = FALSE, quote = FALSE)
}

compute_confusion <- function(y, posterior) {
  unclass(table(y, factor(levels(y)[max.col(posterior, "first")], levels(y))))
}

# Bartlett's test of each axis together with the later ones.
run_wilks_tests <- function(x, y, correlations) {
  i <- seq_along(correlations)
  wilks_lambda <- rev(cumprod(rev(1 - correlations^2)))
  stopifnot(all.equal(wilks_lambda[1], summary(manova(x ~ y), test = "Wilks")$stats[1, "Wilks"]))
  chi_square <- -(nrow(x) - 1 - (ncol(x) + nlevels(y)) / 2) * log(wilks_lambda)
  df <- (ncol(x) - i + 1) * (nlevels(y) - i)
  data.frame(wilks_lambda, chi_square, df, p = pchisq(chi_square, df, lower.tail = FALSE))
}

run_multivariate_tests <- function(x, y) {
  names <- c(pillai = "Pillai", wilks = "Wilks", hotelling_lawley = "Hotelling-Lawley", roy = "Roy")
  tests <- lapply(names(names), function(test) {
    row <- unname(summary(manova(x ~ y), test = names[[test]])$stats[1, ])
    data.frame(test, statistic = row[2], f = row[3], df1 = row[4], df2 = row[5], p = row[6])
  })
  do.call(rbind, tests)
}

# Each pair's test compares the full model with one in which the two classes are merged.
run_pairwise_tests <- function(x, y) {
  f <- matrix(0, nlevels(y), nlevels(y))
  p <- f + 1
  for (pair in combn(nlevels(y), 2, simplify = FALSE)) {
    merged <- y
    levels(merged)[pair[2]] <- levels(y)[pair[1]]
    reduced <- if (nlevels(merged) > 1) lm(x ~ merged) else lm(x ~ 1)
    test <- anova(lm(x ~ y), reduced)[2, ]
    f[rbind(pair, rev(pair))] <- test$`approx F`
    p[rbind(pair, rev(pair))] <- test$`Pr(>F)`
  }
  list(f = f, df1 = jsonlite::unbox(test$`num Df`), df2 = jsonlite::unbox(test$`den Df`), p = p)
}

compute_tolerances <- function(within) {
  sapply(seq_len(ncol(within)), function(j) 1 - summary(lm(within[, j] ~ within[, -j]))$r.squared)
}

run_univariate_tests <- function(x, y) {
  tests <- lapply(colnames(x), function(feature) {
    table <- anova(lm(x[, feature] ~ y))
    data.frame(
      feature, wilks_lambda = table$`Sum Sq`[2] / sum(table$`Sum Sq`),
      f = table$`F value`[1], df1 = table$Df[1], df2 = table$Df[2], p = table$`Pr(>F)`[1]
    )
  })
  do.call(rbind, tests)
}

# Box (1949), with its chi-square and F approximations. Neither base R nor MASS has this test.
run_box_m_test <- function(x, y, pooled_covariance) {
  p <- ncol(x)
  k <- nlevels(y)
  dofs <- as.vector(table(y)) - 1
  log_determinants <- unname(sapply(levels(y), function(level) log(det(cov(x[y == level, ])))))
  pooled_log_determinant <- log(det(pooled_covariance))
  m <- sum(dofs * (pooled_log_determinant - log_determinants))
  c1 <- (sum(1 / dofs) - 1 / sum(dofs)) * (2 * p^2 + 3 * p - 1) / (6 * (p + 1) * (k - 1))
  c2 <- (sum(1 / dofs^2) - 1 / sum(dofs)^2) * (p - 1) * (p + 2) / (6 * (k - 1))
  df1 <- (k - 1) * p * (p + 1) / 2
  df2 <- (df1 + 2) / abs(c2 - c1^2)
  f <- if (c2 > c1^2) {
    m / (df1 / (1 - c1 - df1 / df2))
  } else {
    df2 * m / (df1 * (df2 / (1 - c1 + 2 / df2) - m))
  }
  scalars <- list(
    m = m, f = f, df1 = df1, df2 = df2, f_p = pf(f, df1, df2, lower.tail = FALSE),
    chi_square = m * (1 - c1), df = df1, p = pchisq(m * (1 - c1), df1, lower.tail = FALSE),
    pooled_log_determinant = pooled_log_determinant
  )
  c(lapply(scalars, jsonlite::unbox), list(log_determinants = log_determinants))
}

# The tables of `fisher explain --full`, under the keys of `--format json`.
compute_tables <- function(x, y, priors) {
  # As in SPSS, the class sizes weight the axes, and `priors` affect only the classification.
  linear <- lda(x, y)
  scores <- predict(linear, x)$x
  within <- residuals(lm(x ~ y))
  pooled_covariance <- crossprod(within) / (nrow(x) - nlevels(y))
  eigenvalues <- summary(manova(x ~ y))$Eigenvalues[seq_len(ncol(scores))]
  correlations <- cancor(x, model.matrix(~y)[, -1, drop = FALSE])$cor
  coefficients <- t(solve(pooled_covariance, t(linear$means)))
  constants <- -mahalanobis(linear$means, FALSE, pooled_covariance) / 2
  list(
    group_means = linear$means,
    group_sds = apply(x, 2, tapply, y, sd),
    pooled_covariance = pooled_covariance,
    pooled_correlation = cor(within),
    tolerance = compute_tolerances(within),
    eigenvalues = eigenvalues,
    percent_of_variance = 100 * proportions(linear$svd^2),
    canonical_correlations = correlations,
    multivariate_tests = run_multivariate_tests(x, y),
    pairwise_tests = run_pairwise_tests(x, y),
    wilks_tests = run_wilks_tests(x, y, correlations),
    raw_coefficients = linear$scaling,
    raw_constants = as.vector(-colMeans(x) %*% linear$scaling),
    standardized_coefficients = linear$scaling * sqrt(diag(pooled_covariance)),
    structure_matrix = cor(within, residuals(lm(scores ~ y))),
    centroids = apply(scores, 2, tapply, y, mean),
    classification_functions = list(
      coefficients = coefficients,
      constants = constants + log(priors),
      constants_without_log_prior = constants
    ),
    univariate = run_univariate_tests(x, y),
    box_m = run_box_m_test(x, y, pooled_covariance),
    squared_mahalanobis = apply(linear$means, 1, mahalanobis, x = linear$means, pooled_covariance)
  )
}

write_reference <- function(name, path, label, priors = NULL) {
  rows <- read.csv(path, stringsAsFactors = TRUE)
  y <- factor(rows[[label]])
  rows[[label]] <- NULL
  x <- model.matrix(~., rows)[, -1]
  colnames(x) <- sub("^soil", "soil=", colnames(x))
  if (is.null(priors)) priors <- as.vector(table(y)) / length(y)
  linear <- lda(x, y, prior = priors)
  predicted <- predict(linear, x)
  held_out <- lda(x, y, prior = priors, CV = TRUE)$posterior
  quadratic <- predict(qda(x, y, prior = priors), x)$posterior
  sampled_rows <- unique(round(seq(1, length(y), length.out = 25)))
  values <- list(
    data = jsonlite::unbox(path), label = jsonlite::unbox(label),
    features = colnames(x), classes = levels(y), counts = as.vector(table(y)),
    means = linear$means, within_scatter = crossprod(residuals(lm(x ~ y))),
    rows = sampled_rows, scores = predicted$x[sampled_rows, , drop = FALSE],
    posterior = predicted$posterior[sampled_rows, ], loo_posterior = held_out[sampled_rows, ],
    predicted = levels(y)[max.col(predicted$posterior, "first")],
    loo_confusion = compute_confusion(y, held_out),
    tables = compute_tables(x, y, priors),
    qda = list(posterior = quadratic[sampled_rows, ], confusion = compute_confusion(y, quadratic))
  )
  jsonlite::write_json(values, sprintf("tests/reference/%s.json", name), digits = I(15))
}

write_synthetic_table("tests/reference/soils.csv", c(a = 90, b = 60, c = 45, d = 25), 5, 1, TRUE)
write_synthetic_table("tests/reference/rare.csv", c(no = 170, yes = 30), 12, 2, FALSE)

write_reference("iris", "sample_data/iris.csv", "species")
write_reference("line", "sample_data/line.csv", "label")
write_reference("boxes", "sample_data/boxes.csv", "label")
write_reference("gaussian", "sample_data/gaussian.csv", "label")
write_reference("soils", "tests/reference/soils.csv", "label")
write_reference("soils_priors", "tests/reference/soils.csv", "label", c(0.1, 0.2, 0.3, 0.4))
write_reference("rare", "tests/reference/rare.csv", "label")
write_reference("rare_priors", "tests/reference/rare.csv", "label", c(0.5, 0.5))
