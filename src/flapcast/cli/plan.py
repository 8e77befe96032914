"""`flapcast plan`, and its `retries` and `blocking`."""

from itertools import product
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from flapcast.cli.options import days_option, output_option, workspace_option
from flapcast.cli.sweeps import Figure, print_cases, sweep_option
from flapcast.errors import UsageError
from flapcast.text import counted

if TYPE_CHECKING:
    from flapcast.physics.reliability import Rate
    from flapcast.storage.workspace import Workspace

_DEFAULTS = {"show_default": True}
_COUNT = click.IntRange(1, 10**12)
_POSITIVE = Figure(0, 1e9, min_open=True)
_TYPICAL_BERS = (1e-9, 1e-6, 1e-4)


@click.group(
    invoke_without_command=True,
    subcommand_metavar="[retries|blocking ...]",
    context_settings=_DEFAULTS,
)
@sweep_option("--gpus", _COUNT, "GPUs in the job.", default="16,256,1024")
@sweep_option(
    "--flap-fit",
    Figure(0, 1e15),
    "Flaps per billion hours of one unit; by default the measured rate.",
)
@sweep_option("--units-per-gpu", _POSITIVE, "Links or lanes that can flap, a GPU.", default="128")
@click.option("--job-hours", type=_POSITIVE, default=24, help="The job's length.")
@days_option("The days that the measured rate is taken from.")
@output_option
@workspace_option
@click.pass_context
def plan(
    context: click.Context,
    gpus: list[int],
    flap_fit: list[float],
    units_per_gpu: list[float],
    job_hours: float,
    days: int,
    output: str,
    workspace: "Workspace",
) -> None:
    """Work out how long a job runs before its first flap.

    Give several values, as in --gpus 16,256,1024, for a sweep.
    """
    if context.invoked_subcommand:
        if ParameterSource.COMMANDLINE in map(context.get_parameter_source, context.params):
            context.fail(f"Options go after `{context.invoked_subcommand}`.")
        return
    from flapcast.physics.planning import measured_pod_case, pod_case

    pods = list(product(gpus, units_per_gpu))
    assumptions = [
        f"Each GPU depends on {' or '.join(f'{units:g}' for units in units_per_gpu)} units that "
        "can flap. 128 suits a scale-up pod; a leaf-spine fabric has 2 or 3 links a GPU. "
        "Set --units-per-gpu.",
        "Units flap independently, at a constant rate, and any one flap counts.",
        f"A job lasts {job_hours:g} h.",
    ]
    if flap_fit:
        cases = [pod_case(*pod, fit, job_hours) for fit in flap_fit for pod in pods]
    else:
        rate, origin = _measure(workspace, days)
        cases = [measured_pod_case(*pod, rate, job_hours) for pod in pods]
        assumptions[1:1] = origin
        if output == "table":
            # The rate's interval stands in the assumptions, and the rest follow from MTBF's.
            wide = ("flap_fit_", "median_h_to_first_flap_", "p_flap_in_job_")
            cases = [{k: v for k, v in case.items() if not k.startswith(wide)} for case in cases]
    print_cases(cases, output, assumptions)


