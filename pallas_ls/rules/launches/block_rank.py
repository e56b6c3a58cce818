"""A block has as many dimensions as its array."""

from collections.abc import Iterator
from functools import partial

from pallas_ls.analysis.trace import Blocked
from pallas_ls.analysis.values import Made
from pallas_ls.rules.framework.review import Problem, Review
from pallas_ls.rules.framework.wording import counted, quoted, shape_text
from pallas_ls.rules.launches.blocks import rank_error, shape_site, specs_of
from pallas_ls.rules.launches.structure import Claim, agreed, intact_launches, is_pipeline

CODE = "block-rank"


def check(review: Review) -> Iterator[Problem]:
    yield from agreed(review, _claims(review))


def _claims(review: Review) -> Iterator[Claim]:
    for launch in intact_launches(review):
        world = review.world(launch.context)
        record = "pipeline-block-rank" if is_pipeline(launch) else CODE
        for position, (block, spec) in enumerate(specs_of(launch)):
            error = rank_error(world, block, spec)
            problem = partial(_problem, record, block, spec, error)
            yield Claim((launch.site, spec.call.site, position), launch.context, error, problem)


def _problem(record: str, block: Blocked, spec: Made, error: int) -> Problem:
    shape, site = block.array_shape, shape_site(spec)
    advice = "; `None` takes one index and drops the dimension" if error < 0 else ""
    return Problem(
        record,
        site or spec.call.site,
        f"The block shape{quoted(site, '') and ' '}{quoted(site, '')} has"
        f" {counted(len(shape) + error, 'dimension')}, but the {block.ref.role} has {len(shape)}:"
        f" {shape_text(shape)}. Give one size for each dimension{advice}.",
        [(block.ref.site, f"The {block.ref.role} comes from here.")],
    )
