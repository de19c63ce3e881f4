"""Small RINEX files for tests, and a plain check of what an output may change."""

import numpy as np

from noisespace.gnss.rinex import Edits, TrackEdits, patch


def record(content, label):
    return f"{content:60}{label}"


def types(*names, system=None):
    """The header lines that list observation types: for version 3 if a system is given."""
    per_line, width, label = (13, 4, "SYS / # / OBS TYPES") if system else (9, 6, "# / TYPES OF OBSERV")
    start = f"{system}{len(names):5}" if system else f"{len(names):6}"
    rows = ["".join(name.rjust(width) for name in names[at : at + per_line]) for at in range(0, len(names), per_line)]
    return "\n".join(record(("" if number else start).ljust(6) + row, label) for number, row in enumerate(rows))


def fields(*values):
    """Each is None, a number, or a number and its digits."""
    pairs = (value if isinstance(value, tuple) else (value, "") for value in values)
    return "".join(
        ("" if value is None else f"{value:.3f}").rjust(14) + digits.ljust(2) for value, digits in pairs
    ).rstrip()


def epoch3(seconds, count, flag=0, minute="2024 03 01 00 00"):
    return f"> {minute}{seconds:11.7f}  {flag}{count:3}"


def epoch2(seconds, names, flag=0, minute=" 24  3  1  0  0"):
    return f"{minute}{seconds:11.7f}  {flag}{len(names) // 3:3}{names}"


def file(version, header, body, system="M"):
    first = record(f"{version:>9}{'':11}{'OBSERVATION DATA':20}{system}", "RINEX VERSION / TYPE")
    return "\n".join([first, *header, record("", "END OF HEADER"), *body, ""]).encode()


def counting(version=3.04, n_epochs=4):
    """The header and body of a file in which satellite G0s has phase 1000 s + e and code 2e7 + s at second e."""
    header = [types("C1", "L1") if version < 3 else types("C1C", "L1C", system="G")]
    body = []
    for second in range(n_epochs):
        body.append(epoch2(second, "G01G02") if version < 3 else epoch3(second, 2))
        body += [("" if version < 3 else f"G0{sv}") + fields(2e7 + sv, 1000 * sv + second) for sv in (1, 2)]
    return header, body


def track(rinex, sv):
    return next(own for own in rinex.observations.tracks if own.sv == sv)


def phases(rinex):
    """By satellite and by second of the file: the first signal's phase, where there is one."""
    elapsed_s = rinex.observations.elapsed_s
    return {
        own.sv: {
            elapsed_s[at]: value for at, value in zip(own.epochs, own.phase_cycles[:, 0], strict=True) if value == value
        }
        for own in rinex.observations.tracks
    }


def edits_everywhere(observations, cycles, lost_lock=None):
    return Edits(
        {
            own.sv: TrackEdits(
                np.full(own.lli.shape, float(cycles)),
                own.lli & 1 == 1 if lost_lock is None else np.full(own.lli.shape, lost_lock),
            )
            for own in observations.tracks
        }
    )


def patched(rinex, cycles=0, lost_lock=None):
    return b"".join(patch(rinex, edits_everywhere(rinex.observations, cycles, lost_lock)))


def body_of(text):
    return text.partition(b"END OF HEADER")[2]


def assert_same_observations(first, second):
    np.testing.assert_array_equal(first.times, second.times)
    assert [(own.sv, own.signals) for own in first.tracks] == [(own.sv, own.signals) for own in second.tracks]
    for one, other in zip(first.tracks, second.tracks, strict=True):
        for name in ("epochs", "frequency_hz", "phase_cycles", "lli", "code_m", "doppler_hz"):
            np.testing.assert_array_equal(getattr(one, name), getattr(other, name), f"{one.sv} {name}")


def assert_only_phase_changed(before, after):
    """The header gains comments. In the body, a 16-byte field changes by half cycles or in bit 0, and nothing else."""
    old, new = before.split(b"\n"), after.split(b"\n")
    at = next((number for number, (one, other) in enumerate(zip(old, new, strict=False)) if one != other), 0)
    added = new[at : at + len(new) - len(old)]
    assert all(line.rstrip(b"\r")[60:] == b"COMMENT" for line in added)
    del new[at : at + len(added)]
    assert b"\n".join(new).partition(b"END OF HEADER")[0] == before.partition(b"END OF HEADER")[0]
    first = 3 if b"SYS / # / OBS TYPES" in before else 0
    for one, other in zip(old, new, strict=True):
        if one != other:
            assert (one[:first], one.endswith(b"\r")) == (other[:first], other.endswith(b"\r"))
            assert len(other) - len(one) in (0, 1)
            for start in range(first, len(other), 16):
                was, now = (line.rstrip(b"\r")[start : start + 16].ljust(16) for line in (one, other))
                if was != now:
                    assert float(was[:14]) != 0 != float(now[:14])
                    assert round((float(now[:14]) - float(was[:14])) * 1000) % 500 == 0
                    assert (int(was[14:15].strip() or 0) | 1, was[15]) == (int(now[14:15].strip() or 0) | 1, now[15])
