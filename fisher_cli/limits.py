"""The limits that `docs/input.md` states. Each is checked before the memory is allocated."""

MAX_CLASSES = 2_000
MAX_LEVELS = 2_000
MAX_COLUMNS = 250_000
MAX_RECORD_BYTES = 64 * 2**20
MAX_FOLDS = 1_000
MAX_LANDMARKS = 6_000
# For leave-one-out cross-validation that repeats the imputation or the search for each row.
MAX_REFITTED_ROWS = 1_000
# For leave-one-group-out. With more groups, k-fold cross-validation assigns them by hash.
MAX_STRATIFIED_GROUPS = 20_000
# For the permutation test.
MAX_PERMUTED_ROWS = 5_000_000

# For an SPSS, Stata, SAS or ARFF file, which is read into memory.
MAX_IN_MEMORY_FILE_BYTES = 2**30
MAX_IN_MEMORY_FILE_CELLS = 50_000_000
MAX_WORKBOOK_BYTES = 2**29  # after decompression
MAX_SHEET_CELLS = 20_000_000  # in a sheet that is read
MAX_TRANSPOSED_BYTES = 2**28
MAX_JOINED_CELLS = 5_000_000

# For a sheet that is written.
MAX_SHEET_ROWS = 1_048_576  # including the header
MAX_SHEET_COLUMNS = 16_384
MAX_CELL_CHARACTERS = 32_767

# The number of features up to which a square scatter matrix is built.
MAX_SQUARE_SCATTER_FEATURES = 6_000
# The number of values in one set of moments, and in the moments of all folds together.
MAX_MOMENT_CELLS = 60_000_000
MAX_FOLD_CELLS = 400_000_000

# Squares of larger values, summed over many rows, would overflow.
MAX_MAGNITUDE = 1e100
