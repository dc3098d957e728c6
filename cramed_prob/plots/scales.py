"""Axis scales and ticks. Tick labels are plain text, which renders faster than mathtext."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator

SYMLOG_SUFFIX = " (symmetric log scale)"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_MAX_LINEAR_RATIO = 50  # effects with a larger ratio get a symmetric log axis
_MAX_DECADES = 8


def compute_negative_log10(p_values: np.ndarray) -> np.ndarray:
    """Return -log10 p, which is finite even if p underflowed."""
    return -np.log10(np.maximum(p_values, 1e-300)) + 0.0


def format_tick(value: float, position: object = None) -> str:
    """Format as `0.25` or `1,500`, or as a power of ten outside 1e-3 to 1e5."""
    if value == 0 or 1e-3 <= abs(value) < 1e5:
        return f"{value:,.6g}".replace("-", "\N{MINUS SIGN}")
    return _format_power_of_ten(value)


def _format_power_of_ten(value: float, position: object = None) -> str:
    digits, exponent = f"{value:.3e}".split("e")
    factor = f"{float(digits):g}\N{MULTIPLICATION SIGN}"
    factor = factor[:-2] if abs(float(digits)) == 1 else factor
    text = f"{factor}10{str(int(exponent)).translate(_SUPERSCRIPTS)}" if value else "0"
    return text.replace("-", "\N{MINUS SIGN}")


def set_linear_ticks(*axes: Axis, max_bins: int = 4) -> None:
    """Set round ticks whose labels need no common offset or exponent."""
    for axis in axes:
        axis.set_major_locator(MaxNLocator(max_bins, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(format_tick)


def set_log_ticks(axis: Axis) -> None:
    """Set the ticks of a logarithmic axis. Call it after plotting the data."""
    low, high = np.log10(axis.get_view_interval())
    powers = 10 ** np.arange(math.floor(low), high)
    if high - low < 1:
        set_linear_ticks(axis, max_bins=3)
    else:
        ticks = np.outer(powers, [1, 3]).ravel() if high - low < 2.5 else powers
        axis.set_major_locator(FixedLocator(ticks.tolist(), nbins=7))
        axis.set_major_formatter(format_tick)
    axis.set_minor_locator(NullLocator())


def compute_linear_threshold(effects: np.ndarray, log: bool | None) -> float | None:
    """Return the `linthresh` of a symmetric log axis for `effects`, or None for a linear axis."""
    sizes = np.abs(effects[np.isfinite(effects) & (effects != 0)])
    if len(sizes) and (sizes.max() > _MAX_LINEAR_RATIO * sizes.min() if log is None else log):
        return 10.0 ** math.floor(math.log10(max(sizes.min(), sizes.max() / 10**_MAX_DECADES)))
    return None


def set_effect_axis(axes: Axes, values: np.ndarray, threshold: float | None) -> None:
    """Fit the x axis to zero and `values`. It is logarithmic beyond +-`threshold`, if given."""
    limits = np.array([np.nanmin(values, initial=0.0), np.nanmax(values, initial=0.0)])
    limits = limits if limits.any() else np.array([-1.0, 1.0])
    if threshold is None:
        set_linear_ticks(axes.xaxis, max_bins=3 if np.abs(limits).max() < 0.01 else 4)
    else:
        axes.set_xscale("symlog", linthresh=threshold)
        decades = np.log10(np.maximum(np.abs(limits) / threshold, 1))
        # Labels are rotated, so that a narrow panel can label nearly every decade.
        step = math.ceil((decades.sum() + 2) / 10)
        sizes = threshold * 10.0 ** np.arange(math.floor(decades.max()), step - 1.5, -step)
        axes.set_xticks([*-sizes, 0, *sizes[::-1]])
        axes.xaxis.set_major_formatter(_format_power_of_ten)
        axes.tick_params("x", labelrotation=90)
        axes.grid(axis="x", color="#dddddd", linewidth=0.4)
        axes.xaxis.set_minor_locator(NullLocator())
    scale = axes.xaxis.get_transform()
    low, high = scale.transform(limits)
    margin = 0.06 * (high - low)
    axes.set_xlim(*scale.inverted().transform(np.array([low - margin, high + margin])))
