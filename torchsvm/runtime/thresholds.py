"""The sizes at which one method takes over from another, each with its reason.

None of them changes an answer by more than `tol`. Work is in multiply-adds at the speed of a matrix product.
"""

# Precision
LEAST_WORK_FOR_FLOAT32 = 1e9  # Below it, float64 costs only milliseconds more.
TIGHTEST_TOL_FOR_FLOAT32 = 2e-5  # Below it, float32's rounding would nearly always send the fit on to float64.
LEAST_WORK_FOR_TENSOR_CORES = 1e11  # Below it, a GPU saves less time than it takes to measure their rounding.

# Cached kernel values on a GPU
WIDEST_FOR_ONE_OP = 4096  # Columns. Past it a tile's time is all in the product, which cuBLAS does better.
WORK_OF_A_SMALL_TILE = 2e9  # What a GPU could do in the time that it takes to launch one tile's operators.
WORK_OF_A_BATCH = 1e11  # The same for a round of SMO on a batch of problems.

# Prediction on a GPU
LEAST_DENSITY_FOR_A_PRODUCT = 0.01  # Of the coefficients. Below it, a matrix product spends its time on zeros.
