"""pandas objects as plain values and smaller pandas objects, with their types and labels kept."""

import datetime
import zoneinfo
from typing import Any

import numpy as np

Parts = tuple[Any, ...]


def taken_apart(value: Any) -> Parts | None:
    """The arguments of `put_together`; or None, if it could not give back an equal value."""
    import pandas as pd

    kind = type(value)
    if value is pd.NA or value is pd.NaT:
        return ("missing", value is pd.NA)
    if kind is pd.DataFrame:
        columns = [_values(column) for _, column in value.items()]
        return "frame", columns, value.index.copy(), value.columns.copy(), value.attrs
    if kind is pd.Series:
        return "series", _values(value), value.index.copy(), value.name, value.attrs
    if kind is pd.RangeIndex:
        return "range", range(value.start, value.stop, value.step), value.name
    if kind is pd.MultiIndex:
        return "levels", list(value.levels), list(value.codes), list(value.names)
    if isinstance(value, pd.Index):
        step = value.freq if isinstance(value, pd.DatetimeIndex | pd.TimedeltaIndex) else None
        if step is not None and step != pd.tseries.frequencies.to_offset(step.freqstr):
            return None
        return "index", _values(value), value.name, None if step is None else step.freqstr
    if kind in (pd.Timestamp, pd.Timedelta, pd.Period):
        return "one", pd.array([value])
    if kind is pd.Interval:
        return "interval", value.left, value.right, value.closed
    return _array_apart(value) if isinstance(value, pd.api.extensions.ExtensionArray) else None


def _values(holder: Any) -> Any:
    """A NumPy array, a list of objects, or one of pandas' own arrays."""
    if not isinstance(holder.dtype, np.dtype):
        return holder.array.copy()
    array = holder.to_numpy()
    return array.tolist() if array.dtype.hasobject else array.view()


def _array_apart(array: Any) -> Parts | None:
    import pandas as pd

    dtype = array.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return "categories", array.codes, dtype.categories, bool(dtype.ordered)
    if isinstance(dtype, pd.IntervalDtype):
        return "intervals", array.left, array.right, array.closed
    if isinstance(dtype, pd.PeriodDtype):
        return "periods", array.asi8, str(dtype)
    if isinstance(dtype, pd.SparseDtype):
        return "sparse", _values(pd.Index(array.to_dense(), dtype=dtype.subtype)), dtype.fill_value
    if isinstance(dtype, pd.DatetimeTZDtype):
        zone = _zone(dtype.tz)
        return None if zone is None else ("zoned", array.tz_convert(None).to_numpy(), zone)
    if isinstance(dtype, np.dtype):
        return "times", array.to_numpy()
    if isinstance(dtype, pd.StringDtype):
        return "named", array.to_numpy(object, na_value=None).tolist(), dtype.name
    if isinstance(array, pd.arrays.IntegerArray | pd.arrays.FloatingArray | pd.arrays.BooleanArray):
        numbers = dtype.numpy_dtype
        return "masked", array.to_numpy(numbers, na_value=numbers.type(0)), array.isna().copy()
    return None


def _zone(zone: Any) -> str | float | None:
    """A name, or a fixed offset in seconds."""
    if isinstance(zone, datetime.timezone):
        return zone.utcoffset(None).total_seconds()
    return zone.key if isinstance(zone, zoneinfo.ZoneInfo) else getattr(zone, "zone", None)


def put_together(kind: str, *parts: Any) -> Any:
    import pandas as pd

    table: Any
    match kind, parts:
        case "missing", (is_na,):
            return pd.NA if is_na else pd.NaT
        case "frame", (columns, index, names, attributes):
            # By position at first, as labels may repeat.
            table = pd.DataFrame(dict(enumerate(map(_series, columns))), pd.RangeIndex(len(index)))
            table.index, table.columns, table.attrs = index, names, attributes
            return table
        case "series", (values, index, name, attributes):
            table = _series(values)
            table.index, table.name, table.attrs = index, name, attributes
            return table
        case "range", (numbers, name):
            return pd.RangeIndex(numbers, name=name)
        case "levels", (levels, codes, names):
            return pd.MultiIndex(levels, codes, names=names)
        case "index", (values, name, step):
            column = _series(values)
            index = pd.Index(column, dtype=column.dtype, tupleize_cols=False).rename(name)
            return index if step is None else type(index)(index, freq=step)
        case "one", (array,):
            return array[0]
        case "interval", ends:
            return pd.Interval(*ends)
    return _array_together(kind, parts)


def _series(values: Any) -> Any:
    import pandas as pd

    if isinstance(values, list):
        return pd.Series(np.fromiter(values, object, len(values)), dtype=object)
    return pd.Series(values)


def _array_together(kind: str, parts: Parts) -> Any:
    import pandas as pd

    match kind, parts:
        case "categories", (codes, categories, ordered):
            return pd.Categorical.from_codes(codes, categories, ordered)
        case "intervals", ends:
            return pd.arrays.IntervalArray.from_arrays(*ends)
        case "periods", (ordinals, dtype):
            return pd.arrays.PeriodArray(ordinals, pd.PeriodDtype(dtype))
        case "sparse", (values, fill):
            dense = _series(values)
            return dense.astype(pd.SparseDtype(dense.dtype, fill)).array
        case "zoned", (utc, zone):
            if not isinstance(zone, str):
                zone = datetime.timezone(datetime.timedelta(seconds=zone))
            return pd.DatetimeIndex(utc, tz="UTC").tz_convert(zone).array
        case "times", (values,):
            return pd.array(values)
        case "named", (values, dtype):
            return pd.array(values, dtype)
        case "masked", (numbers, missing):
            kinds: Any = {"b": pd.arrays.BooleanArray, "f": pd.arrays.FloatingArray}
            return kinds.get(numbers.dtype.kind, pd.arrays.IntegerArray)(numbers, missing)
    raise ValueError(f"unknown kind of table {kind!r}")


def from_format_1(columns: dict[Any, Any], labels: tuple[Any, str], names: list[Any]) -> Any:
    import pandas as pd

    index: Any = (
        pd.MultiIndex.from_tuples(labels[0], names=names)
        if len(names) > 1
        else pd.Index(labels[0], dtype=labels[1], tupleize_cols=False).rename(names[0])
    )
    return pd.DataFrame({k: pd.Series(v, index, t) for k, (v, t) in columns.items()}, index)
