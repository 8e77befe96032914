"""Every kind of reason that the policy gives, with its wording."""

from flapcast.findings import Template

_PENALTY = "a penalty of {penalty:.1f} from {flaps:#unplanned flap}"
_SAVINGS = "saves {saved:,.1f} GPU-hours within 7 days, and gives up {given_up:,.1f} GPU-hours"


class Why(Template):
    """For an action, or for the choice of a repair."""

    HEAVY_OFFENDER = "heavy offender: " + _PENALTY
    OCCASIONAL_FLAPPER = (
        "occasional flapper: " + _PENALTY + ", so keep new jobs off it until that has decayed to "
        "{until:g}"
    )
    PENALTY = _PENALTY
    FLAPPED_ON_PROBATION = "flapped on probation, after its release on {released_ts:%F}"
    ON_PROBATION = "on probation since its release on {released_ts:%F}"
    COSTLY_FLAPS = (
        "its flaps are expected to cost {harm:,.0f} GPU-hours within 7 days, "
        "against {cost:,.0f} for taking it out"
    )
    LIKELY_TO_FLAP = "its readings show a fault, and a flap within 7 days is {risk:.0%} likely"
    ENDANGERS_JOBS = "occasional flapper under costly jobs: " + _PENALTY
    SAVINGS = "by its recent jobs, taking it out " + _SAVINGS
    TOO_COSTLY = "not worth a quarantine until its repair: by its recent jobs, that " + _SAVINGS
    REPAIR_CAN_WAIT = (
        "its repair can wait: a healthy link's BER may rise as much, and the work would "
        "interrupt jobs"
    )
    NO_JOBS = "no known job has run on it in {window}, so its jobs' losses were not weighed"
    KILLED_JOBS = (
        "it probably killed {runs:#job} in {days} days, which lost {lost:,.0f} GPU-hours: {job_ids}"
    )
    ADVISED_EARLIER = "advised earlier, and not yet seen to have recovered"
    REPEATED_RESTARTS = (
        "{device} restarted {times:#time} within 7 days, last on {last_ts:%F %R} UTC, "
        "with no maintenance window"
    )
    LONG_RESTART = "{device} went down with no maintenance window, and stayed down for {longest}"

    NOT_REPORTED = (
        "already in quarantine: nothing reports on it, so nothing shows that it has recovered"
    )
    STILL_FAULTY = "already in quarantine: the fault still shows"
    STILL_SHUT = "already in quarantine: it is shut, so nothing shows that it has recovered"
    ENABLE_TO_VERIFY = (
        "already in quarantine: it is shut, so enable it, with traffic kept off, "
        "for its repair to be verified"
    )
    AWAITS_READINGS = (
        "already in quarantine: too little has been read since its repair to verify it"
    )
    HOLD_DOWN = "already in quarantine: quiet for {quiet} of a hold of {hold}"
    RETURN_TO_TEST = "repaired, and only its return can test that"
    QUIET_SINCE_REPAIR = "quiet for {quiet} since its repair"
    QUIET = "quiet for {quiet} since its last flap and its quarantine"
    PROBATION = "on probation for {days:g} days"

    VERIFYING_REPAIR = "{repair} at {end} on {day} is being verified"
    FAILED_REPAIR = "{repair} at {end} on {day} did not cure it"
    FIXED_OPTICS = "the optics of {end} are not field-replaceable"


class Held(Template):
    """For a guard that holds an action back."""

    SNOOZE = "held by snooze: snoozed until {until:%F %R} UTC"
    BREAKER = (
        "held by breaker: {links:,} of {fleet:,} links turned bad at once, "
        "so the data or a common cause is the likelier story"
    )
    TOPOLOGY = "held by topology: its far end is unknown, so add it to a links table"
    CAPACITY = (
        "held by capacity: {switch} would keep {left} of its {total} fabric links, "
        "under the {least:.0%} of min_capacity"
    )
    GPU_BUDGET = (
        "held by budget: {gpus:,} of {fleet:,} GPUs would be out, "
        "over the {most_pct:g}% of max_gpus_out_pct"
    )
    NIGHTLY_BUDGET = "held by budget: tonight's {most} of max_new_quarantines are spent"


class Lifts(Template):
    """How each hold of `Held` ends."""

    SNOOZE = "It lifts by itself then."
    BREAKER = "It lifts once fewer links are newly bad, or if you raise breaker_pct."
    TOPOLOGY = "It lifts on the night after the links table names both ends."
    CAPACITY = (
        "It lifts once another link of {switch} is back in service, or if you lower min_capacity."
    )
    GPU_BUDGET = "{used} if you raise max_gpus_out_pct."
    NIGHTLY_BUDGET = (
        "More urgent quarantines used them. It lifts on a later night, or if you raise "
        "max_new_quarantines."
    )

    USED = (
        "The budget is used by {users}: down, quarantined or advised to be. It lifts once enough "
        "of these are repaired and released, or"
    )
    UNUSED = "This link alone needs more than the budget. It lifts only"


class Cost(Template):
    """For what taking a link out costs. The first two are given one of the rest as `effect`."""

    LINK_IMPACT = "taking it out {effect}"
    REPAIR_IMPACT = "the repair also darkens {links:, } in the same module, which {effect}"
    UNKNOWN_IMPACT = "unknown, since no links table names its far end"

    DRAINS = "cuts a last path and drains {units: and } ({gpus:#GPU}), so move jobs first"
    NONE = "stops no GPU"
    FABRIC = "stops no GPU, and costs the fabric bandwidth of {gpus:#GPU}"
    BACKUP = "costs nothing: a backup hop remains for {units: and }"
    SLOWS = "leaves {gpus:#GPU} of {units: and } {share:.0%} of the bandwidth"
    MIGRATE = SLOWS + ", which is under the service level, so migrate the job first"
