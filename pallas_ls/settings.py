"""Targets, JAX versions, and the settings in force for one file."""

from dataclasses import dataclass

TPUS = ("tpu-v4", "tpu-v5e", "tpu-v5p", "tpu-v6e", "tpu-7x")
GPUS = ("sm_80", "sm_89", "sm_90", "sm_100")

Version = tuple[int, int, int]
NEWEST_JAX: Version = (0, 12, 1)


@dataclass(frozen=True)
class Settings:
    """What the rules judge a file against. With no target, a launch may run on any chip."""

    targets: tuple[str, ...] = ()
    jax_version: Version = NEWEST_JAX
