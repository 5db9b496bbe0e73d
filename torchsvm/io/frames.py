"""Reads a Parquet file as a DataFrame."""

import pandas as pd
import pyarrow

from torchsvm.io.limits import check_columns, require_room
from torchsvm.io.packing import File

PARQUET_START = b"PAR1\x15"
_BYTES_A_CELL = 24  # In Arrow's table, in pandas' and in the result.


def read_parquet(file: File) -> pd.DataFrame:
    """The table, with text for headings. An index that pandas stored is its first column, unless it only counts."""
    from pyarrow import parquet

    seekable = file.seekable()
    try:
        with parquet.ParquetFile(seekable) as reader:
            about = reader.metadata
            check_columns(file, about.num_columns)
            n_rows = sum(about.row_group(group).num_rows for group in range(about.num_row_groups))
            require_room(file, _BYTES_A_CELL * n_rows * about.num_columns)
            table = reader.read(use_pandas_metadata=True)
        table.validate(full=True)
        frame = table.to_pandas()
        frame.columns = [str(name) for name in frame.columns]
        if isinstance(frame.index, pd.RangeIndex) and frame.index.name is None:
            return frame
        ids = frame.index.to_frame(index=False).set_axis([str(name or "") for name in frame.index.names], axis=1)
        return pd.concat([ids, frame.reset_index(drop=True)], axis=1)
    except MemoryError:
        raise
    except (pyarrow.ArrowException, OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"{file} starts as a Parquet file, but cannot be read as one: {error!s:.200}") from error