@plan.command()
@click.option("--profile", "names", multiple=True, help="A link profile; by default all.")
@sweep_option("--ber", Figure(0, 0.5), "Pre-FEC BER; by default a few, and each profile's limit.")
@sweep_option("--retry-rate", Figure(0, 1, max_open=True), "Find the BER that gives this rate.")
@output_option
@workspace_option
def retries(
    names: tuple[str, ...],
    ber: list[float],
    retry_rate: list[float],
    output: str,
    workspace: "Workspace",
) -> None:
    """Set retry rate against BER for each link profile."""
    from flapcast.physics.fec import ber_at_retry_rate
    from flapcast.physics.planning import retry_case
    from flapcast.physics.profiles import load_profiles, require_profile

    available = load_profiles(workspace.settings)
    profiles = [require_profile(available, name) for name in names] or list(available.values())
    cases = [
        {"profile": profile.name, "ber_limit": profile.ber_limit}
        | retry_case(code, profile.line_rate_gbps, each)
        | {"outcome": "retried" if profile.retries else "lost"}
        for profile in profiles
        if (code := profile.code)
        for each in [*ber, *(float(ber_at_retry_rate(rate, code)) for rate in retry_rate)]
        or sorted({*_TYPICAL_BERS, profile.ber_limit})
    ]
    soft = [
        f"{profile.name} has a soft-decision code, whose retry rate cannot be counted this way."
        for profile in profiles
        if not profile.code
    ]
    if not cases:
        raise UsageError(f"{soft[0]} Choose another --profile.")
    assumptions = [
        "Bit errors are random. Bursts give far more retries at the same BER.",
        "retry_rate is the share of flits or codewords that FEC cannot correct, and per_hour their "
        "number at the profile's line rate.",
        *(
            f"For {each.name} we assume {each.assumed}."
            for each in profiles
            if each.code and each.assumed
        ),
    ]
    print_cases(cases, output, assumptions + soft)


@plan.command()
@sweep_option("--p-lane", Figure(0, 1), "The chance that a lane is down.", default="0.0001,0.01")
@click.option("--ports", type=_COUNT, default=1024, help="Ports in the job.")
@click.option("--lanes", type=click.IntRange(2, 64), default=4, help="Lanes in a port.")
@click.option("--lane-gbps", type=_COUNT, default=200, help="A lane's speed.")
@sweep_option(
    "--shared", Figure(0, 1), "The share of a lane's outages that hit every lane.", default="1,0"
)
@output_option
def blocking(
    p_lane: list[float], ports: int, lanes: int, lane_gbps: int, shared: list[float], output: str
) -> None:
    """Compare how often 1x800G and 4x200G block a job."""
    from flapcast.physics.planning import blocking_cases

    domains = {1.0: "shared", 0.0: "separate"}
    cases = [
        {"layout": f"{links}x{lanes * lane_gbps // links}G"}
        | {"fault_domains": domains.get(share, f"{100 * share:g}% shared"), **case}
        for chance, share in product(p_lane, shared)
        for links, case in blocking_cases(chance, ports, lanes, share).items()
    ]
    assumptions = [
        "p_lane is the chance that one lane is down in a given window, such as a collective.",
        "One link is blocked by any lane. Split links are blocked only when all are down at once, "
        "and run degraded otherwise.",
        "Lanes in a shared fault domain (one laser, connector or module) fall together.",
        f"The job needs all of {counted(ports, 'port')}, which fail independently.",
    ]
    print_cases(cases, output, assumptions)


def _measure(workspace: "Workspace", days: int) -> tuple["Rate", list[str]]:
    """The workspace's flap rate, and what a planner should know of it."""
    from flapcast.physics.reliability import measured_rate
    from flapcast.publish.database import open_results
    from flapcast.queries.fleet import flap_rates

    if not workspace.database.exists():
        raise UsageError(f"{workspace.root} has no measured rate. Give --flap-fit, or use -w.")
    with open_results(workspace) as results:
        run, periods = results.run, flap_rates(results, days)
    if not periods:
        raise UsageError(
            f"No link was watched in the {counted(days, 'day')} before {run['as_of']}. "
            "Give --flap-fit, or more --days."
        )
    [seen] = periods
    rate = measured_rate(seen["episodes"], seen["link_hours"])
    links = counted(seen["links"], "simulated link" if run["simulated"] else "link")
    return rate, [
        f"A unit is a link that flaps as yours did: {rate.fit:,.0f} FIT, from "
        f"{counted(seen['episodes'], 'unplanned episode')} in {seen['link_hours']:,.0f} hours of "
        f"{links}, within {counted(days, 'day')} before {run['as_of']}.",
        f"Low and high bound the 80% interval of that count: {rate.low_fit:,.0f} to "
        f"{rate.high_fit:,.0f} FIT. Repeat offenders make the true interval wider.",
        "Links that neither an inventory nor any data names are not counted, so logs alone "
        "overstate the rate.",
    ]
