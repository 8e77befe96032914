"""What-if cases as rows: time to the first flap, retries, and blocked jobs."""

import math

from flapcast.physics import fec, reliability
from flapcast.physics.reliability import Rate

Case = dict[str, float]


def pod_case(gpus: int, units_per_gpu: float, flap_fit: float, job_hours: float) -> Case:
    mtbf_h = reliability.mtbf_h(flap_fit, gpus * units_per_gpu)
    return {
        "gpus": gpus,
        "units_per_gpu": units_per_gpu,
        "flap_fit": flap_fit,
        "mtbf_h": mtbf_h,
        "median_h_to_first_flap": mtbf_h * math.log(2),
        "p_flap_in_job": -math.expm1(-job_hours / mtbf_h),
    }


def measured_pod_case(gpus: int, units_per_gpu: float, rate: Rate, job_hours: float) -> Case:
    """Each figure that depends on the rate gains the two ends of its interval."""
    likely, best, worst = (pod_case(gpus, units_per_gpu, fit, job_hours) for fit in rate)
    case: Case = {}
    for name, value in likely.items():
        case[name] = value
        if name not in ("gpus", "units_per_gpu"):
            case[f"{name}_low"], case[f"{name}_high"] = sorted((best[name], worst[name]))
    return case


def retry_case(code: fec.Code, line_rate_gbps: float, ber: float) -> Case:
    rate = float(fec.retry_rate(ber, code))
    blocks_per_s = line_rate_gbps * 1e9 / (code.bits * code.interleave)
    return {"ber": ber, "retry_rate": rate, "per_hour": rate * blocks_per_s * 3600}


def blocking_cases(p_lane: float, ports: int, lanes: int, shared_share: float) -> dict[int, Case]:
    """By the links that a port is split into. One link needs all its lanes; several need any."""
    p_any_down, p_all_down = reliability.p_lanes_down(p_lane, lanes, shared_share)
    return {
        links: {
            "p_lane": p_lane,
            "p_port_blocked": p_blocked,
            "p_port_degraded": max(p_any_down - p_blocked, 0),
            "p_job_blocked": reliability.p_any(p_blocked, ports),
        }
        for links, p_blocked in ((1, p_any_down), (lanes, p_all_down))
    }
