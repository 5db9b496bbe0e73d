"""The sizes at which one method takes over from another, each with its reason.

Work is in multiply-adds at the speed of a matrix product. A kernel's own costs are beside that kernel.
"""

# The device
LEAST_WORK_FOR_CUDA = 5e9  # About 50 ms on two CPU cores. It stands until `torchsvm bench` has measured the break-even.
NEVER_WORTH_CUDA = 1e7  # Asking for the GPU's name would take longer.
PRODUCTS_IN_A_LINEAR_FIT = 500  # What turns the size of the data into work, for that choice.
PRODUCTS_IN_A_RANKING = 200  # The same for ranking genes.
SHARE_OF_A_DEVICE = 0.25  # Past it the data is streamed, to leave room for its working copies and for kernel values.

# Sparse or dense
DENSE_ENOUGH = 0.25  # Above this share of stored entries a dense product is the faster, and hardly larger.
MOSTLY_ZEROS = 0.15  # Below this share a sparse product is clearly the faster on a CPU.
COST_OF_A_SPARSE_ENTRY = 8  # In entries of a dense matrix.
LEAST_DENSITY_FOR_A_PRODUCT = 0.01  # Of a model's coefficients. Below it a GPU's matrix product is spent on zeros.

# Precision
LEAST_WORK_FOR_FLOAT32 = 1e9  # Below it, float64 costs only milliseconds more.
TIGHTEST_TOL_FOR_FLOAT32 = 2e-5  # Below it, float32's rounding would nearly always send the fit on to float64.
LEAST_WORK_FOR_TENSOR_CORES = 1e11  # Below it, a GPU saves less time than it takes to measure their rounding.
LEAST_ENTRIES_FOR_A_FLOAT32_COPY = 200_000  # Of a linear model's data. Below it, converting costs more than it saves.
LEAST_WORK_FOR_FLOAT32_NEIGHBOURS = 2e8  # Below it, the check of doubtful neighbours costs more than float64 does.
LEAST_WIDTH_FOR_FLOAT32_NEIGHBOURS = 4  # In fewer columns, neighbours lie too close for float32 to tell them apart.

# Stored or cached kernel values
ROWS_IN_ANY_PROBLEM = 400  # What a cache's thin products and trial blocks cost, in rows.
WIDEST_FOR_ONE_OP = 4096  # Columns. Past it a tile's time is all in the product, which cuBLAS does better.
WORK_OF_A_SMALL_TILE = 2e9  # What a GPU could do in the time that it takes to launch one tile's operators.
WORK_OF_A_BATCH = 1e11  # The same for a round of SMO on a batch of problems.

# SMO on kernel values, or projected gradient on products through the feature space
SMO_WORK_AN_ENTRY = 300  # What SMO adds to the cost of a kernel value.
GRADIENT_WORK_A_VARIABLE = 30_000  # What a step of projected gradient adds to its product.
GRADIENT_WORK_A_STEP = 3e8  # The same, whatever the size.
GRADIENT_STEPS = 300  # About how many it takes.
GRADIENT_STEPS_ON_TEXT = 60  # Strings are all but orthogonal, which makes an easy problem.
TALL_FOR_SMO = 40  # Samples a column, past which a linear kernel's low rank makes SMO slow.
LEAST_TALL_FOR_SMO = 1500  # Samples. With fewer, SMO is quick whatever the rank.

# A linear or logistic model's space
MOST_SAMPLES_FOR_SPAN = 10_000  # Past it, forming the Gram takes longer than a whole solve in the columns.
PRODUCTS_TO_SET_UP = 200  # With the next, how often a solve in the span multiplies by K.
PRODUCTS_AN_OUTPUT = 50
MOST_WORK_FOR_HESSIANS = 2e7  # Up to it, forming them takes less than the products that they save.
MOST_CURVED_ROWS = 0.25  # Up to this share, copying the rows on which a loss is curved beats multiplying by all.
LEAST_ENTRIES_TO_SKIP_ROWS = 1_000_000  # In smaller data, that copy does not pay.
ENTRIES_FOR_A_HESSIAN = 30_000_000  # Of the rows that a streamed fit keeps in memory. More would save few passes.

# Many fits
MOST_SAMPLES_FOR_ONE_MATRIX = 3000  # Past it, eigenvectors or a float64 matrix cost more than sharing them saves.
MOST_SAMPLES_TO_STACK = 512  # Larger problems are better solved one at a time, with every choice of method.

# Others
MOST_DENSE_NODES = 3000  # Past it, a network's eigendecomposition takes longer than products with its edges.
LEAST_WORK_FOR_TREE_THREADS = 5e7  # Below it, threads take longer to start than the trees take to grow.
