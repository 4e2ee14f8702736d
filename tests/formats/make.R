# Writes the files beside it from invented rows: Rscript make.R. It needs haven and foreign.
library(haven)
set.seed(1)
n <- 60
kind <- rep(1:3, length.out = n)
rows <- data.frame(
  girth = round(rnorm(n, 5 + kind), 2),
  rings = round(rnorm(n, 20 + 3 * kind, 4)),
  soil = sample(1:2, n, TRUE),
  slope = sample(1:4, n, TRUE),
  site = sample(c("Åre", "a, b", "north"), n, TRUE),
  visit = as.Date("2020-01-01") + 1:n,
  label = kind
)
rows$girth[c(4, 9)] <- NA
rows$rings[15] <- NA
kinds <- c(ash = 1, "élm" = 2, oak = 3)
soils <- c("10" = 1, "20" = 2) # labels that look like numbers
slopes <- c(flat = 1, steep = 4) # only some values have labels

plain <- transform(rows, soil = factor(names(soils)[soil]), label = factor(names(kinds)[label]))
write.csv(plain, "rows.csv", row.names = FALSE, na = "")
foreign::write.arff(plain, "rows.arff")
foreign::write.dta(transform(plain, visit = as.character(visit)), "old.dta")
write_sas(transform(plain, soil = as.character(soil), label = as.character(label)), "rows.sas7bdat")

rows$soil <- labelled(rows$soil, soils)
rows$slope <- labelled(rows$slope, slopes)
rows$label <- labelled(rows$label, kinds)

stata <- rows
stata$girth[c(4, 9)] <- tagged_na("a", "b")
write_dta(stata, "rows.dta")

spss <- rows
spss$girth[c(4, 9)] <- c(-8, -9)
spss$girth <- labelled_spss(spss$girth, c(refused = -9), na_range = c(-9, -8))
spss$rings[15] <- 99
spss$rings <- labelled_spss(spss$rings, na_values = 99)
write_sav(spss, "rows.sav")
write_sav(spss, "rows.zsav", compress = "zsav")
