"""A pack: a cache line of floats that Numba keeps in vector registers.

Numba's own vectoriser leaves a short row of sums in memory, and checks at every use whether arrays overlap. LLVM splits
a pack over as many registers as the processor needs.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

PACK_BYTES = 64


class _Pack(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Pack({dtype})")


@register_model(_Pack)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pack: _Pack) -> None:
        element = manager.lookup(pack.dtype).get_value_type()
        super().__init__(manager, pack, ir.VectorType(element, 8 * PACK_BYTES // pack.dtype.bitwidth))


@intrinsic
def zeros_for(_: Any, table: Any) -> tuple:
    """A pack of zeros in the table's dtype."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return _Pack(table.dtype)(table), generate


@intrinsic
def load(_: Any, table: Any, row: Any) -> tuple:
    """`table[row]`, of a contiguous table whose rows are packs."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=1)

    return _Pack(table.dtype)(table, types.intp), generate


@intrinsic
def store(_: Any, table: Any, row: Any, pack: Any) -> tuple:
    """`table[row] = pack`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=1)

    return types.void(table, types.intp, pack), generate


@intrinsic
def add_scaled(_: Any, total: Any, factor: Any, pack: Any) -> tuple:
    """`total + factor * pack`, for a number `factor`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, factor, pack = arguments
        factors = ir.Constant(pack.type, ir.Undefined)
        for place in range(pack.type.count):
            factors = builder.insert_element(factors, factor, cgutils.int32_t(place))
        return builder.fadd(total, builder.fmul(factors, pack, flags=["contract"]), flags=["contract"])

    return pack(pack, pack.dtype, pack), generate


@intrinsic
def prefetch(_: Any, array: Any, place: Any) -> tuple:
    """Start fetching `array[place]` into the cache. A place outside the array does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, into_second_level, as_data = map(cgutils.int32_t, (0, 2, 1))
        builder.call(hint, [address, for_reading, into_second_level, as_data])

    return types.void(array, types.intp), generate


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Where a row lies, for an intrinsic whose first arguments are a table and the row's number."""
    table_type = signature.args[0]
    table = context.make_array(table_type)(context, builder, arguments[0])
    pack_type = context.get_value_type(_Pack(table_type.dtype))
    return builder.gep(builder.bitcast(table.data, pack_type.as_pointer()), [arguments[1]])
