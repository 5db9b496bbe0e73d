"""The sizes that a Triton op is built for. Each is a build of its own, and is checked on its own."""

SMO_WIDTHS = (128, 512, 1024, 2048)  # More would spill registers.
DESCENT_WIDTHS = (128, 1024)
PRODUCT_WIDTHS = (1, 16, 128)


def smo_width(n_variables: int) -> int:
    return min(width for width in SMO_WIDTHS if width >= n_variables)


def descent_width(n_weights: int) -> int:
    return min(width for width in DESCENT_WIDTHS if width >= n_weights)


def product_width(n_columns: int) -> int:
    """How many columns of a sparse product one program takes."""
    return min(width for width in PRODUCT_WIDTHS if width >= min(n_columns, PRODUCT_WIDTHS[-1]))
