"""How much of the machine we may use."""

from functools import cache


@cache
def available_cores() -> int:
    """Respects the limits of a batch slot or a container, which ``os.cpu_count`` does not."""
    import loky

    return int(loky.cpu_count())
