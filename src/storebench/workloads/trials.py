"""The scale of a trial, for a full size that is `excess` times what a trial may take."""


def power_of_ten(excess: float, divisor: int = 1) -> float:
    """The largest scale of the form 1 / (`divisor` * 10**n) that keeps within the limit."""
    while excess > divisor:
        divisor *= 10
    return 1 / divisor


def one_digit(*excesses: float) -> float:
    """The largest scale of one significant digit that keeps within every limit."""
    digits, _, exponent = f"{1 / max(1, *excesses):e}".partition("e")
    return float(f"{digits[0]}e{exponent}")
