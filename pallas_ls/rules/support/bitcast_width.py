"""Most bitcasts cannot change the width of the elements."""

from collections.abc import Iterator
from functools import partial

from pallas_ls.index.support import Backend
from pallas_ls.rules.framework.review import Problem, Review
from pallas_ls.rules.framework.wording import spelled
from pallas_ls.rules.support.failures import Failure, Reason, capitalised, refuser, report, works

CODE = "bitcast-width"
_RECORDS = {
    Backend.TPU: "tpu-bitcast-width",
    Backend.TRITON: "triton-bitcast-width",
    Backend.MOSAIC_GPU: "mosaic-gpu-bitcast-width",
}


def check(review: Review) -> Iterator[Problem]:
    return report(review, Reason.BITCAST, partial(_describe, review))


def _describe(review: Review, failure: Failure) -> Problem | None:
    (old, new), platform, row = failure.use.dtypes, failure.platform, failure.use.rows[0]
    if old.bits == new.bits:
        return None
    who, _ = refuser(row, (old.name, new.name), platform, review.version)
    same_width = f"uint{old.bits}" if old.is_float else f"float{old.bits}"
    advice = "Shift and cast instead"
    if old.is_float and works(row, (old.name, same_width), platform, review.version):
        advice = f"Bitcast to {same_width}, which is as wide"
    if works("pltpu.bitcast", (old.name, new.name), platform, review.version):
        advice += ", or repack along the rows with `pltpu.bitcast`"
    message = f"{who} cannot bitcast {old} ({old.bits} bits) to {new} ({new.bits} bits). {advice}."
    site = failure.operation.site
    return Problem(_RECORDS[platform.backend], site, capitalised(message), [spelled(old)])
