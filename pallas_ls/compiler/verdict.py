"""Reads the workers' outcomes for one file as findings and proofs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from pallas_ls.compiler import mishaps
from pallas_ls.compiler.placing import Placer
from pallas_ls.compiler.plan import Plan
from pallas_ls.compiler.proof import Proof, proof_of, unreached_lines, written
from pallas_ls.compiler.refusals import Refusal, Refusals
from pallas_ls.compiler.supervisor import Ending, Limits, Outcome
from pallas_ls.compiler.worker.protocol import Building, Built, Done, Failed, Ready, Stage, Started
from pallas_ls.rules.finding import Finding, Severity
from pallas_ls.rules.framework.placement import head_span
from pallas_ls.settings import COMPILE_CODES, COMPILE_INCOMPLETE, GPUS, TPUS
from pallas_ls.source.text import Span


@dataclass
class Verdict:
    findings: list[Finding] = field(default_factory=list)
    proofs: list[Proof] = field(default_factory=list)
    # Sentences on how far the proofs go.
    notes: list[str] = field(default_factory=list)
    unreached: list[range] = field(default_factory=list)
    # Something was built, and nothing failed, whatever the settings hide.
    passed: bool = False

    @property
    def headline(self) -> str:
        targets = ", ".join(dict.fromkeys(proof.target for proof in self.proofs))
        if self.passed:
            compiled = {proof.compiled for proof in self.proofs}
            how = (
                "compiled" if compiled == {True} else "lowered" if compiled == {False} else "built"
            )
            return f"The compile check passed: {how} for {targets}."
        if any(finding.code != COMPILE_INCOMPLETE for finding in self.findings):
            return "The compile check failed."
        if self.proofs:
            return "The compile check did not pass."
        return "The compile check compiled nothing."


@dataclass
class _Failure:
    failed: Failed
    entry: Span
    targets: list[str]


class Reader:
    """`name` is the file's path as the worker had it; `install` adds what JAX's side lacks."""

    def __init__(self, plan: Plan, name: str, limits: Limits, install: str) -> None:
        self._plan, self._limits, self._install = plan, limits, install
        self._placer = Placer(plan.trace, name)
        self._verdict = Verdict()
        self._failures: dict[object, _Failure] = {}
        self._mishaps: dict[tuple[Span, str], None] = {}
        self._reached: set[int] = set()
        self._kernel_lines: set[int] = set()
        self._ready: Ready | None = None

    def read(self, outcomes: Sequence[Outcome], static: Sequence[Finding]) -> Verdict:
        verdict, plan = self._verdict, self._plan
        for example in plan.examples:
            if example.mistake:
                self._mishaps[example.span, f"This directive {example.mistake}."] = None
        for outcome in outcomes:
            self._read(outcome)
        verdict.proofs = sorted(
            set(verdict.proofs), key=lambda p: (p.span, p.target, p.memory or 0)
        )
        for refusal in self._refusals([outcome.target for outcome in outcomes]):
            verdict.findings.append(_once(refusal, static))
        if not (verdict.proofs or verdict.findings or self._mishaps):
            self._say_nothing_ran()
        verdict.findings += [
            Finding(COMPILE_INCOMPLETE, Severity.WARNING, message, span, "")
            for span, message in self._mishaps
        ]
        verdict.passed = bool(verdict.proofs) and not verdict.findings
        if verdict.passed:
            verdict.unreached = unreached_lines(plan.trace, self._kernel_lines, self._reached)
        verdict.notes = [*dict.fromkeys([*verdict.notes, *self._notes(outcomes)])]
        return verdict

    def _read(self, outcome: Outcome) -> None:
        entry, building = self._start, None
        for message in outcome.messages:
            match message:
                case Ready():
                    self._ready = message
                case Started(index):
                    entry = self._plan.entries[index].span
                case Built():
                    self._add_proof(message, outcome.target, entry)
                case Failed():
                    self._add_failure(message, outcome.target, entry)
                case Done(lines):
                    self._reached.update(lines)
            building = message if isinstance(message, Building) else None
        if outcome.ending is Ending.DIED and building:
            crash = Failed(Stage.COMPILE, f"The compiler {mishaps.death(outcome)}", "", [])
            self._add_failure(replace(crash, launch=building.launch), outcome.target, entry)
        elif outcome.ending is not Ending.FINISHED:
            span = (building and self._placer.launch_span(building.launch)) or entry
            self._mishaps[span, mishaps.of_ending(outcome, self._limits)] = None

    def _add_proof(self, built: Built, target: str, entry: Span) -> None:
        span = self._placer.launch_span(built.launch) or entry
        self._verdict.proofs.append(proof_of(built, target, span))
        if built.kernel and self._placer.owns(built.kernel):
            self._kernel_lines.add(built.kernel.line)

    def _add_failure(self, failed: Failed, target: str, entry: Span) -> None:
        placer = self._placer
        launch = placer.launch([*failed.launch, *failed.places])
        if launch and self._plan.is_for_another(launch, target):
            return
        if failed.caught:
            what = f"{failed.error_class} for {target}"
            self._verdict.notes.append(f"A launch raised {what}, and the code caught it.")
        elif mishap := mishaps.of_failure(failed, self._limits, self._install):
            span = next(map(placer.head, placer.spans(failed.places)), entry)
            self._mishaps[span, mishap] = None
        else:
            places = [*filter(None, [failed.block_spec]), *failed.places, *failed.launch]
            key = (*placer.spans(places), entry)[0], failed.error_class
            self._failures.setdefault(key, _Failure(failed, entry, [])).targets.append(target)

    def _refusals(self, tried: list[str]) -> Iterator[Refusal]:
        refusals = Refusals(self._plan, self._placer)
        failing = {target for each in self._failures.values() for target in each.targets}
        is_second_opinion = tried != self._plan.targets
        for failure in self._failures.values():
            if is_second_opinion and tried[0] not in failure.targets:
                continue
            targets = ", ".join(dict.fromkeys(failure.targets))
            where = f"JAX {self._ready.jax_version if self._ready else ''} for {targets}"
            refusal = refusals.describe(failure.failed, failure.entry, where)
            launch = self._placer.launch([*failure.failed.launch, *failure.failed.places])
            passing = [
                target
                for target in tried
                if target not in failing
                and not (launch and self._plan.is_for_another(launch, target))
                and any(proof.target == target for proof in self._verdict.proofs)
            ]
            if passing:
                message = f"{refusal.finding.message} (It passes for {', '.join(passing)}.)"
                finding = replace(refusal.finding, severity=Severity.WARNING, message=message)
                refusal = refusal._replace(finding=finding)
            yield refusal

    def _say_nothing_ran(self) -> None:
        plan = self._plan
        sites = [launch.site for launch in plan.trace.launches if launch.site.module is plan.module]
        message = "No launch ran, so nothing was compiled."
        if any(entry.is_directive for entry in plan.entries):
            self._mishaps[plan.entries[0].span, message] = None
        elif sites:
            advice = "Put `# pallas-ls: example(...)` above the function that makes this launch."
            self._mishaps[min(map(head_span, sites)), f"{message} {advice}"] = None

    def _notes(self, outcomes: Sequence[Outcome]) -> Iterator[str]:
        verdict = self._verdict
        lowered = {proof.target for proof in verdict.proofs if not proof.compiled}
        if outcomes and not self._plan.settings.targets and (verdict.proofs or self._failures):
            chosen = " and ".join(outcome.target for outcome in outcomes)
            yield f"No target is set, so the check used {chosen}."
        if not lowered.isdisjoint(GPUS):
            yield "A GPU kernel is only lowered: its last compiler needs the GPU."
        if not lowered.isdisjoint(TPUS):
            yield f"libtpu is missing, so the TPU's own compiler did not run. {self._libtpu_advice}"
        if verdict.unreached:
            yield f"Kernel lines that nothing reached: {written(verdict.unreached)}."

    @property
    def _libtpu_advice(self) -> str:
        return f"Run: {self._install}" if "[tpu]" in self._install else "It needs Linux on x86-64."

    @property
    def _start(self) -> Span:
        """Stands for the file as a whole."""
        source = self._plan.module.source
        return self._plan.entries[0].span if self._plan.entries else Span(0, len(source.line(0)))


def _once(refusal: Refusal, static: Sequence[Finding]) -> Finding:
    """Where a rule says the same, its finding stands, with the compiler's word behind it."""
    own = refusal.finding
    same = sorted(filter(refusal.repeats, static), key=refusal.distance)
    if not same:
        return own
    severity = min(own.severity, same[0].severity, key=lambda severity: severity.rank)
    return replace(same[0], severity=severity, message=f"{same[0].message} {refusal.quote}")


def merged(static: Sequence[Finding], compiled: Sequence[Finding]) -> list[Finding]:
    """A compiled finding under a rule's code replaces that rule's, and lasts only as long."""
    confirmed = {(each.code, each.span): each for each in compiled}
    own = [each for each in compiled if each.code in COMPILE_CODES]
    kept = [
        replace(each, severity=twin.severity, message=twin.message)
        if (twin := confirmed.get((each.code, each.span)))
        else each
        for each in static
    ]
    return sorted([*kept, *own], key=lambda each: (each.span, each.code, each.message))
