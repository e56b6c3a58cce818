"""Rules about code that compiles and risks wrong numbers."""

from pallas_ls.rules.numerics import constant_overflow, narrow_accumulator, silent_downcast

RULES = [narrow_accumulator, constant_overflow, silent_downcast]
