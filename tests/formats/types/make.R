# Writes the files beside it from invented rows: Rscript make.R. It needs the R packages haven,
# hms, tibble, data.table and bit64, and LibreOffice.
library(haven)
set.seed(2)
n <- 48
kind <- rep(1:2, length.out = n)
rows <- data.frame(
  mass = round(rnorm(n, 5 + kind), 2),
  count = sample(1:30, n, TRUE),
  site = factor(sample(c("north", "south", "Åre"), n, TRUE)),
  version = sample(c("1.1", "1.10", "2.0"), n, TRUE),
  visit = as.Date("2020-02-27") + 1:n,
  seen = as.POSIXct("2021-03-04 05:06:07", tz = "UTC") + 4000 * (1:n),
  stay = hms::hms(hours = sample(2:60, n, TRUE) + 5 * kind, minutes = rep(30, n)),
  label = factor(c("ash", "oak")[kind])
)
rows$count[7] <- rows$visit[8] <- rows$seen[9] <- NA
rows$stay[10] <- rows$site[11] <- rows$version[12] <- NA

write.csv(transform(rows, stay = as.numeric(stay)), "types.csv", row.names = FALSE, na = "")
saveRDS(tibble::as_tibble(rows), "types.rds")
write_sav(rows, "types.sav")
write_dta(rows, "types.dta")
write_sas(transform(rows, site = as.character(site), label = as.character(label)), "types.sas7bdat")

# LibreOffice types the fields as a user's would be, and keeps the fourth column as text.
typed <- file.path(tempdir(), "types.csv")
write.csv(transform(rows, stay = as.character(stay)), typed, row.names = FALSE, na = "")
for (suffix in c("xlsx", "xls", "ods")) {
  filter <- "--infilter=CSV:44,34,76,1,4/2,1033,false,true"
  system2("soffice", c("--headless", filter, "--convert-to", suffix, typed), env = "LD_LIBRARY_PATH=")
}

# A workspace with several objects, and R's other kinds of column.
trees <- data.table::as.data.table(transform(rows, stay = as.difftime(as.numeric(stay) / 60, units = "mins")))
odd <- data.frame(
  big = bit64::as.integer64(c("9007199254740993", NA, "3", "4")),
  flag = c(TRUE, NA, FALSE, TRUE),
  grade = ordered(c("low", "high", NA, "low"), c("low", "high")),
  local = as.POSIXct("2021-07-01 12:00:00", tz = "Europe/Oslo") + 0:3,
  answer = labelled_spss(c(1, 2, 9, 1), c(yes = 1, no = 2, refused = 9), na_values = 9),
  spectrum = I(matrix(1:8 / 4, 4, dimnames = list(NULL, c("a", "b")))),
  pairs = I(list(c(1L, NA), 2:3, 4:5, 6:7)),
  row.names = c("1007", "1014", "1021", "1028")
)
odd$scaled <- scale(c(2, 4, 6, 8), scale = FALSE)
attr(odd, "formatter") <- function(x) x
model <- lm(mass ~ count, rows)
helper <- function(x) x + 1
environment(model$terms) <- environment(attr(model$model, "terms")) <- globalenv()
save(trees, odd, model, helper, file = "workspace.RData", compress = "xz")
